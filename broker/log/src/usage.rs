//! How many bytes of blobs one group holds in each segment.

use serde::{Deserialize, Serialize};

use crate::{Place, SegmentId};

/// Sorted by segment, with no zero counts.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Usage(Vec<(SegmentId, u32)>);

/// A [`Usage`] as a snapshot stores it, in about half the memory.
#[derive(Default)]
pub(crate) struct PackedUsage(Box<[u8]>);

impl Usage {
    pub fn add(&mut self, place: Place) {
        match self.find(place.segment) {
            Ok(index) => self.0[index].1 += place.framed_len(),
            Err(index) => {
                if self.0.len() == self.0.capacity() {
                    // Doubling would waste megabytes over a thousand long queues.
                    self.0.reserve_exact(self.0.len() / 8 + 2);
                }
                self.0.insert(index, (place.segment, place.framed_len()));
            }
        }
    }

    pub fn subtract(&mut self, place: Place) {
        // To go on would free a segment under another blob.
        let held = self.find(place.segment).ok().filter(|index| self.0[*index].1 >= place.framed_len());
        let index = held.unwrap_or_else(|| panic!("released {place:?}, which the group does not hold"));
        self.0[index].1 -= place.framed_len();
        if self.0[index].1 == 0 {
            self.0.remove(index);
            if self.0.len() * 4 + 4 < self.0.capacity() {
                self.0.shrink_to_fit();
            }
        }
    }

    fn find(&self, segment: SegmentId) -> Result<usize, usize> {
        self.0.binary_search_by_key(&segment, |(id, _)| *id)
    }

    pub fn bytes_in_newest(&self) -> u32 {
        self.0.last().map_or(0, |(_, bytes)| *bytes)
    }

    pub fn total_bytes(&self) -> u64 {
        self.0.iter().map(|(_, bytes)| u64::from(*bytes)).sum()
    }

    pub fn pack(&self) -> PackedUsage {
        PackedUsage(postcard::to_stdvec(self).expect("numbers can always be encoded").into())
    }

    /// Splits a snapshot's payload into the usage and the group's own state.
    pub fn split_from(payload: &[u8]) -> Option<(Self, &[u8])> {
        postcard::take_from_bytes(payload).ok()
    }
}

impl PackedUsage {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn unpack(&self) -> Usage {
        Usage(self.entries())
    }

    pub fn entries(&self) -> Vec<(SegmentId, u32)> {
        if self.0.is_empty() {
            return Vec::new();
        }
        postcard::from_bytes(&self.0).expect("it was encoded by Usage::pack")
    }
}
