//! One message, and its bytes within a batch.
//!
//! A message is flags, priority, the lengths of exchange (`u8`), routing key (`u8`) and
//! properties (`u32`), its TTL in milliseconds (`u64`) if flagged, its blind copies with their length
//! (`u32`) if flagged, those three parts, and the body.

use leveret_amqp::Properties;
use std::time::Duration;

const PERSISTENT: u8 = 1;
const HAS_TTL: u8 = 2;
const DEAD_LETTERED: u8 = 4;
const HAS_BLIND_COPIES: u8 = 8;
const FIXED_BYTES: usize = 8;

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

    #[inline]
    pub(crate) fn encode(&self, bytes: &mut Vec<u8>) {
        let short = |part: &[u8]| u8::try_from(part.len()).expect("a short string fits 255 bytes");
        let flags = u8::from(self.persistent) * PERSISTENT
            + u8::from(self.ttl.is_some()) * HAS_TTL
            + u8::from(self.dead_lettered) * DEAD_LETTERED
            + u8::from(!self.blind_copies.is_empty()) * HAS_BLIND_COPIES;
        let [a, b, c, d] = (self.properties.len() as u32).to_le_bytes();
        let (exchange, routing_key) = (short(self.exchange), short(self.routing_key));
        bytes.extend_from_slice(&[flags, self.priority, exchange, routing_key, a, b, c, d]);
        if let Some(ttl) = self.ttl {
            bytes.extend_from_slice(&(ttl.as_millis() as u64).to_le_bytes());
        }
        if !self.blind_copies.is_empty() {
            bytes.extend_from_slice(&(self.blind_copies.len() as u32).to_le_bytes());
            bytes.extend_from_slice(self.blind_copies);
        }
        let parts = [self.exchange, self.routing_key, self.properties, self.body];
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
    }

    /// It takes no more than this in a batch.
    #[inline]
    pub(crate) fn most_bytes(&self) -> usize {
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

pub(crate) fn check_bounds(message: &[u8]) -> Option<()> {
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
pub(crate) fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a batch is well formed")
}
