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
    /// Makes the queue a stream, for life.
    pub stream: Option<Retention>,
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
