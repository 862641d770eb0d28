//! The part of the workload that uses delays, retries, deduplication, order by key and expiry.

use std::time::Duration;

use leveret_amqp::{FieldTable, Properties, TableRef};
use leveret_catalog::{Binding, Command, DeclareExchange, Destination};

use super::clients::{CLASSIC, DEAD, WORK};
use super::ledger::{Book, MessageId};

/// Ordered by key, retried and deduplicated. Its publishers send some messages twice. So do those of `CLASSIC`.
pub const KEYED: &str = "keyed";
/// Fed by a delayed exchange, which keeps its messages in `DELAYS`.
pub const LATER: &str = "later";
pub const DELAYS: &str = "amq.delayed.clock";
/// Its messages have TTLs of their own: short ones among some that outlast the run.
pub const MIXED: &str = "mixed";
pub const LONG_TTL: Duration = Duration::from_secs(3600);
pub const SHORTEST_RETRY: Duration = Duration::from_millis(150);
/// Of `WORK`, which then parks the message.
pub const DELIVERY_LIMIT: u32 = 1;
const EXCHANGE: &str = "clock";
const KEYS: u32 = 5;

pub fn is_keyed(queue: &str) -> bool {
    [KEYED, CLASSIC].contains(&queue)
}

pub fn is_retried(queue: &str) -> bool {
    is_keyed(queue) || queue == WORK
}

pub fn arguments(queue: &str) -> FieldTable {
    let mut arguments = FieldTable::new();
    if is_keyed(queue) {
        arguments.insert("x-ordering-header", "key");
        arguments.insert("x-deduplication-window", 3_600_000);
    }
    if is_retried(queue) {
        arguments.insert("x-delayed-retry-type", "all");
        arguments.insert("x-delayed-retry-min", SHORTEST_RETRY.as_millis() as i64);
    }
    if queue == WORK {
        arguments.insert("x-delayed-retry-max", 1000);
        arguments.insert("x-delayed-retry-backoff", "exponential");
        arguments.insert("x-delivery-limit", i64::from(DELIVERY_LIMIT));
    }
    // These take some letters of a round, and reject the others.
    if [DEAD, LATER].contains(&queue) {
        arguments.insert("x-max-length", 15);
        arguments.insert("x-overflow", "reject-publish");
    }
    arguments
}

pub fn delayed_exchange() -> Command {
    Command::DeclareExchange(DeclareExchange {
        vhost: "/".into(),
        name: EXCHANGE.into(),
        kind: "x-delayed-message".to_owned(),
        durable: true,
        auto_delete: false,
        internal: false,
        arguments: FieldTable::from_iter([("x-delayed-type", "fanout")]),
        members: Vec::new(),
    })
}

pub fn delayed_binding() -> Command {
    let (routing_key, arguments) = Default::default();
    let destination = Destination::Queue(LATER.into());
    Command::Bind(Binding { vhost: "/".into(), source: EXCHANGE.into(), destination, routing_key, arguments })
}

pub fn ttl(queue: &str, (_, number): MessageId) -> Option<Duration> {
    let short = Duration::from_millis((number * 7919 % 1500).into());
    (queue == MIXED).then_some(if number % 3 == 0 { LONG_TTL } else { short })
}

pub fn delay((_, number): MessageId) -> Duration {
    Duration::from_millis((1 + number * 7919 % 2000).into())
}

pub fn properties(queue: &str, id @ (publisher, number): MessageId) -> Vec<u8> {
    let headers = match queue {
        KEYED | CLASSIC => FieldTable::from_iter([("key", format!("{publisher} {}", number % KEYS))]),
        LATER => FieldTable::from_iter([("x-delay", delay(id).as_millis() as i64)]),
        _ => return Properties::default().to_bytes(),
    };
    let (headers, id) = (headers.to_bytes(), format!("{publisher} {number}"));
    Properties {
        headers: TableRef::parse(&headers).ok(),
        message_id: Some(id.as_bytes()),
        ..Properties::default()
    }
    .to_bytes()
}

impl Book {
    /// Whether the message before this one with its key was stored, and has not ended yet. A classic queue
    /// may deliver one that it then loses, so there only a confirm shows that it was stored.
    pub fn jumps_its_key(&self, (publisher, number): MessageId) -> bool {
        let Some(before) = number.checked_sub(KEYS).map(|number| (publisher, number)) else { return false };
        (self.confirmed.contains(&before) || self.delivered.contains(&(before, KEYED, 0)))
            && !self.may_be_gone(before)
    }
}
