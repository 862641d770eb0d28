//! A queue's life on one node: memory, snapshots, compaction and restarts.

use crate::entry::Held;
use crate::index::{Index, sift};
use crate::{Context, Queue};
use leveret_log::SegmentId;
use leveret_pages::{Result, Store};

/// What a busy index may keep in memory while its node has room.
const INDEX_BUDGET_BYTES: usize = 2 << 20;

/// The same for an index that is worked on in many places at once.
pub(crate) const SCATTERED_BUDGET_BYTES: usize = 8 << 20;

const MOST_FORGOTTEN_BATCHES: u64 = 1 << 24;

impl Queue {
    fn each_index(&mut self, mut act: impl FnMut(&mut dyn Index)) {
        act(&mut self.bodies.stored);
        self.portable_indexes_mut().into_iter().for_each(act);
    }

    /// Lets the indexes use memory freely. The node reins them in through [`Self::trim_indexes`].
    pub fn widen_budgets(&mut self) {
        self.each_index(|index| index.set_budget(INDEX_BUDGET_BYTES));
        self.deadlines.entries.set_budget(SCATTERED_BUDGET_BYTES);
        self.delayed.entries.set_budget(SCATTERED_BUDGET_BYTES);
        self.lanes.members.set_budget(SCATTERED_BUDGET_BYTES);
        self.seen.spilled.set_budget(SCATTERED_BUDGET_BYTES);
    }

    pub fn index_bytes(&mut self) -> usize {
        let mut bytes = 0;
        self.each_index(|index| bytes += index.resident_bytes());
        bytes
    }

    pub fn body_bytes(&self) -> usize {
        self.bodies.resident_bytes()
    }

    /// Keeps only the pages at the ends of each index, or, for a queue at rest, none.
    pub fn trim_indexes(&mut self, store: &mut dyn Store, at_rest: bool) {
        self.each_index(|index| index.trim(store, at_rest));
    }

    pub fn shed_bodies(&mut self, store: &mut dyn Store, keep_bytes: usize) -> Result<()> {
        self.bodies.shed(store, keep_bytes)
    }

    /// Writes changed pages, after which the queue serializes as a small snapshot.
    pub fn flush(&mut self, store: &mut dyn Store) {
        self.each_index(|index| index.flush(store));
    }

    /// Moves all that the queue holds in these segments to the end of the log.
    pub fn evacuate(&mut self, store: &mut dyn Store, segments: &[SegmentId]) -> Result<()> {
        self.portable_indexes_mut().into_iter().try_for_each(|index| index.evacuate(store, segments))?;
        self.bodies.evacuate(store, segments)
    }

    /// Gives up every page and body.
    pub fn discard(mut self, store: &mut dyn Store) -> Result<()> {
        self.bodies.clear(store)?;
        self.portable_indexes_mut().into_iter().try_for_each(|index| index.clear(store))
    }

    /// A classic queue may have forgotten messages. Their tickets must not select later ones.
    pub fn skip_numbers(&mut self, random: u64) {
        self.core.next_batch += if self.core.next_batch == 0 { random >> 16 } else { MOST_FORGOTTEN_BATCHES };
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
        if (self.ready.len() + self.delayed.len() + self.dead.len()) as u64 > self.core.persistent_messages {
            self.drop_transient(cx.store)?;
        }
        self.forget_transient_ids(cx.store)?;
        self.pass_time(cx)?;
        self.advance(cx)
    }

    fn drop_transient(&mut self, store: &mut dyn Store) -> Result<()> {
        sift(
            self,
            store,
            |queue| &queue.ready,
            |entry| !entry.persistent,
            |queue, store, entries| {
                entries.into_iter().try_for_each(|(id, entry)| {
                    queue.take_one(store, id)?;
                    queue.forget(store, &[Held(id, entry)])
                })
            },
        )?;
        sift(
            self,
            store,
            |queue| &queue.delayed.entries,
            |entry| !entry.persistent,
            |queue, store, entries| {
                entries.into_iter().try_for_each(|(slot, entry)| {
                    queue.delayed.remove(store, slot)?;
                    queue.forget(store, &[Held(slot.id, entry)])
                })
            },
        )?;
        sift(
            self,
            store,
            |queue| &queue.dead,
            |dead| !dead.persistent,
            |queue, store, entries| {
                entries.iter().try_for_each(|(number, _)| queue.dead.remove(store, *number).map(drop))?;
                queue.release(store, entries.iter().map(|(_, dead)| (dead.id, false)))
            },
        )
    }
}
