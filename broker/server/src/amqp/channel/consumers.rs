//! A channel's consumers, and which of them have something to send in either direction.

use std::collections::VecDeque;

use foldhash::HashMap;
use leveret_queue::{Command, ConsumerId, QueueId};

use super::consumer::Consumer;
use super::qos::Qos;
use crate::amqp::Counter;
use crate::amqp::link::{ChannelKey, Link};
use crate::amqp::reply_to::Address;

#[derive(Default)]
pub struct Consumers {
    all: HashMap<ConsumerId, Box<Consumer>>,
    /// The live subscriptions.
    by_tag: HashMap<Vec<u8>, ConsumerId>,
    getters: HashMap<QueueId, ConsumerId>,
    /// Those with parcels, in turn.
    due: VecDeque<ConsumerId>,
    /// Those with something to tell their queues.
    changed: Vec<ConsumerId>,
    terms_may_differ: bool,
    /// Whose nack waits to be flushed.
    pub last_nacked: Option<ConsumerId>,
    pub reply_address: Option<Address>,
    pub upkeep_bytes: usize,
}

impl Consumers {
    pub fn subscribed(&self) -> u64 {
        self.by_tag.len() as u64
    }

    pub fn tagged(&self, tag: &[u8]) -> Option<ConsumerId> {
        self.by_tag.get(tag).copied()
    }

    pub fn getter(&self, queue: QueueId) -> Option<ConsumerId> {
        self.getters.get(&queue).copied()
    }

    pub fn get(&self, id: ConsumerId) -> Option<&Consumer> {
        self.all.get(&id).map(Box::as_ref)
    }

    /// The consumer, which the next flush will look at.
    #[inline]
    pub fn change(&mut self, id: ConsumerId) -> Option<&mut Consumer> {
        let consumer = self.all.get_mut(&id)?;
        if !std::mem::replace(&mut consumer.is_changed, true) {
            self.changed.push(id);
        }
        Some(consumer)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Consumer> {
        self.all.values().map(Box::as_ref)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Consumer> {
        self.all.values_mut().map(Box::as_mut)
    }

    pub fn add(&mut self, link: &mut Link, channel: ChannelKey, consumer: Consumer) {
        match &consumer.source {
            Some(source) if consumer.is_getter => drop(self.getters.insert(source.queue.id, consumer.id)),
            _ => {
                self.by_tag.insert(consumer.tag.clone(), consumer.id);
                link.tally.add(Counter::ConsumersStarted, 1);
                // The first is alone no more.
                self.terms_may_differ |= self.by_tag.len() == 2;
            }
        }
        self.upkeep_bytes += consumer.upkeep_bytes();
        link.homes.insert(consumer.id, channel);
        self.all.insert(consumer.id, Box::new(consumer));
    }

    /// Ends a subscription and frees its tag. Gives the consumer if it was live.
    pub fn end(&mut self, link: &mut Link, id: ConsumerId) -> Option<&mut Consumer> {
        let consumer = self.all.get(&id).filter(|consumer| consumer.is_live && !consumer.is_getter)?;
        self.by_tag.remove(&consumer.tag);
        link.tally.add(Counter::ConsumersStopped, 1);
        if let Some(address) = self.reply_address.take_if(|_| consumer.source.is_none()) {
            link.caller.broker.connections.requesters.remove(address);
        }
        let consumer = self.change(id)?;
        consumer.is_live = false;
        consumer.return_parcels(link);
        Some(consumer)
    }

    #[inline]
    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    #[inline]
    pub fn make_due(&mut self, id: ConsumerId) {
        if let Some(consumer) = self.all.get_mut(&id)
            && !consumer.is_getter
            && !std::mem::replace(&mut consumer.is_due, true)
        {
            self.due.push_back(id);
        }
    }

    #[inline]
    pub fn next_due(&mut self) -> Option<ConsumerId> {
        let id = self.due.pop_front()?;
        self.all.get_mut(&id).into_iter().for_each(|consumer| consumer.is_due = false);
        Some(id)
    }

    /// For when something that holds deliveries back has changed.
    pub fn reconsider(&mut self) {
        self.terms_may_differ = true;
        let waiting = self.iter().filter(|consumer| !consumer.parcels.is_empty()).map(|consumer| consumer.id);
        let mut waiting: Vec<_> = waiting.collect();
        waiting.sort_unstable();
        waiting.into_iter().for_each(|id| self.make_due(id));
    }

    pub fn flush(&mut self, link: &mut Link, qos: &Qos) {
        if std::mem::take(&mut self.terms_may_differ) {
            self.adjust(qos);
        }
        self.last_nacked = None;
        for id in self.changed.drain(..) {
            let consumer = self.all.get_mut(&id).expect("only a flush removes a consumer");
            consumer.is_changed = false;
            if consumer.is_live || consumer.unacked > 0 {
                consumer.send_commands();
            } else if let Some(consumer) = self.all.remove(&id) {
                if let Some(source) = consumer.source.as_ref().filter(|_| consumer.is_getter) {
                    self.getters.remove(&source.queue.id);
                }
                link.homes.remove(&id);
                self.upkeep_bytes -= consumer.upkeep_bytes();
                consumer.detach(link);
            }
        }
    }

    fn adjust(&mut self, qos: &Qos) {
        let is_alone = self.by_tag.len() == 1;
        for id in self.by_tag.values() {
            let consumer = self.all.get_mut(id).expect("a tag names a consumer");
            let terms @ (prefetch, paused) = consumer.terms(qos, is_alone);
            if std::mem::replace(&mut consumer.told, terms) != terms {
                // It goes first, or an ack would still be answered under the old terms.
                consumer.commands.insert(0, Command::Adjust { consumer: *id, prefetch, paused });
                consumer.send_commands();
            }
        }
    }

    pub fn detach_all(self, link: &mut Link) {
        link.tally.add(Counter::ConsumersStopped, self.subscribed());
        self.reply_address
            .into_iter()
            .for_each(|address| link.caller.broker.connections.requesters.remove(address));
        let mut all: Vec<_> = self.all.into_values().collect();
        all.sort_unstable_by_key(|consumer| consumer.id);
        // No subscription may be handed what another is giving back.
        if all.len() > 1 {
            for consumer in all.iter_mut().filter(|consumer| consumer.is_live && !consumer.is_getter) {
                consumer.commands.push(Command::Cancel(consumer.id));
                consumer.send_commands();
            }
        }
        for consumer in all {
            link.homes.remove(&consumer.id);
            consumer.detach(link);
        }
    }
}
