//! Hands ready messages to consumers, in turn.

use crate::command::cost_of;
use crate::entry::Held;
use crate::queue::STEP;
use crate::{ConsumerId, Context, DeliveryNumber, Queue, Reply};
use leveret_pages::{Result, Store};
use smallvec::SmallVec;
use std::ops::Range;

/// A consumer's share of one step.
struct Share {
    id: ConsumerId,
    room: u64,
    credit: i64,
    taken: SmallVec<[Held; 2]>,
}

impl Queue {
    pub(crate) fn dispatch(&mut self, cx: &mut Context) -> Result<()> {
        while let deliverable @ 1.. = self.deliverable(cx.store)? {
            let mut shares = self.next_shares(deliverable);
            if shares.is_empty() {
                break;
            }
            let (mut turn, mut dealt, mut open) = (0, 0, shares.len());
            self.take_deliverable(cx.store, |message| {
                let share = &mut shares[turn];
                share.taken.push(message);
                share.room -= 1;
                share.credit -= i64::from(cost_of(message.1.body_bytes as usize, message.1.properties_kib));
                if share.room == 0 || share.credit <= 0 {
                    shares[turn..open].rotate_left(1);
                    open -= 1;
                } else {
                    turn += 1;
                }
                turn = if turn < open { turn } else { 0 };
                dealt += 1;
                open > 0 && dealt < STEP
            })?;
            shares[..open].rotate_left(turn);
            for share in &shares {
                self.hold(cx.store, share.id, &share.taken)?;
                self.core.consumers.update(share.id, |consumer| consumer.credit = share.credit);
            }
        }
        Ok(())
    }

    /// The consumers of the highest priority that has room, in turn, and no more than there are messages.
    fn next_shares(&mut self, messages: usize) -> SmallVec<[Share; 2]> {
        let consumers = &mut self.core.consumers;
        let mut ids = SmallVec::<[ConsumerId; 8]>::new();
        if self.core.settings.single_active_consumer {
            ids.extend(consumers.single_active());
        } else {
            let mut priority = None;
            while ids.len() < messages.min(STEP)
                && let Some((its_priority, id)) = consumers.next_turn(priority)
            {
                priority = Some(its_priority);
                ids.push(id);
            }
        }
        let share = |id| {
            let consumer = consumers.holder(id);
            Share { id, room: consumer.room(), credit: consumer.credit, taken: SmallVec::new() }
        };
        ids.into_iter().map(share).collect()
    }

    pub(crate) fn get(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        number: DeliveryNumber,
        most_bytes: u32,
    ) -> Result<Reply> {
        self.core.last_used = cx.now;
        let mut head = None;
        while self.deliverable(cx.store)? == 0 && self.core.ordering.is_behind {}
        self.take_deliverable(cx.store, |message| head.replace(message).is_some())?;
        let Some(message) = head else { return Ok(Reply::Empty) };
        if message.1.body_bytes > most_bytes {
            self.make_ready(cx.store, &mut [message])?;
            return Ok(Reply::Count(message.1.body_bytes.into()));
        }
        self.core.consumers.holder(id).next_number = number;
        self.hold(cx.store, id, &[message])?;
        Ok(Reply::Counts(self.counts()))
    }

    fn hold(&mut self, store: &mut dyn Store, id: ConsumerId, messages: &[Held]) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        let (slot, numbers) = self.assign(id, messages.len());
        self.held.extend(store, numbers.zip(messages).map(|(number, message)| ((slot, number), *message)))
    }

    /// Counts new deliveries to a consumer. Returns its slot, and their numbers.
    pub(crate) fn assign(&mut self, id: ConsumerId, count: usize) -> (u64, Range<DeliveryNumber>) {
        let consumer = self.core.consumers.holder(id);
        let (first, count) = (consumer.next_number, count as u64);
        consumer.next_number += count;
        consumer.unacked += count;
        self.core.totals.delivered += count;
        self.feed.note_assigned(id, first);
        (consumer.slot, first..first + count)
    }
}
