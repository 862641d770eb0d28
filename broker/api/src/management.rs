//! The shapes shared with RabbitMQ's management API.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Arguments;

/// The answer to `GET /api/overview`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub product_name: String,
    pub product_version: String,
    pub cluster_name: String,
    pub node: String,
    pub object_totals: ObjectTotals,
    pub queue_totals: QueueTotals,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObjectTotals {
    pub connections: u64,
    pub channels: u64,
    pub exchanges: u64,
    pub queues: u64,
    pub consumers: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueTotals {
    pub messages: u64,
    pub messages_ready: u64,
    pub messages_unacknowledged: u64,
}

/// One queue in the answers under `GET /api/queues`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueInfo {
    pub vhost: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub node: String,
    pub durable: bool,
    pub auto_delete: bool,
    pub exclusive: bool,
    pub arguments: Arguments,
    pub messages: u64,
    pub messages_ready: u64,
    pub messages_unacknowledged: u64,
    pub consumers: u64,
}

/// The body of `PUT /api/users/{name}`.
#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub password: String,
    /// Separated by commas, as in `administrator,monitoring`.
    #[serde(default)]
    pub tags: String,
}

impl fmt::Debug for User {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("User").field("tags", &self.tags).finish_non_exhaustive()
    }
}

/// The body of `PUT /api/permissions/{vhost}/{user}`: three regular expressions over names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Permissions {
    pub configure: String,
    pub write: String,
    pub read: String,
}

/// The body of `PUT /api/vhosts/{name}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Vhost {
    pub description: String,
    pub tags: Vec<String>,
    /// The type of a durable queue that names none. None keeps the present one, and the empty text lifts it.
    pub default_queue_type: Option<String>,
}

/// The body of `PUT /api/policies/{vhost}/{name}`, and of an operator policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// A regular expression over names.
    pub pattern: String,
    /// `all` if none is given.
    #[serde(rename = "apply-to", default, skip_serializing_if = "Option::is_none")]
    pub apply_to: Option<String>,
    #[serde(default)]
    pub priority: i32,
    pub definition: Arguments,
}
