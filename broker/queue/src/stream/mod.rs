//! A stream: batches stay until retention takes them, and each consumer reads at its own offset.
//!
//! All is kept by the batch, whose number is the offset of its first message. A [`Chunk`] says what
//! `reading` needs of one, so that no replica loads a body to apply a command.

mod reading;
mod retention;

pub(crate) use reading::{Reader, Span};

use crate::browse::Listed;
use crate::entry::BatchNumber;
use crate::{
    Batch, Context, DeliveryNumber, Origin, Payload, Picks, Queue, StreamOffset, Ticket, Timestamp,
    credit_cost,
};
use leveret_pages::{PagedMap, Result, Store, Value};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

const FILTER_HEADER: &[u8] = b"x-stream-filter-value";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stream {
    pub chunks: PagedMap<BatchNumber, Chunk>,
    /// Unsettled deliveries, by the consumer's slot and the last number of each span.
    pub spans: PagedMap<(u64, DeliveryNumber), Span>,
    /// How many spans name each batch. Its body outlasts its chunk until there are none.
    pub pins: PagedMap<BatchNumber, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Extent {
    /// The lowest offset that is kept.
    pub first: u64,
    pub oldest: Option<Timestamp>,
    pub unacked: u64,
    /// A reader stopped in the middle of a long search for what passes its filters.
    pub is_behind: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Chunk {
    count: u8,
    bytes: u32,
    arrived: Timestamp,
    /// One for each message, except that the last stands for all that follow.
    marks: SmallVec<[Mark; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Mark {
    cost: u32,
    /// The hash of its filter value, or zero.
    filter: u32,
}

/// Marks lie outside the page's own memory, so a page holds few chunks.
impl Value for Chunk {
    const PAGE_BYTES: usize = 1024;
}

/// What a stream keeps of a value's hash. Zero stands for no value.
fn filter_of(hash: u64) -> u32 {
    (hash as u32).max(1)
}

impl Chunk {
    fn of(batch: &Batch, arrived: Timestamp) -> Self {
        let mark = |message: crate::Message| Mark {
            cost: credit_cost(&message),
            filter: message.header_hash(FILTER_HEADER).map_or(0, filter_of),
        };
        let all: SmallVec<[Mark; Batch::MAX_MESSAGES]> = batch.iter().map(mark).collect();
        let distinct = all.windows(2).rposition(|pair| pair[0] != pair[1]).map_or(1, |position| position + 2);
        Self {
            count: all.len() as u8,
            bytes: batch.bytes().len() as u32,
            arrived,
            marks: all[..distinct].into(),
        }
    }

    fn mark(&self, index: usize) -> Mark {
        self.marks[index.min(self.marks.len() - 1)]
    }
}

impl Queue {
    #[inline]
    pub(crate) fn is_stream(&self) -> bool {
        self.core.settings.stream.is_some()
    }

    /// How many messages a stream holds.
    pub(crate) fn retained(&self) -> u64 {
        if self.is_stream() { self.core.next_batch - self.core.stream.first } else { 0 }
    }

    pub(crate) fn append(
        &mut self,
        cx: &mut Context,
        payload: Payload,
        origin: Option<&Origin>,
    ) -> Result<()> {
        let Some(origin) = origin else { return self.add_chunk(cx, payload) };
        let (receipts, mut new) = (&mut self.core.receipts, Picks::default());
        for index in 0..payload.batch.count() {
            if !receipts.has_stored(origin, index) {
                receipts.note_stored(origin, index, cx.now);
                new.add(index);
            }
        }
        if new.is_empty() {
            return Ok(());
        } else if new.len() == payload.batch.count() {
            return self.add_chunk(cx, payload);
        }
        // Offsets have no gaps, so the rest becomes a batch of its own.
        let rest = payload.batch.select(new);
        let place = cx.store.put(rest.bytes().clone());
        self.add_chunk(cx, Payload { batch: &rest, place: Some(place) })?;
        cx.store.release(place);
        Ok(())
    }

    fn add_chunk(&mut self, cx: &mut Context, payload: Payload) -> Result<()> {
        let (number, chunk) = (self.core.next_batch, Chunk::of(payload.batch, cx.now));
        self.keep_body(cx, number, payload)?;
        self.bodies.bound_cache();
        self.core.next_batch += u64::from(chunk.count);
        self.core.totals.published += u64::from(chunk.count);
        self.core.ready_bytes += u64::from(chunk.bytes);
        self.core.stream.oldest.get_or_insert(cx.now);
        self.core.consumers.wake_all();
        self.stream.chunks.insert(cx.store, number, chunk).map(drop)
    }

    fn seek(&mut self, store: &mut dyn Store, to: StreamOffset) -> Result<u64> {
        let (mut low, mut high) = (self.core.stream.first, self.core.next_batch);
        Ok(match to {
            StreamOffset::First => low,
            StreamOffset::Next => high,
            StreamOffset::Last => self.stream.chunks.floor(store, high)?.map_or(high, |(number, _)| number),
            StreamOffset::Number(offset) => offset.clamp(low, high),
            StreamOffset::Time(time) => {
                // Arrivals never go back, so the offsets can be bisected.
                while low < high {
                    let (number, chunk) = self.chunk_at(store, low.midpoint(high))?;
                    if chunk.arrived < time {
                        low = number + u64::from(chunk.count);
                    } else {
                        high = number;
                    }
                }
                low
            }
        })
    }

    fn chunk_at(&mut self, store: &mut dyn Store, offset: u64) -> Result<(BatchNumber, Chunk)> {
        Ok(self.stream.chunks.floor(store, offset)?.expect("a kept offset is in a chunk"))
    }

    pub(crate) fn list_stream(
        &mut self,
        store: &mut dyn Store,
        from: Ticket,
        limit: usize,
    ) -> Result<Vec<Listed>> {
        let offsets = self.seek(store, StreamOffset::Number(from.number()))?..self.core.next_batch;
        let listed = offsets.take(limit).map(|offset| {
            let (batch, _) = self.chunk_at(store, offset)?;
            Ok(Listed { ticket: Ticket::plain(offset), batch, index: (offset - batch) as usize, attempts: 0 })
        });
        listed.collect()
    }
}
