//! Admission: what a batch becomes, and what the length limits make of it.

use crate::bodies::Stored;
use crate::deduplication::Novelty;
use crate::entry::{Aside, BatchNumber, Entry, Held, MessageId};
use crate::locator::Locator;
use crate::{Batch, Context, Origin, Overflow, Payload, Picks, Queue, Reason, Reply, Settings, Timestamp};
use leveret_pages::{Result, Store};
use smallvec::SmallVec;

/// A stored batch stays cached only if it has no more than this many messages ahead of it.
const NEAR_HEAD: usize = 8192;

type Messages = SmallVec<[Held; Batch::MAX_MESSAGES]>;

impl Queue {
    pub(crate) fn enqueue(
        &mut self,
        cx: &mut Context,
        payload: Payload,
        origin: Option<&Origin>,
    ) -> Result<Reply> {
        let batch = payload.batch;
        // A stuck queue still takes dead letters, or two that feed each other would stay stuck for good.
        let is_welcome = match origin {
            Some(origin) => self.core.receipts.follows(origin),
            None => !self.dead_letters_are_stuck(cx.now),
        };
        if !is_welcome {
            return Ok(Reply::Rejected(Picks::all(batch.count())));
        }
        if self.is_stream() {
            return self.append(cx, payload, origin).map(|()| Reply::Done);
        }
        let number = self.core.next_batch;
        self.core.next_batch += 1;
        self.keep_body(cx, number, payload)?;
        let mut messages = Messages::new();
        self.describe(cx.now, number, batch, &mut messages);
        let is_plain = origin.is_none() && self.core.settings.deduplication.is_none();
        if is_plain && self.admits(batch.count(), batch.bytes().len()) {
            return self.accept(cx, batch, &mut messages).map(|()| Reply::Done);
        }
        let rejected = self.admit_each(cx, batch, &messages, origin)?;
        Ok(if rejected.is_empty() { Reply::Done } else { Reply::Rejected(rejected) })
    }

    pub(crate) fn keep_body(
        &mut self,
        cx: &mut Context,
        number: BatchNumber,
        Payload { batch, place }: Payload,
    ) -> Result<()> {
        let Some(place) = place else {
            self.bodies.add_unsaved(number, batch, cx.now);
            return Ok(());
        };
        cx.store.retain(place);
        let stored = Stored { live: Picks::all(batch.count()), arrived: cx.now, place };
        self.bodies.add_stored(cx.store, number, stored)?;
        if self.feed.is_on && self.core.consumers.subscribed() > 0 && self.ready.len() < NEAR_HEAD {
            self.bodies.cache(number, batch);
        }
        Ok(())
    }

    pub(crate) fn describe(
        &mut self,
        now: Timestamp,
        number: BatchNumber,
        batch: &Batch,
        messages: &mut Messages,
    ) {
        if self.ready.is_empty() && self.held.is_empty() && self.delayed.len() == 0 {
            self.core.latest_deadline = Timestamp(0);
        }
        for (index, message) in batch.iter().enumerate() {
            let settings = &self.core.settings;
            let key = settings.ordering_header.as_ref().and_then(|name| message.header_hash(name));
            let priority = if key.is_none() { message.priority.min(settings.max_priority) } else { 0 };
            let id = MessageId::new(u8::MAX - priority, number, index);
            let ttl = message.ttl.into_iter().chain(settings.message_ttl).min();
            let deadline = ttl.map_or(Timestamp(0), |ttl| now.after(ttl).max(Timestamp(1)));
            let (body_bytes, persistent) = (message.body.len() as u32, message.persistent);
            let properties_kib = message.properties_kib();
            let aside = key.map_or(Aside::None, |hash| Aside::Key(hash.to_le_bytes()));
            let mut entry =
                Entry { deadline, body_bytes, properties_kib, attempts: 0, aside, run: 0, persistent };
            self.judge_deadline(id, &mut entry);
            let settings = &self.core.settings;
            if (entry.run != 0 || settings.delays) && settings.dead_letter.is_some() && key.is_none() {
                entry.aside = Locator::of(batch, index).map_or(Aside::None, Aside::Locator);
            }
            self.core.persistent_messages += u64::from(persistent);
            self.core.ordering.keyed_messages += u64::from(key.is_some());
            messages.push(Held(id, entry));
        }
    }

    pub(crate) fn accept(&mut self, cx: &mut Context, batch: &Batch, messages: &mut [Held]) -> Result<()> {
        self.core.totals.published += messages.len() as u64;
        match self.core.settings.delays {
            true => self.delay(cx, batch, messages),
            false => self.make_ready(cx.store, messages),
        }
    }

    fn admit_each(
        &mut self,
        cx: &mut Context,
        batch: &Batch,
        messages: &[Held],
        origin: Option<&Origin>,
    ) -> Result<Picks> {
        let (mut rejected, mut accepted, mut accepted_bytes) = (Picks::default(), Messages::new(), 0);
        for (index, &message @ Held(_, entry)) in messages.iter().enumerate() {
            let novelty = match origin {
                Some(origin) if self.core.receipts.has_stored(origin, index) => Novelty::Repeated,
                // Dead letters are resent from the first that was rejected, so none may pass it.
                Some(_) if !rejected.is_empty() => Novelty::NoRoom,
                Some(_) => Novelty::Exempt,
                None => self.novelty(cx.store, &batch.get(index))?,
            };
            if let Novelty::Repeated | Novelty::NoRoom = novelty {
                if let Novelty::NoRoom = novelty {
                    rejected.add(index);
                }
                self.forget(cx.store, &[message])?;
                continue;
            }
            let bytes = entry.body_bytes as usize;
            // At a limit, a message is judged after consumers have taken those before it.
            if !accepted.is_empty() && !self.admits(accepted.len() + 1, accepted_bytes + bytes) {
                self.accept(cx, batch, &mut accepted)?;
                self.serve(cx)?;
                accepted.clear();
                accepted_bytes = 0;
            }
            if self.admits(accepted.len() + 1, accepted_bytes + bytes) {
                accepted.push(message);
                accepted_bytes += bytes;
                if let Novelty::New(print) = novelty {
                    self.remember(cx, print)?;
                }
            } else if self.core.settings.overflow == Overflow::RejectPublish
                || self.core.settings.dead_letter.is_none()
            {
                rejected.add(index);
                self.forget(cx.store, &[message])?;
                continue;
            } else {
                self.dead_letter(cx, &[message], Reason::MaxLength)?;
                // It has been taken care of, so its source must not send it again.
                if origin.is_none() {
                    rejected.add(index);
                }
            }
            origin.into_iter().for_each(|origin| self.core.receipts.note_stored(origin, index, cx.now));
        }
        self.accept(cx, batch, &mut accepted)?;
        Ok(rejected)
    }

    fn admits(&self, messages: usize, bytes: usize) -> bool {
        self.core.settings.overflow == Overflow::DropHead || self.has_room(messages, bytes)
    }

    fn has_room(&self, messages: usize, bytes: usize) -> bool {
        self.core.settings.allows((self.ready.len() + messages) as u64, self.core.ready_bytes + bytes as u64)
    }

    pub(crate) fn would_discard(&self, store: &mut dyn Store, settings: &Settings) -> Result<u64> {
        let (old, counts) = (&self.core.settings, self.counts());
        let expires_sooner = settings.expires.is_some_and(|new| old.expires.is_none_or(|old| new < old));
        let loses_exchange = old.dead_letter.is_some() && settings.dead_letter.is_none();
        let letters = if loses_exchange { counts.dead_letters } else { 0 };
        if expires_sooner && counts.consumers == 0 {
            return Ok(counts.ready + counts.unacked + counts.delayed + letters);
        }
        let (mut length, mut bytes) = (counts.ready, counts.ready_bytes);
        if settings.overflow == Overflow::DropHead {
            self.ready.scan(store, MessageId::FIRST, |_, entry| {
                let over = !settings.allows(length, bytes);
                length -= u64::from(over);
                bytes -= u64::from(entry.body_bytes);
                over
            })?;
        }
        Ok(counts.ready - length + letters)
    }

    pub(crate) fn drop_overflow(&mut self, cx: &mut Context) -> Result<()> {
        if self.core.settings.overflow != Overflow::DropHead || self.has_room(0, 0) {
            return Ok(());
        }
        let Settings { max_length, max_length_bytes, .. } = self.core.settings;
        let limits = Settings { max_length, max_length_bytes, ..Settings::default() };
        let mut length = self.ready.len() as u64;
        self.drop_while(cx, MessageId::FIRST, Some(Reason::MaxLength), |_, ready_bytes| {
            let over = !limits.allows(length, ready_bytes);
            length -= u64::from(over);
            over
        })
    }
}
