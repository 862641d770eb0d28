//! Keeps all of a node's queues within one memory budget. Each adds its share to the node's sums, and
//! whichever finds them too high while it is awake gives up its own.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use leveret_queue::Queue;

use crate::error::Result;
use crate::store::Store;

const MAX_BODY_BYTES: usize = 64 << 20;
/// Past this, a queue keeps only the pages at the ends of its indexes, which take about `ENDS_BYTES`.
const INDEX_BYTES: usize = 16 << 20;
const ENDS_BYTES: usize = 24 << 10;
/// Past this sum of those ends it keeps no page at all, and pays with a read and a write in every turn.
const ALL_ENDS_BYTES: usize = 12 << 20;
/// Smaller changes are not worth a write to memory that all threads share.
const NOTABLE_BYTES: usize = 2 << 10;

pub struct Budget {
    bodies: Sum,
    indexes: Sum,
    ends: Sum,
    /// The sets in which queues look up message ids.
    ids: Sum,
}

struct Sum {
    bytes: AtomicUsize,
    limit_bytes: usize,
}

impl Budget {
    pub fn new(memory_limit_bytes: u64) -> Self {
        let share = usize::try_from(memory_limit_bytes / 8).unwrap_or(usize::MAX);
        let sum = |most| Sum { bytes: AtomicUsize::new(0), limit_bytes: share.min(most) };
        Self {
            bodies: sum(MAX_BODY_BYTES),
            indexes: sum(INDEX_BYTES),
            ends: sum(ALL_ENDS_BYTES),
            ids: sum(usize::MAX),
        }
    }
}

impl Sum {
    /// Returns the new sum.
    fn update(&self, share: &mut usize, bytes: usize) -> usize {
        if share.abs_diff(bytes) < NOTABLE_BYTES && (bytes > 0 || *share == 0) {
            return self.bytes.load(Relaxed);
        }
        let change = bytes.wrapping_sub(std::mem::replace(share, bytes));
        self.bytes.fetch_add(change, Relaxed).wrapping_add(change)
    }
}

/// One queue's share of the sums.
#[derive(Default)]
pub struct Footprint {
    body_bytes: usize,
    index_bytes: usize,
    ends_bytes: usize,
    id_bytes: usize,
}

impl Footprint {
    /// Queues at rest cannot be asked again, so together they keep only a quarter of the budget.
    pub fn restrain(
        &mut self,
        budget: &Budget,
        queue: &mut Queue,
        store: &mut Store,
        at_rest: bool,
    ) -> Result<()> {
        let Budget { bodies, indexes, ends, ids } = budget;
        let divisor = if at_rest { 4 } else { 1 };
        if bodies.update(&mut self.body_bytes, queue.body_bytes()) > bodies.limit_bytes / divisor {
            let keep_bytes = if at_rest { 0 } else { queue.body_bytes() - queue.body_bytes().div_ceil(16) };
            queue.shed_bodies(store, keep_bytes)?;
            bodies.update(&mut self.body_bytes, queue.body_bytes());
        }
        if queue.settings().deduplication.is_some() || self.id_bytes > 0 {
            let others = ids.update(&mut self.id_bytes, queue.id_bytes()) - self.id_bytes;
            queue.fit_ids(store, ids.limit_bytes.saturating_sub(others))?;
            ids.update(&mut self.id_bytes, queue.id_bytes());
        }
        let mut weigh = |queue: &mut Queue| {
            let bytes = queue.index_bytes();
            let all_ends = ends.update(&mut self.ends_bytes, bytes.min(ENDS_BYTES));
            let is_tight = indexes.update(&mut self.index_bytes, bytes) > indexes.limit_bytes;
            (is_tight || all_ends > ends.limit_bytes / 4, all_ends > ends.limit_bytes / divisor)
        };
        let (must_trim, must_evict) = weigh(queue);
        if at_rest || must_trim || must_evict {
            queue.trim_indexes(store, must_evict);
            weigh(queue);
        }
        Ok(())
    }

    pub fn release(&mut self, budget: &Budget) {
        budget.bodies.update(&mut self.body_bytes, 0);
        budget.indexes.update(&mut self.index_bytes, 0);
        budget.ends.update(&mut self.ends_bytes, 0);
        budget.ids.update(&mut self.id_bytes, 0);
    }
}
