//! This node's copy of a group's state, and the order in which it takes commands.

use leveret_log::{Chore, Position};
use leveret_queue::NodeId;

use super::duties::Duties;
use super::feeder::Feeder;
use super::packet::Proposal;
use super::seating::start_raft;
use super::{Packet, ReplicaStatus, Solo, Turn};
use crate::consensus::{Consensus, Entry, Journal, MESSAGE_BYTES, Membership};
use crate::error::Result;
use crate::machine::{Bundle, Op, State};
use crate::store::Store;

/// A classic queue uses Raft only to move: it takes on a learner, hands over, and is alone again.
pub(super) enum Order {
    Solo(Solo),
    Raft(Box<Consensus>),
}

pub struct Replica {
    pub(super) store: Store,
    pub(super) state: State,
    pub(super) order: Order,
    /// It serves no one until the log is durable up to here.
    gate: Position,
    pub(super) feeder: Feeder,
    pub(super) proposals: Vec<Proposal>,
    /// While it leads, in this term.
    pub(super) duties: Option<(u64, Box<Duties>)>,
}

impl Replica {
    pub(super) fn new(store: Store, state: State, order: Order, gate: Position) -> Self {
        Self { store, state, order, gate, feeder: Feeder::default(), proposals: Vec::new(), duties: None }
    }

    /// Who leads, as far as this replica knows, and in which term.
    pub fn leader(&self, me: NodeId) -> (Option<NodeId>, u64) {
        match &self.order {
            Order::Solo(solo) => (Some(me), solo.term),
            Order::Raft(consensus) => (consensus.leader(), consensus.term()),
        }
    }

    pub fn replicas(&self, turn: &Turn) -> Vec<ReplicaStatus> {
        match &self.order {
            Order::Solo(_) => vec![ReplicaStatus { node: turn.node.id, voter: true, lag_entries: 0 }],
            Order::Raft(consensus) => consensus.replicas(turn.charter),
        }
    }

    pub fn receive(&mut self, turn: &mut Turn, from: NodeId, packet: Packet) -> Result<()> {
        match (packet, &mut self.order) {
            (Packet::Attach(attach), _) => self.feeder.apply_for(from, attach),
            (Packet::Propose { attempt, proposal }, _) if self.feeder.is_listening(from, attempt) => {
                self.proposals.push(proposal)
            }
            (Packet::Started, Order::Raft(consensus)) => consensus.peer_restarted(from),
            (Packet::Raft(message), Order::Raft(consensus)) => consensus.receive(turn, from, *message),
            (Packet::Shipment(shipment), Order::Raft(consensus)) => {
                consensus.take_shipment(turn, &mut self.store, &mut self.state, *shipment)?;
            }
            (Packet::Taken { copy, is_kept }, Order::Raft(consensus)) => {
                consensus.shipment_taken(from, copy, is_kept)
            }
            _ => {}
        }
        Ok(())
    }

    pub fn link_changed(&mut self, node: NodeId) {
        self.feeder.forget(node);
        if let Order::Raft(consensus) = &mut self.order {
            consensus.peer_restarted(node);
        }
        self.review_consumers();
    }

    pub fn advance(&mut self, turn: &mut Turn) -> Result<()> {
        self.advance_order(turn)?;
        self.change_order(turn)?;
        if self.is_serving(turn) {
            let ops = self.own_commands(turn);
            if !ops.is_empty() {
                let bundle = Bundle { sender: None, ops: ops.into_iter().map(Op::Queue).collect() };
                self.proposals.insert(0, Proposal { bundle, batches: Vec::new(), awaits_disk: false });
            }
            if self.submit_proposals(turn)? {
                self.advance_order(turn)?;
            }
        }
        if self.is_serving(turn) {
            self.follow_up(turn)?;
            let (_, term) = self.leader(turn.node.id);
            self.feeder.feed(turn, &mut self.store, &mut self.state, term)?;
        }
        Ok(())
    }

    fn advance_order(&mut self, turn: &mut Turn) -> Result<()> {
        let Order::Raft(consensus) = &mut self.order else { return Ok(()) };
        consensus.advance(turn, &mut self.store, &mut self.state)
    }

    /// Takes up or lays down a leader's work, as Raft has decided.
    fn is_serving(&mut self, turn: &mut Turn) -> bool {
        let (leader, term) = self.leader(turn.node.id);
        let leads = leader == Some(turn.node.id);
        let is_deposed = self.duties.take_if(|(its_term, _)| !leads || *its_term != term).is_some();
        if is_deposed || !leads {
            self.proposals.clear();
            self.feeder.redirect_all(turn, leader);
        }
        let is_current = !matches!(&self.order, Order::Raft(consensus) if !consensus.is_serving());
        let is_serving = leads && is_current && turn.is_durable(self.gate);
        if is_deposed {
            self.state.machine.queue().into_iter().for_each(|queue| queue.set_feeding(false));
        }
        if is_serving && self.duties.is_none() {
            self.state.machine.queue().into_iter().for_each(|queue| queue.set_feeding(true));
            self.duties = Some((term, Box::default()));
            self.review_consumers();
        }
        is_serving
    }

    /// Returns whether Raft has new entries.
    fn submit_proposals(&mut self, turn: &mut Turn) -> Result<bool> {
        if self.proposals.is_empty() {
            return Ok(false);
        }
        let time = turn.node.now();
        match &mut self.order {
            Order::Solo(solo) => {
                for proposal in self.proposals.drain(..) {
                    let sender = proposal.bundle.sender.filter(|_| proposal.awaits_disk);
                    let position = solo.run(turn, &mut self.store, &mut self.state, time, proposal)?;
                    if let Some((position, sender)) = position.zip(sender) {
                        turn.node.log.request_sync(position);
                        self.feeder.hold_until(position, sender);
                    }
                }
                Ok(false)
            }
            Order::Raft(consensus) if consensus.takes_proposals() => {
                let mut proposals = self.proposals.drain(..).peekable();
                while proposals.peek().is_some() {
                    let (mut entry, mut batches, mut bytes) =
                        (Entry { time, ..Entry::default() }, Vec::new(), 0);
                    while let Some(proposal) = proposals.next_if(|_| bytes < MESSAGE_BYTES) {
                        bytes += proposal.batches.iter().map(|batch| batch.bytes().len() as u64).sum::<u64>();
                        entry.bundles.push(proposal.bundle);
                        batches.extend(proposal.batches);
                    }
                    consensus.propose(entry, batches);
                }
                Ok(true)
            }
            Order::Raft(_) => Ok(false),
        }
    }

    fn change_order(&mut self, turn: &mut Turn) -> Result<()> {
        let (me, store, state) = (turn.node.id, &mut self.store, &mut self.state);
        let belongs_here = turn.charter.is_classic() && turn.charter.wanted == [me];
        match &mut self.order {
            Order::Solo(solo) if !belongs_here => {
                state.machine.queue().map_or(Ok(()), |queue| queue.shed_bodies(store, 0))?;
                let (seat, index, term) = (turn.seat(), solo.index + 1, solo.term.max(1));
                let journal = Journal::starting_at(seat, index, term, Membership::of(vec![seat]));
                self.order = start_raft(turn, store, state, journal);
                self.advance_order(turn)?;
            }
            Order::Raft(consensus)
                if belongs_here
                    && consensus.is_serving()
                    && consensus.is_placed(turn.charter)
                    && consensus.journal().applied == consensus.last_index() =>
            {
                let mut solo =
                    Solo::after_raft(consensus.term(), consensus.last_index(), turn.charter.is_durable());
                consensus.discard(store)?;
                self.gate = solo.save(store, state, false);
                self.order = Order::Solo(solo);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn save(&mut self) -> Position {
        match &mut self.order {
            Order::Solo(solo) => solo.save(&mut self.store, &mut self.state, false),
            Order::Raft(consensus) => consensus.save(&mut self.store, &mut self.state),
        }
    }

    pub fn chore(&mut self, chore: Chore) -> Result<()> {
        if let Chore::Evacuate(segments) = &chore {
            self.state.machine.evacuate(&mut self.store, segments)?;
            if let Order::Raft(consensus) = &mut self.order {
                consensus.evacuate(&mut self.store, segments)?;
            }
        }
        self.save();
        Ok(())
    }

    /// Frees what only a busy replica needs.
    pub fn rest(&mut self) -> Result<()> {
        self.feeder.rest();
        self.proposals.shrink_to_fit();
        let Order::Raft(consensus) = &mut self.order else { return Ok(()) };
        consensus.rest(&mut self.store)
    }

    /// After an orderly stop, a classic queue knows which of its messages were never delivered.
    pub fn stop(mut self) {
        if let Order::Solo(solo @ Solo { is_logging: true, .. }) = &mut self.order {
            solo.save(&mut self.store, &mut self.state, true);
        }
    }
}
