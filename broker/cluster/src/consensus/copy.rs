//! Fills a replica that the journal cannot bring up to date. The leader freezes its state and ships it
//! beside Raft, one shipment at a time, each after the last is durable. Traffic goes on meanwhile.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use leveret_log::GroupId;
use leveret_queue::{NodeId, Progress};
use raft::SnapshotStatus;
use raft::eraftpb::{Message, MessageType};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::stubs::snapshot_stub;
use super::{Consensus, Journal, Membership, Write};
use crate::error::Result;
use crate::group::{Packet, Turn};
use crate::link::shape::{Verdict, check_counters, require};
use crate::machine::{Machine, Piece, Sessions, State};
use crate::node::REGISTRY;
use crate::seat::Seat;
use crate::store::Store;

/// A shipment takes no further piece once it is this large. A piece has at most about 1 MiB.
const SHIPMENT_BYTES: usize = if cfg!(test) { 64 } else { 256 << 10 };
const PATIENCE: Duration = Duration::from_secs(30);
const WAIT_FOR_ROOM: Duration = Duration::from_millis(20);

#[derive(Debug, Serialize, Deserialize)]
pub struct Shipment {
    from: Seat,
    to: Seat,
    copy: u64,
    number: u64,
    pieces: Vec<Piece>,
    end: Option<End>,
}

/// What the state needs beside its machine.
#[derive(Debug, Serialize, Deserialize)]
struct End {
    leader_term: u64,
    index: u64,
    term: u64,
    membership: Membership,
    sessions: Sessions,
}

impl Shipment {
    /// What the pieces hold is taken on trust.
    pub fn check_shape(&self, group: GroupId) -> Verdict {
        let fits = |piece: &Piece| matches!(piece, Piece::Registry(_)) == (group == REGISTRY);
        require(self.pieces.iter().all(fits), "a copy of another kind of group")?;
        let Some(End { leader_term, index, term, membership, .. }) = &self.end else { return Ok(()) };
        check_counters([*leader_term, *index])?;
        require(
            (1..=*leader_term).contains(term) && membership.is_possible(),
            "a copy of an impossible state",
        )
    }
}

struct Outgoing {
    copy: u64,
    index: u64,
    frozen: Machine,
    progress: Progress,
    shipped: u64,
    /// Taken by the last shipment.
    end: Option<End>,
    awaited_since: Option<Instant>,
}

struct Incoming {
    from: Seat,
    copy: u64,
    received: u64,
    machine: Machine,
    end: Option<End>,
}

#[derive(Default)]
pub struct Copies {
    outgoing: BTreeMap<Seat, Box<Outgoing>>,
    incoming: Option<Box<Incoming>>,
    is_incoming_cut: bool,
}

impl Copies {
    pub fn half_copied(&mut self) -> Option<&mut Machine> {
        self.incoming.as_mut().map(|incoming| &mut incoming.machine)
    }

    /// The entry after which a replica that is being filled will need the journal.
    pub fn index_for(&self, seat: Seat) -> Option<u64> {
        self.outgoing.get(&seat).map(|outgoing| outgoing.index)
    }

    pub fn forget(&mut self, is_gone: impl Fn(Seat) -> bool) {
        self.outgoing.retain(|seat, _| !is_gone(*seat));
        self.is_incoming_cut |= self.incoming.as_ref().is_some_and(|incoming| is_gone(incoming.from));
    }

    pub fn abandon(&mut self, store: &mut Store) -> Result<()> {
        self.outgoing.clear();
        store.unpin();
        self.drop_incoming(store)
    }

    fn drop_incoming(&mut self, store: &mut Store) -> Result<()> {
        self.is_incoming_cut = false;
        self.incoming.take().map_or(Ok(()), |incoming| incoming.machine.discard(store))
    }
}

impl Consensus {
    pub(super) fn start_copy(
        &mut self,
        turn: &Turn,
        store: &mut Store,
        state: &mut State,
        to: Seat,
    ) -> Result<()> {
        let frozen = state.machine.freeze(store)?;
        store.pin();
        let journal = self.journal();
        let end = End {
            leader_term: self.term(),
            index: journal.applied,
            term: journal.term_at(journal.applied).expect("only applied entries are compacted"),
            membership: journal.membership.clone(),
            sessions: state.sessions.clone(),
        };
        let outgoing = Outgoing {
            copy: turn.node.next_number(),
            index: end.index,
            frozen,
            progress: Progress::default(),
            shipped: 0,
            end: Some(end),
            awaited_since: None,
        };
        self.copies.outgoing.insert(to, Box::new(outgoing));
        Ok(())
    }

    pub(super) fn ship(&mut self, turn: &mut Turn, store: &mut Store) -> Result<()> {
        let sender = self.copies.incoming.as_ref().map(|incoming| incoming.from.node());
        if self.copies.is_incoming_cut
            || sender.is_some() && self.leader().is_some_and(|leader| Some(leader) != sender)
        {
            self.copies.drop_incoming(store)?;
        }
        for (to, mut outgoing) in mem::take(&mut self.copies.outgoing) {
            let is_overdue = outgoing.awaited_since.is_some_and(|since| since + PATIENCE <= turn.now);
            if is_overdue || !self.is_leader() || !turn.reaches_seat(to) {
                self.raft.report_snapshot(to.0, SnapshotStatus::Failure);
                continue;
            }
            if outgoing.awaited_since.is_none() && turn.node.links.is_idle(to.node()) {
                let shipment = outgoing.next_shipment(store, self.seat(), to)?;
                turn.send(to.node(), Packet::Shipment(Box::new(shipment)));
                outgoing.awaited_since = Some(turn.now);
            }
            turn.wake_at(outgoing.awaited_since.map_or(turn.now + WAIT_FOR_ROOM, |since| since + PATIENCE));
            self.copies.outgoing.insert(to, outgoing);
        }
        if self.copies.outgoing.is_empty() {
            store.unpin();
        }
        Ok(())
    }

    pub fn shipment_taken(&mut self, by: NodeId, copy: u64, is_kept: bool) {
        let mut all = self.copies.outgoing.iter_mut();
        let Some((&by, outgoing)) = all.find(|(seat, it)| (seat.node(), it.copy) == (by, copy)) else {
            return;
        };
        outgoing.awaited_since = None;
        if outgoing.end.is_none() || !is_kept {
            self.copies.outgoing.remove(&by);
            self.raft.report_snapshot(
                by.0,
                if is_kept { SnapshotStatus::Finish } else { SnapshotStatus::Failure },
            );
        }
    }

    pub fn take_shipment(
        &mut self,
        turn: &mut Turn,
        store: &mut Store,
        state: &mut State,
        Shipment { from, to, copy, number, pieces, end }: Shipment,
    ) -> Result<()> {
        if !self.is_addressee(to) {
            turn.send(from.node(), Packet::Taken { copy, is_kept: false });
            return Ok(());
        }
        if number == 0 {
            self.copies.drop_incoming(store)?;
            let incoming = Incoming { from, copy, received: 0, machine: Machine::default(), end: None };
            self.copies.incoming = Some(Box::new(incoming));
        }
        let is_next = |incoming: &&mut Box<Incoming>| {
            (incoming.from, incoming.copy, incoming.received) == (from, copy, number)
        };
        let Some(incoming) = self.copies.incoming.as_mut().filter(is_next) else {
            turn.send(from.node(), Packet::Taken { copy, is_kept: false });
            return Ok(());
        };
        incoming.received += 1;
        pieces.into_iter().try_for_each(|piece| incoming.machine.import(store, piece))?;
        incoming.machine.queue().into_iter().for_each(|queue| queue.trim_indexes(store, false));
        if let Some(end) = end {
            let (from, to, term) = (from.0, to.0, end.leader_term);
            let mut message =
                Message { msg_type: MessageType::MsgSnapshot, from, to, term, ..Message::default() };
            message.set_snapshot(snapshot_stub(end.index, end.term, &end.membership));
            incoming.end = Some(end);
            self.raft.step(message).expect("a snapshot is neither local nor a response");
            // Raft either has it installed now, or has no use for it.
            self.run_rounds(turn, store, state)?;
            self.copies.drop_incoming(store)?;
        }
        self.written = self.journal().write_standing(store);
        let packets = vec![(from.node(), Packet::Taken { copy, is_kept: true })];
        self.writes.push_back(Write { position: self.written, ready: None, packets });
        Ok(())
    }

    pub(super) fn install(&mut self, store: &mut Store, state: &mut State) -> Result<()> {
        let incoming = self.copies.incoming.take().expect("only a finished copy gives Raft a snapshot");
        let End { index, term, membership, sessions, .. } = incoming.end.expect("the copy is finished");
        mem::replace(state, State { machine: incoming.machine, sessions }).machine.discard(store)?;
        let journal = self.raft.mut_store();
        let old = mem::replace(journal, Journal::starting_at(journal.seat, index, term, membership));
        (journal.term, journal.vote) = (old.term, old.vote);
        old.discard(store)?;
        self.written = self.save(store, state);
        Ok(())
    }
}

impl Outgoing {
    fn next_shipment(&mut self, store: &mut Store, from: Seat, to: Seat) -> Result<Shipment> {
        let (mut pieces, mut bytes, mut is_last) = (Vec::new(), 0, false);
        while !is_last && bytes < SHIPMENT_BYTES {
            is_last = self.frozen.export(store, &mut self.progress, &mut pieces)?;
            bytes += postcard::serialize_with_flavor(&pieces.last(), postcard::ser_flavors::Size::default())?;
        }
        self.shipped += 1;
        Ok(Shipment {
            from,
            to,
            copy: self.copy,
            number: self.shipped - 1,
            pieces,
            end: self.end.take_if(|_| is_last),
        })
    }
}
