//! Measures the log alone: `cargo run --release -p leveret-log --example speed -- EMPTY_FOLDER`.

use std::collections::VecDeque;
use std::error::Error;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use leveret_log::{FileDisk, Flushed, GroupId, GroupLog, Log, Options, Position};

struct Load {
    name: &'static str,
    blob_bytes: usize,
    blobs_per_request: usize,
    requests_in_flight: usize,
    requests: usize,
    keeps_blobs: bool,
}

const LOADS: [Load; 5] = [
    Load {
        name: "64 KiB blobs",
        blob_bytes: 64 << 10,
        blobs_per_request: 8,
        requests_in_flight: 2,
        requests: 4000,
        keeps_blobs: false,
    },
    Load {
        name: "64 KiB blobs, deep",
        blob_bytes: 64 << 10,
        blobs_per_request: 8,
        requests_in_flight: 16,
        requests: 4000,
        keeps_blobs: false,
    },
    Load {
        name: "300 B blobs",
        blob_bytes: 300,
        blobs_per_request: 1400,
        requests_in_flight: 4,
        requests: 2000,
        keeps_blobs: false,
    },
    Load {
        name: "one at a time",
        blob_bytes: 100,
        blobs_per_request: 1,
        requests_in_flight: 1,
        requests: 2000,
        keeps_blobs: false,
    },
    Load {
        name: "1.5 GB backlog",
        blob_bytes: 64 << 10,
        blobs_per_request: 8,
        requests_in_flight: 16,
        requests: 2900,
        keeps_blobs: true,
    },
];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args_os().nth(1).ok_or("name an empty folder")?;
    let open = || {
        let started = Instant::now();
        let opened = Log::open(Arc::new(FileDisk::open(Path::new(&folder))?), Options::default())?;
        println!("opened {} MB in {:.1?}", opened.0.stats().disk_bytes / 1_000_000, started.elapsed());
        Ok::<_, leveret_log::Error>(opened)
    };
    let (log, writer, groups) = open()?;
    if !groups.is_empty() {
        return Err("the folder holds data already: name an empty one".into());
    }
    let (sender, flushes) = mpsc::channel();
    let writer = thread::spawn(move || writer.run(|flushed| sender.send(flushed).unwrap_or_default()));
    let mut group = log.group(GroupId(1));
    for load in LOADS {
        load.measure(&log, &mut group, &flushes)?;
    }
    log.close();
    writer.join().map_err(|_| "the writer panicked")??;
    drop((log, group));
    open()?;
    Ok(())
}

impl Load {
    fn measure(
        &self,
        log: &Log,
        group: &mut GroupLog,
        flushes: &mpsc::Receiver<Flushed>,
    ) -> Result<(), mpsc::RecvError> {
        // Distinct allocations, or the log would share them.
        let distinct = self.blobs_per_request * self.requests_in_flight;
        let blobs: Vec<_> = (0..distinct).map(|_| Bytes::from(vec![7; self.blob_bytes])).collect();
        let mut in_flight: VecDeque<(Position, Instant)> = VecDeque::new();
        let mut latencies: Vec<Duration> = Vec::new();
        let started = Instant::now();
        for batch in blobs.chunks(self.blobs_per_request).cycle().take(self.requests) {
            let mut position = Position::default();
            for blob in batch {
                let place = group.put(blob.clone());
                position = group.append(&[1; 30]);
                if !self.keeps_blobs {
                    group.release(place);
                }
            }
            in_flight.push_back((position, Instant::now()));
            log.request_sync(position);
            while in_flight.len() >= self.requests_in_flight {
                let flushed = flushes.recv()?;
                while let Some((_, requested)) = in_flight.pop_front_if(|(end, _)| *end <= flushed.synced) {
                    latencies.push(requested.elapsed());
                }
                if flushed.rolled && !log.chores(false).is_empty() {
                    group.snapshot(Bytes::new());
                }
            }
        }
        let rate = (latencies.len() * self.blobs_per_request) as f64 / started.elapsed().as_secs_f64();
        latencies.sort_unstable();
        let (gigabytes, median) = (rate * self.blob_bytes as f64 / 1e9, latencies[latencies.len() / 2]);
        println!("{}: {rate:.0} blobs/s, {gigabytes:.2} GB/s, median sync {median:.0?}", self.name);
        Ok(())
    }
}
