//! The log's view of its folder.

mod file;
#[cfg(any(test, feature = "sim"))]
mod sim;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, IoSlice};

pub use file::FileDisk;
#[cfg(any(test, feature = "sim"))]
pub use sim::SimDisk;

use crate::SegmentId;

/// One of the log's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileName {
    /// Names the segment where recovery starts.
    Head,
    /// Space that is given up when the disk is full.
    Reserve,
    Segment(SegmentId),
}

impl FileName {
    pub(crate) fn segment(&self) -> Option<SegmentId> {
        let Self::Segment(id) = self else { return None };
        Some(*id)
    }

    fn parse(name: &str) -> Option<Self> {
        let file = match name {
            "head" => Self::Head,
            "reserve" => Self::Reserve,
            _ => Self::Segment(SegmentId(name.strip_suffix(".segment")?.parse().ok()?)),
        };
        (file.to_string() == name).then_some(file)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Head => formatter.write_str("head"),
            Self::Reserve => formatter.write_str("reserve"),
            Self::Segment(id) => write!(formatter, "{:010}.segment", id.0),
        }
    }
}

/// A folder of files. Contents are durable only after `sync`, and names only after `sync_folder`.
pub trait Disk: Send + Sync {
    /// The log's files, with their lengths.
    fn list(&self) -> io::Result<BTreeMap<FileName, u64>>;
    /// Makes an empty file, unless it exists.
    fn create(&self, file: FileName) -> io::Result<()>;
    fn rename(&self, from: FileName, to: FileName) -> io::Result<()>;
    fn remove(&self, file: FileName) -> io::Result<()>;
    fn sync_folder(&self) -> io::Result<()>;
    /// Fills the whole buffer.
    fn read(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    /// The same from the device itself, and without filling any cache.
    fn read_uncached(&self, file: FileName, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read(file, offset, buffer)
    }
    /// Writes all the parts, one after the other.
    fn write(&self, file: FileName, offset: u64, parts: &[IoSlice<'_>]) -> io::Result<()>;
    fn truncate(&self, file: FileName, len: u64) -> io::Result<()>;
    /// Claims space for a file without writing to it.
    fn allocate(&self, file: FileName, len: u64) -> io::Result<()>;
    fn sync(&self, file: FileName) -> io::Result<()>;
    fn free_bytes(&self) -> io::Result<u64>;
    /// How an error names a file, or the folder.
    fn path(&self, file: Option<FileName>) -> String;
    /// A number that no client can guess. It comes from here so that a simulation repeats.
    fn random(&self) -> u64;
}
