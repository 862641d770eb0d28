use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{addressable_name, immutable_optional};
use crate::{Placement, Progress};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Shovel", namespaced, status = "ShovelStatus")]
#[kube(
    shortname = "lvs",
    category = "leveret",
    doc = "Moves messages between a Cluster and any AMQP 0-9-1 broker. It must be in the Cluster's namespace."
)]
#[kube(
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Forwarded", type_ = "integer", json_path = ".status.forwarded"),
    printcolumn(name = "Pending", type_ = "integer", json_path = ".status.pending")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    immutable_optional("name"),
    {"rule": "has(self.source.queue) || has(self.source.exchange)", "message": "the source needs a queue or an exchange"},
]))]
pub struct ShovelSpec {
    #[serde(flatten)]
    pub placement: Placement,
    /// The name on the broker. Without it, `metadata.name`.
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [addressable_name()]))]
    pub name: Option<String>,
    /// Where messages come from. What reaches an exchange while the shovel is away is not moved.
    pub source: ShovelEnd,
    /// Where they go. Without a queue, an exchange or key that is not given stays as each message has it.
    #[serde(default)]
    pub destination: ShovelEnd,
    /// How many messages may be under way. Without it, 1,000.
    #[schemars(range(min = 0, max = 65535))]
    pub prefetch: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.queue) || !has(self.exchange) && !has(self.routingKey)",
    "message": "give either a queue, or an exchange and a routingKey",
}]))]
pub struct ShovelEnd {
    /// The broker's URI, read every 15 s; several are separated by commas. Without it, this Cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri_from: Option<UriSecret>,
    /// Without it, the URI's, or on this Cluster `spec.vhost`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub vhost: Option<String>,
    /// A queue, which must exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub queue: Option<String>,
    /// Instead, an exchange.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub exchange: Option<String>,
    /// The key to bind or to publish with.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub routing_key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UriSecret {
    /// A Secret of this namespace.
    #[schemars(length(min = 1, max = 253), regex(pattern = "^[a-z0-9][-a-z0-9.]*$"))]
    pub secret_name: String,
    /// The key that holds the URI.
    #[serde(default = "uri")]
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShovelStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// `starting`, `running`, `reconnecting` or `blocked`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The broker that runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Messages that the destination has confirmed since it started on that broker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forwarded: Option<i64>,
    /// Messages that are under way, or kept after a refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<i64>,
    /// How often the destination has refused or returned a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<i64>,
    /// When these counts were first seen. While the state stays, they are refreshed at most every 15 s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_at: Option<Time>,
}

fn uri() -> String {
    "uri".to_owned()
}
