//! Messages as they travel and as they are stored: one buffer for many.
//!
//! A batch is its messages, then the end offset of each (`u32`), then their count (`u8`).
//! A message is flags, priority, the lengths of exchange (`u8`), routing key (`u8`) and
//! properties (`u32`), its TTL in milliseconds (`u64`) if flagged, its blind copies with their length
//! (`u32`) if flagged, those three parts, and the body.

use bytes::Bytes;
use leveret_amqp::Properties;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::time::Duration;

const PERSISTENT: u8 = 1;
const HAS_TTL: u8 = 2;
const DEAD_LETTERED: u8 = 4;
const HAS_BLIND_COPIES: u8 = 8;
const FIXED_BYTES: usize = 8;
const OFFSET_BYTES: usize = 4;

/// Properties and body are kept as received; the other fields repeat what a queue needs of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Message<'a> {
    /// At most 255 bytes, as is the routing key.
    pub exchange: &'a [u8],
    pub routing_key: &'a [u8],
    pub properties: &'a [u8],
    pub body: &'a [u8],
    pub persistent: bool,
    pub priority: u8,
    pub ttl: Option<Duration>,
    /// The broker published it, so its `x-death` header is a true history.
    pub dead_lettered: bool,
    /// A table with the `BCC` header, or nothing. No consumer sees it, but a dead letter is routed by it.
    pub blind_copies: &'a [u8],
}

impl<'a> Message<'a> {
    #[inline]
    pub(crate) fn decode(bytes: &'a [u8]) -> Self {
        let (fixed, mut rest) = bytes.split_at(FIXED_BYTES);
        let mut ttl = None;
        if fixed[0] & HAS_TTL != 0 {
            ttl = Some(Duration::from_millis(u64::from_le_bytes(array(rest))));
            rest = &rest[8..];
        }
        let mut blind_copies = &[][..];
        if fixed[0] & HAS_BLIND_COPIES != 0 {
            (blind_copies, rest) = rest[4..].split_at(u32::from_le_bytes(array(rest)) as usize);
        }
        let (exchange, rest) = rest.split_at(fixed[2].into());
        let (routing_key, rest) = rest.split_at(fixed[3].into());
        let (properties, body) = rest.split_at(u32::from_le_bytes(array(&fixed[4..])) as usize);
        let persistent = fixed[0] & PERSISTENT != 0;
        Message {
            exchange,
            routing_key,
            properties,
            body,
            persistent,
            priority: fixed[1],
            ttl,
            dead_lettered: fixed[0] & DEAD_LETTERED != 0,
            blind_copies,
        }
    }

    /// It takes no more than this in a batch.
    #[inline]
    fn most_bytes(&self) -> usize {
        let parts = [self.blind_copies, self.exchange, self.routing_key, self.properties, self.body];
        FIXED_BYTES + 8 + 4 + parts.iter().map(|part| part.len()).sum::<usize>()
    }

    /// A publish is validated, so only a message made without properties has none to parse.
    pub(crate) fn parsed(&self) -> Properties<'a> {
        Properties::parse(self.properties).unwrap_or_default()
    }

    /// What it weighs beside its body, rounded down and capped to fit the spare byte of an index entry.
    #[inline]
    pub(crate) fn properties_kib(&self) -> u8 {
        u8::try_from((self.properties.len() + self.blind_copies.len()) >> 10).unwrap_or(u8::MAX)
    }

    /// Integers count as their digits, so clients need not agree on a type.
    #[inline]
    pub(crate) fn header_hash(&self, name: &[u8]) -> Option<u64> {
        let value = self.parsed().headers?.get(name)?;
        Some(match (value.as_bytes(), value.as_i64()) {
            (Some(bytes), _) => stable_hash(bytes),
            (_, Some(integer)) => stable_hash(integer.to_string().as_bytes()),
            _ => {
                let mut encoded = Vec::new();
                leveret_amqp::FieldValue::from(value).encode(&mut encoded);
                stable_hash(&encoded)
            }
        })
    }
}

/// The same in every version, since indexes store it.
pub(crate) fn stable_hash(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

/// One to [`Batch::MAX_MESSAGES`] messages. Cloning shares the buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch(Bytes);

/// A subset of a batch: bit `i` stands for message `i`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picks(pub u64);

impl Picks {
    pub fn all(count: usize) -> Self {
        Self(u64::MAX.checked_shr(64 - count as u32).unwrap_or(0))
    }

    pub fn add(&mut self, index: usize) {
        self.0 |= 1 << index;
    }

    pub fn contains(self, index: usize) -> bool {
        self.0 >> index & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The picked indices, ascending.
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let index = (self.0 != 0).then(|| self.0.trailing_zeros() as usize);
            self.0 &= self.0.wrapping_sub(1);
            index
        })
    }
}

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

fn check_bounds(message: &[u8]) -> Option<()> {
    let (fixed, mut rest) = message.split_first_chunk::<FIXED_BYTES>()?;
    if fixed[0] & HAS_TTL != 0 {
        rest = rest.get(8..)?;
    }
    if fixed[0] & HAS_BLIND_COPIES != 0 {
        let (len, later) = rest.split_first_chunk()?;
        rest = later.get(u32::from_le_bytes(*len) as usize..)?;
    }
    let names = usize::from(fixed[2]) + usize::from(fixed[3]);
    rest.get(names..)?.get(u32::from_le_bytes(array(&fixed[4..])) as usize..).map(drop)
}

#[inline]
fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a batch is well formed")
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
        let parts = [message.exchange, message.routing_key, message.properties, message.body];
        self.reserve(message.most_bytes());
        self.starts.push(self.bytes.len() as u32);
        let short = |part: &[u8]| u8::try_from(part.len()).expect("a short string fits 255 bytes");
        let flags = u8::from(message.persistent) * PERSISTENT
            + u8::from(message.ttl.is_some()) * HAS_TTL
            + u8::from(message.dead_lettered) * DEAD_LETTERED
            + u8::from(!message.blind_copies.is_empty()) * HAS_BLIND_COPIES;
        let [a, b, c, d] = (message.properties.len() as u32).to_le_bytes();
        let (exchange, routing_key) = (short(message.exchange), short(message.routing_key));
        self.bytes.extend_from_slice(&[flags, message.priority, exchange, routing_key, a, b, c, d]);
        if let Some(ttl) = message.ttl {
            self.bytes.extend_from_slice(&(ttl.as_millis() as u64).to_le_bytes());
        }
        if !message.blind_copies.is_empty() {
            self.bytes.extend_from_slice(&(message.blind_copies.len() as u32).to_le_bytes());
            self.bytes.extend_from_slice(message.blind_copies);
        }
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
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
