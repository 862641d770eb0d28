//! The memory that all connections share, so that their number does not decide how much is used.
//!
//! Each kind of use has a `pool`. When one is full, what would go into it waits: in its socket or its
//! queue if it can, and else in the `spool`. `docs/overload.md` has the sizes.

mod pool;
mod spool;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Mutex, Notify, Semaphore};

pub use self::pool::{Pool, Share};
pub use self::spool::{Spool, Spooled};
use crate::alarms::Alarms;

/// Under a smaller limit the pools would not hold what a single client needs.
const LEAST_MEMORY_BYTES: usize = 64 << 20;
/// What is set aside for each connection that the node accepts.
const CONNECTION_BYTES: usize = 32 << 10;
/// More would only wait in the links and the log, and consumers' acknowledgements behind it.
const MOST_FLIGHT_BYTES: usize = 16 << 20;
const LARGE_REQUEST_BYTES: usize = 256 << 20;

pub struct Room {
    /// Sockets that have not logged in.
    pub(super) handshakes: Arc<Pool>,
    /// Half-received messages and open transactions.
    pub(super) unfinished: Arc<Pool>,
    /// Publishes that queues have not answered.
    pub(super) flights: Arc<Pool>,
    /// What the gets that are under way may bring.
    pub(super) gets: Arc<Pool>,
    /// What waits to be written to clients.
    pub(super) outbound: Arc<Pool>,
    /// What cannot wait elsewhere: input, channels, consumers and the records of unacked deliveries.
    pub(super) upkeep: Arc<Pool>,
    /// Rung when the upkeep has passed its limit.
    pub(super) overrun: Notify,
    /// The line of connections that wait for the disk. Only the first looks whether it has caught up.
    pub(super) disk_line: Mutex<()>,
    pub(super) spool: Arc<Spool>,
    pub most_connections: usize,
    /// The turns of HTTP requests with a large body, and of those whose answer holds messages: a get, a browse
    /// and a backup's read. Either is in memory several times while it is decoded or encoded.
    pub large_requests: Arc<Semaphore>,
}

impl Room {
    pub fn new(memory_limit_bytes: u64, spool_folder: PathBuf, alarms: Alarms) -> Self {
        let memory = usize::try_from(memory_limit_bytes).unwrap_or(usize::MAX).max(LEAST_MEMORY_BYTES);
        let sixteenths = |count| Pool::new(memory / 16 * count);
        Self {
            handshakes: sixteenths(2),
            unfinished: sixteenths(4),
            flights: Pool::new((memory / 16).min(MOST_FLIGHT_BYTES)),
            gets: sixteenths(1),
            outbound: sixteenths(2),
            upkeep: sixteenths(6),
            overrun: Notify::new(),
            disk_line: Mutex::new(()),
            spool: Spool::new(spool_folder, move || {
                alarms.disk_free_bytes().saturating_sub(alarms.disk_limit_bytes() / 2)
            }),
            most_connections: memory / CONNECTION_BYTES,
            large_requests: Arc::new(Semaphore::new((memory / LARGE_REQUEST_BYTES).max(1))),
        }
    }

    /// Whether connections should read little at a time, and not far ahead.
    pub(super) fn is_tight(&self) -> bool {
        self.upkeep.used_bytes() > self.upkeep.limit_bytes / 6
    }

    pub fn pools(&self) -> [(&'static str, &Pool); 6] {
        [
            ("handshakes", &self.handshakes),
            ("unfinished", &self.unfinished),
            ("publishes", &self.flights),
            ("gets", &self.gets),
            ("deliveries", &self.outbound),
            ("connections", &self.upkeep),
        ]
    }

    pub fn spooled_bytes(&self) -> u64 {
        self.spool.used_bytes()
    }
}
