//! Builds a queue anew from what a damaged disk still has of it.
//!
//! Only the index of bodies is read, since it says which messages are live. So every one of them waits
//! again as if it had just arrived, though by its first arrival time, and counts as redelivered.

use crate::bodies::Stored;
use crate::entry::Held;
use crate::queue::Core;
use crate::{Batch, Context, Payload, Picks, Queue};
use leveret_pages::{Result, Store, unless_damaged};

impl Queue {
    /// The messages that the queue holds anywhere, or of them only the persistent ones.
    pub fn holds(&self, with_transient: bool) -> u64 {
        let counts = self.counts();
        match (self.is_stream(), with_transient) {
            (true, _) => counts.ready,
            (false, true) => counts.ready + counts.unacked + counts.delayed + counts.dead_letters,
            (false, false) => self.core.persistent_messages,
        }
    }

    /// A queue with no consumers, and with the messages that can be read. It retains its blobs afresh, so
    /// the store must have given up those of this one. `pause` is called after each batch.
    /// `unread_batches` came after all of these, and are lost.
    pub fn salvage(
        &self,
        store: &mut dyn Store,
        unread_batches: u64,
        mut pause: impl FnMut() -> Result<()>,
    ) -> Result<Self> {
        let Core { settings, revision, closed, last_used, dead_letters, receipts, totals, .. } =
            self.core.clone();
        let mut core =
            Core { settings, revision, closed, last_used, dead_letters, receipts, ..Core::default() };
        core.next_batch = self.core.next_batch + unread_batches * Batch::MAX_MESSAGES as u64;
        if self.is_stream() {
            // Offsets have no holes, so those before a loss move up. A reader then repeats, and never skips.
            self.each_readable(store, |_, _, batch| {
                core.next_batch -= batch.count() as u64;
                Ok(())
            })?;
            core.stream.first = core.next_batch;
        }
        let mut queue = Self { core, ..Self::default() };
        queue.widen_budgets();
        self.each_readable(store, |store, Stored { live, arrived, place }, batch| {
            let cx = &mut Context { store, now: arrived };
            queue.readmit(cx, Payload { batch, place: Some(place) }, live)?;
            pause()
        })?;
        queue.core.totals = totals;
        Ok(queue)
    }

    fn each_readable(
        &self,
        store: &mut dyn Store,
        mut visit: impl FnMut(&mut dyn Store, Stored, &Batch) -> Result<()>,
    ) -> Result<()> {
        self.bodies.stored.scan_readable(store, |store, number, stored| {
            // A reader may still hold what retention has taken.
            if number < self.core.stream.first {
                return Ok(());
            }
            let bytes = unless_damaged(store.read(stored.place))?;
            bytes.map_or(Ok(()), |bytes| visit(store, *stored, &Batch::from_bytes(bytes)))
        })
    }

    /// Takes in messages that may have been confirmed, so no limit and no deduplication refuses them.
    pub fn readmit(&mut self, cx: &mut Context, payload: Payload, live: Picks) -> Result<()> {
        if self.is_stream() {
            return self.append(cx, payload, None);
        }
        let (number, mut messages) = (self.core.next_batch, Default::default());
        self.core.next_batch += 1;
        self.core.doubtful_below = self.core.next_batch;
        self.keep_body(cx, number, payload)?;
        self.describe(cx.now, number, payload.batch, &mut messages);
        let (mut kept, gone): (Vec<_>, Vec<_>) =
            messages.into_iter().partition(|Held(id, _)| live.contains(id.index()));
        self.forget(cx.store, &gone)?;
        self.accept(cx, payload.batch, &mut kept)
    }
}
