use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reference::{arguments_schema, yes};
use crate::rules::{immutable, immutable_optional, unreserved_name};
use crate::{Arguments, DeletionPolicy, Placement, Progress};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Exchange", namespaced, status = "ExchangeStatus")]
#[kube(shortname = "lvx", category = "leveret", doc = "An exchange on a Cluster.")]
#[kube(printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [immutable_optional("name")]))]
pub struct ExchangeSpec {
    #[serde(flatten)]
    pub placement: Placement,
    /// The name on the broker. Without it, `metadata.name`.
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [unreserved_name()]))]
    pub name: Option<String>,
    /// How it routes.
    #[serde(default, rename = "type")]
    #[schemars(extend("x-kubernetes-validations" = [immutable("type")]))]
    pub kind: ExchangeType,
    /// Whether the exchange outlives a restart of the broker.
    #[serde(default = "yes")]
    #[schemars(extend("x-kubernetes-validations" = [immutable("durable")]))]
    pub durable: bool,
    /// Whether it holds each message for the milliseconds in its `x-delay` header before routing it.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [immutable("delayed")]))]
    pub delayed: bool,
    /// Whether only other exchanges may publish to it.
    #[serde(default)]
    pub internal: bool,
    /// The exchange that takes the messages that match no binding.
    #[schemars(length(min = 1, max = 255))]
    pub alternate_exchange: Option<String>,
    /// Any other `x-` argument, `hash-header` or `hash-property`.
    #[serde(default, skip_serializing_if = "Arguments::is_empty")]
    #[schemars(schema_with = "arguments_schema")]
    pub arguments: Arguments,
    /// What deleting this resource does. An exchange is in use while it has a binding.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExchangeType {
    #[default]
    Direct,
    Fanout,
    Topic,
    Headers,
    #[serde(rename = "x-consistent-hash")]
    ConsistentHash,
    #[serde(rename = "x-random")]
    Random,
    #[serde(rename = "x-local-random")]
    LocalRandom,
}

impl ExchangeType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Fanout => "fanout",
            Self::Topic => "topic",
            Self::Headers => "headers",
            Self::ConsistentHash => "x-consistent-hash",
            Self::Random => "x-random",
            Self::LocalRandom => "x-local-random",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExchangeStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// Where this resource overrules the latest declare by a client.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
}
