//! What can go wrong with the log. Each error names its file.

use std::io;

use crate::disk::{Disk, FileName};
use crate::head::FORMAT_VERSION;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {file}: {cause}")]
    Io { action: &'static str, file: String, cause: io::Error },
    #[error("{folder} is in use by another process: stop that one, or choose another data folder")]
    Locked { folder: String },
    #[error("{file} is damaged at byte {offset}, where it holds {holds}: restore the folder from a backup")]
    Damaged { file: String, offset: u64, holds: String },
    #[error("{file} is missing, and it holds {holds}: put it back, or restore the folder from a backup")]
    Missing { file: String, holds: String },
    #[error(
        "{file} has format {found}, and this release reads format {FORMAT_VERSION}: run the release that wrote it"
    )]
    Version { file: String, found: u32 },
    #[error("a segment of {0} bytes is out of range: choose between 256 bytes and 1 GiB")]
    SegmentSize(u32),
    #[error("the log stopped after a failed write or sync: restart the node")]
    Stopped,
}

impl Error {
    /// For `map_err` on a disk operation.
    pub(crate) fn io(
        disk: &dyn Disk,
        action: &'static str,
        file: FileName,
    ) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, file: disk.path(Some(file)), cause }
    }

    /// For `map_err` on an operation on the folder itself.
    pub(crate) fn folder_io(disk: &dyn Disk, action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, file: disk.path(None), cause }
    }

    pub(crate) fn damaged(disk: &dyn Disk, file: FileName, offset: u64, holds: impl Into<String>) -> Self {
        Self::Damaged { file: disk.path(Some(file)), offset, holds: holds.into() }
    }

    pub(crate) fn missing(disk: &dyn Disk, file: FileName, holds: impl Into<String>) -> Self {
        Self::Missing { file: disk.path(Some(file)), holds: holds.into() }
    }
}
