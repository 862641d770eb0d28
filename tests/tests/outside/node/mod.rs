//! One broker as a process with a disk.

mod backlog;
mod crashes;
mod fixtures;
mod low_disk;
mod process;
mod restart;
