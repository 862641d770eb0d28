use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reference::{arguments_schema, immutable, immutable_optional, unreserved_name, yes};
use crate::{Arguments, DeletionPolicy, ManagedStatus, Placement, Size, Span};

/// Lets one edit discard waiting messages. Its value is that edit's `metadata.generation`.
pub const ACCEPT_DISCARD_ANNOTATION: &str = "leveret.dev/accept-discard";

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Queue", namespaced, status = "ManagedStatus")]
#[kube(shortname = "lvq", category = "leveret", doc = "A queue on a Cluster.")]
#[kube(
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    immutable_optional("name"),
    {"rule": "self.durable || self.type == 'classic'", "message": "only a queue of type classic can be transient"},
]))]
pub struct QueueSpec {
    #[serde(flatten)]
    pub placement: Placement,
    /// The name on the broker. Without it, `metadata.name`.
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [unreserved_name()]))]
    pub name: Option<String>,
    #[serde(default, rename = "type")]
    #[schemars(extend("x-kubernetes-validations" = [immutable("type")]))]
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
}

impl QueueType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Quorum => "quorum",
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
