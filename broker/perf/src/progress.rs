use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use anyhow::{Error, Result};

/// How often a waiting thread looks at the progress of the others.
pub(crate) const POLL: Duration = Duration::from_millis(10);

/// What the threads of a run tell each other, once for each batch.
pub(crate) struct Progress {
    pub start: Instant,
    /// Deliveries that the messages published so far should cause.
    due: AtomicU64,
    consumed: AtomicU64,
    over: AtomicBool,
    failure: OnceLock<Error>,
}

impl Progress {
    pub fn start() -> Self {
        Self {
            start: Instant::now(),
            due: AtomicU64::new(0),
            consumed: AtomicU64::new(0),
            over: AtomicBool::new(false),
            failure: OnceLock::new(),
        }
    }

    pub fn nanos(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    pub fn add_due(&self, count: u64) {
        self.due.fetch_add(count, Relaxed);
    }

    pub fn add_consumed(&self, count: u64) {
        self.consumed.fetch_add(count, Relaxed);
    }

    pub fn consumed(&self) -> u64 {
        self.consumed.load(Relaxed)
    }

    pub fn backlog(&self) -> u64 {
        self.due.load(Relaxed).saturating_sub(self.consumed())
    }

    pub fn end(&self) {
        self.over.store(true, Relaxed);
    }

    pub fn is_over(&self) -> bool {
        self.over.load(Relaxed)
    }

    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    /// Ends the run if a thread failed. The first failure is the cause of the others, so it is kept.
    pub fn watch<T>(&self, result: Result<T>) -> Option<T> {
        let failed = |error| {
            self.failure.get_or_init(|| error);
            self.end();
        };
        result.map_err(failed).ok()
    }

    pub fn verdict(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }
}
