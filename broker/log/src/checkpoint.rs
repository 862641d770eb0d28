//! The first frame of each segment: all that recovery needs to know of earlier segments.

use serde::{Deserialize, Serialize};

use crate::frame::Salt;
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
    /// With the salt, so that a lost `head` can be made again.
    pub fn encode(&self, salt: Salt) -> Vec<u8> {
        postcard::to_stdvec(&(FORMAT_VERSION, salt.0.to_le_bytes(), self))
            .expect("numbers can always be encoded")
    }

    pub fn decode(payload: &[u8]) -> Option<Self> {
        let (version, _salt, checkpoint): (u32, [u8; 8], Self) = postcard::from_bytes(payload).ok()?;
        (version == FORMAT_VERSION).then_some(checkpoint)
    }

    /// From the start of a payload, unverified.
    pub fn peek_salt(payload: &[u8]) -> Option<Salt> {
        let (_version, salt): (u32, [u8; 8]) = postcard::from_bytes(payload).ok()?;
        Some(Salt(u64::from_le_bytes(salt)))
    }
}
