//! Messages by the time at which they are due, in whatever order those times come.
//!
//! One sorted index would be written all over, at the cost of a page for each message once it has
//! outgrown its cache. So entries are sorted only within runs that fit the cache: a new one goes to the
//! open run, and taking merges the fronts of all.

use crate::Timestamp;
use crate::entry::MessageId;
use leveret_pages::{PagedMap, Result, Store, Value};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const RUN_ENTRIES: usize = if cfg!(test) { 8 } else { 16 << 10 };

/// Counts from 1, and wraps: to add to an old run costs speed and nothing else.
pub(crate) type Run = u16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub run: Run,
    pub at: Timestamp,
    pub id: MessageId,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "V: Value")]
pub(crate) struct Timetable<V> {
    pub entries: PagedMap<Slot, V>,
    pub runs: Runs,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Runs {
    /// For each run, a time no later than its first entry's.
    fronts: BTreeSet<(Timestamp, Run)>,
    open: Run,
    open_entries: usize,
    open_front: Option<Timestamp>,
}

impl<V: Value> Default for Timetable<V> {
    fn default() -> Self {
        Self { entries: PagedMap::new(), runs: Runs::default() }
    }
}

impl Runs {
    fn note(&mut self, run: Run, at: Timestamp) {
        if run == self.open {
            if self.open_front.is_some_and(|front| front <= at) {
                return;
            }
            if let Some(later) = self.open_front.replace(at) {
                self.fronts.remove(&(later, run));
            }
        }
        self.fronts.insert((at, run));
    }
}

impl<V: Value> Timetable<V> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Nothing is due before this.
    #[inline]
    pub fn next(&self) -> Option<Timestamp> {
        self.runs.fronts.first().map(|(at, _)| *at)
    }

    pub fn insert(&mut self, store: &mut dyn Store, at: Timestamp, id: MessageId, value: V) -> Result<Run> {
        let runs = &mut self.runs;
        if runs.open == 0 || runs.open_entries >= RUN_ENTRIES {
            let lowest = self.entries.first(store)?.map_or(0, |(slot, _)| slot.run);
            runs.fronts.retain(|(_, run)| *run >= lowest);
            (runs.open, runs.open_entries, runs.open_front) = (runs.open % Run::MAX + 1, 0, None);
        }
        runs.open_entries += 1;
        runs.note(runs.open, at);
        self.entries.insert(store, Slot { run: runs.open, at, id }, value)?;
        Ok(runs.open)
    }

    pub fn remove(&mut self, store: &mut dyn Store, slot: Slot) -> Result<Option<V>> {
        let removed = self.entries.remove(store, slot)?;
        self.count_out(slot.run, removed.iter().len());
        Ok(removed)
    }

    /// Takes up to `limit` entries that are due before `end`, earliest first.
    pub fn take_before(
        &mut self,
        store: &mut dyn Store,
        end: Timestamp,
        limit: usize,
    ) -> Result<Vec<(MessageId, V)>> {
        let mut taken = Vec::new();
        while taken.len() < limit
            && let Some(&(front, run)) = self.runs.fronts.first().filter(|(at, _)| *at < end)
        {
            self.runs.fronts.pop_first();
            self.runs.open_front.take_if(|_| run == self.runs.open);
            let (before, mut next) = (taken.len(), None);
            self.entries.take_from(store, Slot { run, ..Slot::default() }, |slot, value| {
                let is_due = slot.run == run && slot.at <= front && taken.len() < limit;
                if is_due {
                    taken.push((slot.id, value.clone()));
                } else if slot.run == run {
                    next = Some(slot.at);
                }
                is_due
            })?;
            next.into_iter().for_each(|at| self.runs.note(run, at));
            self.count_out(run, taken.len() - before);
        }
        Ok(taken)
    }

    fn count_out(&mut self, run: Run, count: usize) {
        if self.entries.is_empty() {
            self.runs = Runs::default();
        } else if run == self.runs.open {
            self.runs.open_entries = self.runs.open_entries.saturating_sub(count);
        }
    }
}
