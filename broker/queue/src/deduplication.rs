//! The message ids that a queue has taken within its window.
//!
//! The state is a paged log in order of arrival, which is cheap to add to and to cut. Ids come in no
//! order, so they are looked up in a set that is built from it, and whose size the settings bound.

use crate::index::sift;
use crate::{Context, Deduplication, Message, Queue, Timestamp};
use foldhash::HashSet;
use leveret_pages::{PagedMap, Result, Store, Value};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// An idle queue frees the memory of old ids this long after they have stopped counting.
const IDLE_FORGETTING: Duration = Duration::from_secs(10);

/// A hash of a message id, whose lowest bit says whether that message was persistent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint([u8; 12]);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sighting(Fingerprint, Timestamp);

impl Value for Sighting {}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub log: PagedMap<u64, Sighting>,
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
}

impl Queue {
    pub(crate) fn novelty(&mut self, store: &mut dyn Store, message: &Message) -> Result<Novelty> {
        let Some(Deduplication { max_ids, .. }) = self.core.settings.deduplication else {
            return Ok(Novelty::Exempt);
        };
        let Some(id) = message.parsed().message_id.filter(|id| !id.is_empty()) else {
            return Ok(Novelty::Exempt);
        };
        let (print, set) = (Fingerprint::of(id), self.seen.set(store)?);
        // A transient original, which a restart would lose, cannot stand in for a persistent copy.
        Ok(
            if set.contains(&print.marked(true)) || !message.persistent && set.contains(&print.marked(false))
            {
                Novelty::Repeated
            } else if set.len() as u64 >= max_ids {
                Novelty::NoRoom
            } else {
                Novelty::New(print.marked(message.persistent))
            },
        )
    }

    pub(crate) fn remember(&mut self, cx: &mut Context, print: Fingerprint) -> Result<()> {
        self.seen.set(cx.store)?.insert(print);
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
        if self.core.sightings.oldest.is_none_or(|oldest| oldest.after(self.window()) > cx.now) {
            return Ok(());
        }
        let (window, set, mut oldest) = (self.window(), &mut self.seen.set, None);
        self.seen.log.take_from(cx.store, 0, |_, Sighting(print, at)| {
            oldest = Some(*at).filter(|at| at.after(window) > cx.now);
            if let (None, Some(set)) = (oldest, &mut *set) {
                set.remove(print);
            }
            oldest.is_none()
        })?;
        self.core.sightings.oldest = oldest;
        if let Some(set) = set.as_mut().filter(|set| set.len() < set.capacity() / 8) {
            set.shrink_to_fit();
        }
        Ok(())
    }

    /// A publisher may send again what a restart has lost.
    pub(crate) fn forget_transient_ids(&mut self, store: &mut dyn Store) -> Result<()> {
        if !std::mem::take(&mut self.core.sightings.has_transient) {
            return Ok(());
        }
        self.seen.set = None;
        sift(
            self,
            store,
            |queue| &queue.seen.log,
            |sighting| !sighting.0.is_persistent(),
            |queue, store, entries| {
                entries.iter().try_for_each(|(number, _)| queue.seen.log.remove(store, *number).map(drop))
            },
        )
    }
}
