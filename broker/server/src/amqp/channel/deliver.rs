//! From parcels to frames.

use leveret_amqp::Content;
use leveret_amqp::method::BasicDeliver;
use leveret_catalog::{Access, QueueKind};
use leveret_queue::{ConsumerId, Message, Parcel, Picks, Verdict, credit_cost};

use super::Channel;
use super::consumer::Consumer;
use super::parcels::Parcels;
use super::unacked::{DeliveryTag, Run};
use crate::amqp::exception::Result;
use crate::amqp::link::Link;
use crate::amqp::{Counter, Exception};

/// No queue holds direct replies back, so past this they are dropped for a client that does not read.
const MOST_REPLY_BYTES: usize = 64 << 20;

impl Channel {
    #[inline]
    pub fn take_parcel(&mut self, link: &mut Link, parcel: Parcel) -> Result {
        let id = parcel.consumer;
        let Some(consumer) = self.consumers.change(id) else { return Ok(()) };
        if consumer.source.is_none() && consumer.parcels.bytes() >= MOST_REPLY_BYTES {
            return Ok(());
        }
        consumer.parcels.push(link, parcel).map_err(Exception::out_of_room)?;
        if consumer.is_live {
            self.consumers.make_due(id)
        } else {
            consumer.return_parcels(link)
        }
        Ok(())
    }

    /// Moves the parcels of the chosen consumers out of memory.
    pub fn spool_parcels(
        &mut self,
        link: &mut Link,
        mut choose: impl FnMut(&mut Parcels) -> bool,
    ) -> std::io::Result<()> {
        self.consumers.iter_mut().try_for_each(|consumer| {
            if choose(&mut consumer.parcels) { consumer.parcels.spool(link) } else { Ok(()) }
        })
    }

    #[inline]
    pub fn has_deliveries(&self) -> bool {
        self.consumers.has_due()
    }

    pub fn deliver(&mut self, link: &mut Link) -> Result {
        while !link.output.is_full()
            && let Some(id) = self.consumers.next_due()
        {
            if self.deliver_parcel(link, id)? {
                self.consumers.make_due(id);
            }
        }
        Ok(())
    }

    /// Sends what it may of the consumer's first parcel. Returns whether more may follow at once.
    pub(super) fn deliver_parcel(&mut self, link: &mut Link, id: ConsumerId) -> Result<bool> {
        let Some(consumer) = self.consumers.change(id) else { return Ok(false) };
        let (room, number) = (consumer.room(&self.qos), self.key.number);
        if room == 0 || consumer.parcels.is_empty() {
            return Ok(false);
        }
        let run = consumer.send(link, number, self.last_tag + 1, room, |delivery, frames| {
            delivery.encode(number, frames)
        })?;
        let (count, no_ack, has_more) =
            (run.open.len() as u64, consumer.no_ack, !consumer.parcels.is_empty());
        self.note_sent(link, run, no_ack);
        if no_ack {
            link.tally.add(Counter::DeliveredConsumeAutoAck, count);
        } else {
            link.tally.add(Counter::DeliveredConsumeManualAck, count);
            self.qos.unacked += count;
            if self.qos.room() == 0 {
                self.consumers.reconsider();
            }
        }
        Ok(has_more)
    }

    #[inline]
    pub(super) fn note_sent(&mut self, link: &mut Link, run: Run, no_ack: bool) {
        self.last_tag += run.open.len() as u64;
        if !no_ack {
            link.tick_by(run.deadline);
            self.unacked.append(run);
        }
    }
}

impl Consumer {
    /// Holds it to the permissions and the policies of now.
    #[inline]
    pub fn review(&mut self, link: &Link) -> Result {
        let Some(source) = self.source.as_mut().filter(|_| self.checked != link.view.epoch) else {
            return Ok(());
        };
        let topology = &link.view.topology;
        topology.permit(&link.caller.client.user, Access::Read, source.queue.object())?;
        if let Some(queue) = topology.queue_by_id(source.queue.id) {
            source.queue = queue.clone();
        }
        let timeout = self.own_timeout.or(source.queue.settings.consumer_timeout);
        (self.timeout, self.checked) =
            (timeout.unwrap_or(link.caller.broker.limits.consumer_timeout), link.view.epoch);
        Ok(())
    }

    /// Writes up to `most` messages of the first parcel, and at least one.
    #[inline]
    pub fn send(
        &mut self,
        link: &mut Link,
        channel: u16,
        first_tag: DeliveryTag,
        most: u64,
        announce: impl Fn(BasicDeliver<'_>, &mut Vec<u8>),
    ) -> Result<Run> {
        self.review(link)?;
        let (frame_max, counts_deliveries) = (link.caller.client.frame_max, self.counts_deliveries());
        let parcel = self.parcels.front(link).map_err(Exception::out_of_room)?;
        let (first_number, redelivered, mut count) = (parcel.first, parcel.redelivered, 0);
        let delivery_count = Some(parcel.attempts).filter(|attempts| *attempts > 0 && counts_deliveries);
        for index in parcel.picks.iter() {
            let mut message = parcel.batch.get(index);
            let cost = credit_cost(&message);
            if let Some(offset) = parcel.offset {
                message.properties =
                    link.stamper.stamp(&message, "x-stream-offset", offset + index as u64)?;
            } else if let Some(attempts) = delivery_count {
                message.properties = link.stamper.stamp(&message, "x-delivery-count", attempts.into())?;
            }
            let header_bytes = Content { properties: message.properties, body: &[] }.header_frame_bytes();
            match (header_bytes > frame_max as usize, count) {
                (false, _) => {}
                (true, 0) => return Err(too_large(header_bytes, frame_max)),
                (true, _) => break,
            }
            let Message { exchange, routing_key, .. } = message;
            let (consumer_tag, delivery_tag) = (&self.tag[..], first_tag + count);
            announce(
                BasicDeliver { consumer_tag, delivery_tag, redelivered, exchange, routing_key },
                &mut link.output.frames,
            );
            link.output.content(channel, frame_max, &message, Some(&parcel.batch));
            self.credit += cost;
            parcel.picks.0 &= !(1 << index);
            count += 1;
            if count == most {
                break;
            }
        }
        parcel.first += count;
        self.first_unsent = parcel.first;
        self.parcels.drop_if_sent(link);
        if self.is_getter || self.source.is_none() {
            self.credit = 0;
        }
        if self.no_ack {
            self.settle(first_number..first_number + count, Verdict::Ack);
        } else {
            self.unacked += count;
        }
        link.tally.add(Counter::Redelivered, if redelivered { count } else { 0 });
        let (open, deadline) = (Picks::all(count as usize), link.now + self.timeout);
        Ok(Run { consumer: self.id, first_tag, first_number, open, deadline })
    }

    fn counts_deliveries(&self) -> bool {
        let queue = self.source.as_ref().map(|source| &source.queue);
        queue.is_some_and(|queue| queue.kind == QueueKind::Quorum || queue.settings.delivery_limit.is_some())
    }
}

fn too_large(header_bytes: usize, frame_max: u32) -> Exception {
    Exception::precondition(format!(
        "the properties of the next message need a frame of {header_bytes} bytes, \
         and this connection's frame_max is {frame_max}"
    ))
}
