use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Placement, Progress, Span};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Autoscaler", namespaced, status = "AutoscalerStatus")]
#[kube(shortname = "lva", category = "leveret", doc = "Scales workers with the messages in their queues.")]
#[kube(
    printcolumn(name = "Target", type_ = "string", json_path = ".spec.targetRef.name"),
    printcolumn(name = "Min", type_ = "integer", json_path = ".spec.minReplicas"),
    printcolumn(name = "Max", type_ = "integer", json_path = ".spec.maxReplicas"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".status.replicas")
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
    pub queues: Vec<ScaledQueue>,
    /// The fewest workers.
    #[serde(default)]
    #[schemars(range(min = 0, max = 100_000))]
    pub min_replicas: i32,
    /// The most workers.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_replicas: i32,
    /// How long fewer workers must have been enough before any is stopped.
    #[serde(default = "one_minute")]
    pub scale_down_delay: Span,
    /// How long a worker that is to stop may take to finish its jobs. Without it, as long as it needs.
    pub drain_timeout: Option<Span>,
    /// Limits how fast the count changes. Without it, any change takes one step.
    pub step_limit: Option<StepLimit>,
    /// Raises the count when the depth has been unknown for a while. Without it, the count is held.
    pub fallback: Option<Fallback>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    /// The target's group and version.
    #[serde(default = "apps_v1")]
    #[schemars(length(max = 317), extend("x-kubernetes-validations" = [
        {"rule": "self.matches('^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$')", "message": "write it like apps/v1"},
        {"rule": "!self.startsWith('leveret.dev/')", "message": "name the workers, not the brokers"},
    ]))]
    pub api_version: String,
    /// Deployment, StatefulSet, or a kind with a scale subresource that the chart's `scaleTargets` lists.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// The target's name.
    #[schemars(length(min = 1, max = 253), regex(pattern = "^[a-z0-9][-a-z0-9.]*$"))]
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.name) != has(self.pattern)", "message": "give either name or pattern"},
    {
        "rule": "has(self.messagesPerReplica) != has(self.targetWait)",
        "message": "give either messagesPerReplica or targetWait",
    },
    {
        "rule": "!has(self.targetWait) || duration(self.targetWait) >= duration('1s')",
        "message": "targetWait must be at least 1s",
    },
]))]
pub struct ScaledQueue {
    /// The name on the broker. The queue needs no Queue resource.
    #[schemars(length(min = 1, max = 255))]
    pub name: Option<String>,
    /// Instead of a name, a regular expression. The queues that it matches anywhere count as one.
    #[schemars(length(min = 1, max = 255))]
    pub pattern: Option<String>,
    /// How many messages, ready or unacked, call for one worker.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub messages_per_replica: Option<i32>,
    /// Instead, how long a message should wait at most. The count follows from the measured rates.
    pub target_wait: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepLimit {
    /// The most workers that one step adds or removes.
    #[schemars(range(min = 1, max = 100_000))]
    pub replicas: i32,
    /// The least time between two steps.
    #[serde(default = "fifteen_seconds")]
    pub every: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fallback {
    /// The count is raised to this, and never lowered.
    #[schemars(range(min = 1, max = 100_000))]
    pub replicas: i32,
    /// How long the depth must have been unknown.
    #[serde(default = "one_minute")]
    pub after: Span,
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

fn fifteen_seconds() -> Span {
    Duration::from_secs(15).into()
}

fn apps_v1() -> String {
    "apps/v1".to_owned()
}
