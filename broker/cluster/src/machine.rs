//! What a group's replicas agree on: a state machine, and the sessions through which each node's
//! commands reach it once and in order.

use std::collections::{BTreeMap, VecDeque};

use leveret_log::{Place, SegmentId};
use leveret_queue::{
    Batch, Command, ConsumerId, Context, NodeId, Payload, Progress, Queue, Reply, Timestamp,
};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::registry::{Registry, RegistryOp, Ruling};
use crate::store::{Store, encode};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Op {
    Queue(Command),
    Registry(Box<RegistryOp>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Queue(Reply),
    Registry(Box<Ruling>),
    /// Stands for a page of messages, which only the leader reads, and only when it sends the answer.
    Unread(Box<Command>),
}

impl Answer {
    /// Most answers are this one, so it is neither stored nor sent.
    pub const DONE: Self = Self::Queue(Reply::Done);
}

/// Numbers a node's sessions with a group. A later one ends all before it.
pub type Epoch = u64;

/// Consecutive commands of one session, or a leader's own. Each enqueue has a batch that travels beside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    pub sender: Option<Sender>,
    pub ops: Vec<Op>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sender {
    pub node: NodeId,
    pub epoch: Epoch,
    /// The number of the first command. A session counts from one.
    pub first: u64,
    /// The node has the answers up to this number.
    pub answered: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Session {
    pub epoch: Epoch,
    pub applied: u64,
    pub answers: VecDeque<(u64, Answer)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sessions {
    pub of: BTreeMap<NodeId, Session>,
    /// The latest time that a command brought.
    pub time: Timestamp,
    /// Changes when a classic queue restarts, and so may have forgotten what it did.
    pub incarnation: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Machine {
    Queue(Box<Queue>),
    Registry(Box<Registry>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Piece {
    Queue(leveret_queue::Piece),
    Registry(Box<Registry>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub machine: Machine,
    pub sessions: Sessions,
}

impl State {
    /// `places` is empty if the batches are not in the log.
    pub fn apply(
        &mut self,
        store: &mut Store,
        time: Timestamp,
        bundles: &[Bundle],
        batches: &[Batch],
        places: &[Place],
    ) -> Result<()> {
        self.sessions.time = self.sessions.time.max(time);
        let cx = &mut Context { store, now: self.sessions.time };
        let payload = |(index, batch)| Payload { batch, place: places.get(index).copied() };
        let mut payloads = batches.iter().enumerate().map(payload);
        for Bundle { sender, ops } in bundles {
            let ops = ops.iter().map(|op| (op, op.has_batch().then(|| payloads.next()).flatten()));
            let Some(sender) = sender else {
                for (op, payload) in ops {
                    self.machine.apply(cx, op, payload)?;
                }
                continue;
            };
            let session = self.sessions.of.entry(sender.node).or_default();
            if sender.epoch > session.epoch && sender.first == 1 {
                // The earlier session's last commands may be lost, so its consumers cannot stay.
                if let (Machine::Queue(queue), true) = (&mut self.machine, session.epoch > 0) {
                    queue.apply(
                        cx,
                        &Command::Evict(ConsumerId { node: sender.node, number: u64::MAX }),
                        None,
                    )?;
                }
                *session = Session { epoch: sender.epoch, ..Session::default() };
            }
            let is_current = sender.epoch == session.epoch;
            while is_current
                && session.answers.pop_front_if(|(number, _)| *number <= sender.answered).is_some()
            {
            }
            for (number, (op, payload)) in (sender.first..).zip(ops) {
                if is_current && is_next(number, session.applied) {
                    let answer = self.machine.apply(cx, op, payload)?;
                    session.applied = session.applied.max(number);
                    session.answers.extend((answer != Answer::DONE).then_some((number, answer)));
                }
            }
        }
        Ok(())
    }
}

/// A node sends again what a new leader has not applied yet, though it may be in that leader's log.
fn is_next(number: u64, applied: u64) -> bool {
    #[cfg(test)]
    if crate::simulation::skips_resend_check() {
        return true;
    }
    number == applied + 1
}

impl Op {
    pub fn has_batch(&self) -> bool {
        matches!(self, Self::Queue(Command::Enqueue(_)))
    }
}

impl Default for Machine {
    fn default() -> Self {
        let mut queue = Box::<Queue>::default();
        queue.widen_budgets();
        Self::Queue(queue)
    }
}

impl Machine {
    fn apply(&mut self, cx: &mut Context, op: &Op, payload: Option<Payload>) -> Result<Answer> {
        Ok(match (self, op) {
            (Self::Queue(_), Op::Queue(command @ Command::Browse { .. })) => {
                Answer::Unread(Box::new(command.clone()))
            }
            (Self::Queue(queue), Op::Queue(command)) => Answer::Queue(queue.apply(cx, command, payload)?),
            (Self::Registry(registry), Op::Registry(op)) => Answer::Registry(Box::new(registry.apply(op))),
            _ => unreachable!("a group's commands are of its machine's kind"),
        })
    }

    /// An answer as its asker gets it.
    pub fn complete(&mut self, cx: &mut Context, answer: &Answer) -> Result<Answer> {
        Ok(match (self, answer) {
            (Self::Queue(queue), Answer::Unread(query)) => Answer::Queue(queue.apply(cx, query, None)?),
            _ => answer.clone(),
        })
    }

    pub fn queue(&mut self) -> Option<&mut Queue> {
        match self {
            Self::Queue(queue) => Some(queue),
            Self::Registry(_) => None,
        }
    }

    /// About what a copy to another node would send.
    pub fn weight_bytes(&self) -> u64 {
        let Self::Queue(queue) = self else { return 0 };
        let counts = queue.counts();
        // Only the ready messages are counted in bytes.
        counts.ready_bytes + 64 * counts.ready + 512 * (counts.unacked + counts.delayed + counts.dead_letters)
    }

    pub fn flush(&mut self, store: &mut Store) {
        self.queue().into_iter().for_each(|queue| queue.flush(store));
    }

    pub fn evacuate(&mut self, store: &mut Store, segments: &[SegmentId]) -> Result<()> {
        Ok(self.queue().map_or(Ok(()), |queue| queue.evacuate(store, segments))?)
    }

    pub fn discard(self, store: &mut Store) -> Result<()> {
        let Self::Queue(queue) = self else { return Ok(()) };
        Ok(queue.discard(store)?)
    }

    /// The present state, to export from. It owns no blob, so the store must be pinned while it is read.
    pub fn freeze(&mut self, store: &mut Store) -> Result<Self> {
        if let Some(queue) = self.queue() {
            queue.shed_bodies(store, 0)?;
            queue.flush(store);
        }
        Ok(postcard::from_bytes(&encode(self))?)
    }

    /// Adds the next piece to `pieces`, and returns whether it was the last.
    pub fn export(
        &self,
        store: &mut Store,
        progress: &mut Progress,
        pieces: &mut Vec<Piece>,
    ) -> Result<bool> {
        match self {
            Self::Queue(queue) => {
                let piece = queue.export(store, progress)?;
                Ok(piece.map(|piece| pieces.push(Piece::Queue(piece))).is_none())
            }
            Self::Registry(registry) => {
                pieces.push(Piece::Registry(registry.clone()));
                Ok(true)
            }
        }
    }

    pub fn import(&mut self, store: &mut Store, piece: Piece) -> Result<()> {
        match (self, piece) {
            (Self::Queue(queue), Piece::Queue(piece)) => queue.import(store, piece)?,
            (machine, Piece::Registry(registry)) => *machine = Self::Registry(registry),
            (Self::Registry(_), Piece::Queue(_)) => unreachable!("a registry comes in one piece"),
        }
        Ok(())
    }
}
