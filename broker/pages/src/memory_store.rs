use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use leveret_log::{Place, SegmentId};

use crate::Store;

/// A store for tests, which panics on any use of a blob that has no reference left.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    blobs: BTreeMap<(u32, u32), Blob>,
    segment: u32,
    puts: u32,
    reads: u32,
}

#[derive(Clone, Debug)]
struct Blob {
    place: Place,
    bytes: Bytes,
    references: u32,
}

impl MemoryStore {
    pub fn new() -> Self {
        Self::default()
    }

    /// How many blobs still have a reference.
    pub fn live(&self) -> usize {
        self.blobs.len()
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.blobs.values().map(|blob| blob.place)
    }

    pub fn puts(&self) -> u32 {
        self.puts
    }

    /// Of whole blobs.
    pub fn reads(&self) -> u32 {
        self.reads
    }

    /// Ends the current segment, and returns it.
    pub fn seal(&mut self) -> SegmentId {
        self.segment += 1;
        SegmentId(self.segment - 1)
    }

    fn blob(&mut self, place: Place, action: &str) -> &mut Blob {
        self.blobs
            .get_mut(&(place.segment.0, place.offset))
            .filter(|blob| blob.place == place)
            .unwrap_or_else(|| panic!("{action} of {place:?}, which has no reference"))
    }
}

impl Store for MemoryStore {
    fn read(&mut self, place: Place) -> Result<Bytes, leveret_log::Error> {
        self.reads += 1;
        Ok(self.blob(place, "read").bytes.clone())
    }

    fn read_part(&mut self, place: Place, part: Range<u32>) -> Result<Bytes, leveret_log::Error> {
        Ok(self.blob(place, "read").bytes.slice(part.start as usize..part.end as usize))
    }

    fn put(&mut self, bytes: Bytes) -> Place {
        let place = Place { segment: SegmentId(self.segment), offset: self.puts, len: bytes.len() as u32 };
        self.puts += 1;
        let blob = Blob { place, bytes, references: 1 };
        self.blobs.insert((self.segment, place.offset), blob);
        place
    }

    fn retain(&mut self, place: Place) {
        self.blob(place, "retain").references += 1;
    }

    fn release(&mut self, place: Place) {
        let blob = self.blob(place, "release");
        blob.references -= 1;
        if blob.references == 0 {
            self.blobs.remove(&(place.segment.0, place.offset));
        }
    }
}
