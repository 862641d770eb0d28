//! The loop: wake, take every input, advance front and replica until neither has more for the other.

use std::collections::VecDeque;
use std::pin::pin;

use leveret_log::{GroupId, Position, Recovered};
use leveret_queue::Reply;
use tokio::time::{Instant, sleep_until};

use super::parts::{Ending, Parts};
use super::{Charter, Input, QueueHandle, Turn};
use crate::Node;
use crate::error::Result;
use crate::machine::{Machine, State};

const FEW_INPUTS: usize = 2;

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

pub fn spawn(node: &Node, id: GroupId, handle: QueueHandle, charter: Charter, seed: Seed) {
    let parts = Parts::new(seed);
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
                Err(failure) => return self.node.fail(self.charter.blame(failure)),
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
        for input in inputs.drain(..) {
            parts.withstand(turn, |parts, turn| parts.take_input(turn, input))?;
        }
        parts.withstand(turn, Parts::advance)?;
        parts.withstand(turn, |parts, turn| parts.restrain(turn, is_active))?;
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
            None => drop(self.parts.wreck.filter(|_| is_deleted).map(|wreck| wreck.store.log.destroy())),
        }
    }
}
