//! The way into a group's task.

use std::sync::Arc;

use leveret_log::Chore;
use leveret_queue::{Batch, Command, ConsumerId, Counts, NodeId, Reply, Timestamp, Totals};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, oneshot};

use super::{Charter, Event, Mailbox, Packet, ReplyTo};
use crate::machine::{Answer, Op};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueStatus {
    pub counts: Counts,
    pub totals: Totals,
    /// When the message at the head arrived.
    pub head_arrival: Option<Timestamp>,
    /// Of a queue that serves a single active consumer.
    pub active_consumer: Option<ConsumerId>,
    pub leader: NodeId,
    pub replicas: Vec<ReplicaStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplicaStatus {
    pub node: NodeId,
    pub voter: bool,
    pub lag_entries: u64,
}

pub(crate) struct Request {
    pub op: Op,
    pub batch: Option<Batch>,
    pub replier: Replier,
}

pub(crate) enum Replier {
    Nobody,
    Mailbox(ReplyTo),
    Once(oneshot::Sender<Answer>),
}

pub(crate) enum Input {
    Request(Request),
    Packet(NodeId, Packet),
    /// The link to this node came or went. It precedes all that a new link brings.
    Link(NodeId),
    Charter(Box<Charter>),
    Chore(Chore),
    /// The dead letters below this number are stored by their targets.
    Forwarded(u64),
    /// The node is shutting down. The sender is dropped when the group is done.
    Stop(oneshot::Sender<()>),
    Delete,
    #[cfg(test)]
    Probe(crate::simulation::Probe),
    /// The replica, if there is one, meets this failure.
    #[cfg(test)]
    Fail(Box<crate::Failure>),
}

/// One sender's commands are applied in order and once, wherever the queue lives and whoever leads it.
/// Nothing bounds what waits here: a sender must limit its own unanswered batches.
#[derive(Clone)]
pub struct QueueHandle(Arc<Inbox>);

struct Inbox {
    /// Once the task has ended: what every request is answered.
    inputs: Mutex<Result<Vec<Input>, Reply>>,
    woken: Notify,
    status: Mutex<Option<QueueStatus>>,
}

impl QueueHandle {
    pub fn send(&self, command: Command) {
        self.send_all([command]);
    }

    pub fn send_all(&self, commands: impl IntoIterator<Item = Command>) {
        self.extend(commands.into_iter().map(|command| request(command, None, Replier::Nobody)));
    }

    /// The parcels of a `Subscribe` or a `Get` go to the same mailbox. A `Settle` is answered once it is durable.
    pub fn request(&self, command: Command, reply_to: ReplyTo) {
        self.push(request(command, None, Replier::Mailbox(reply_to)));
    }

    /// Each batch is answered under its token, once it may be confirmed.
    pub fn publish(&self, mailbox: &Mailbox, batches: impl IntoIterator<Item = (Batch, u64)>) {
        self.extend(batches.into_iter().map(|(batch, token)| {
            request(
                Command::Enqueue(None),
                Some(batch),
                Replier::Mailbox(ReplyTo { mailbox: mailbox.clone(), token }),
            )
        }));
    }

    /// Waits for as long as the queue has no leader.
    pub async fn ask(&self, command: Command) -> Reply {
        match self.submit(Op::Queue(command), None).await {
            Ok(Answer::Queue(reply)) => reply,
            _ => Reply::Unavailable,
        }
    }

    /// As the leader last told it, which is within about 100 ms of a change. `None` while no leader is in reach.
    pub fn status(&self) -> Option<QueueStatus> {
        self.0.status.lock().clone()
    }

    pub fn has_leader(&self) -> bool {
        self.0.status.lock().is_some()
    }

    pub(crate) fn new() -> Self {
        Self(Arc::new(Inbox {
            inputs: Mutex::new(Ok(Vec::new())),
            woken: Notify::new(),
            status: Mutex::default(),
        }))
    }

    pub(crate) fn submit(&self, op: Op, batch: Option<Batch>) -> oneshot::Receiver<Answer> {
        let (sender, answer) = oneshot::channel();
        self.push(Input::Request(Request { op, batch, replier: Replier::Once(sender) }));
        answer
    }

    pub(crate) fn push(&self, input: Input) {
        self.extend([input].into_iter());
    }

    fn extend(&self, inputs: impl Iterator<Item = Input>) {
        let mut guard = self.0.inputs.lock();
        let waiting = match &mut *guard {
            Ok(waiting) => waiting,
            Err(reply) => return inputs.for_each(|input| input.refuse(reply.clone())),
        };
        let was_empty = waiting.is_empty();
        waiting.extend(inputs);
        drop(guard);
        if was_empty {
            self.wake();
        }
    }

    pub(crate) fn wake(&self) {
        self.0.woken.notify_one();
    }

    pub(super) async fn woken(&self) {
        self.0.woken.notified().await;
    }

    /// Exchanges the waiting inputs for an empty list.
    pub(super) fn swap(&self, empty: &mut Vec<Input>) {
        self.0.inputs.lock().iter_mut().for_each(|waiting| std::mem::swap(waiting, empty));
    }

    pub(super) fn shrink(&self) {
        self.0.inputs.lock().iter_mut().for_each(Vec::shrink_to_fit);
    }

    pub(super) fn has_inputs(&self) -> bool {
        self.0.inputs.lock().as_ref().is_ok_and(|waiting| !waiting.is_empty())
    }

    pub(super) fn close(&self, reply: Reply) {
        let waiting = std::mem::replace(&mut *self.0.inputs.lock(), Err(reply.clone()));
        waiting.into_iter().flatten().for_each(|input| input.refuse(reply.clone()));
    }

    pub(super) fn set_status(&self, status: Option<QueueStatus>) {
        *self.0.status.lock() = status;
    }
}

fn request(command: Command, batch: Option<Batch>, replier: Replier) -> Input {
    Input::Request(Request { op: Op::Queue(command), batch, replier })
}

impl Input {
    fn refuse(self, reply: Reply) {
        if let Self::Request(request) = self {
            request.replier.answer(Answer::Queue(reply));
        }
    }
}

impl Replier {
    pub fn answer(self, answer: Answer) {
        match (self, answer) {
            (Self::Mailbox(ReplyTo { mailbox, token }), Answer::Queue(reply)) => {
                mailbox.push(Event::Reply { token, reply })
            }
            (Self::Once(sender), answer) => drop(sender.send(answer)),
            _ => {}
        }
    }
}
