//! What a target remembers of the dead letters that it has stored, so that sending them again does no harm.
//!
//! It keeps the very numbers, and not just the highest: when routes change, a letter can come for the
//! first time after a later one.

use crate::{Origin, QueueId, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

/// How long a target remembers a source that has gone quiet, once it knows many.
const SOURCE_MEMORY: Duration = Duration::from_secs(600);
const MANY_SOURCES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receipts(BTreeMap<QueueId, Source>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Source {
    incarnation: u64,
    /// All below it have reached their targets.
    floor: u64,
    /// Those from the floor on, ascending.
    stored: Vec<Range<u64>>,
    heard: Timestamp,
}

impl Source {
    /// The first range that holds `number`, or lies above it.
    fn position(&self, number: u64) -> usize {
        self.stored.partition_point(|range| range.end <= number)
    }

    fn holds(&self, number: u64) -> bool {
        number < self.floor || self.stored.get(self.position(number)).is_some_and(|it| it.start <= number)
    }

    fn add(&mut self, number: u64) {
        let position = self.position(number);
        match self.stored[..position].last_mut() {
            Some(before) if before.end == number => before.end += 1,
            _ => self.stored.insert(position, number..number + 1),
        }
    }
}

impl Receipts {
    fn holds(&self, origin: &Origin, number: u64) -> bool {
        self.0.get(&origin.source).is_some_and(|it| it.incarnation == origin.incarnation && it.holds(number))
    }

    pub fn follows(&self, origin: &Origin) -> bool {
        origin.after.is_none_or(|number| self.holds(origin, number))
    }

    pub fn has_stored(&self, origin: &Origin, index: usize) -> bool {
        self.holds(origin, origin.numbers[index])
    }

    pub fn note_stored(&mut self, origin: &Origin, index: usize, now: Timestamp) {
        let known = self.0.len();
        let source = self.0.entry(origin.source).or_default();
        if source.incarnation != origin.incarnation {
            *source = Source { incarnation: origin.incarnation, ..Source::default() };
        }
        if source.floor < origin.floor {
            source.floor = origin.floor;
            source.stored.drain(..source.position(origin.floor));
        }
        source.add(origin.numbers[index]);
        source.heard = now;
        if self.0.len() > known && self.0.len().is_multiple_of(MANY_SOURCES) {
            self.0.retain(|_, source| now.since(source.heard) < SOURCE_MEMORY);
        }
    }
}
