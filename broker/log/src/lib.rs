//! The segmented log that all of a node's groups share.
#![allow(unused_variables)]
mod place;
use bytes::Bytes;
pub use place::{GroupId, Place, Position, SegmentId};
use std::{io, path::Path, sync::Arc, time::Duration};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{file} is damaged")]
    Damaged { file: String },
}
pub trait Disk: Send + Sync {}
pub struct FileDisk;
impl Disk for FileDisk {}
impl FileDisk {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        unimplemented!()
    }
    pub fn with_blocking_hook(self, hook: fn(&mut dyn FnMut())) -> Self {
        unimplemented!()
    }
}
#[cfg(feature = "sim")]
pub struct SimDisk;
#[cfg(feature = "sim")]
impl Disk for SimDisk {}
#[cfg(feature = "sim")]
impl SimDisk {
    pub fn new(seed: u64) -> Self {
        unimplemented!()
    }
    pub fn crash(&self) {
        unimplemented!()
    }
    pub fn fail_after(&self, operations: u64) {
        unimplemented!()
    }
    pub fn ignore_syncs(&self) {
        unimplemented!()
    }
    pub fn used_bytes(&self) -> u64 {
        unimplemented!()
    }
}
#[derive(Clone, Debug)]
pub struct Options {
    pub segment_bytes: u32,
    pub reserve_bytes: u64,
}
impl Default for Options {
    fn default() -> Self {
        Self { segment_bytes: 32 << 20, reserve_bytes: 64 << 20 }
    }
}
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Chore {
    Snapshot,
    Evacuate(Vec<SegmentId>),
}
#[derive(Clone, Copy, Debug)]
pub struct Stats {
    pub disk_bytes: u64,
    pub live_bytes: u64,
    pub written_bytes: u64,
    pub segments: usize,
    pub syncs: u64,
}
#[derive(Clone, Copy, Debug)]
pub struct Flushed {
    pub synced: Position,
    pub sync_time: Duration,
    pub rolled: bool,
}
pub struct Recovered {
    pub group: GroupLog,
    pub snapshot: Option<Bytes>,
    pub records: Vec<Bytes>,
}
#[derive(Clone)]
pub struct Log;
impl Log {
    pub fn open(disk: Arc<dyn Disk>, options: Options) -> Result<(Log, Writer, Vec<Recovered>), Error> {
        unimplemented!()
    }
    pub fn group(&self, id: GroupId) -> GroupLog {
        unimplemented!()
    }
    pub fn synced(&self) -> Position {
        unimplemented!()
    }
    pub fn request_sync(&self, position: Position) {
        unimplemented!()
    }
    pub fn unwritten_bytes(&self) -> usize {
        unimplemented!()
    }
    pub fn chores(&self, tick: bool) -> Vec<(GroupId, Chore)> {
        unimplemented!()
    }
    pub fn stats(&self) -> Stats {
        unimplemented!()
    }
    pub fn free_bytes(&self) -> io::Result<u64> {
        unimplemented!()
    }
    pub fn close(&self) {
        unimplemented!()
    }
}
pub struct GroupLog;
impl GroupLog {
    pub fn id(&self) -> GroupId {
        unimplemented!()
    }
    pub fn put(&mut self, blob: Bytes) -> Place {
        unimplemented!()
    }
    pub fn retain(&mut self, place: Place) {
        unimplemented!()
    }
    pub fn release(&mut self, place: Place) {
        unimplemented!()
    }
    pub fn release_all(&mut self) {
        unimplemented!()
    }
    pub fn read(&self, place: Place) -> Result<Bytes, Error> {
        unimplemented!()
    }
    pub fn append(&mut self, record: &[u8]) -> Position {
        unimplemented!()
    }
    pub fn snapshot(&mut self, state: Bytes) -> Position {
        unimplemented!()
    }
    pub fn destroy(self) -> Position {
        unimplemented!()
    }
}
pub struct Writer;
impl Writer {
    pub fn flush(&mut self) -> Result<Flushed, Error> {
        unimplemented!()
    }
    pub fn run(self, on_flush: impl FnMut(Flushed)) -> Result<(), Error> {
        unimplemented!()
    }
}
