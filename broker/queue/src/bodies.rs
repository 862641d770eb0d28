//! Where this node keeps the batches that the indexes name. Replicas differ here, and only here.

use crate::entry::{BatchNumber, MessageId};
use crate::{Batch, Picks, Timestamp};
use leveret_log::{Place, SegmentId};
use leveret_pages::{PagedMap, Result, Store, Value};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const READ_CACHE_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub live: Picks,
    pub arrived: Timestamp,
    pub place: Place,
}

impl Value for Stored {
    fn place(&self) -> Option<Place> {
        Some(self.place)
    }
}

#[derive(Debug)]
struct Unsaved {
    live: Picks,
    arrived: Timestamp,
    batch: Batch,
}

pub(crate) enum Whereabouts {
    Memory(Batch),
    Log(Place),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bodies {
    pub stored: PagedMap<BatchNumber, Stored>,
    /// Transient batches that have not had to go to disk. No snapshot holds them.
    #[serde(skip)]
    unsaved: BTreeMap<BatchNumber, Unsaved>,
    /// Copies of stored batches that are about to be delivered.
    #[serde(skip)]
    cached: BTreeMap<BatchNumber, Batch>,
    #[serde(skip)]
    resident_bytes: usize,
}

/// A batch's buffer, its reference count and its slot in a map.
fn weight(batch: &Batch) -> usize {
    batch.bytes().len() + 128
}

impl Bodies {
    pub fn resident_bytes(&self) -> usize {
        self.resident_bytes
    }

    pub fn add_unsaved(&mut self, number: BatchNumber, batch: &Batch, arrived: Timestamp) {
        self.resident_bytes += weight(batch);
        let live = Picks::all(batch.count());
        self.unsaved.insert(number, Unsaved { live, arrived, batch: batch.clone() });
    }

    /// Takes over one reference to the batch's place.
    pub fn add_stored(&mut self, store: &mut dyn Store, number: BatchNumber, stored: Stored) -> Result<()> {
        self.stored.insert(store, number, stored).map(drop)
    }

    pub fn cache(&mut self, number: BatchNumber, batch: &Batch) {
        self.resident_bytes += weight(batch);
        self.cached.insert(number, batch.clone());
    }

    pub fn uncache(&mut self, number: BatchNumber) {
        self.resident_bytes -= self.cached.remove(&number).as_ref().map_or(0, weight);
    }

    /// For readers that may never finish what they load: drops the oldest copies but a few megabytes.
    pub fn bound_cache(&mut self) {
        self.bound_cache_to(READ_CACHE_BYTES);
    }

    pub fn bound_cache_to(&mut self, bytes: usize) {
        while self.cached.len() > 1
            && self.resident_bytes > bytes
            && let Some((_, batch)) = self.cached.pop_first()
        {
            self.resident_bytes -= weight(&batch);
        }
    }

    pub fn is_resident(&self, number: BatchNumber) -> bool {
        self.cached.contains_key(&number) || self.unsaved.contains_key(&number)
    }

    pub fn load(&mut self, store: &mut dyn Store, number: BatchNumber) -> Result<Batch> {
        let batch = match self.find(store, number)? {
            Whereabouts::Memory(batch) => return Ok(batch),
            Whereabouts::Log(place) => Batch::from_bytes(store.read(place)?),
        };
        self.cache(number, &batch);
        Ok(batch)
    }

    /// Where a batch is, without reading it.
    pub fn find(&mut self, store: &mut dyn Store, number: BatchNumber) -> Result<Whereabouts> {
        let unsaved = || self.unsaved.get(&number).map(|unsaved| &unsaved.batch);
        Ok(match self.cached.get(&number).or_else(unsaved) {
            Some(batch) => Whereabouts::Memory(batch.clone()),
            None => Whereabouts::Log(
                self.stored.get(store, number)?.expect("an indexed message has a body").place,
            ),
        })
    }

    pub fn arrival(&mut self, store: &mut dyn Store, number: BatchNumber) -> Result<Option<Timestamp>> {
        match self.unsaved.get(&number) {
            Some(unsaved) => Ok(Some(unsaved.arrived)),
            None => Ok(self.stored.get(store, number)?.map(|stored| stored.arrived)),
        }
    }

    pub fn release(&mut self, store: &mut dyn Store, ids: impl Iterator<Item = MessageId>) -> Result<()> {
        let mut ids = ids.peekable();
        while let Some(first) = ids.peek() {
            let (number, mut picks) = (first.batch(), Picks::default());
            while let Some(id) = ids.next_if(|id| id.batch() == number) {
                picks.add(id.index());
            }
            self.release_picks(store, number, picks)?;
        }
        Ok(())
    }

    /// A batch that was unsaved when its node stopped is in neither map, and needs nothing.
    pub fn release_picks(&mut self, store: &mut dyn Store, number: BatchNumber, picks: Picks) -> Result<()> {
        let is_spent = |live: &mut Picks| {
            live.0 &= !picks.0;
            live.is_empty()
        };
        if let Some(unsaved) = self.unsaved.get_mut(&number) {
            if is_spent(&mut unsaved.live) {
                self.resident_bytes -= weight(&unsaved.batch);
                self.unsaved.remove(&number);
            }
        } else if let Some((true, place)) =
            self.stored.update(store, number, |stored| (is_spent(&mut stored.live), stored.place))?
        {
            self.stored.remove(store, number)?;
            store.release(place);
            self.uncache(number);
        }
        Ok(())
    }

    /// Frees memory, newest batch first, since the oldest are the next to be delivered.
    pub fn shed(&mut self, store: &mut dyn Store, keep_bytes: usize) -> Result<()> {
        while self.resident_bytes > keep_bytes {
            if let Some((_, batch)) = self.cached.pop_last() {
                self.resident_bytes -= weight(&batch);
            } else if let Some((number, Unsaved { live, arrived, batch })) = self.unsaved.pop_last() {
                self.resident_bytes -= weight(&batch);
                let place = store.put(batch.bytes().clone());
                self.add_stored(store, number, Stored { live, arrived, place })?;
            }
        }
        Ok(())
    }

    pub fn evacuate(&mut self, store: &mut dyn Store, segments: &[SegmentId]) -> Result<()> {
        self.stored.evacuate(store, segments, |store, stored| {
            let batch = Batch::from_bytes(store.read(stored.place)?).blank_all_but(stored.live);
            store.release(stored.place);
            stored.place = store.put(batch.bytes().clone());
            Ok(())
        })
    }

    pub fn clear(&mut self, store: &mut dyn Store) -> Result<()> {
        while let Some((_, stored)) = self.stored.pop_first(store)? {
            store.release(stored.place);
        }
        self.stored.clear(store)?;
        *self = Self::default();
        Ok(())
    }
}
