//! The segmented log that all of a node's groups share. `docs/storage.md` has the format and its rules.
//!
//! Each [`GroupLog`] queues frames at the `tail`, under the log's one lock. The [`Writer`] takes all that is
//! queued, and writes and syncs it through the segment `files` on a [`Disk`]. The `ledger` knows which
//! segments each group still needs, and `chores` decides whom to ask for a snapshot or an evacuation so
//! that segments come free. `recovery` rebuilds the ledger from the newest `checkpoint`.
//!
//! The `scrub` looks for damage while the log runs, and `salvage` opens a folder that recovery refuses.

mod checkpoint;
mod chores;
mod chunk;
mod disk;
mod error;
mod files;
mod frame;
mod group;
mod head;
mod ledger;
mod log;
mod place;
mod recovery;
mod salvage;
mod scan;
mod scrub;
mod tail;
#[cfg(test)]
mod tests;
mod usage;
mod writer;

pub use chores::Chore;
#[cfg(any(test, feature = "sim"))]
pub use disk::SimDisk;
pub use disk::{Disk, FileDisk, FileName};
pub use error::Error;
pub use group::GroupLog;
pub use head::FORMAT_VERSION;
pub use log::{Log, Options, Recovered, Stats};
pub use place::{GroupId, Place, Position, SegmentId};
pub use salvage::{Flaw, Harm, Manner, Remains, Salvage};
pub use scrub::Scrub;
pub use writer::{Flushed, Writer};
