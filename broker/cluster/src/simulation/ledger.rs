//! All that clients have sent, been promised and received.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use leveret_amqp::{FieldRef, Properties};
use leveret_queue::{ConsumerId, Message, Parcel};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use super::clients::{DEAD, DEAD_LETTERING, WORK};
use super::patterns::{self, DELIVERY_LIMIT, LATER, LONG_TTL, SHORTEST_RETRY};
use super::streams::Readings;

/// A publisher, and its count of messages.
pub type MessageId = (u32, u32);

#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Book>>);

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Phase {
    #[default]
    Declaring,
    Working,
    Resting,
    Draining,
}

#[derive(Default)]
pub struct Book {
    pub phase: Phase,
    pub publishers: u32,
    /// With the queue that each was sent to, and when it first was.
    pub sent: BTreeMap<MessageId, (&'static str, Instant)>,
    pub confirmed: BTreeSet<MessageId>,
    /// Where each has been seen, and after how many deaths.
    pub delivered: BTreeSet<(MessageId, &'static str, i64)>,
    /// Those that a consumer has acknowledged, or a queue must still hold.
    pub acknowledged: BTreeSet<MessageId>,
    /// For each, the requests to delete it that have not been answered with a no.
    pub removals_asked: BTreeMap<MessageId, u32>,
    pub removed: BTreeSet<MessageId>,
    pub readings: Readings,
    pub is_converted: bool,
    pub has_clock_jumped: bool,
    /// Queues that went with the only disk that held them, or were deleted.
    pub lost: BTreeSet<&'static str>,
    pub wiped_at: Option<Instant>,
    /// Retirements that were asked for, and may not show in the members yet.
    pub unanswered_retirements: u32,
    pub findings: Vec<String>,
    /// Each consumer's last first delivery from each publisher.
    last_fresh: BTreeMap<(ConsumerId, u32), u32>,
    hasher: DefaultHasher,
}

pub fn body((publisher, number): MessageId) -> Vec<u8> {
    let length =
        [8, 20, 150, 2500][(number.wrapping_mul(2_654_435_761) >> 27).saturating_sub(1).min(24) as usize / 8];
    [publisher.to_le_bytes(), number.to_le_bytes()].concat().repeat(length / 8)
}

pub fn id_of(message: &Message) -> MessageId {
    let word = |at: usize| {
        message.body.get(at..at + 4).map_or(0, |word| u32::from_le_bytes(word.try_into().unwrap()))
    };
    (word(0), word(4))
}

/// A redrive lets a message die again.
fn deaths_of(message: &Message) -> Option<i64> {
    let headers = Properties::parse(message.properties).ok()?.headers?;
    let FieldRef::Array(deaths) = headers.get(b"x-death")? else { return None };
    let count = |death: FieldRef| {
        let FieldRef::Table(death) = death else { return None };
        death.get(b"count")?.as_i64()
    };
    deaths.iter().map(count).sum()
}

impl Ledger {
    pub fn book(&self) -> MutexGuard<'_, Book> {
        self.0.lock()
    }

    pub fn fingerprint(&self) -> u64 {
        self.book().hasher.finish()
    }
}

impl Book {
    pub fn may_be_gone(&self, id: MessageId) -> bool {
        self.acknowledged.contains(&id) || self.removals_asked.get(&id).is_some_and(|count| *count > 0)
    }

    /// Checks that a message is one that was sent, and could come from this queue.
    pub fn identify(&mut self, queue: &'static str, message: &Message) -> MessageId {
        let id = id_of(message);
        (queue, id).hash(&mut self.hasher);
        let belongs = |(home, _): &(&str, _)| match message.dead_lettered {
            true => DEAD_LETTERING.contains(home) && [DEAD, home].contains(&queue),
            false => *home == queue,
        };
        if message.body != body(id) || !self.sent.get(&id).is_some_and(belongs) {
            self.findings.push(format!("{id:?} in {queue} was invented"));
        }
        id
    }

    pub fn note_delivery(&mut self, queue: &'static str, parcel: &Parcel, message: Message) -> MessageId {
        let Parcel { consumer, redelivered, attempts, .. } = *parcel;
        let (id, deaths) = (self.identify(queue, &message), deaths_of(&message).unwrap_or(0));
        (consumer, redelivered).hash(&mut self.hasher);
        let is_new = self.delivered.insert((id, queue, deaths));
        let Some(&(home, sent_at)) = self.sent.get(&id) else { return id };
        // The queue's clock counts whole milliseconds.
        let is_before = |wait| !self.has_clock_jumped && sent_at.elapsed() + Duration::from_millis(1) < wait;
        let keeps_order = deaths == 0 && !patterns::is_keyed(queue) && queue != LATER;
        let finding = if !is_new && !redelivered {
            "was stored twice, or lost its redelivered flag"
        } else if keeps_order && !redelivered && self.last_fresh.insert((consumer, id.0), id.1) > Some(id.1) {
            "came out of order"
        } else if patterns::is_keyed(queue) && self.jumps_its_key(id) {
            "came before the last of its key had ended"
        } else if queue == LATER && is_before(patterns::delay(id)) {
            "came before its delay was over"
        } else if patterns::is_retried(queue) && is_before(SHORTEST_RETRY * attempts) {
            "was retried without a wait"
        } else if queue == WORK && attempts > DELIVERY_LIMIT {
            "was not parked at its limit"
        } else if deaths > 0 && patterns::ttl(home, id) == Some(LONG_TTL) {
            "expired before its time"
        } else if self.phase == Phase::Draining && self.removed.contains(&id) {
            "came back after it was deleted"
        } else {
            return id;
        };
        self.findings.push(format!("{id:?} in {queue} {finding}"));
        id
    }
}
