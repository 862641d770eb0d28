//! Draining: who consumes from some queues, and pausing them for a while.

use serde::{Deserialize, Serialize};

/// The body of `POST /api/leveret/consumers/list`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConsumerQuery {
    pub vhost: String,
    pub queues: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Consumer {
    /// Opaque, and unique in the cluster.
    pub id: String,
    pub queue: String,
    /// An IP address.
    pub peer_host: String,
    /// The name that the client gave its connection.
    pub connection_name: Option<String>,
    pub ack_required: bool,
    pub unacked: u64,
    /// The pause has taken hold, so `unacked` can only fall.
    pub paused: bool,
}

/// The body of `POST /api/leveret/consumers/pause`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub ids: Vec<String>,
    /// Deliveries start again by themselves after this long.
    pub lease_ms: u64,
}

/// The body of `POST /api/leveret/consumers/resume`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resume {
    pub ids: Vec<String>,
}
