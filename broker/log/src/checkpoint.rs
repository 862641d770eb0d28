//! The first frame of each segment: all that recovery needs to know of earlier segments.

use serde::{Deserialize, Serialize};

use crate::head::FORMAT_VERSION;
use crate::{GroupId, Place, Position, SegmentId};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// The earlier segments in use, each with the offset where its frames end.
    pub segments: Vec<(SegmentId, u32)>,
    pub groups: Vec<(GroupId, Standing)>,
}

/// Where a group's state is.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub snapshot: Option<Place>,
    /// No later than its first put or append after the snapshot. Its replay starts here.
    pub dirty_since: Option<Position>,
}

impl Checkpoint {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(&(FORMAT_VERSION, self)).expect("numbers can always be encoded")
    }

    pub fn decode(payload: &[u8]) -> Option<Self> {
        let (version, checkpoint): (u32, Self) = postcard::from_bytes(payload).ok()?;
        (version == FORMAT_VERSION).then_some(checkpoint)
    }
}
