use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How a queue behaves, after its arguments and its resource have been combined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The queue goes when its last consumer does.
    pub auto_delete: bool,
    pub message_ttl: Option<Duration>,
    /// The queue goes after this long without a consumer, a get or a declare.
    pub expires: Option<Duration>,
    /// Counts ready messages only, as does `max_length_bytes`.
    pub max_length: Option<u64>,
    pub max_length_bytes: Option<u64>,
    pub overflow: Overflow,
    pub dead_letter: Option<DeadLetter>,
    /// Zero means that priorities are ignored.
    pub max_priority: u8,
    /// A message that comes back more often than this is dead-lettered.
    pub delivery_limit: Option<u32>,
    pub single_active_consumer: bool,
    /// How long a delivery may stay unacknowledged. Channels enforce it.
    pub consumer_timeout: Option<Duration>,
    pub retry: Option<Retry>,
    pub deduplication: Option<Deduplication>,
    /// Of the messages with one value in this header, one at a time is delivered, oldest first.
    pub ordering_header: Option<Bytes>,
    /// The queue delivers nothing: it keeps each message for its `x-delay`, then sends it on to the
    /// dead-letter exchange. For life.
    pub delays: bool,
    /// Makes the queue a stream, for life.
    pub stream: Option<Retention>,
}

/// A requeued message waits before it is ready again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    /// After [`Verdict::Fail`](crate::Verdict::Fail), or the loss of its consumer.
    pub failed: bool,
    /// After [`Verdict::Requeue`](crate::Verdict::Requeue).
    pub returned: bool,
    pub min: Duration,
    pub max: Duration,
    pub backoff: Backoff,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backoff {
    /// The minimum times the number of deliveries.
    Linear,
    /// Doubles with each delivery, and is drawn at random from the upper half of that.
    Exponential,
}

/// A client's publish whose `message_id` was taken within the window is confirmed and dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deduplication {
    pub window: Duration,
    /// While it knows this many ids, the queue rejects a publish with a new one.
    pub max_ids: u64,
}

/// A stream drops its oldest batches when they pass either limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    pub max_age: Option<Duration>,
    pub max_bytes: Option<u64>,
}

impl Settings {
    pub fn allows(&self, ready: u64, ready_bytes: u64) -> bool {
        self.max_length.is_none_or(|limit| ready <= limit)
            && self.max_length_bytes.is_none_or(|limit| ready_bytes <= limit)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Overflow {
    #[default]
    DropHead,
    RejectPublish,
    RejectPublishDlx,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub exchange: String,
    /// Replaces the message's own routing keys.
    pub routing_key: Option<Bytes>,
}
