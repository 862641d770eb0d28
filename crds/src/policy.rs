use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reference::arguments_schema;
use crate::rules::{addressable_name, immutable, immutable_optional};
use crate::{Arguments, Placement, Progress};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Policy", namespaced, status = "Progress")]
#[kube(
    shortname = "lvp",
    category = "leveret",
    doc = "Settings for the queues or exchanges whose names match."
)]
#[kube(
    printcolumn(name = "Pattern", type_ = "string", json_path = ".spec.pattern"),
    printcolumn(name = "Priority", type_ = "integer", json_path = ".spec.priority")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [immutable_optional("name")]))]
pub struct PolicySpec {
    #[serde(flatten)]
    pub placement: Placement,
    /// The name on the broker. Without it, `metadata.name`.
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [addressable_name()]))]
    pub name: Option<String>,
    /// A regular expression, which may match anywhere in a name.
    #[schemars(length(max = 1024))]
    pub pattern: String,
    /// The kinds of object that it is for.
    #[serde(default)]
    pub apply_to: ApplyTo,
    /// Of the policies that match an object, only the highest applies.
    #[serde(default)]
    pub priority: i32,
    /// The settings, under RabbitMQ's names, such as `max-length: 1000`.
    #[schemars(schema_with = "arguments_schema")]
    pub definition: Arguments,
    /// Makes it a cap that no argument or other policy lifts. Only the Cluster's own namespace may set it.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [immutable("operatorPolicy")]))]
    pub operator_policy: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApplyTo {
    #[default]
    Queues,
    ClassicQueues,
    QuorumQueues,
    Streams,
    Exchanges,
    All,
}
