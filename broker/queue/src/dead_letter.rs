//! Dead letters stay in their source, numbered, until every target has stored them.

use crate::bodies::Whereabouts;
use crate::entry::{Held, MessageId};
use crate::index::read;
use crate::locator::Locator;
use crate::queue::STEP;
use crate::{Batch, Context, Message, Queue, Reason, Timestamp};
use bytes::Bytes;
use leveret_pages::{Result, Store, Value};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A source rejects publishes while more dead letters than this wait and none has left for a while.
pub const MAX_STUCK_DEAD_LETTERS: usize = 100_000;
const STUCK_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dead {
    pub id: MessageId,
    pub persistent: bool,
    reason: Reason,
    at: Timestamp,
    locator: Option<Locator>,
}

impl Value for Dead {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeadLetters {
    next_number: u64,
    waiting_since: Timestamp,
}

/// A dead letter that waits for its targets.
#[derive(Clone, Debug)]
pub struct Letter {
    pub number: u64,
    pub reason: Reason,
    pub at: Timestamp,
    /// The message, as a batch holds it.
    pub(crate) encoded: Bytes,
}

impl Letter {
    pub fn message(&self) -> Message<'_> {
        Message::decode(&self.encoded)
    }
}

impl Queue {
    pub(crate) fn dead_letter(&mut self, cx: &mut Context, messages: &[Held], reason: Reason) -> Result<()> {
        self.core.totals.died += messages.len() as u64;
        if self.core.settings.dead_letter.is_none() {
            return self.forget(cx.store, messages);
        }
        self.send_on(cx, messages, reason)
    }

    pub(crate) fn send_on(&mut self, cx: &mut Context, messages: &[Held], reason: Reason) -> Result<()> {
        self.leave_lanes(cx.store, messages)?;
        let letters = &mut self.core.dead_letters;
        if self.dead.is_empty() && !messages.is_empty() {
            letters.waiting_since = cx.now;
        }
        let first = letters.next_number;
        letters.next_number += messages.len() as u64;
        let at = cx.now;
        let dead = |&Held(id, entry)| Dead {
            id,
            persistent: entry.persistent,
            reason,
            at,
            locator: entry.locator(),
        };
        self.dead.extend(cx.store, (first..).zip(messages.iter().map(dead)))
    }

    pub(crate) fn forwarded(&mut self, cx: &mut Context, below: u64) -> Result<()> {
        loop {
            let mut step = Vec::new();
            self.dead.take_from(cx.store, 0, |number, dead| {
                let taken = number < below && step.len() < STEP;
                step.extend(taken.then_some((dead.id, dead.persistent)));
                taken
            })?;
            if step.is_empty() {
                return Ok(());
            }
            self.core.dead_letters.waiting_since = cx.now;
            self.release(cx.store, step.into_iter())?;
        }
    }

    pub(crate) fn dead_letters_are_stuck(&self, now: Timestamp) -> bool {
        self.dead.len() > MAX_STUCK_DEAD_LETTERS
            && now.since(self.core.dead_letters.waiting_since) > STUCK_AFTER
    }

    /// The oldest dead letters from a number on, until they add up to about `max_bytes`.
    pub fn letters(&mut self, store: &mut dyn Store, from: u64, max_bytes: usize) -> Result<Vec<Letter>> {
        let entries = read(&self.dead, store, from, 4 * STEP)?;
        let (mut letters, mut bytes) = (Vec::new(), 0);
        for neighbours in entries.chunk_by(|(_, a), (_, b)| a.id.batch() == b.id.batch()) {
            let mut batch = self.bodies.find(store, neighbours[0].1.id.batch())?;
            for &(number, dead @ Dead { reason, at, .. }) in neighbours {
                let encoded = dead.read(store, &mut batch, neighbours.len())?;
                bytes += encoded.len();
                letters.push(Letter { number, reason, at, encoded });
            }
            if bytes >= max_bytes {
                break;
            }
        }
        Ok(letters)
    }
}

impl Dead {
    /// `wanted` is how many letters in a row come from its batch. If that is read whole, it is left for them.
    fn read(self, store: &mut dyn Store, from: &mut Whereabouts, wanted: usize) -> Result<Bytes> {
        loop {
            match *from {
                Whereabouts::Log(place) => {
                    if let Some(locator) = self.locator
                        && let Some(encoded) = locator.read(store, place, wanted)?
                    {
                        return Ok(encoded);
                    }
                    *from = Whereabouts::Memory(Batch::from_bytes(store.read(place)?));
                }
                Whereabouts::Memory(ref batch) => {
                    let (bytes, span) = (batch.bytes(), batch.span(self.id.index()));
                    // Letters from all over a backlog must not each hold a whole batch.
                    let is_whole = wanted == batch.count();
                    return Ok(if is_whole {
                        bytes.slice(span)
                    } else {
                        Bytes::copy_from_slice(&bytes[span])
                    });
                }
            }
        }
    }
}
