//! A queue's life on one node: memory, snapshots, compaction and restarts.

use crate::entry::Held;
use crate::queue::STEP;
use crate::{Context, Queue};
use leveret_log::SegmentId;
use leveret_pages::{Key, PagedMap, Result, Store, Value};

/// What a busy index may keep in memory while its node has room.
const INDEX_BUDGET_BYTES: usize = 2 << 20;

macro_rules! each_index {
    ($queue:expr, |$index:ident| $body:expr) => {{
        let queue = $queue;
        [
            {
                let $index = &mut queue.ready;
                $body
            },
            {
                let $index = &mut queue.held;
                $body
            },
            {
                let $index = &mut queue.dead;
                $body
            },
            {
                let $index = &mut queue.bodies.stored;
                $body
            },
        ]
    }};
}

impl Queue {
    /// Lets the indexes use memory freely. The node reins them in through [`Self::trim_indexes`].
    pub fn widen_budgets(&mut self) {
        each_index!(self, |index| index.set_budget(INDEX_BUDGET_BYTES));
    }

    pub fn index_bytes(&mut self) -> usize {
        each_index!(self, |index| index.resident_bytes()).iter().sum()
    }

    pub fn body_bytes(&self) -> usize {
        self.bodies.resident_bytes()
    }

    /// Keeps only the pages at the ends of each index, or, for a queue at rest, none.
    pub fn trim_indexes(&mut self, store: &mut dyn Store, at_rest: bool) {
        each_index!(self, |index| if at_rest { index.evict(store) } else { index.trim(store) });
    }

    pub fn shed_bodies(&mut self, store: &mut dyn Store, keep_bytes: usize) -> Result<()> {
        self.bodies.shed(store, keep_bytes)
    }

    /// Writes changed pages, after which the queue serializes as a small snapshot.
    pub fn flush(&mut self, store: &mut dyn Store) {
        each_index!(self, |index| index.flush(store));
    }

    /// Moves all that the queue holds in these segments to the end of the log.
    pub fn evacuate(&mut self, store: &mut dyn Store, segments: &[SegmentId]) -> Result<()> {
        self.ready.evacuate(store, segments, |_, _| Ok(()))?;
        self.held.evacuate(store, segments, |_, _| Ok(()))?;
        self.dead.evacuate(store, segments, |_, _| Ok(()))?;
        self.bodies.evacuate(store, segments)
    }

    /// Gives up every page and body.
    pub fn discard(mut self, store: &mut dyn Store) -> Result<()> {
        self.bodies.clear(store)?;
        each_index!(&mut self, |index| index.clear(store)).into_iter().collect()
    }

    /// What the restart of its node does to a classic queue: consumers and transient messages go.
    /// After a crash, the log may lack the last deliveries, so any message may be a redelivery.
    pub fn restart(&mut self, cx: &mut Context, crashed: bool) -> Result<()> {
        self.evict(cx, None)?;
        self.feed.lost.clear();
        self.core.consumers.had_subscriber = false;
        self.core.last_used = cx.now;
        if crashed {
            self.core.doubtful_below = self.core.next_batch;
        }
        if (self.ready.len() + self.dead.len()) as u64 > self.core.persistent_messages {
            self.drop_transient(cx.store)?;
        }
        self.advance(cx)
    }

    fn drop_transient(&mut self, store: &mut dyn Store) -> Result<()> {
        let (mut ready, mut dead) = (std::mem::take(&mut self.ready), std::mem::take(&mut self.dead));
        (self.core.ready_bytes, self.core.ready_with_deadline) = (0, 0);
        drain(&mut ready, store, |store, step| {
            let messages = step.iter().map(|&(id, entry)| Held(id, entry));
            self.forget(
                store,
                messages.clone().map(|held| held.ending()).filter(|(_, persistent)| !persistent),
            )?;
            self.make_ready(store, messages.filter(|held| held.1.persistent))
        })?;
        drain(&mut dead, store, |store, step| {
            self.forget(
                store,
                step.iter().filter(|(_, dead)| !dead.persistent).map(|(_, dead)| (dead.id, false)),
            )?;
            self.dead.extend(store, step.iter().copied().filter(|(_, dead)| dead.persistent))
        })
    }
}

fn drain<K: Key + Default, V: Value>(
    map: &mut PagedMap<K, V>,
    store: &mut dyn Store,
    mut take: impl FnMut(&mut dyn Store, &[(K, V)]) -> Result<()>,
) -> Result<()> {
    while !map.is_empty() {
        let mut step = Vec::new();
        map.take_from(store, K::default(), |key, value| {
            let taken = step.len() < STEP;
            step.extend(taken.then(|| (key, value.clone())));
            taken
        })?;
        take(store, &step)?;
    }
    map.clear(store)
}
