//! Messages as they travel and as they are stored: one buffer for many.
//!
//! A batch is its messages, then the end offset of each (`u32`), then their count (`u8`).

use crate::message::{array, check_bounds};
use crate::{Message, Picks};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::ops::Range;

const OFFSET_BYTES: usize = 4;

/// One to [`Batch::MAX_MESSAGES`] messages. Cloning shares the buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch(Bytes);

impl Batch {
    pub const MAX_MESSAGES: usize = 64;
    /// A batch is read and cached whole, so it takes no further message once it is this large.
    pub const FULL_BYTES: usize = 64 << 10;

    /// The bytes must have come from [`Batch::bytes`], by a path with a checksum.
    pub fn from_bytes(bytes: Bytes) -> Self {
        Self(bytes)
    }

    /// As many of these messages as fit, in a buffer of just their size. There must be at least one.
    pub fn of_first<'a>(messages: impl Iterator<Item = Message<'a>>) -> Self {
        let (mut taken, mut bytes) = (smallvec::SmallVec::<[_; Self::MAX_MESSAGES]>::new(), 0);
        for message in messages.take(Self::MAX_MESSAGES) {
            bytes += message.most_bytes();
            taken.push(message);
            if bytes >= Self::FULL_BYTES {
                break;
            }
        }
        let mut builder = BatchBuilder::default();
        builder.reserve(bytes + taken.len() * OFFSET_BYTES);
        taken.iter().for_each(|message| builder.push(message));
        builder.finish().expect("there is a message")
    }

    /// Whether every message lies within its bounds. Reading one that does not would panic.
    pub fn is_well_formed(&self) -> bool {
        let check = || {
            let (&count, rest) = self
                .0
                .split_last()
                .filter(|(count, _)| (1..=Self::MAX_MESSAGES).contains(&usize::from(**count)))?;
            let (messages, ends) = rest.split_at(rest.len().checked_sub(usize::from(count) * OFFSET_BYTES)?);
            let mut ends = ends.chunks(OFFSET_BYTES).map(|end| u32::from_le_bytes(array(end)) as usize);
            ends.try_fold(0, |start, end| check_bounds(messages.get(start..end)?).map(|()| end))
        };
        check().is_some()
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.0[self.0.len() - 1].into()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Message<'_> {
        Message::decode(&self.0[self.span(index)])
    }

    /// Where a message is among the batch's bytes.
    #[inline]
    pub(crate) fn span(&self, index: usize) -> Range<usize> {
        let ends = self.0.len() - 1 - self.count() * OFFSET_BYTES;
        let end_of = |index| u32::from_le_bytes(array(&self.0[ends + index * OFFSET_BYTES..])) as usize;
        index.checked_sub(1).map_or(0, end_of)..end_of(index)
    }

    pub fn iter(&self) -> impl Iterator<Item = Message<'_>> {
        (0..self.count()).map(|index| self.get(index))
    }

    pub fn has_persistent(&self) -> bool {
        self.iter().any(|message| message.persistent)
    }

    /// The batch with blanks for the messages that are not picked, so that the others keep their indices.
    pub fn blank_all_but(&self, picks: Picks) -> Self {
        if picks == Picks::all(self.count()) {
            return self.clone();
        }
        let mut builder = BatchBuilder::default();
        for index in 0..self.count() {
            builder.push(&if picks.contains(index) { self.get(index) } else { Message::default() });
        }
        builder.finish().expect("a batch is not empty")
    }

    /// A batch of the picked messages alone. There must be at least one.
    pub fn select(&self, picks: Picks) -> Self {
        if picks == Picks::all(self.count()) {
            return self.clone();
        }
        let mut builder = BatchBuilder::default();
        picks.iter().for_each(|index| builder.push(&self.get(index)));
        builder.finish().expect("a selection is not empty")
    }
}

#[derive(Debug, Default)]
pub struct BatchBuilder {
    bytes: Vec<u8>,
    starts: smallvec::SmallVec<[u32; 4]>,
}

impl BatchBuilder {
    pub fn count(&self) -> usize {
        self.starts.len()
    }

    pub fn is_full(&self) -> bool {
        self.count() == Batch::MAX_MESSAGES || self.bytes.len() >= Batch::FULL_BYTES
    }

    /// Makes room for this many more bytes of messages, and for the batch's trailer.
    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes + (self.count() + 1) * OFFSET_BYTES + 1);
    }

    #[inline]
    pub fn push(&mut self, message: &Message<'_>) {
        assert!(self.count() < Batch::MAX_MESSAGES);
        self.reserve(message.most_bytes());
        self.starts.push(self.bytes.len() as u32);
        message.encode(&mut self.bytes);
    }

    /// Continues the body of the last message, for one that arrives in several frames.
    pub fn extend_body(&mut self, more: &[u8]) {
        self.bytes.extend_from_slice(more);
    }

    /// Takes the batch out, and leaves the builder empty.
    pub fn finish(&mut self) -> Option<Batch> {
        let later_starts = self.starts.get(1..)?;
        let mut bytes = std::mem::take(&mut self.bytes);
        let end = bytes.len() as u32;
        bytes.reserve_exact(self.count() * OFFSET_BYTES + 1);
        later_starts.iter().chain([&end]).for_each(|end| bytes.extend_from_slice(&end.to_le_bytes()));
        bytes.push(self.count() as u8);
        // A small batch must not pin a large buffer.
        bytes.shrink_to_fit();
        self.starts.clear();
        Some(Batch(bytes.into()))
    }
}
