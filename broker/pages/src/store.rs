use std::ops::Range;

use bytes::Bytes;
use leveret_log::{GroupLog, Place};

/// Where pages live: immutable blobs with a count of references.
pub trait Store {
    fn read(&mut self, place: Place) -> Result<Bytes, leveret_log::Error>;
    /// Unchecked, so the caller needs a checksum of its own.
    fn read_part(&mut self, place: Place, part: Range<u32>) -> Result<Bytes, leveret_log::Error>;
    /// Stores a blob, with one reference.
    fn put(&mut self, blob: Bytes) -> Place;
    fn retain(&mut self, place: Place);
    fn release(&mut self, place: Place);
}

impl Store for GroupLog {
    fn read(&mut self, place: Place) -> Result<Bytes, leveret_log::Error> {
        GroupLog::read(self, place)
    }

    fn read_part(&mut self, place: Place, part: Range<u32>) -> Result<Bytes, leveret_log::Error> {
        GroupLog::read_part(self, place, part)
    }

    fn put(&mut self, blob: Bytes) -> Place {
        GroupLog::put(self, blob)
    }

    fn retain(&mut self, place: Place) {
        GroupLog::retain(self, place);
    }

    fn release(&mut self, place: Place) {
        GroupLog::release(self, place);
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Log(#[from] leveret_log::Error),
    #[error(
        "the index page at {place:?} cannot be decoded ({cause}): run the version that wrote this data folder, or restore it"
    )]
    Undecodable { place: Place, cause: postcard::Error },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
