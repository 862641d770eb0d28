//! What a channel can wait for, and how each wait ends.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use leveret_amqp::{MethodId, ReplyCode};
use leveret_catalog::{Object, Queue};
use leveret_queue::{ConsumerId, Refusal, Reply};

use super::Channel;
use super::get::Get;
use crate::amqp::Exception;
use crate::amqp::exception::Result;
use crate::amqp::link::Link;
use crate::amqp::room::Share;

/// Longer than any election, so only a queue or a catalog without a quorum takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub enum Wait {
    Operation,
    Subscribe {
        consumer: ConsumerId,
        queue: Arc<Queue>,
        answer: Vec<u8>,
    },
    Cancel {
        consumer: ConsumerId,
        answer: Vec<u8>,
    },
    /// The two steps of a get: for memory, and for the queue.
    Room {
        get: Get,
        _room: Arc<OnceLock<Share>>,
    },
    Get {
        get: Get,
        _room: Share,
    },
    /// The two steps of a commit.
    Publishes,
    Settlements {
        unanswered: usize,
    },
}

pub struct Waiting {
    pub on: Wait,
    pub method: MethodId,
    deadline: Instant,
    /// Frames that must follow the answer.
    pub afterwards: Vec<u8>,
}

impl Channel {
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    pub fn awaited_method(&self) -> MethodId {
        self.waiting.as_ref().map(|waiting| waiting.method).unwrap_or_default()
    }

    pub(super) fn wait(&mut self, link: &mut Link, method: MethodId, on: Wait) {
        let deadline = link.now + PATIENCE;
        link.tick_by(deadline);
        self.waiting = Some(Waiting { on, method, deadline, afterwards: Vec::new() });
    }

    /// `work` gives the frames that answer the client.
    pub(super) fn await_operation(
        &mut self,
        link: &mut Link,
        method: MethodId,
        work: impl Future<Output = Result<Vec<u8>>> + Send + 'static,
    ) {
        self.wait(link, method, Wait::Operation);
        link.start(self.key, work);
    }

    pub fn finish_operation(&mut self, link: &mut Link, result: Result<Vec<u8>>) -> Result {
        link.output.frames.extend_from_slice(&result?);
        match self.waiting.take() {
            Some(Waiting { on: Wait::Room { get, .. }, .. }) => self.ask(link, get),
            waiting => link.output.frames.extend(waiting.into_iter().flat_map(|waiting| waiting.afterwards)),
        }
        Ok(())
    }

    /// After an error the wait is still there, to name the method that caused it.
    pub fn take_reply(&mut self, link: &mut Link, reply: Reply) -> Result {
        let Some(waiting) = &mut self.waiting else { return Ok(()) };
        match std::mem::replace(&mut waiting.on, Wait::Operation) {
            Wait::Subscribe { consumer, queue, answer } => {
                let result = self.subscribed(consumer, &queue, &reply).map(|()| answer);
                self.finish_operation(link, result)
            }
            Wait::Cancel { consumer, answer } => self.cancelled(link, consumer, answer),
            Wait::Get { get, _room: room } => {
                drop(room);
                self.got(link, get, &reply)
            }
            Wait::Settlements { unanswered } => self.settlement_answered(link, unanswered - 1, &reply),
            Wait::Operation | Wait::Publishes | Wait::Room { .. } => {
                unreachable!("a queue answers only what was asked")
            }
        }
    }

    pub(super) fn check_wait(&mut self, link: &mut Link) -> Result {
        match &self.waiting {
            Some(waiting) if link.is_due(waiting.deadline) => {
                let text = format!("no answer within {PATIENCE:?}: a majority of the nodes is out of reach");
                Err(Exception::new(ReplyCode::InternalError, text))
            }
            _ => Ok(()),
        }
    }
}

/// For a reply other than the hoped-for one.
pub fn objection(queue: Object<'_>, reply: &Reply) -> Exception {
    match reply {
        Reply::Gone => queue.not_found().into(),
        Reply::Unavailable => Exception::new(
            ReplyCode::NotFound,
            format!("home node of durable {queue} is down or inaccessible"),
        ),
        Reply::Refused(Refusal::ExclusiveUse) => {
            Exception::new(ReplyCode::AccessRefused, format!("{queue} in exclusive use"))
        }
        Reply::Refused(Refusal::InUse(_)) => Exception::precondition(format!("{queue} in use")),
        Reply::Refused(Refusal::NotEmpty(_)) => Exception::precondition(format!("{queue} not empty")),
        other => Exception::precondition(format!("{queue} refused the request: {other:?}")),
    }
}
