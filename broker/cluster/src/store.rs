//! A group's share of the log, with what it takes to read an old state while the new one moves on.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use leveret_log::{GroupLog, Place, Position, SegmentId};
use leveret_queue::Batch;
use serde::Serialize;

use crate::error::Result;

pub struct Store {
    pub log: GroupLog,
    /// While a state is being copied: the first blob released in each segment. Holding it back keeps
    /// the whole segment readable.
    pins: Option<BTreeMap<SegmentId, Place>>,
}

impl Store {
    pub fn new(log: GroupLog) -> Self {
        Self { log, pins: None }
    }

    pub fn append(&mut self, record: &impl Serialize) -> Position {
        self.log.append(&encode(record))
    }

    pub fn put_batches(&mut self, batches: &[Batch]) -> Vec<Place> {
        batches.iter().map(|batch| self.log.put(batch.bytes().clone())).collect()
    }

    pub fn read_batches(&self, places: &[Place]) -> Result<Vec<Batch>> {
        places.iter().map(|place| Ok(Batch::from_bytes(self.log.read(*place)?))).collect()
    }

    pub fn forget_all(&mut self) {
        self.pins = None;
        self.log.release_all();
    }

    pub fn pin(&mut self) {
        self.pins.get_or_insert_default();
    }

    pub fn unpin(&mut self) {
        self.pins.take().into_iter().flatten().for_each(|(_, place)| self.log.release(place));
    }

    pub fn pinned(&self) -> Vec<Place> {
        self.pins.iter().flat_map(|pins| pins.values().copied()).collect()
    }
}

impl leveret_pages::Store for Store {
    fn read(&mut self, place: Place) -> Result<Bytes, leveret_log::Error> {
        self.log.read(place)
    }

    fn read_part(&mut self, place: Place, part: Range<u32>) -> Result<Bytes, leveret_log::Error> {
        self.log.read_part(place, part)
    }

    fn put(&mut self, blob: Bytes) -> Place {
        self.log.put(blob)
    }

    fn retain(&mut self, place: Place) {
        self.log.retain(place);
    }

    fn release(&mut self, place: Place) {
        match &mut self.pins {
            Some(pins) if !pins.contains_key(&place.segment) => drop(pins.insert(place.segment, place)),
            _ => self.log.release(place),
        }
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_io(value, Vec::with_capacity(128)).expect("every stored type has a known length")
}
