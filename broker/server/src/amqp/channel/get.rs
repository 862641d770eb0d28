//! `basic.get`.

use leveret_amqp::method::{BasicGet, BasicGetEmpty, BasicGetOk};
use leveret_catalog::{Queue, QueueKind};
use leveret_queue::{Command, ConsumerId, Reply};

use super::Channel;
use super::consumer::{Consumer, Source};
use super::queues::clamped;
use super::wait::{Wait, objection};
use crate::amqp::exception::Result;
use crate::amqp::link::Link;
use crate::amqp::{Counter, Exception};

impl Channel {
    pub(super) fn get(&mut self, link: &mut Link, BasicGet { queue, no_ack }: BasicGet<'_>) -> Result {
        let source = self.readable_queue(link, queue)?;
        let Source { queue, handle } = source.clone();
        if queue.kind == QueueKind::Stream {
            let text = format!("basic.get not supported by stream queues {}", queue.object());
            return Err(Exception::not_implemented(text));
        }
        let id = self.consumers.getter(queue.id).unwrap_or_else(|| {
            let id = link.caller.broker.node.consumer_id();
            self.consumers.add(
                link,
                self.key,
                Consumer { is_getter: true, ..Consumer::new(id, Some(source)) },
            );
            id
        });
        let holder = self.consumers.change(id).expect("it was just found or added");
        holder.is_live = true;
        handle.request(Command::Get { consumer: id, number: holder.first_unsent }, link.reply_to(self.key));
        self.wait(link, BasicGet::ID, Wait::Get { holder: id, queue, no_ack });
        Ok(())
    }

    pub(super) fn got(
        &mut self,
        link: &mut Link,
        id: ConsumerId,
        queue: &Queue,
        no_ack: bool,
        reply: &Reply,
    ) -> Result {
        let holder = self.consumers.change(id).expect("it is live while it waits");
        (holder.is_live, holder.no_ack) = (false, no_ack);
        let message_count = match reply {
            Reply::Counts(counts) if !holder.parcels.is_empty() => clamped(counts.ready),
            Reply::Empty => {
                link.tally.add(Counter::GetEmpty, 1);
                self.answer(link, BasicGetEmpty {});
                return Ok(());
            }
            other => return Err(objection(queue.object(), other)),
        };
        let number = self.key.number;
        let run = holder.send(link, number, self.last_tag + 1, 1, |delivery, frames| {
            let (exchange, routing_key) = (delivery.exchange, delivery.routing_key);
            let (delivery_tag, redelivered) = (delivery.delivery_tag, delivery.redelivered);
            BasicGetOk { delivery_tag, redelivered, exchange, routing_key, message_count }
                .encode(number, frames);
        })?;
        link.tally.add(if no_ack { Counter::DeliveredGetAutoAck } else { Counter::DeliveredGetManualAck }, 1);
        self.note_sent(link, run, no_ack);
        Ok(())
    }
}
