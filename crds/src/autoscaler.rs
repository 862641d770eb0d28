use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Placement, Progress, Span};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Autoscaler", namespaced, status = "AutoscalerStatus")]
#[kube(shortname = "lva", category = "leveret", doc = "Scales workers with the messages in their queues.")]
#[kube(
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "Target", type_ = "string", json_path = ".spec.targetRef.name"),
    printcolumn(name = "Min", type_ = "integer", json_path = ".spec.minReplicas"),
    printcolumn(name = "Max", type_ = "integer", json_path = ".spec.maxReplicas"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".status.replicas"),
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
    {"rule": "self.minReplicas <= self.maxReplicas", "message": "minReplicas must not exceed maxReplicas"},
]))]
pub struct AutoscalerSpec {
    #[serde(flatten)]
    pub placement: Placement,
    /// The workers, in this namespace.
    pub target_ref: TargetRef,
    /// The queues that the workers consume. Their needs add up.
    #[schemars(length(min = 1, max = 64))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub queues: Vec<ScaledQueue>,
    #[serde(default)]
    #[schemars(range(min = 0, max = 100_000))]
    pub min_replicas: i32,
    #[schemars(range(min = 1, max = 100_000))]
    pub max_replicas: i32,
    /// How long fewer workers must have been enough before any is stopped.
    #[serde(default = "one_minute")]
    pub scale_down_delay: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    #[serde(default = "apps_v1")]
    #[schemars(extend("enum" = [apps_v1()]))]
    pub api_version: String,
    pub kind: TargetKind,
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum TargetKind {
    Deployment,
    StatefulSet,
}

impl TargetKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaledQueue {
    /// The name on the broker. The queue needs no Queue resource.
    #[schemars(length(min = 1, max = 255))]
    pub name: String,
    /// How many messages, ready or unacked, call for one worker.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub messages_per_replica: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoscalerStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// The count that the target is set to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// The latest change of the count, and why it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_decision: Option<String>,
}

fn one_minute() -> Span {
    Duration::from_secs(60).into()
}

fn apps_v1() -> String {
    "apps/v1".to_owned()
}
