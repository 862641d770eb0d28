//! The ways that messages take from a publisher to a consumer.

use serde_json::{Value, json};

pub struct Lane {
    /// Also the routing key.
    pub name: &'static str,
    pub exchange: &'static str,
    pub kind: Kind,
    /// Those that run throughout, with their queues. Another starts on `last_queue` once all is healed.
    pub consumers: &'static [(&'static str, Role)],
    pub last_queue: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// What one consumer was never sent goes to another, late and not as a redelivery. So there is no order.
    Shared,
    /// It has a single active consumer.
    Ordered,
    Stream,
    /// The broker passes messages on between queues. That is at least once, and not in order of publishing.
    DeadLetters,
    Delayed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Take,
    Reject,
    /// Reads a stream as it grows. Only a later reading shows that a message was kept.
    Follow,
}

pub const BACKLOG: &str = "backlog";

const fn lane(name: &'static str, kind: Kind, consumers: &'static [(&'static str, Role)]) -> Lane {
    Lane { name, exchange: "", kind, consumers, last_queue: name }
}

pub static LANES: [Lane; 6] = [
    lane("work", Kind::Shared, &[("work", Role::Take); 2]),
    lane("wide", Kind::Ordered, &[("wide", Role::Take)]),
    // Nothing leaves it before the end, so each message must outlast every later fault.
    lane(BACKLOG, Kind::Ordered, &[]),
    lane("stream", Kind::Stream, &[("stream", Role::Follow); 2]),
    Lane { last_queue: "dead", ..lane("rejected", Kind::DeadLetters, &[("rejected", Role::Reject)]) },
    Lane { exchange: "later", ..lane("delayed", Kind::Delayed, &[("delayed", Role::Take)]) },
];

pub fn definitions() -> Value {
    let queue = |name, mut arguments: Value| {
        arguments["x-queue-type"] = if name == "stream" { "stream" } else { "quorum" }.into();
        json!({"name": name, "durable": true, "arguments": arguments})
    };
    let dead_letters = |to: &str, mut arguments: Value| {
        (arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"]) =
            ("".into(), to.into());
        arguments
    };
    json!({
        "exchanges": [
            {"name": "later", "type": "x-delayed-message", "durable": true, "arguments": {"x-delayed-type": "direct"}},
        ],
        "queues": [
            queue("work", json!({})),
            queue("wide", json!({"x-quorum-initial-group-size": 5, "x-single-active-consumer": true})),
            queue(BACKLOG, json!({"x-single-active-consumer": true})),
            queue("stream", json!({})),
            queue("rejected", dead_letters("expiring", json!({}))),
            queue("expiring", dead_letters("overflowing", json!({"x-message-ttl": 500}))),
            queue("overflowing", dead_letters("dead", json!({"x-message-ttl": 1000, "x-max-length": 20}))),
            queue("dead", json!({})),
            queue("delayed", json!({})),
        ],
        "bindings": [
            {"source": "later", "destination": "delayed", "destination_type": "queue", "routing_key": "delayed"},
        ],
    })
}
