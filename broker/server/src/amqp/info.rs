//! Connections, channels and consumers as an administrator sees them.

use std::net::SocketAddr;
use std::time::Duration;

use leveret_amqp::FieldTable;
use leveret_catalog::Name;
use leveret_queue::{ConsumerId, QueueId, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConnectionInfo {
    pub client: Client,
    /// It has published, and an alarm holds its publishes back.
    pub blocked: bool,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub channels: Vec<ChannelInfo>,
}

/// What the handshake settled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Client {
    /// `PEER -> LOCAL`, with both ports.
    pub name: String,
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub tls: bool,
    pub mechanism: String,
    pub user: Name,
    pub vhost: Name,
    pub properties: FieldTable,
    pub connected_at: Timestamp,
    pub channel_max: u16,
    pub frame_max: u32,
    pub heartbeat_seconds: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChannelInfo {
    pub number: u16,
    pub confirms: bool,
    pub transactional: bool,
    pub prefetch: u16,
    pub global_prefetch: u16,
    pub unacked: u64,
    pub unconfirmed: u64,
    pub uncommitted_messages: u64,
    pub uncommitted_acks: u64,
    /// These three count from the channel's start.
    pub published: u64,
    pub delivered: u64,
    pub acknowledged: u64,
    pub consumers: Vec<ConsumerInfo>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConsumerInfo {
    pub id: ConsumerId,
    pub tag: String,
    pub queue: Name,
    pub queue_id: QueueId,
    pub no_ack: bool,
    pub exclusive: bool,
    pub prefetch: u16,
    pub arguments: FieldTable,
    pub timeout: Duration,
    /// While it is paused, `unacked` cannot grow.
    pub paused: bool,
    /// What the client was sent and has not settled.
    pub unacked: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub connections: u64,
    pub channels: u64,
    pub consumers: u64,
}
