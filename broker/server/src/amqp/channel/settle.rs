//! Acks, nacks, and deliveries that get neither in time.

use leveret_amqp::method::{BasicAck, BasicNack, BasicReject};
use leveret_queue::Verdict;
use smallvec::SmallVec;

use super::consumer::Consumer;
use super::unacked::{DeliveryTag, Run};
use super::{Channel, Mode};
use crate::amqp::exception::Result;
use crate::amqp::link::Link;
use crate::amqp::{Counter, Exception};

impl Channel {
    #[inline]
    pub(super) fn ack(&mut self, link: &mut Link, ack: BasicAck) -> Result {
        self.judge(link, ack.delivery_tag, ack.multiple, Verdict::Ack)
    }

    pub(super) fn nack(&mut self, link: &mut Link, nack: BasicNack) -> Result {
        let verdict = if nack.requeue { Verdict::Requeue } else { Verdict::Reject };
        self.judge(link, nack.delivery_tag, nack.multiple, verdict)
    }

    pub(super) fn reject(&mut self, link: &mut Link, reject: BasicReject) -> Result {
        let verdict = if reject.requeue { Verdict::Fail } else { Verdict::Reject };
        self.judge(link, reject.delivery_tag, false, verdict)
    }

    #[inline]
    fn judge(&mut self, link: &mut Link, tag: DeliveryTag, multiple: bool, verdict: Verdict) -> Result {
        for run in self.take_unacked(tag, multiple)? {
            match &mut self.mode {
                Mode::Transactions(transaction) => transaction.settled.push((run, verdict)),
                _ => self.settle(link, run, verdict),
            }
        }
        Ok(())
    }

    #[inline]
    fn take_unacked(&mut self, tag: DeliveryTag, multiple: bool) -> Result<SmallVec<[Run; 4]>> {
        let mut runs = SmallVec::new();
        let taken = self.unacked.take(tag, multiple, |run| runs.push(run));
        taken.map(|()| runs).map_err(|_| Exception::precondition(format!("unknown delivery tag {tag}")))
    }

    #[inline]
    pub(super) fn settle(&mut self, link: &mut Link, run: Run, verdict: Verdict) {
        let count = run.open.len() as u64;
        if verdict == Verdict::Ack {
            self.acknowledged += count;
            link.tally.add(Counter::Acknowledged, count);
        } else if let Some(other) =
            self.consumers.last_nacked.replace(run.consumer).filter(|id| *id != run.consumer)
        {
            // Both may take from one queue, where the order of nacks becomes the order of dead letters.
            link.send_publishes();
            self.consumers.change(other).into_iter().for_each(Consumer::send_commands);
        }
        let consumer = self.consumers.change(run.consumer).expect("a consumer outlives its deliveries");
        consumer.unacked -= count;
        run.numbers().for_each(|numbers| consumer.settle(numbers, verdict));
        let (is_getter, has_more) =
            (consumer.is_getter, consumer.reads_ahead() && !consumer.parcels.is_empty());
        if has_more {
            self.consumers.make_due(run.consumer);
        }
        if !is_getter {
            let was_saturated = self.qos.room() == 0;
            self.qos.unacked -= count;
            if was_saturated && self.qos.room() > 0 {
                self.consumers.reconsider();
            }
        }
    }

    pub(super) fn recover(&mut self, link: &mut Link, requeue: bool) -> Result {
        if !requeue {
            return Err(Exception::not_implemented("requeue=false"));
        }
        self.take_unacked(0, true)?.into_iter().for_each(|run| self.settle(link, run, Verdict::Requeue));
        Ok(())
    }

    pub(super) fn check_consumer_timeout(&mut self, link: &mut Link) -> Result {
        if let Some(consumer) =
            self.unacked.overdue(link.now).and_then(|run| self.consumers.get(run.consumer))
        {
            return Err(Exception::precondition(format!(
                "delivery acknowledgement on channel {} timed out. Timeout value used: {} ms. \
                 This timeout value can be configured with x-consumer-timeout",
                self.key.number,
                consumer.timeout.as_millis()
            )));
        }
        self.unacked.earliest_deadline().into_iter().for_each(|deadline| link.tick_by(deadline));
        Ok(())
    }
}
