//! A sum of bytes over all connections, with a limit that each holds itself to.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep};

/// Smaller changes are not worth a write to memory that all threads share.
const STEP_BYTES: usize = 4 << 10;
/// What waits for a queue without a leader can fill a pool for long, and must not stop all others.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Pool {
    used_bytes: AtomicUsize,
    pub limit_bytes: usize,
    line: Mutex<()>,
}

/// Part of a pool's sum, until it is dropped.
pub struct Share {
    pub pool: Arc<Pool>,
    bytes: usize,
}

impl Pool {
    pub fn new(limit_bytes: usize) -> Arc<Self> {
        Arc::new(Self { used_bytes: AtomicUsize::new(0), limit_bytes, line: Mutex::new(()) })
    }

    pub fn used_bytes(&self) -> usize {
        self.used_bytes.load(Relaxed)
    }

    /// Until then it takes a thing of any size, so that small things cannot keep a large one out.
    pub fn is_full(&self) -> bool {
        self.used_bytes() >= self.limit_bytes
    }

    pub fn share(self: &Arc<Self>, bytes: usize) -> Share {
        self.used_bytes.fetch_add(bytes, Relaxed);
        Share { pool: self.clone(), bytes }
    }

    /// Waits in line until there is room, or has been none for a while. The next waits while the guard lives.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        let first = self.line.lock().await;
        let deadline = Instant::now() + PATIENCE;
        while self.is_full() && Instant::now() < deadline {
            sleep(Duration::from_millis(1)).await;
        }
        first
    }
}

impl Share {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
            self.pool.used_bytes.fetch_add(change, Relaxed);
        }
    }

    #[inline]
    pub fn set_roughly(&mut self, bytes: usize) {
        self.set(bytes / STEP_BYTES * STEP_BYTES);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
