//! The names of groups, and of locations in the log.

use serde::{Deserialize, Serialize};

use crate::frame::HEADER_BYTES;

/// One user of the log, such as a queue or the catalog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupId(pub u64);

/// A segment's number. Numbers only grow, although files are reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SegmentId(pub u32);

/// Where a blob is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub segment: SegmentId,
    pub offset: u32,
    /// The length of the blob, without its framing.
    pub len: u32,
}

/// The end of a write. The write is durable once [`Log::synced`](crate::Log::synced) reaches it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position(u64);

impl Position {
    pub(crate) fn new(segment: SegmentId, offset: u32) -> Self {
        Self(u64::from(segment.0) << 32 | u64::from(offset))
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn segment(self) -> SegmentId {
        SegmentId((self.0 >> 32) as u32)
    }

    pub(crate) fn offset(self) -> u32 {
        self.0 as u32
    }
}

impl Place {
    /// The bytes that it takes up in its segment.
    pub(crate) fn framed_len(self) -> u32 {
        self.len.saturating_add(HEADER_BYTES as u32)
    }

    pub(crate) fn start(self) -> Position {
        Position::new(self.segment, self.offset)
    }

    pub(crate) fn end(self) -> Position {
        Position::new(self.segment, self.offset.saturating_add(self.framed_len()))
    }
}
