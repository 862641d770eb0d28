//! A stream's consumers. Settling, whatever the verdict, only makes room for more.

use super::filter_of;
use crate::entry::BatchNumber;
use crate::feed::{Run, Runs};
use crate::message::stable_hash;
use crate::queue::STEP;
use crate::{ConsumerId, DeliveryNumber, Picks, Queue, Reading};
use leveret_pages::{Result, Store, Value};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reader {
    /// The next offset to consider.
    next: u64,
    /// The sorted hashes that pass, with zero for a message that has none. Empty: all pass.
    filters: Vec<u32>,
}

/// Messages of one batch that were delivered under consecutive numbers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Span {
    batch: BatchNumber,
    picks: Picks,
}

impl Value for Span {}

impl Span {
    fn first(self, last: DeliveryNumber) -> DeliveryNumber {
        last + 1 - self.picks.len() as u64
    }

    /// Its first `count` messages, and the others.
    fn split(self, count: u64) -> (Self, Self) {
        let later = (0..count.min(64)).fold(self.picks.0, |picks, _| picks & picks.wrapping_sub(1));
        (Self { picks: Picks(self.picks.0 ^ later), ..self }, Self { picks: Picks(later), ..self })
    }
}

impl Queue {
    pub(crate) fn start_reading(
        &mut self,
        store: &mut dyn Store,
        id: ConsumerId,
        reading: &Reading,
    ) -> Result<()> {
        let mut filters: Vec<_> = reading.filters.iter().map(|value| filter_of(stable_hash(value))).collect();
        filters.extend((reading.match_unfiltered && !filters.is_empty()).then_some(0));
        filters.sort_unstable();
        let next = self.seek(store, reading.from)?;
        self.core.consumers.holder(id).reader.get_or_insert(Reader { next, filters });
        Ok(())
    }

    /// A reader that has caught up leaves the rotation, until a new batch wakes it.
    pub(crate) fn serve_readers(&mut self, store: &mut dyn Store) -> Result<()> {
        let mut behind = Vec::new();
        while let Some((_, id)) = self.core.consumers.next_turn(None) {
            if !self.read(store, id)? {
                behind.push(id);
            }
        }
        self.core.stream.is_behind = !behind.is_empty();
        behind.into_iter().for_each(|id| self.core.consumers.update(id, |_| {}));
        Ok(())
    }

    /// Returns whether it went as far as it can.
    fn read(&mut self, store: &mut dyn Store, id: ConsumerId) -> Result<bool> {
        for _ in 0..STEP {
            let consumer = self.core.consumers.holder(id);
            let Some(reader) = &consumer.reader else { return Ok(true) };
            let (offset, mut room) = (reader.next.max(self.core.stream.first), consumer.room());
            if offset == self.core.next_batch || room == 0 || consumer.credit <= 0 {
                return Ok(true);
            }
            let (batch, chunk) = self.chunk_at(store, offset)?;
            let consumer = self.core.consumers.holder(id);
            let reader = consumer.reader.get_or_insert_default();
            let (mut index, mut picks) = ((offset - batch) as usize, Picks::default());
            while index < chunk.count.into() && room > 0 && consumer.credit > 0 {
                let mark = chunk.mark(index);
                if reader.filters.is_empty() || reader.filters.binary_search(&mark.filter).is_ok() {
                    picks.add(index);
                    room -= 1;
                    consumer.credit -= i64::from(mark.cost);
                }
                index += 1;
            }
            reader.next = batch + index as u64;
            if !picks.is_empty() {
                let (slot, numbers) = self.assign(id, picks.len());
                self.core.stream.unacked += picks.len() as u64;
                self.stream.spans.insert(store, (slot, numbers.end - 1), Span { batch, picks })?;
                self.pin(store, batch, 1)?;
            }
        }
        Ok(false)
    }

    pub(crate) fn settle_spans(
        &mut self,
        store: &mut dyn Store,
        id: ConsumerId,
        numbers: Range<DeliveryNumber>,
    ) -> Result<()> {
        let Some(slot) = self.core.consumers.get(id).map(|consumer| consumer.slot) else { return Ok(()) };
        let (mut from, mut settled) = (numbers.start, 0);
        while from < numbers.end
            && let Some((key @ (its_slot, last), span)) = self.stream.spans.ceiling(store, (slot, from))?
            && its_slot == slot
            && span.first(last) < numbers.end
        {
            let start = from.max(span.first(last));
            let (before, rest) = span.split(start - span.first(last));
            let (gone, after) = rest.split(numbers.end - start);
            self.stream.spans.remove(store, key)?;
            let mut pins = -1;
            for (last, part) in [(start.wrapping_sub(1), before), (last, after)] {
                if !part.picks.is_empty() {
                    self.stream.spans.insert(store, (slot, last), part)?;
                    pins += 1;
                }
            }
            self.pin(store, span.batch, pins)?;
            settled += gone.picks.len() as u64;
            from = last + 1;
        }
        self.core.stream.unacked -= settled;
        self.core.totals.acknowledged += settled;
        self.core.consumers.update(id, |consumer| consumer.unacked -= settled);
        Ok(())
    }

    pub(crate) fn span_runs(&self, store: &mut dyn Store, slot: u64, from: DeliveryNumber) -> Result<Runs> {
        let mut runs = Runs::new();
        self.stream.spans.scan(store, (slot, from), |(its_slot, last), span| {
            if its_slot == slot {
                let first = from.max(span.first(last));
                let (_, Span { batch, picks }) = span.split(first - span.first(last));
                runs.push(Run { first, batch, picks, attempts: 0 });
            }
            its_slot == slot
        })?;
        Ok(runs)
    }
}
