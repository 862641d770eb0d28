//! What holds deliveries back: the two prefetches, `channel.flow`, and a pause for the autoscaler.

use std::time::{Duration, Instant};

use leveret_amqp::method::{BasicQos, BasicQosOk, ChannelFlow, ChannelFlowOk};
use leveret_queue::ConsumerId;

use super::Channel;
use crate::amqp::Exception;
use crate::amqp::exception::Result;
use crate::amqp::link::Link;

/// To RabbitMQ a plain `basic.qos` is for the consumers to come, while Celery means those that run.
/// It is the former if a `basic.consume` follows within this time.
const CONSUME_GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Qos {
    pub prefetch: u16,
    pub global_prefetch: u16,
    /// The deliveries that count against the global prefetch.
    pub unacked: u64,
    pub is_stopped: bool,
    /// When running consumers will take on the prefetch.
    pub follow_at: Option<Instant>,
    /// The client has shown that it means its running consumers.
    is_followed: bool,
}

impl Qos {
    /// How many more deliveries the global prefetch allows.
    #[inline]
    pub fn room(&self) -> u64 {
        match self.global_prefetch {
            0 => u64::MAX,
            limit => u64::from(limit).saturating_sub(self.unacked),
        }
    }
}

impl Channel {
    pub(super) fn set_qos(&mut self, link: &mut Link, qos: BasicQos) -> Result {
        if qos.prefetch_size != 0 {
            return Err(Exception::not_implemented(format!("prefetch_size!=0 ({})", qos.prefetch_size)));
        }
        if qos.global {
            self.qos.global_prefetch = qos.prefetch_count;
            self.consumers.reconsider();
        } else {
            self.qos.prefetch = qos.prefetch_count;
            if self.qos.is_followed || self.qos.follow_at.is_some() {
                self.follow_prefetch();
            } else if self.consumers.subscribed() > 0 {
                link.tick_by(*self.qos.follow_at.insert(link.now + CONSUME_GRACE));
            }
        }
        self.answer(link, BasicQosOk {});
        Ok(())
    }

    fn follow_prefetch(&mut self) {
        (self.qos.is_followed, self.qos.follow_at) = (true, None);
        self.consumers.iter_mut().for_each(|consumer| consumer.prefetch = self.qos.prefetch);
        self.consumers.reconsider();
    }

    pub(super) fn set_flow(&mut self, link: &mut Link, ChannelFlow { active }: ChannelFlow) -> Result {
        self.qos.is_stopped = !active;
        self.consumers.reconsider();
        self.answer(link, ChannelFlowOk { active });
        Ok(())
    }

    /// Returns whether the consumer is here.
    pub fn pause(&mut self, link: &mut Link, id: ConsumerId, until: Option<Instant>) -> bool {
        let Some(consumer) = self.consumers.change(id) else { return false };
        consumer.paused_until = until;
        until.into_iter().for_each(|until| link.tick_by(until));
        self.consumers.reconsider();
        true
    }

    pub(super) fn tick_qos(&mut self, link: &mut Link) {
        if self.qos.follow_at.is_some_and(|deadline| link.is_due(deadline)) {
            self.follow_prefetch();
        }
        let leases = self.consumers.iter_mut().map(|consumer| &mut consumer.paused_until);
        if leases.filter_map(|lease| lease.take_if(|until| link.is_due(*until))).count() > 0 {
            self.consumers.reconsider();
        }
    }
}
