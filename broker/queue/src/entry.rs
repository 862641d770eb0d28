//! What a queue's indexes know of a message.

use crate::locator::Locator;
use crate::timetable::Run;
use crate::{Batch, Timestamp};
use leveret_pages::Value;
use serde::{Deserialize, Serialize};

/// Orders a queue: priority first, then arrival. A message keeps it for life, so a requeue needs
/// no search. The low bits are its batch's number and its index in that batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct MessageId(pub u64);

pub(crate) type BatchNumber = u64;

const INDEX_BITS: u32 = Batch::MAX_MESSAGES.ilog2();
const RANK_SHIFT: u32 = 56;

impl MessageId {
    pub const FIRST: Self = Self(0);
    /// Where the messages of the lowest priority start.
    pub const FIRST_UNRANKED: Self = Self((u8::MAX as u64) << RANK_SHIFT);

    /// Rank 0 is served first.
    pub fn new(rank: u8, batch: BatchNumber, index: usize) -> Self {
        Self(u64::from(rank) << RANK_SHIFT | batch << INDEX_BITS | index as u64)
    }

    pub fn batch(self) -> BatchNumber {
        (self.0 & ((1 << RANK_SHIFT) - 1)) >> INDEX_BITS
    }

    pub fn index(self) -> usize {
        self.0 as usize % Batch::MAX_MESSAGES
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Zero: never.
    pub deadline: Timestamp,
    pub body_bytes: u32,
    /// Counts against a consumer's credit, and against no length limit.
    pub properties_kib: u8,
    /// Deliveries that ended without an acknowledgement.
    pub attempts: u32,
    pub aside: Aside,
    /// Where the timetable of deadlines lists it while it is ready. Zero: it need not.
    pub run: Run,
    pub persistent: bool,
}

const _: () = assert!(size_of::<Entry>() == 32, "a backlog has one of these for each message");

/// What only some messages need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Aside {
    None,
    /// The hash of its ordering key, as bytes so that it needs no padding.
    Key([u8; 8]),
    /// It may leave long before or after the others of its batch.
    Locator(Locator),
}

impl Entry {
    #[inline]
    pub fn key(&self) -> Option<u64> {
        let Aside::Key(hash) = self.aside else { return None };
        Some(u64::from_le_bytes(hash))
    }

    pub fn locator(&self) -> Option<Locator> {
        let Aside::Locator(locator) = self.aside else { return None };
        Some(locator)
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        (self.deadline.0 != 0).then_some(self.deadline)
    }
}

impl Value for Entry {}

/// A delivery that has not been settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Held(pub MessageId, pub Entry);

impl Value for Held {}
