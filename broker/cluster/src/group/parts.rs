//! What a group's task runs, and which input goes to which part.

use std::time::Duration;

use leveret_queue::NodeId;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::footprint::Footprint;
use super::front::Front;
use super::replica::Replica;
use super::seating::Wreck;
use super::status::Gossip;
use super::{Input, Packet, Seed, Turn};
use crate::error::Result;
use crate::machine::State;
use crate::node::REGISTRY;
use crate::store::Store;

const REST_AFTER: Duration = Duration::from_secs(1);
/// How long a stopping node waits for its last acknowledgements to reach another node's queue.
const STOP_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Parts {
    pub seed: Option<Seed>,
    pub front: Front,
    pub replica: Option<Box<Replica>>,
    pub wreck: Option<Box<Wreck>>,
    gossip: Gossip,
    pub footprint: Footprint,
    rest_at: Option<Instant>,
    pub ending: Option<Ending>,
}

pub enum Ending {
    Deleted,
    Stopping { by: Instant, _done: oneshot::Sender<()> },
}

impl Parts {
    pub fn new(seed: Seed) -> Self {
        Self { seed: Some(seed), ..Self::default() }
    }

    /// Runs a step. If that finds the replica damaged, it is given up, and the turn goes on.
    pub fn withstand(
        &mut self,
        turn: &mut Turn,
        step: impl FnOnce(&mut Self, &mut Turn) -> Result<()>,
    ) -> Result<()> {
        let Err(failure) = step(self, turn) else { return Ok(()) };
        let Some(damaged) = self.replica.take() else { return Err(failure) };
        self.wreck = Some(Box::new(damaged.give_up(turn, failure)?));
        self.gossip.abdicate(turn);
        self.footprint.release(&turn.node.budget);
        self.advance(turn)
    }

    pub fn follow_charter(&mut self, turn: &mut Turn) -> Result<()> {
        let (me, seed) = (turn.node.id, self.seed.take());
        let is_held = turn.group == REGISTRY || turn.charter.holders().any(|node| node == me);
        if let Some(wreck) = self.wreck.take_if(|wreck| !is_held || turn.charter.is_vacated(wreck.seat)) {
            wreck.store.log.destroy();
        } else if self.wreck.is_some() {
            return Ok(());
        }
        let (is_starting, had_replica) = (seed.is_some(), self.replica.is_some());
        let store = || Store::new(turn.node.log.group(turn.group));
        self.replica = match (seed, self.replica.take(), is_held) {
            (Some(Seed::Recovered(found)), _, true) => Some(Box::new(Replica::recover(turn, *found)?)),
            (Some(Seed::Founding(state)), ..) => Some(Box::new(Replica::create(turn, store(), *state))),
            (_, replica, true) => {
                replica.or_else(|| Some(Box::new(Replica::create(turn, store(), State::default()))))
            }
            (Some(Seed::Recovered(found)), _, false) => {
                found.group.destroy();
                None
            }
            (_, Some(mut replica), false) => {
                replica.feeder.redirect_all(turn, None);
                replica.store.log.destroy();
                self.footprint.release(&turn.node.budget);
                None
            }
            (_, None, false) => None,
        };
        self.replica = self.replica.take().map(|replica| Box::new(replica.reseat(turn)));
        if self.replica.is_some() && !had_replica {
            turn.announce_start();
        }
        if is_starting {
            turn.charter.holders().for_each(|node| self.gossip.ask(turn, node));
        }
        Ok(())
    }

    pub fn take_input(&mut self, turn: &mut Turn, input: Input) -> Result<()> {
        match (input, &mut self.replica) {
            (Input::Request(request), _) => self.front.request(request),
            (Input::Packet(from, packet), _) => self.receive(turn, from, packet)?,
            (Input::Link(node), replica) => {
                replica.iter_mut().for_each(|replica| replica.link_changed(node));
                self.front.link_changed(node);
                self.gossip.forget(turn, node);
                self.gossip.ask(turn, node);
            }
            (Input::Chore(chore), Some(replica)) => replica.chore(chore)?,
            (Input::Forwarded(below), Some(replica)) => replica.forwarded(below),
            (Input::Stop(done), _) => {
                self.ending.get_or_insert(Ending::Stopping { by: turn.now + STOP_PATIENCE, _done: done });
            }
            #[cfg(test)]
            (Input::Probe(probe), replica) => {
                if let Some(Replica { state, store, .. }) = replica.as_deref_mut() {
                    probe(state, store);
                }
            }
            #[cfg(test)]
            (Input::Fail(failure), replica) => replica.as_ref().map_or(Ok(()), |_| Err(*failure))?,
            (Input::Delete, _) => self.ending = Some(Ending::Deleted),
            (Input::Charter(_) | Input::Chore(_) | Input::Forwarded(_), _) => {}
        }
        Ok(())
    }

    fn receive(&mut self, turn: &mut Turn, from: NodeId, packet: Packet) -> Result<()> {
        if let Packet::Started = packet {
            self.front.peer_started(from);
        }
        match (packet, &mut self.replica) {
            (Packet::Feed(feed), _) => self.front.take_feed(turn, *feed),
            (Packet::Redirect { attempt, leader }, _) => self.front.redirected(turn, attempt, leader),
            (Packet::Status { term, status }, _) => {
                self.front.leader_seen(from, term);
                self.gossip.hear(turn, term, *status);
            }
            (Packet::Deposed, _) => self.gossip.forget(turn, from),
            (Packet::WhoLeads, _) => self.gossip.answer(turn, from),
            (packet, Some(replica)) => replica.receive(turn, from, packet)?,
            (Packet::Attach(attach), None) => {
                turn.send(from, Packet::Redirect { attempt: attach.attempt, leader: None })
            }
            (_, None) => {}
        }
        Ok(())
    }

    pub fn advance(&mut self, turn: &mut Turn) -> Result<()> {
        self.front.advance(turn);
        loop {
            self.deliver_local(turn)?;
            if let Some(replica) = &mut self.replica {
                replica.advance(turn)?;
                if let (Some(leader), term) = replica.leader(turn.node.id) {
                    self.front.leader_seen(leader, term);
                }
            }
            self.deliver_local(turn)?;
            self.front.advance(turn);
            if turn.local.is_empty() {
                break;
            }
        }
        if let Some(Ending::Stopping { by, .. }) = self.ending {
            turn.wake_at(by);
        }
        self.replica.as_mut().map_or(Ok(()), |replica| self.gossip.tell(turn, replica))
    }

    fn deliver_local(&mut self, turn: &mut Turn) -> Result<()> {
        while let Some(packet) = turn.local.pop_front() {
            self.receive(turn, turn.node.id, packet)?;
        }
        Ok(())
    }

    pub fn restrain(&mut self, turn: &mut Turn, is_active: bool) -> Result<()> {
        if is_active {
            self.rest_at = Some(turn.now + REST_AFTER);
        }
        let at_rest = self.rest_at.take_if(|at| *at <= turn.now).is_some();
        self.rest_at.into_iter().for_each(|at| turn.wake_at(at));
        if at_rest {
            turn.handle.shrink();
            self.front.rest();
            self.replica.as_mut().map_or(Ok(()), |replica| replica.rest())?;
        }
        if let Some(Replica { state, store, .. }) = self.replica.as_deref_mut()
            && let Some(queue) = state.machine.queue()
        {
            self.footprint.restrain(&turn.node.budget, queue, store, at_rest)?;
        }
        Ok(())
    }
}
