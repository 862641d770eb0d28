//! How a stream's oldest batches go.

use super::Chunk;
use crate::entry::BatchNumber;
use crate::{Context, Picks, Queue, Retention, Timestamp};
use leveret_pages::{Result, Store};
use std::time::Duration;

/// An idle stream drops what is too old this much later, so that a tick takes many batches at once.
const IDLE_GRACE: Duration = Duration::from_secs(1);

impl Retention {
    fn is_too_old(self, arrived: Timestamp, now: Timestamp) -> bool {
        self.max_age.is_some_and(|age| arrived.after(age) <= now)
    }

    fn is_too_large(self, bytes: u64) -> bool {
        self.max_bytes.is_some_and(|limit| bytes > limit)
    }

    /// Whether the oldest chunk goes, of a stream of this many bytes. Size alone never takes the last.
    fn drops(self, chunk: &Chunk, bytes: u64, now: Timestamp) -> bool {
        self.is_too_old(chunk.arrived, now) || self.is_too_large(bytes) && bytes > chunk.bytes.into()
    }
}

impl Queue {
    pub(crate) fn retention_due(&self) -> Option<Timestamp> {
        Some(self.core.stream.oldest?.after(self.core.settings.stream?.max_age?).after(IDLE_GRACE))
    }

    pub(crate) fn retain(&mut self, cx: &mut Context, retention: Retention) -> Result<()> {
        let is_stale = self.core.stream.oldest.is_some_and(|oldest| retention.is_too_old(oldest, cx.now));
        if !is_stale && !retention.is_too_large(self.core.ready_bytes) {
            return Ok(());
        }
        while let Some((number, chunk)) = self.stream.chunks.first(cx.store)? {
            if !retention.drops(&chunk, self.core.ready_bytes, cx.now) {
                self.core.stream.oldest = Some(chunk.arrived);
                return Ok(());
            }
            self.stream.chunks.pop_first(cx.store)?;
            self.core.ready_bytes -= u64::from(chunk.bytes);
            self.core.stream.first = number + u64::from(chunk.count);
            self.pin(cx.store, number, 0)?;
        }
        self.core.stream.oldest = None;
        Ok(())
    }

    pub(crate) fn would_not_retain(&self, cx: &mut Context, retention: Retention) -> Result<u64> {
        let (mut bytes, mut messages) = (self.core.ready_bytes, 0);
        self.stream.chunks.scan(cx.store, 0, |_, chunk| {
            let goes = retention.drops(chunk, bytes, cx.now);
            bytes -= u64::from(chunk.bytes);
            messages += if goes { u64::from(chunk.count) } else { 0 };
            goes
        })?;
        Ok(messages)
    }

    /// Changes the count of spans in a batch, and lets its body go if nothing needs it any more.
    pub(super) fn pin(&mut self, store: &mut dyn Store, number: BatchNumber, change: i64) -> Result<()> {
        let pins = self.stream.pins.get(store, number)?.unwrap_or(0).strict_add_signed(change);
        if pins > 0 {
            return self.stream.pins.insert(store, number, pins).map(drop);
        }
        self.stream.pins.remove(store, number)?;
        if number < self.core.stream.first {
            self.bodies.release_picks(store, number, Picks(u64::MAX))?;
        }
        Ok(())
    }
}
