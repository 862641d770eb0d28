//! Dead letters stay in their source, numbered, until every target has stored them. A target
//! remembers the last number from each source, so sending again does no harm.

use crate::entry::{Held, MessageId};
use crate::index::read;
use crate::queue::STEP;
use crate::{Batch, Context, Message, Origin, Picks, Queue, QueueId, Reason, Timestamp};
use leveret_pages::{Result, Store, Value};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

/// A source rejects publishes while more dead letters than this wait and none has left for a while.
pub const MAX_STUCK_DEAD_LETTERS: usize = 100_000;
const STUCK_AFTER: Duration = Duration::from_secs(5);

/// How long a target remembers a source that has gone quiet, once it knows many.
const SOURCE_MEMORY: Duration = Duration::from_secs(600);
const MANY_SOURCES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dead {
    pub id: MessageId,
    pub persistent: bool,
    reason: Reason,
    at: Timestamp,
}

impl Value for Dead {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeadLetters {
    next_number: u64,
    waiting_since: Timestamp,
    sources: BTreeMap<QueueId, Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Source {
    incarnation: u64,
    last_stored: u64,
    heard: Timestamp,
}

impl DeadLetters {
    fn last_stored(&self, origin: &Origin) -> Option<u64> {
        let source = self.sources.get(&origin.source)?;
        (source.incarnation == origin.incarnation).then_some(source.last_stored)
    }

    pub fn follows(&self, origin: &Origin) -> bool {
        origin.after <= self.last_stored(origin)
    }

    pub fn has_stored(&self, origin: &Origin, index: usize) -> bool {
        Some(origin.numbers[index]) <= self.last_stored(origin)
    }

    pub fn note_stored(&mut self, origin: &Origin, index: usize, now: Timestamp) {
        let source =
            Source { incarnation: origin.incarnation, last_stored: origin.numbers[index], heard: now };
        if self.sources.insert(origin.source, source).is_none()
            && self.sources.len().is_multiple_of(MANY_SOURCES)
        {
            self.sources.retain(|_, source| now.since(source.heard) < SOURCE_MEMORY);
        }
    }
}

/// A dead letter that waits for its targets.
#[derive(Clone, Debug)]
pub struct Letter {
    pub number: u64,
    pub reason: Reason,
    pub at: Timestamp,
    pub batch: Batch,
    pub index: usize,
}

impl Letter {
    pub fn message(&self) -> Message<'_> {
        self.batch.get(self.index)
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
        let dead = |&Held(id, entry)| Dead { id, persistent: entry.persistent, reason, at };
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
        for run in
            entries.chunk_by(|(_, a), (_, b)| a.id.batch() == b.id.batch() && a.id.index() < b.id.index())
        {
            let mut picks = Picks::default();
            run.iter().for_each(|(_, dead)| picks.add(dead.id.index()));
            // Letters from all over a backlog must not each hold a whole batch.
            let batch = self.bodies.load(store, run[0].1.id.batch())?.select(picks);
            self.bodies.bound_cache();
            letters.extend(run.iter().enumerate().map(|(index, &(number, Dead { reason, at, .. }))| {
                Letter { number, reason, at, batch: batch.clone(), index }
            }));
            bytes += batch.bytes().len();
            if bytes >= max_bytes {
                break;
            }
        }
        Ok(letters)
    }
}
