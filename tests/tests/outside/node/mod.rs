//! One broker as a process with a disk.

mod backlog;
mod crashes;
mod low_disk;
mod process;
mod restart;
