//! What can go wrong with the log. Each error names its file.

use std::io;

use rustix::io::Errno;

use crate::disk::{Disk, FileName};
use crate::head::FORMAT_VERSION;

const ADVICE: &str =
    "see what is lost with `leveret-broker check`, and keep the rest with `leveret-broker repair`";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {file}: {cause}")]
    Io { action: &'static str, file: String, cause: io::Error },
    #[error("{folder} is in use by another process: stop that one, or choose another data folder")]
    Locked { folder: String },
    #[error("{file} is damaged at byte {offset}, where it holds {holds}: {ADVICE}")]
    Damaged { file: String, offset: u64, holds: String },
    #[error("{file} is missing, and it holds {holds}: put it back, or {ADVICE}")]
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

/// Whether a failed read says that the bytes are gone, and not that the process is short of something.
pub(crate) fn is_loss(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof)
        || matches!(Errno::from_io_error(cause), Some(Errno::IO | Errno::BADMSG))
}

impl Error {
    /// Whether what was read is not what was written. The disk may be sound otherwise.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::Missing { .. })
    }

    pub(crate) fn of_read(
        disk: &dyn Disk,
        file: FileName,
        offset: u64,
        holds: &str,
        cause: io::Error,
    ) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::missing(disk, file, holds),
            _ if is_loss(&cause) => Self::damaged(disk, file, offset, holds),
            _ => Self::io(disk, "read", file)(cause),
        }
    }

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
