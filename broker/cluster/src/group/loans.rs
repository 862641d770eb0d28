//! Bounds the bodies that were read from the disk for consumers and have not left the node yet,
//! however many consumers have credit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use leveret_log::GroupId;
use leveret_queue::{Batch, NodeId, Outlet};
use parking_lot::Mutex;

use super::{QueueHandle, Turn};
use crate::Node;

const MAX_BYTES: usize = 32 << 20;
/// A returned loan wakes only a few queues, which may turn out to need none.
const LOOK_AGAIN: Duration = Duration::from_millis(250);
/// A link does not say when it has room again.
const LINK_PAUSE: Duration = Duration::from_millis(2);

pub struct Loans {
    bytes: AtomicUsize,
    limit_bytes: usize,
    line: Mutex<Line>,
}

/// The queues that wait take turns in the order of their ids.
#[derive(Default)]
struct Line {
    waiting: BTreeMap<GroupId, QueueHandle>,
    next: GroupId,
}

struct Loan {
    bytes: Bytes,
    loans: Arc<Loans>,
}

impl Loans {
    pub fn new(memory_limit_bytes: u64) -> Arc<Self> {
        let limit_bytes = usize::try_from(memory_limit_bytes / 16).unwrap_or(usize::MAX).clamp(1, MAX_BYTES);
        Arc::new(Self { bytes: AtomicUsize::new(0), limit_bytes, line: Mutex::default() })
    }
}

impl Node {
    /// Whether whoever holds parcels that it cannot pass on should move them out of memory.
    pub fn wants_parcels_back(&self) -> bool {
        self.loans.bytes.load(Relaxed) >= self.loans.limit_bytes / 2
    }
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Loans { bytes, limit_bytes, line } = &*self.loans;
        let left = bytes.fetch_sub(self.bytes.len(), Relaxed) - self.bytes.len();
        let line = &mut *line.lock();
        for _ in 0..usize::from(left < *limit_bytes) + usize::from(left <= limit_bytes / 2) {
            let Some((&id, _)) = line.waiting.range(line.next..).next().or(line.waiting.first_key_value())
            else {
                return;
            };
            line.next = GroupId(id.0.wrapping_add(1));
            line.waiting.remove(&id).inspect(|handle| handle.wake());
        }
    }
}

impl Outlet for Turn<'_> {
    fn has_room_towards(&self, node: NodeId) -> bool {
        node == self.node.id || self.node.links.has_room(node)
    }

    fn has_memory(&self) -> bool {
        self.node.loans.bytes.load(Relaxed) < self.node.loans.limit_bytes
    }

    fn lend(&self, batch: Batch) -> Batch {
        let (bytes, loans) = (batch.bytes().clone(), self.node.loans.clone());
        loans.bytes.fetch_add(bytes.len(), Relaxed);
        Batch::from_bytes(Bytes::from_owner(Loan { bytes, loans }))
    }
}

impl Turn<'_> {
    /// Has the task woken when it may feed what it has put off.
    pub(super) fn await_outlet(&mut self) {
        self.node.loans.line.lock().waiting.insert(self.group, self.handle.clone());
        self.wake_at(self.now + if self.has_memory() { LINK_PAUSE } else { LOOK_AGAIN });
    }
}
