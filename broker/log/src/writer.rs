//! Group commit: each round makes all that is pending durable with one sync.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use crate::chunk::Chunk;
use crate::files::Files;
use crate::tail::Round;
use crate::{Error, Log, Position};

/// How long a write that no one waits for may stay in memory.
const LAZY_SYNC: Duration = Duration::from_millis(50);
const MAX_KEPT_BUFFER_BYTES: usize = 4 << 20;

/// The outcome of a round.
#[derive(Clone, Copy, Debug)]
pub struct Flushed {
    pub synced: Position,
    /// How long writing and syncing took. It is for metrics, and nothing in the log depends on it.
    pub sync_time: Duration,
    /// Whether a new segment was started, after which there may be chores.
    pub rolled: bool,
}

pub struct Writer {
    log: Log,
    files: Files,
    /// After a failed sync the kernel may call lost pages clean, so a later success would prove nothing.
    failed: bool,
}

impl Writer {
    pub(crate) fn new(log: Log, files: Files) -> Self {
        Self { log, files, failed: false }
    }

    /// One round: writes and syncs all that is pending, then recycles segments. After an error, every
    /// later call fails too.
    pub fn flush(&mut self) -> Result<Flushed, Error> {
        self.round(&mut |_| ())
    }

    /// Flushes until [`Log::close`] or an error, on the calling thread. `on_flush` hears of each round
    /// that moved the synced position.
    pub fn run(mut self, mut on_flush: impl FnMut(Flushed)) -> Result<(), Error> {
        loop {
            let closed = self.wait_for_work();
            self.round(&mut on_flush)?;
            if closed {
                // One more round leaves a mark after the last write.
                return self.round(&mut on_flush).map(drop);
            }
        }
    }

    /// Returns whether the log is closed.
    fn wait_for_work(&self) -> bool {
        let shared = &self.log.0;
        let mut state = shared.state.lock();
        let mut deadline = Instant::now() + LAZY_SYNC;
        let is_requested = || shared.requested.load(Relaxed) > self.log.synced().bits();
        while !(state.is_urgent() || (state.tail.has_work() && is_requested())) {
            if !state.tail.has_work() {
                state.tail.shrink();
                state.writer_parked = true;
                shared.wake_writer.wait(&mut state);
                state.writer_parked = false;
                deadline = Instant::now() + LAZY_SYNC;
            } else if shared.wake_writer.wait_until(&mut state, deadline).timed_out() {
                break;
            }
        }
        state.closed
    }

    fn round(&mut self, on_flush: &mut impl FnMut(Flushed)) -> Result<Flushed, Error> {
        if mem::replace(&mut self.failed, true) {
            return Err(Error::Stopped);
        }
        let Round { chunks, freed } = self.log.0.state.lock().tail.start_round();
        let started = Instant::now();
        chunks.iter().try_for_each(|chunk| self.files.commit(chunk))?;
        let flushed = Flushed {
            synced: chunks.last().map_or(self.log.synced(), Chunk::end_position),
            sync_time: started.elapsed(),
            rolled: chunks.iter().any(|chunk| chunk.start == 0),
        };
        self.log.0.synced.store(flushed.synced.bits(), Release);
        let (wants_tidy, doubts_small_files, expects_load) = self.log.update(|state| {
            state.tail.finish_round(flushed.synced);
            state.stats.syncs += u64::from(!chunks.is_empty());
            state.stats.written_bytes += chunks.iter().map(|chunk| chunk.len() as u64).sum::<u64>();
            (
                mem::take(&mut state.wants_tidy),
                mem::take(&mut state.doubts_small_files),
                state.planner.expects_load(),
            )
        });
        if !chunks.is_empty() {
            on_flush(flushed);
        }
        if doubts_small_files && self.files.restore_small_files()? {
            self.log.0.state.lock().stats.damaged_files += 1;
        }
        if !chunks.is_empty() {
            self.files.note_synced()?;
        }
        self.files.retire(freed)?;
        let has_surplus = self.files.remove_surplus(expects_load)?;
        if wants_tidy {
            self.files.claim_reserve()?;
        }
        self.report(chunks, has_surplus);
        self.failed = false;
        Ok(flushed)
    }

    /// Hands back the round's buffer, and tells the log how the files stand.
    fn report(&self, chunks: Arc<Vec<Chunk>>, has_surplus: bool) {
        let buffer = Arc::into_inner(chunks).and_then(|mut chunks| chunks.pop()).map(Chunk::into_buffer);
        let buffer = buffer.filter(|buffer| buffer.capacity() <= MAX_KEPT_BUFFER_BYTES);
        let (shared, disk_bytes) = (&self.log.0, self.files.disk_bytes());
        shared.spare_bytes.store(self.files.spare_bytes(), Relaxed);
        shared.disk_full.store(self.files.is_disk_full(), Relaxed);
        let mut state = shared.state.lock();
        state.tail.recycle(buffer.unwrap_or_default());
        state.wants_tidy |= has_surplus;
        (state.stats.disk_bytes, state.stats.segments) = (disk_bytes, self.files.count());
    }
}
