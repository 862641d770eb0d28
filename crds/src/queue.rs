use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reference::{arguments_schema, yes};
use crate::rules::{immutable, immutable_optional, unreserved_name};
use crate::{Arguments, DeletionPolicy, Placement, Progress, Size, Span};

/// Lets one edit discard waiting messages. Its value is that edit's `metadata.generation`.
pub const ACCEPT_DISCARD_ANNOTATION: &str = "leveret.dev/accept-discard";

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Queue", namespaced, status = "QueueStatus")]
#[kube(shortname = "lvq", category = "leveret", doc = "A queue on a Cluster.")]
#[kube(
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "Messages", type_ = "integer", json_path = ".status.counts.messages"),
    printcolumn(name = "Consumers", type_ = "integer", json_path = ".status.counts.consumers")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    immutable_optional("name"),
    {"rule": "self.durable || self.type == 'classic'", "message": "only a queue of type classic can be transient"},
    {"rule": "!has(self.maxAge) || self.type == 'stream'", "message": "maxAge is for streams: a queue has messageTTL"},
]))]
pub struct QueueSpec {
    #[serde(flatten)]
    pub placement: Placement,
    /// The name on the broker. Without it, `metadata.name`.
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [unreserved_name()]))]
    pub name: Option<String>,
    /// A quorum queue is replicated, a classic queue lives on one broker, and a stream keeps what was read.
    /// The only change is from classic to quorum, in place.
    #[serde(default, rename = "type")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self == oldSelf || (oldSelf == 'classic' && self == 'quorum')",
        "message": "type cannot change, except from classic to quorum",
    }]))]
    pub kind: QueueType,
    /// Whether the queue outlives a restart of the broker.
    #[serde(default = "yes")]
    #[schemars(extend("x-kubernetes-validations" = [immutable("durable")]))]
    pub durable: bool,
    /// How long a message may wait, such as `24h`.
    #[serde(rename = "messageTTL")]
    pub message_ttl: Option<Span>,
    /// The most messages that may wait.
    #[schemars(range(min = 0))]
    pub max_length: Option<i64>,
    /// The most bytes of bodies that may wait, such as `512Mi`.
    pub max_length_bytes: Option<Size>,
    /// What a full queue does. Where this resource sets a limit, the default is `reject-publish`.
    pub overflow: Option<Overflow>,
    /// Where rejected, expired and dropped messages go.
    pub dead_letter: Option<DeadLetter>,
    /// Makes a requeued message wait before it is delivered again.
    pub retry: Option<Retry>,
    /// How long a message's id is remembered, so that a repeat of it is dropped.
    pub deduplication_window: Option<Span>,
    /// Messages with the same value in this header are delivered one at a time, in order.
    #[schemars(length(min = 1, max = 255))]
    pub ordering_header: Option<String>,
    /// How long a stream keeps a message, rounded up to seconds.
    pub max_age: Option<Span>,
    /// Any other `x-` argument.
    #[serde(default, skip_serializing_if = "Arguments::is_empty")]
    #[schemars(schema_with = "arguments_schema")]
    pub arguments: Arguments,
    /// What deleting this resource does. A queue is in use while it has a message or a consumer.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum QueueType {
    Classic,
    #[default]
    Quorum,
    Stream,
}

impl QueueType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Quorum => "quorum",
            Self::Stream => "stream",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Overflow {
    DropHead,
    RejectPublish,
    RejectPublishDlx,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "size(self.exchange) > 0 || has(self.routingKey)",
    "message": "with the default exchange, routingKey must name the queue that takes the dead letters",
}]))]
pub struct DeadLetter {
    /// The exchange's name on the broker. The empty name is the default exchange.
    #[schemars(length(max = 255))]
    pub exchange: String,
    /// Without it, a message keeps its routing key.
    #[schemars(length(max = 255))]
    pub routing_key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.max) || duration(self.max) >= duration(self.min)", "message": "max must be at least min"},
    {"rule": "self.backoff == 'linear' || has(self.max)", "message": "an exponential backoff needs max"},
]))]
pub struct Retry {
    /// Which requeues wait.
    #[serde(default)]
    pub after: RetryCause,
    /// The first delay.
    pub min: Span,
    /// The longest delay.
    pub max: Option<Span>,
    /// How the delay grows with each attempt.
    #[serde(default)]
    pub backoff: Backoff,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RetryCause {
    #[default]
    All,
    Failed,
    Returned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backoff {
    #[default]
    Linear,
    Exponential,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueueStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// Where this resource overrules the latest declare by a client.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
    /// Refreshed at most every 15 s, and absent while unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<QueueCounts>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueueCounts {
    /// Ready and unacked.
    pub messages: i64,
    /// On all brokers.
    pub consumers: i64,
    /// When these counts were first seen.
    pub since: Time,
}
