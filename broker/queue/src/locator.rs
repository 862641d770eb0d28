//! Reads one message out of a stored batch.
//!
//! Messages with random delays or TTLs leave their batch one by one. Reading it whole each time would
//! cost up to 64 times what is needed.

use crate::Batch;
use crate::message::stable_hash;
use bytes::Bytes;
use leveret_log::Place;
use leveret_pages::{Result, Store};
use serde::{Deserialize, Serialize};

/// About what can be read and checked for the price of one more system call.
const READ_OVERHEAD_BYTES: usize = 4 << 10;

/// Where a message was in its batch when that came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Locator {
    offset: u16,
    len: u16,
    checksum: u32,
}

impl Locator {
    /// `None` for a message that is most of its batch anyway.
    pub fn of(batch: &Batch, index: usize) -> Option<Self> {
        let span = batch.span(index);
        let (offset, len) = (span.start.try_into().ok()?, span.len().try_into().ok()?);
        (span.len() + READ_OVERHEAD_BYTES < batch.bytes().len()).then(|| Self {
            offset,
            len,
            checksum: stable_hash(&batch.bytes()[span]) as u32,
        })
    }

    /// `None` if the whole batch is better read, since `wanted` messages like this one are to come from
    /// it, or must be, since compaction has moved the message within it or the disk has damaged it.
    pub fn read(self, store: &mut dyn Store, place: Place, wanted: usize) -> Result<Option<Bytes>> {
        let part = u32::from(self.offset)..u32::from(self.offset) + u32::from(self.len);
        if part.end > place.len || wanted * (part.len() + READ_OVERHEAD_BYTES) > place.len as usize {
            return Ok(None);
        }
        Ok(Some(store.read_part(place, part)?).filter(|bytes| stable_hash(bytes) as u32 == self.checksum))
    }
}
