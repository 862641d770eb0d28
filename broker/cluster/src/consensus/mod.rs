//! Drives the `raft` crate for one replica.
//!
//! A healthy, idle group sends nothing and has no timer: the peer link's pings stand in for the
//! heartbeats of all groups. `election` says when a follower stands, `leadership` what a leader does
//! besides appending, `membership` how it adds and removes replicas, and `copy` how it fills one.

mod copy;
mod election;
mod journal;
mod leadership;
mod membership;
mod stubs;
mod wire;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, LazyLock};

use leveret_log::{Position, SegmentId};
use leveret_queue::{Batch, NodeId};
use raft::eraftpb::{Message, MessageType};
use raft::{RawNode, StateRole};

pub use copy::Shipment;
pub use journal::{Entry, Journal};
pub use membership::Membership;
pub use wire::RaftMessage;

use crate::error::{Failure, Result};
use crate::group::{Packet, Turn};
use crate::image::{self, Order};
use crate::machine::State;
use crate::seat::Seat;
use crate::store::Store;
use copy::Copies;
use election::Election;
use journal::Kept;
use leadership::Leadership;

/// An entry, or a message of entries, takes no more once it is this large.
pub const MESSAGE_BYTES: u64 = 512 << 10;
const MESSAGES_IN_FLIGHT: usize = 64;
/// Applied entries that a lagging replica still needs are paged out beyond this many.
const RECENT_ENTRIES: usize = if cfg!(test) { 4 } else { 128 };

/// What follows once the log is durable up to a position.
struct Write {
    position: Position,
    ready: Option<u64>,
    packets: Vec<(NodeId, Packet)>,
}

pub struct Consensus {
    raft: RawNode<Journal>,
    /// The contents of the entries that Raft has been offered since its last round, by index and term.
    staged: BTreeMap<(u64, u64), (Arc<Entry>, Vec<Batch>)>,
    writes: VecDeque<Write>,
    /// The end of the last write, and of the last one of a term or a vote.
    written: Position,
    voted: Position,
    /// No replica needs the entries up to here.
    floor: u64,
    election: Election,
    leadership: Leadership,
    copies: Copies,
}

impl Consensus {
    /// `written` is the end of what must be durable before the replica speaks.
    pub fn new(turn: &Turn, journal: Journal, written: Position) -> Self {
        static SILENCE: LazyLock<slog::Logger> =
            LazyLock::new(|| slog::Logger::root(slog::Discard, slog::o!()));
        let config = raft::Config {
            id: journal.seat.0,
            applied: journal.applied,
            heartbeat_tick: 1,
            election_tick: 10,
            pre_vote: true,
            check_quorum: true,
            max_size_per_msg: MESSAGE_BYTES,
            max_inflight_msgs: MESSAGES_IN_FLIGHT,
            max_committed_size_per_ready: 8 * MESSAGE_BYTES,
            // A queue's leader serves all its clients, so followers may learn of a commit late.
            skip_bcast_commit: turn.charter.queue.is_some(),
            ..raft::Config::default()
        };
        Self {
            raft: RawNode::new(&config, journal, &SILENCE).expect("the configuration is valid"),
            staged: BTreeMap::new(),
            writes: VecDeque::new(),
            written,
            voted: written,
            floor: 0,
            election: Election::default(),
            leadership: Leadership::default(),
            copies: Copies::default(),
        }
    }

    pub fn journal(&self) -> &Journal {
        self.raft.store()
    }

    pub fn seat(&self) -> Seat {
        self.journal().seat
    }

    /// What was meant for an earlier or a later replica of this node is not for this one.
    fn is_addressee(&self, seat: Seat) -> bool {
        seat == self.seat() && !self.journal().is_lost
    }

    pub fn term(&self) -> u64 {
        self.raft.raft.term
    }

    pub fn leader(&self) -> Option<NodeId> {
        let leader = self.raft.raft.leader_id;
        (leader != raft::INVALID_ID).then(|| Seat(leader).node())
    }

    pub fn is_leader(&self) -> bool {
        self.raft.raft.state == StateRole::Leader
    }

    /// Whether it leads, and has applied all that earlier leaders committed.
    pub fn is_serving(&self) -> bool {
        self.is_leader() && self.journal().term_at(self.journal().applied) == Some(self.term())
    }

    /// Not so during a hand-over, which either succeeds or is given up within a second.
    pub fn takes_proposals(&self) -> bool {
        self.is_leader() && self.raft.raft.lead_transferee.is_none()
    }

    pub fn last_index(&self) -> u64 {
        self.raft.raft.raft_log.last_index()
    }

    pub fn propose(&mut self, entry: Entry, batches: Vec<Batch>) {
        let proposed = match entry.change {
            Some(_) => self.raft.propose_conf_change(Vec::new(), raft::eraftpb::ConfChange::default()),
            None => self.raft.propose(Vec::new(), Vec::new()),
        };
        proposed.expect("the leader takes proposals");
        self.staged.insert((self.last_index(), self.term()), (Arc::new(entry), batches));
    }

    pub fn receive(&mut self, turn: &mut Turn, from: NodeId, message: RaftMessage) {
        if message.from.node() != from || !self.is_addressee(message.to) || !self.heed(turn, from, &message) {
            return;
        }
        // A deposed leader's log may have been cut, so only a leader can judge a receipt.
        let is_judged = self.is_leader() || message.kind != wire::Kind::AppendResponse;
        if is_judged && let Err(what) = message.check_reach(self.term(), self.last_index()) {
            return turn.node.fail(Failure::Contradicted { peer: from, what });
        }
        let stepped = message.to_raft();
        for (index, (term, entry, batches)) in (message.index + 1..).zip(message.entries) {
            self.staged.insert((index, term), (entry, batches));
        }
        self.floor = self.floor.max(message.floor);
        // The only error is an answer from a node that has been removed.
        let _ = self.raft.step(stepped);
    }

    /// Writes, sends and applies all that can be.
    pub fn advance(&mut self, turn: &mut Turn, store: &mut Store, state: &mut State) -> Result<()> {
        self.run_rounds(turn, store, state)?;
        self.stand_if_due(turn);
        self.lead(turn);
        self.ship(turn, store)?;
        self.run_rounds(turn, store, state)?;
        self.raise_floor(turn, state);
        self.keep_awake(turn);
        let (floor, applied) = (self.floor, self.raft.raft.raft_log.applied);
        let journal = self.raft.mut_store();
        journal.compact(store, floor.min(applied))?;
        journal.page_out(store, applied, RECENT_ENTRIES)?;
        if let Some(write) = self.writes.front() {
            turn.node.log.request_sync(self.written);
            turn.await_sync(write.position);
        }
        Ok(())
    }

    fn run_rounds(&mut self, turn: &mut Turn, store: &mut Store, state: &mut State) -> Result<()> {
        loop {
            let synced = turn.node.log.synced();
            while let Some(write) = self.writes.pop_front_if(|write| write.position <= synced) {
                write.ready.into_iter().for_each(|number| self.raft.on_persist_ready(number));
                write.packets.into_iter().for_each(|(to, packet)| turn.send(to, packet));
            }
            let applied = self.journal().applied;
            if applied <= self.raft.raft.raft_log.persisted {
                self.raft.advance_apply_to(applied);
            }
            if !self.raft.has_ready() {
                self.staged.clear();
                return Ok(());
            }
            self.run_round(turn, store, state)?;
        }
    }

    fn run_round(&mut self, turn: &mut Turn, store: &mut Store, state: &mut State) -> Result<()> {
        let mut ready = self.raft.ready();
        self.persist(&mut ready, store, state)?;
        let (number, committed) = (ready.number(), ready.take_committed_entries());
        let (at_once, after_sync) = (ready.take_messages(), ready.take_persisted_messages());
        self.raft.advance_append_async(ready);

        // A sole voter leads before its vote is durable, and must not speak until it is.
        let may_speak = self.voted <= turn.node.log.synced();
        let mut packets = Vec::new();
        let messages = at_once.iter().map(|message| (message, may_speak));
        for (message, is_due) in messages.chain(after_sync.iter().map(|message| (message, false))) {
            match self.pack(turn, store, state, message)? {
                Some(packet) if is_due => turn.send(Seat(message.to).node(), packet),
                packet => packets.extend(packet.map(|packet| (Seat(message.to).node(), packet))),
            }
        }
        match self.writes.back_mut() {
            Some(write) if write.position == self.written => {
                write.ready = Some(number);
                write.packets.append(&mut packets);
            }
            _ => self.writes.push_back(Write { position: self.written, ready: Some(number), packets }),
        }
        for index in committed.iter().map(|entry| entry.index) {
            let Kept { entry, places, batches } = self.raft.mut_store().load(store, index, true)?;
            state.apply(store, entry.time, &entry.bundles, &batches, &places)?;
            self.raft.mut_store().applied = index;
            entry.change.into_iter().for_each(|change| self.apply_change(turn, store, change));
        }
        Ok(())
    }

    fn persist(&mut self, ready: &mut raft::Ready, store: &mut Store, state: &mut State) -> Result<()> {
        let standing = self.raft.raft.hard_state();
        let journal = self.raft.mut_store();
        if (journal.term, journal.vote) != (standing.term, standing.vote) {
            (journal.term, journal.vote) = (standing.term, standing.vote);
            self.written = journal.write_standing(store);
            self.voted = self.written;
        }
        if !ready.snapshot().is_empty() {
            self.install(store, state)?;
        }
        let journal = self.raft.mut_store();
        journal.commit = standing.commit;
        for stub in ready.take_entries() {
            // A new leader's first entry is empty, and comes from Raft itself.
            let (entry, batches) = self.staged.remove(&(stub.index, stub.term)).unwrap_or_default();
            let kept = Kept { entry, places: store.put_batches(&batches), batches };
            self.written = journal.write_entry(store, (stub.index, stub.term), kept)?;
        }
        Ok(())
    }

    /// `None` if the message is not sent after all, which Raft takes for a loss.
    fn pack(
        &mut self,
        turn: &Turn,
        store: &mut Store,
        state: &mut State,
        message: &Message,
    ) -> Result<Option<Packet>> {
        let to = Seat(message.to);
        if message.msg_type == MessageType::MsgSnapshot {
            self.start_copy(turn, store, state, to)?;
            return Ok(None);
        }
        if !message.entries.is_empty() && !turn.node.links.has_room(to.node()) {
            self.raft.report_unreachable(to.0);
            return Ok(None);
        }
        let mut packed = RaftMessage::from_raft(message, self.floor);
        let journal = self.raft.mut_store();
        for stub in &message.entries {
            if stub.index <= journal.base || journal.term_at(stub.index) != Some(stub.term) {
                return Ok(None);
            }
            let Kept { entry, batches, .. } = journal.load(store, stub.index, false)?;
            packed.entries.push((stub.term, entry, batches));
        }
        Ok(Some(Packet::Raft(Box::new(packed))))
    }

    pub fn save(&mut self, store: &mut Store, state: &mut State) -> Position {
        self.raft.mut_store().flush(store);
        image::save(store, state, Order::Raft(self.raft.store()), self.copies.half_copied())
    }

    pub fn evacuate(&mut self, store: &mut Store, segments: &[SegmentId]) -> Result<()> {
        self.copies.half_copied().map_or(Ok(()), |machine| machine.evacuate(store, segments))?;
        self.raft.mut_store().evacuate(store, segments)
    }

    pub fn rest(&mut self, store: &mut Store) -> Result<()> {
        self.writes.shrink_to_fit();
        self.raft.raft.raft_log.unstable.entries.shrink_to_fit();
        self.raft.raft.maybe_free_inflight_buffers();
        self.raft.mut_store().rest(store)
    }

    /// Gives up all that it holds in the store.
    pub fn discard(&mut self, store: &mut Store) -> Result<()> {
        self.copies.abandon(store)?;
        std::mem::take(self.raft.mut_store()).discard(store)
    }
}
