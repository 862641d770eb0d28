//! Topology that belongs to an owner. Names travel in the body, so any text can be one.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An AMQP field table, as JSON.
pub type Arguments = serde_json::Map<String, Value>;

/// Names a queue or an exchange, and who speaks for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub vhost: String,
    pub name: String,
    /// Opaque to the broker. The operator writes `namespace/name`.
    pub owner: String,
}

/// The body of `PUT /api/leveret/queues`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManagedQueue {
    #[serde(flatten)]
    pub claim: Claim,
    /// `classic`, `quorum` or `stream`.
    #[serde(rename = "type")]
    pub kind: String,
    pub durable: bool,
    /// Only what the owner sets; clients may give the rest. Never holds `x-queue-type`.
    #[serde(default)]
    pub arguments: Arguments,
    /// Go ahead even if the new settings discard waiting messages.
    #[serde(default)]
    pub accept_discard: bool,
}

/// The body of `PUT /api/leveret/exchanges`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManagedExchange {
    #[serde(flatten)]
    pub claim: Claim,
    /// As in a declare, such as `topic`.
    #[serde(rename = "type")]
    pub kind: String,
    pub durable: bool,
    #[serde(default)]
    pub internal: bool,
    #[serde(default)]
    pub arguments: Arguments,
}

/// The answer to putting a managed queue or exchange.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub outcome: Outcome,
    #[serde(default)]
    pub differences: Vec<Difference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Created,
    /// It existed with no owner, or with another.
    Adopted,
    Updated,
    Unchanged,
}

/// A setting on which the owner overrules the latest declare by a client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// An argument's name, or `type`, `durable`, `auto_delete` or `internal`.
    pub setting: String,
    pub managed: Value,
    /// Null where the client gave none.
    pub declared: Value,
}

/// The body of `POST /api/leveret/queues/delete` and `POST /api/leveret/exchanges/delete`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deletion {
    #[serde(flatten)]
    pub claim: Claim,
    pub if_unused: bool,
}

/// A binding, which has no identity but its whole description.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Binding {
    pub vhost: String,
    pub source: String,
    pub destination: String,
    pub destination_type: DestinationType,
    #[serde(default)]
    pub routing_key: String,
    #[serde(default)]
    pub arguments: Arguments,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DestinationType {
    Queue,
    Exchange,
}
