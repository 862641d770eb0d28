//! The names of groups, and of locations in the log.

use serde::{Deserialize, Serialize};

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
