//! All that clients have sent, been promised and received.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use leveret_queue::{ConsumerId, Message};
use parking_lot::{Mutex, MutexGuard};

use super::patterns::{KEYED, LATER};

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
    /// With the queue that each was sent to.
    pub sent: BTreeMap<MessageId, &'static str>,
    pub confirmed: BTreeSet<MessageId>,
    /// Where each has been seen.
    pub delivered: BTreeSet<(MessageId, &'static str)>,
    /// Those that a consumer has acknowledged, or a queue must still hold.
    pub acknowledged: BTreeSet<MessageId>,
    /// Queues that went with the only disk that held them.
    pub lost: BTreeSet<&'static str>,
    pub wiped_at: Option<tokio::time::Instant>,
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

impl Ledger {
    pub fn book(&self) -> MutexGuard<'_, Book> {
        self.0.lock()
    }

    pub fn fingerprint(&self) -> u64 {
        self.book().hasher.finish()
    }
}

impl Book {
    pub fn note_delivery(
        &mut self,
        queue: &'static str,
        consumer: ConsumerId,
        message: Message,
        redelivered: bool,
    ) -> MessageId {
        let word = |at: usize| {
            message.body.get(at..at + 4).map_or(0, |word| u32::from_le_bytes(word.try_into().unwrap()))
        };
        let id = (word(0), word(4));
        (queue, consumer, id, redelivered).hash(&mut self.hasher);
        let is_own = self.sent.get(&id) == Some(&queue);
        if message.body != body(id) || !self.sent.contains_key(&id) || is_own == message.dead_lettered {
            self.findings.push(format!("{id:?} in {queue} was invented"));
        }
        let is_new = self.delivered.insert((id, queue));
        if queue == KEYED && self.jumps_its_key(id) {
            self.findings.push(format!("{id:?} came from {queue} before the last of its key had ended"));
        }
        // Dead letters and delayed messages go at least once, and in the order of their times.
        if is_own && !redelivered && queue != LATER {
            if !is_new {
                self.findings
                    .push(format!("{id:?} was stored twice in {queue}, or lost its redelivered flag"));
            } else if queue != KEYED && self.last_fresh.insert((consumer, id.0), id.1) > Some(id.1) {
                self.findings.push(format!("{id:?} came out of order from {queue}"));
            }
        }
        id
    }
}
