use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reference::arguments_schema;
use crate::{Arguments, Placement, Progress};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Binding", namespaced, status = "BindingStatus")]
#[kube(
    shortname = "lvb",
    category = "leveret",
    doc = "A route from an exchange to a queue or another exchange."
)]
#[kube(
    printcolumn(name = "Source", type_ = "string", json_path = ".spec.source"),
    printcolumn(name = "Destination", type_ = "string", json_path = ".spec.destination"),
    printcolumn(name = "Key", type_ = "string", json_path = ".spec.routingKey")
)]
pub struct BindingSpec {
    #[serde(flatten)]
    pub placement: Placement,
    #[serde(flatten)]
    pub route: Route,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// The exchange's name on the broker.
    #[schemars(length(min = 1, max = 255))]
    pub source: String,
    /// The queue's or exchange's name on the broker.
    #[schemars(length(min = 1, max = 255))]
    pub destination: String,
    /// What `destination` names.
    #[serde(default)]
    pub destination_type: DestinationType,
    /// The key, or for a topic exchange the pattern.
    #[serde(default)]
    #[schemars(length(max = 255))]
    pub routing_key: String,
    /// For a headers exchange: `x-match`, and the headers to match.
    #[serde(default, skip_serializing_if = "Arguments::is_empty")]
    #[schemars(schema_with = "arguments_schema")]
    pub arguments: Arguments,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DestinationType {
    #[default]
    Queue,
    Exchange,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BindingStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// The routes that this resource may have on the broker: more than one during an edit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<Route>,
}
