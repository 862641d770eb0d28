//! Transactions. A commit stores its publishes before it settles its deliveries, so that a failed
//! one can repeat work but never loses a message.

use leveret_amqp::method::{TxCommit, TxCommitOk, TxRollbackOk, TxSelectOk};
use leveret_queue::{Message, Reply, Verdict};

use super::unacked::Run;
use super::wait::Wait;
use super::{Channel, Mode};
use crate::amqp::Exception;
use crate::amqp::exception::Result;
use crate::amqp::flights::Outcome;
use crate::amqp::link::Link;
use crate::amqp::outbox::Outbox;

/// What a message takes up in the outbox beyond its body and properties, at most, and for each queue.
const MESSAGE_OVERHEAD_BYTES: usize = 256;
const BYTES_PER_QUEUE: usize = 8;

#[derive(Default)]
pub struct Transaction {
    pub outbox: Outbox,
    /// The frames of unroutable mandatory messages.
    pub returns: Vec<u8>,
    pub settled: Vec<(Run, Verdict)>,
    pub messages: u64,
    pub bytes: usize,
}

impl Transaction {
    pub fn count_message(&mut self, link: &mut Link, message: &Message<'_>, queues: usize) -> Result {
        let bytes = message.body.len()
            + message.properties.len()
            + message.blind_copies.len()
            + MESSAGE_OVERHEAD_BYTES
            + queues * BYTES_PER_QUEUE;
        link.hold_unfinished(bytes)?;
        self.bytes += bytes;
        self.messages += 1;
        Ok(())
    }

    pub fn settled_count(&self) -> u64 {
        self.settled.iter().map(|(run, _)| run.open.len() as u64).sum()
    }
}

impl Channel {
    pub(super) fn select_transactions(&mut self, link: &mut Link) -> Result {
        match self.mode {
            Mode::Confirms(_) => {
                return Err(Exception::precondition("cannot switch from confirm to tx mode"));
            }
            Mode::Plain => self.switch_mode(Mode::Transactions(Box::default())),
            Mode::Transactions(_) => {}
        }
        self.answer(link, TxSelectOk {});
        Ok(())
    }

    fn transaction(&mut self) -> Result<&mut Transaction> {
        match &mut self.mode {
            Mode::Transactions(transaction) => Ok(transaction),
            _ => Err(Exception::precondition("channel is not transactional")),
        }
    }

    fn take_transaction(&mut self, link: &mut Link) -> Result<Transaction> {
        let transaction = std::mem::take(self.transaction()?);
        link.release_unfinished(transaction.bytes);
        Ok(transaction)
    }

    pub(super) fn roll_back(&mut self, link: &mut Link) -> Result {
        for (run, _) in self.take_transaction(link)?.settled {
            link.tick_by(run.deadline);
            self.unacked.add(run);
        }
        self.publisher.unanswered = 0;
        self.answer(link, TxRollbackOk {});
        Ok(())
    }

    pub(super) fn commit(&mut self, link: &mut Link) -> Result {
        let Transaction { outbox, returns, settled, .. } = self.take_transaction(link)?;
        self.transaction()?.settled = settled;
        link.output.frames.extend_from_slice(&returns);
        // The connection's own outbox was sent just before this request.
        link.outbox = outbox;
        link.send_publishes();
        self.wait(link, TxCommit::ID, Wait::Publishes);
        self.publishes_answered(link, Outcome::Accepted)
    }

    pub(super) fn publishes_answered(&mut self, link: &mut Link, outcome: Outcome) -> Result {
        if !self.waiting.as_ref().is_some_and(|waiting| matches!(waiting.on, Wait::Publishes)) {
            return Ok(());
        }
        if outcome == Outcome::Refused {
            return Err(partial());
        }
        if self.publisher.unanswered > 0 {
            return Ok(());
        }
        self.flush(link);
        let settled = std::mem::take(&mut self.transaction()?.settled);
        let mut unanswered = 0;
        for runs in settled.chunk_by(|(left, _), (right, _)| left.consumer == right.consumer) {
            runs.iter().for_each(|&(run, verdict)| self.settle(link, run, verdict));
            let consumer = self.consumers.change(runs[0].0.consumer);
            unanswered += consumer.map_or(0, |consumer| consumer.request_commands(link, self.key));
        }
        self.settlement_answered(link, unanswered, &Reply::Done)
    }

    pub(super) fn settlement_answered(
        &mut self,
        link: &mut Link,
        unanswered: usize,
        reply: &Reply,
    ) -> Result {
        if *reply == Reply::Unavailable {
            return Err(partial());
        }
        if unanswered > 0 {
            self.wait(link, TxCommit::ID, Wait::Settlements { unanswered });
        } else {
            self.waiting = None;
            self.answer(link, TxCommitOk {});
        }
        Ok(())
    }
}

fn partial() -> Exception {
    Exception::precondition("partial tx completion")
}
