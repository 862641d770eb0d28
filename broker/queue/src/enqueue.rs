//! Admission: what a batch becomes, and what the length limits make of it.

use crate::bodies::Stored;
use crate::entry::{BatchNumber, Entry, Held, MessageId};
use crate::{Context, Message, Origin, Overflow, Payload, Picks, Queue, Reason, Reply, Settings, Timestamp};
use leveret_pages::{Result, Store};

/// A stored batch stays cached only if it has no more than this many messages ahead of it.
const NEAR_HEAD: usize = 8192;

impl Queue {
    pub(crate) fn enqueue(
        &mut self,
        cx: &mut Context,
        payload: Payload,
        origin: Option<&Origin>,
    ) -> Result<Reply> {
        let batch = payload.batch;
        let follows = origin.is_none_or(|origin| self.core.dead_letters.follows(origin));
        if !follows || self.dead_letters_are_stuck(cx.now) {
            return Ok(Reply::Rejected(Picks::all(batch.count())));
        }
        let number = self.keep_body(cx, payload)?;
        let (ttl, max_priority) = (self.core.settings.message_ttl, self.core.settings.max_priority);
        let now = cx.now;
        let mut persistent = 0;
        let messages = batch.iter().enumerate().map(|(index, message)| {
            persistent += u64::from(message.persistent);
            let rank = u8::MAX - message.priority.min(max_priority);
            Held(MessageId::new(rank, number, index), entry(&message, ttl, now))
        });
        if origin.is_none() && self.has_room(batch.count(), batch.bytes().len()) {
            self.make_ready(cx.store, messages)?;
            self.core.persistent_messages += persistent;
            self.core.totals.published += batch.count() as u64;
            return Ok(Reply::Done);
        }
        let messages: Vec<_> = messages.collect();
        self.core.persistent_messages += persistent;
        let rejected = self.admit_each(cx, &messages, origin)?;
        Ok(if rejected.is_empty() { Reply::Done } else { Reply::Rejected(rejected) })
    }

    fn keep_body(&mut self, cx: &mut Context, Payload { batch, place }: Payload) -> Result<BatchNumber> {
        let number = self.core.next_batch;
        self.core.next_batch += 1;
        let Some(place) = place else {
            self.bodies.add_unsaved(number, batch, cx.now);
            return Ok(number);
        };
        cx.store.retain(place);
        let stored = Stored { live: Picks::all(batch.count()), arrived: cx.now, place };
        self.bodies.add_stored(cx.store, number, stored)?;
        if self.feed.is_on && self.core.consumers.subscribed() > 0 && self.ready.len() < NEAR_HEAD {
            self.bodies.cache(number, batch);
        }
        Ok(number)
    }

    /// Near a limit, each message is judged after consumers have taken those before it.
    fn admit_each(&mut self, cx: &mut Context, messages: &[Held], origin: Option<&Origin>) -> Result<Picks> {
        let mut rejected = Picks::default();
        for (index, &message @ Held(id, entry)) in messages.iter().enumerate() {
            let seen = origin.is_some_and(|origin| self.core.dead_letters.has_stored(origin, index));
            // Dead letters are resent from the first that was rejected, so none may pass it.
            let waits = origin.is_some() && !rejected.is_empty();
            let overflow = self.core.settings.overflow;
            let fits = overflow == Overflow::DropHead || self.has_room(1, entry.body_bytes as usize);
            if seen || waits || !fits && overflow == Overflow::RejectPublish {
                if !seen {
                    rejected.add(index);
                }
                self.forget(cx.store, [(id, entry.persistent)].into_iter())?;
                continue;
            }
            if fits {
                self.core.totals.published += 1;
                self.make_ready(cx.store, [message].into_iter())?;
                self.advance(cx)?;
            } else {
                self.dead_letter(cx, &[message], Reason::MaxLength)?;
            }
            match origin {
                Some(origin) => self.core.dead_letters.note_stored(origin, index, cx.now),
                None if !fits => rejected.add(index),
                None => {}
            }
        }
        Ok(rejected)
    }

    fn has_room(&self, messages: usize, bytes: usize) -> bool {
        self.core.settings.allows((self.ready.len() + messages) as u64, self.core.ready_bytes + bytes as u64)
    }

    pub(crate) fn would_discard(&self, store: &mut dyn Store, settings: &Settings) -> Result<u64> {
        let (mut length, mut bytes) = (self.ready.len() as u64, self.core.ready_bytes);
        if settings.overflow == Overflow::DropHead {
            self.ready.scan(store, MessageId::FIRST, |_, entry| {
                let over = !settings.allows(length, bytes);
                length -= u64::from(over);
                bytes -= u64::from(entry.body_bytes);
                over
            })?;
        }
        Ok(self.ready.len() as u64 - length)
    }

    pub(crate) fn drop_overflow(&mut self, cx: &mut Context) -> Result<()> {
        if self.core.settings.overflow != Overflow::DropHead || self.has_room(0, 0) {
            return Ok(());
        }
        let (settings, mut length) = (self.core.settings.clone(), self.ready.len() as u64);
        self.drop_head_while(cx, Some(Reason::MaxLength), |_, ready_bytes| {
            let over = !settings.allows(length, ready_bytes);
            length -= u64::from(over);
            over
        })
    }
}

fn entry(message: &Message, queue_ttl: Option<std::time::Duration>, now: Timestamp) -> Entry {
    let ttl = message.ttl.into_iter().chain(queue_ttl).min();
    Entry {
        deadline: ttl.map_or(Timestamp(0), |ttl| now.after(ttl).max(Timestamp(1))),
        body_bytes: message.body.len() as u32,
        attempts: 0,
        persistent: message.persistent,
    }
}
