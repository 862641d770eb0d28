//! Opens the data folder, and runs the log's writer on a thread of its own.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use leveret_cluster::Node;
use leveret_log::{FileDisk, Log, Recovered, Writer};
use prometheus::{Histogram, HistogramOpts, exponential_buckets};
use tokio::sync::oneshot;

use crate::repair;

pub struct Storage {
    pub node: Node,
    pub sync_seconds: Histogram,
    /// The writer's end: after [`Log::close`], or on a failed write.
    pub written: oneshot::Receiver<Result<(), leveret_log::Error>>,
}

/// Blocks while the log recovers.
pub async fn open(folder: &Path, options: leveret_cluster::Options) -> Result<Storage> {
    // A read that misses the page cache must not hold up the other tasks of its thread.
    let disk = FileDisk::open(folder)?.with_blocking_hook(|read| tokio::task::block_in_place(read));
    tracing::info!("keeping data in {}", std::path::absolute(folder)?.display());
    let (log, mut writer, found) = recover(folder, Arc::new(disk), &options).await?;
    let node = Node::open(log, &mut writer, found, options)?;
    let histogram =
        HistogramOpts::new("leveret_fsync_seconds", "How long the log takes to write and sync a round");
    let sync_seconds = Histogram::with_opts(histogram.buckets(exponential_buckets(0.0001, 2.5, 12)?))?;
    let (ended, written) = oneshot::channel();
    let (woken, observed) = (node.clone(), sync_seconds.clone());
    let write = move || {
        let _ = ended.send(writer.run(|flushed| {
            woken.flushed(flushed);
            observed.observe(flushed.sync_time.as_secs_f64());
        }));
    };
    std::thread::Builder::new()
        .name("log-writer".to_owned())
        .spawn(write)
        .context("cannot start the log's writer")?;
    Ok(Storage { node, sync_seconds, written })
}

async fn recover(
    folder: &Path,
    disk: Arc<FileDisk>,
    options: &leveret_cluster::Options,
) -> Result<(Log, Writer, Vec<Recovered>)> {
    let open = || Log::open(disk.clone(), leveret_log::Options::default());
    if !repair::is_suspect(folder) {
        match open() {
            Err(error) if error.is_damage() => {}
            opened => return Ok(opened?),
        }
    }
    tracing::warn!("found damage: examining the whole data folder");
    repair::repair_if_harmless(folder, disk.clone(), options).await?;
    Ok(open()?)
}
