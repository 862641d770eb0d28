//! The loop: wake, take every input, advance front and replica until neither has more for the other.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use leveret_log::{GroupId, Position, Recovered};
use leveret_queue::{NodeId, Reply};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::footprint::Footprint;
use super::front::Front;
use super::replica::Replica;
use super::status::Gossip;
use super::{Charter, Input, Packet, QueueHandle, Turn};
use crate::Node;
use crate::error::Result;
use crate::machine::{Machine, State};
use crate::node::REGISTRY;
use crate::store::Store;

const FEW_INPUTS: usize = 2;
const REST_AFTER: Duration = Duration::from_secs(1);
/// How long a stopping node waits for its last acknowledgements to reach another node's queue.
const STOP_PATIENCE: Duration = Duration::from_secs(1);

/// What a group's replica starts from, if the node is to hold one.
pub enum Seed {
    Empty,
    Founding(Box<State>),
    Recovered(Box<Recovered>),
}

struct Group {
    node: Node,
    id: GroupId,
    handle: QueueHandle,
    charter: Charter,
    /// The position for which the node will wake this task.
    awaited: Position,
    parts: Parts,
}

#[derive(Default)]
struct Parts {
    seed: Option<Seed>,
    front: Front,
    replica: Option<Box<Replica>>,
    gossip: Gossip,
    footprint: Footprint,
    rest_at: Option<Instant>,
    ending: Option<Ending>,
}

enum Ending {
    Deleted,
    Stopping { by: Instant, _done: oneshot::Sender<()> },
}

pub fn spawn(node: &Node, id: GroupId, handle: QueueHandle, charter: Charter, seed: Seed) {
    let parts = Parts { seed: Some(seed), ..Parts::default() };
    let group = Group { node: node.clone(), id, handle, charter, awaited: Position::default(), parts };
    node.spawn(Box::new(group).run());
}

impl Group {
    async fn run(mut self: Box<Self>) {
        let mut inputs = Vec::new();
        let mut timer = pin!(sleep_until(Instant::now()));
        let mut is_armed = false;
        loop {
            self.handle.swap(&mut inputs);
            let wake_at = match self.take_turn(&mut inputs) {
                Ok(_) if self.has_ended() => return self.end(),
                Ok(wake_at) => wake_at,
                Err(failure) => return self.node.fail(failure),
            };
            // A timer that fires too early costs less than moving it in every turn.
            if let Some(at) = wake_at.filter(|at| !is_armed || *at < timer.deadline()) {
                timer.as_mut().reset(at);
                is_armed = true;
            }
            if self.handle.has_inputs() {
                tokio::task::yield_now().await;
            }
            tokio::select! {
                biased;
                () = self.handle.woken() => {}
                () = &mut timer, if is_armed => is_armed = false,
            }
        }
    }

    /// Returns when the next turn is due.
    fn take_turn(&mut self, inputs: &mut Vec<Input>) -> Result<Option<Instant>> {
        let Self { node, id, handle, charter, parts, .. } = self;
        let (now, is_active) = (Instant::now(), !inputs.is_empty() || parts.seed.is_some());
        let count = inputs.len();
        let mut is_rechartered = parts.seed.is_some();
        let mut settings = None;
        // A new charter counts before the commands that came with it, which is never too early.
        for input in inputs.iter_mut() {
            if let Input::Charter(new) = input {
                settings = settings.or_else(|| charter.queue.clone());
                std::mem::swap(charter, new);
                is_rechartered = true;
            }
        }
        let turn = &mut Turn {
            node,
            group: *id,
            handle,
            charter,
            now,
            local: VecDeque::new(),
            wake_at: None,
            awaited: None,
        };
        if is_rechartered {
            parts.follow_charter(turn)?;
        }
        if settings.zip(turn.charter.queue.as_ref()).is_some_and(|(old, new)| old.settings != new.settings) {
            parts.front.reconfigure(turn);
        }
        inputs.drain(..).try_for_each(|input| parts.take_input(turn, input))?;
        parts.advance(turn)?;
        if parts.restrain(turn, is_active)? {
            turn.handle.shrink();
        }
        // Only a queue that gets much at a time is worth a buffer between turns.
        if count <= FEW_INPUTS {
            *inputs = Vec::new();
        }
        let Turn { wake_at, awaited, .. } = *turn;
        if let Some(position) =
            awaited.filter(|it| *it < self.awaited || self.awaited <= self.node.log.synced())
        {
            self.awaited = position;
            self.node.wake_when_synced(position, &self.handle);
        }
        self.publish_registry();
        Ok(wake_at)
    }

    fn publish_registry(&mut self) {
        if let Some(Machine::Registry(registry)) =
            self.parts.replica.as_mut().map(|replica| &mut replica.state.machine)
            && let Some(news) = registry.take_news()
        {
            self.node.follow_registry(registry, news);
            if registry.charter().revision != self.charter.revision {
                self.handle.push(Input::Charter(Box::new(registry.charter())));
            }
        }
    }

    fn has_ended(&self) -> bool {
        match &self.parts.ending {
            Some(Ending::Stopping { by, .. }) => self.parts.front.is_drained() || *by <= Instant::now(),
            ending => ending.is_some(),
        }
    }

    fn end(mut self: Box<Self>) {
        let is_deleted = matches!(self.parts.ending, Some(Ending::Deleted));
        let reply = if is_deleted { Reply::Gone } else { Reply::Unavailable };
        self.parts.front.close(&reply);
        self.handle.close(reply);
        self.parts.footprint.release(&self.node.budget);
        match self.parts.replica {
            Some(replica) if is_deleted => drop(replica.store.log.destroy()),
            Some(replica) => replica.stop(),
            None => {}
        }
    }
}

impl Parts {
    fn follow_charter(&mut self, turn: &mut Turn) -> Result<()> {
        let (me, seed) = (turn.node.id, self.seed.take());
        let is_held = turn.group == REGISTRY || turn.charter.holders().any(|node| node == me);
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
        if self.replica.is_some() && !had_replica {
            turn.announce_start();
        }
        if is_starting {
            turn.charter.holders().for_each(|node| self.gossip.ask(turn, node));
        }
        Ok(())
    }

    fn take_input(&mut self, turn: &mut Turn, input: Input) -> Result<()> {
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

    fn advance(&mut self, turn: &mut Turn) -> Result<()> {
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

    /// Returns whether the group has just come to rest.
    fn restrain(&mut self, turn: &mut Turn, is_active: bool) -> Result<bool> {
        if is_active {
            self.rest_at = Some(turn.now + REST_AFTER);
        }
        let at_rest = self.rest_at.take_if(|at| *at <= turn.now).is_some();
        self.rest_at.into_iter().for_each(|at| turn.wake_at(at));
        if at_rest {
            self.front.rest();
            self.replica.as_mut().map_or(Ok(()), |replica| replica.rest())?;
        }
        if let Some(Replica { state, store, .. }) = self.replica.as_deref_mut()
            && let Some(queue) = state.machine.queue()
        {
            self.footprint.restrain(&turn.node.budget, queue, store, at_rest)?;
        }
        Ok(at_rest)
    }
}
