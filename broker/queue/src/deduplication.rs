//! The message ids that a queue has taken within its window.
//!
//! The state is a paged log in order of arrival, which is cheap to add to and to cut. Ids come in no
//! order, so they are looked up in a set that is built from it. When the node has no room for that
//! set, a paged index takes its place, which is slower and gives the same answers.

use crate::index::sift;
use crate::{Context, Deduplication, Message, Queue, Timestamp};
use foldhash::HashSet;
use leveret_pages::{PagedMap, Result, Store, Value};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// An idle queue frees the memory of old ids this long after they have stopped counting.
const IDLE_FORGETTING: Duration = Duration::from_secs(1);
/// How many ids leave the paged index together, in its order.
const FORGETTING_STEP: usize = 64 << 10;
/// A set takes a byte beside each id, and may be less than half full.
const SET_BYTES_FOR_EACH_ID: usize = 30;

/// A hash of a message id, whose lowest bit says whether that message was persistent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint([u8; 12]);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sighting(Fingerprint, Timestamp);

impl Value for Sighting {}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub log: PagedMap<u64, Sighting>,
    /// Empty, or else all ids of the log, and then there is no set.
    pub spilled: PagedMap<Fingerprint, ()>,
    #[serde(skip)]
    set: Option<HashSet<Fingerprint>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sightings {
    next_number: u64,
    oldest: Option<Timestamp>,
    has_transient: bool,
}

pub(crate) enum Novelty {
    /// It has no id, or the queue does not deduplicate.
    Exempt,
    New(Fingerprint),
    Repeated,
    /// It is new, and one more id would pass the bound.
    NoRoom,
}

impl Fingerprint {
    fn of(id: &[u8]) -> Self {
        Self(*xxhash_rust::xxh3::xxh3_128(id).to_le_bytes().first_chunk().expect("16 bytes hold 12"))
    }

    fn marked(mut self, persistent: bool) -> Self {
        self.0[0] = self.0[0] & !1 | u8::from(persistent);
        self
    }

    fn is_persistent(self) -> bool {
        self.0[0] & 1 == 1
    }
}

impl Seen {
    fn set(&mut self, store: &mut dyn Store) -> Result<&mut HashSet<Fingerprint>> {
        if self.set.is_none() {
            let mut set = HashSet::default();
            set.reserve(self.log.len());
            self.log.scan(store, 0, |_, sighting| set.insert(sighting.0))?;
            self.set = Some(set);
        }
        Ok(self.set.get_or_insert_default())
    }

    fn contains(&mut self, store: &mut dyn Store, print: Fingerprint) -> Result<bool> {
        if self.spilled.is_empty() {
            return Ok(self.set(store)?.contains(&print));
        }
        Ok(self.spilled.get(store, print)?.is_some())
    }

    fn forget(&mut self, store: &mut dyn Store, prints: &mut [Fingerprint]) -> Result<()> {
        if let Some(set) = &mut self.set {
            for print in prints {
                set.remove(print);
            }
            if set.len() < set.capacity() / 8 {
                set.shrink_to_fit();
            }
        } else if !self.spilled.is_empty() {
            prints.sort_unstable();
            prints.iter().try_for_each(|print| self.spilled.remove(store, *print).map(drop))?;
        }
        Ok(())
    }
}

impl Queue {
    /// The memory of the set of ids.
    pub fn id_bytes(&self) -> usize {
        let slots =
            self.seen.set.as_ref().and_then(|set| set.capacity().checked_ilog2()).map_or(0, |log| 2 << log);
        slots * (size_of::<Fingerprint>() + 1)
    }

    /// Moves the ids to pages if their set takes more than `room_bytes`, and back once it would fit twice.
    pub fn fit_ids(&mut self, store: &mut dyn Store, room_bytes: usize) -> Result<()> {
        if self.id_bytes() > room_bytes {
            let mut prints = Vec::from_iter(self.seen.set.take().into_iter().flatten());
            prints.sort_unstable();
            self.seen.spilled.extend(store, prints.into_iter().map(|print| (print, ())))
        } else if (1..=room_bytes / 2 / SET_BYTES_FOR_EACH_ID).contains(&self.seen.spilled.len()) {
            self.seen.spilled.clear(store)
        } else {
            Ok(())
        }
    }

    pub(crate) fn novelty(&mut self, store: &mut dyn Store, message: &Message) -> Result<Novelty> {
        let Some(Deduplication { max_ids, .. }) = self.core.settings.deduplication else {
            return Ok(Novelty::Exempt);
        };
        let Some(id) = message.parsed().message_id.filter(|id| !id.is_empty()) else {
            return Ok(Novelty::Exempt);
        };
        let (print, seen) = (Fingerprint::of(id), &mut self.seen);
        // A transient original, which a restart would lose, cannot stand in for a persistent copy.
        let is_repeated = seen.contains(store, print.marked(true))?
            || !message.persistent && seen.contains(store, print.marked(false))?;
        Ok(if is_repeated {
            Novelty::Repeated
        } else if seen.log.len() as u64 >= max_ids {
            Novelty::NoRoom
        } else {
            Novelty::New(print.marked(message.persistent))
        })
    }

    pub(crate) fn remember(&mut self, cx: &mut Context, print: Fingerprint) -> Result<()> {
        if self.seen.spilled.is_empty() {
            self.seen.set(cx.store)?.insert(print);
        } else {
            self.seen.spilled.insert(cx.store, print, ())?;
        }
        let sightings = &mut self.core.sightings;
        self.seen.log.insert(cx.store, sightings.next_number, Sighting(print, cx.now))?;
        sightings.oldest.get_or_insert(cx.now);
        sightings.has_transient |= !print.is_persistent();
        sightings.next_number += 1;
        Ok(())
    }

    fn window(&self) -> Duration {
        self.core.settings.deduplication.map_or(Duration::ZERO, |deduplication| deduplication.window)
    }

    pub(crate) fn forgetting_due(&self) -> Option<Timestamp> {
        Some(self.core.sightings.oldest?.after(self.window()).after(IDLE_FORGETTING))
    }

    #[inline]
    pub(crate) fn forget_old_ids(&mut self, cx: &mut Context) -> Result<()> {
        while self.core.sightings.oldest.is_some_and(|oldest| oldest.after(self.window()) <= cx.now) {
            let (window, mut old, mut oldest) = (self.window(), Vec::new(), None);
            self.seen.log.take_from(cx.store, 0, |_, &Sighting(print, at)| {
                oldest = Some(at).filter(|at| at.after(window) > cx.now || old.len() == FORGETTING_STEP);
                old.extend(oldest.is_none().then_some(print));
                oldest.is_none()
            })?;
            self.core.sightings.oldest = oldest;
            self.seen.forget(cx.store, &mut old)?;
        }
        Ok(())
    }

    /// A publisher may send again what a restart has lost.
    pub(crate) fn forget_transient_ids(&mut self, store: &mut dyn Store) -> Result<()> {
        if !std::mem::take(&mut self.core.sightings.has_transient) {
            return Ok(());
        }
        sift(
            self,
            store,
            |queue| &queue.seen.log,
            |sighting| !sighting.0.is_persistent(),
            |queue, store, entries| {
                entries.iter().try_for_each(|(number, _)| queue.seen.log.remove(store, *number).map(drop))?;
                queue.seen.forget(store, &mut Vec::from_iter(entries.iter().map(|(_, sighting)| sighting.0)))
            },
        )
    }
}
