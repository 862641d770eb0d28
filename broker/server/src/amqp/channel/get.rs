//! `basic.get`.

use std::sync::{Arc, OnceLock};

use leveret_amqp::method::{BasicGet, BasicGetEmpty, BasicGetOk};
use leveret_catalog::QueueKind;
use leveret_queue::{Command, ConsumerId, Reply};

use super::Channel;
use super::consumer::{Consumer, Source};
use super::queues::clamped;
use super::wait::{Wait, objection};
use crate::amqp::exception::Result;
use crate::amqp::link::{GetTicket, Link};
use crate::amqp::{Counter, Exception};

/// A get first asks for no more than this, and learns the size of a larger message.
const USUAL_BYTES: u32 = 128 << 10;

/// A get that has not been answered.
pub struct Get {
    holder: ConsumerId,
    source: Source,
    no_ack: bool,
    most_bytes: u32,
    _ticket: GetTicket,
}

impl Channel {
    pub(super) fn get(&mut self, link: &mut Link, BasicGet { queue, no_ack }: BasicGet<'_>) -> Result {
        let source = self.readable_queue(link, queue)?;
        let queue = &source.queue;
        if queue.kind == QueueKind::Stream {
            let text = format!("basic.get not supported by stream queues {}", queue.object());
            return Err(Exception::not_implemented(text));
        }
        let id = self.consumers.getter(queue.id).unwrap_or_else(|| {
            let id = link.caller.broker.node.consumer_id();
            self.consumers.add(
                link,
                self.key,
                Consumer { is_getter: true, ..Consumer::new(id, Some(source.clone())) },
            );
            id
        });
        self.consumers.change(id).expect("it was just found or added").is_live = true;
        self.ask_when_there_is_room(
            link,
            Get { holder: id, source, no_ack, most_bytes: USUAL_BYTES, _ticket: link.gets.clone() },
        );
        Ok(())
    }

    fn ask_when_there_is_room(&mut self, link: &mut Link, get: Get) {
        if !link.caller.broker.room.gets.is_full() {
            return self.ask(link, get);
        }
        let pool = link.caller.broker.room.gets.clone();
        let (room, bytes) = (Arc::new(OnceLock::new()), get.most_bytes as usize);
        self.wait(link, BasicGet::ID, Wait::Room { get, _room: room.clone() });
        link.start(self.key, async move {
            // It takes its room at once, since the next in line may look before the session's next turn.
            let _first = pool.turn().await;
            room.get_or_init(|| pool.share(bytes));
            Ok(Vec::new())
        });
    }

    pub(super) fn ask(&mut self, link: &mut Link, get: Get) {
        let Get { holder: consumer, most_bytes: body_bytes, source: Source { ref handle, .. }, .. } = get;
        let number = self.consumers.get(consumer).expect("it is live while it waits").first_unsent;
        // A queue without a leader may not answer for long.
        let room =
            link.caller.broker.room.gets.share(if handle.has_leader() { body_bytes as usize } else { 0 });
        handle.request(Command::GetAtMost { consumer, number, body_bytes }, link.reply_to(self.key));
        self.wait(link, BasicGet::ID, Wait::Get { get, _room: room });
    }

    pub(super) fn got(&mut self, link: &mut Link, get: Get, reply: &Reply) -> Result {
        if let Reply::Count(body_bytes) = *reply {
            self.ask_when_there_is_room(link, Get { most_bytes: clamped(body_bytes), ..get });
            return Ok(());
        }
        self.answer_get(link, get, reply)?;
        self.waiting = None;
        Ok(())
    }

    fn answer_get(&mut self, link: &mut Link, get: Get, reply: &Reply) -> Result {
        let Get { holder: id, source: Source { queue, .. }, no_ack, .. } = get;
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
