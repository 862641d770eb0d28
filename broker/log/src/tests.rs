//! Tests of the whole log. `model` is a node that uses the log as queues do, and knows what must survive.

mod crashes;
mod damage;
mod folder;
mod model;
mod salvage;
mod scrub;
mod space;

use std::sync::Arc;

use bytes::Bytes;

use crate::{Error, Log, Options, Recovered, SimDisk, Writer};

const SEGMENT_BYTES: u32 = 16 << 10;

fn options() -> Options {
    Options { segment_bytes: SEGMENT_BYTES, reserve_bytes: 0 }
}

fn open(disk: &Arc<SimDisk>) -> Result<(Log, Writer, Vec<Recovered>), Error> {
    Log::open(disk.clone(), options())
}

/// Contents that differ for each serial number.
fn body(serial: u64, len: u32) -> Bytes {
    let mut body = serial.to_le_bytes().repeat(len as usize / 8 + 1);
    body.truncate(len as usize);
    body.into()
}
