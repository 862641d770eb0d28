use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{addressable_name, immutable_optional};
use crate::{ClusterRef, DeletionPolicy, Progress, QueueType, Size};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Vhost", namespaced, status = "Progress")]
#[kube(shortname = "lvv", category = "leveret", doc = "A virtual host on a Cluster.")]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [immutable_optional("name")]))]
pub struct VhostSpec {
    pub cluster_ref: ClusterRef,
    /// The name on the broker. Without it, `metadata.name`.
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [addressable_name()]))]
    pub name: Option<String>,
    /// Shown in the broker's lists.
    #[schemars(length(max = 1024))]
    pub description: Option<String>,
    /// The type of a durable queue that a client declares without one.
    pub default_queue_type: Option<QueueType>,
    /// Quotas. Only the Cluster's own namespace may set them.
    pub limits: Option<VhostLimits>,
    /// What deleting this resource does. A vhost is in use while a queue in it is.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VhostLimits {
    /// The most connections. Without it, any number.
    #[schemars(range(min = 0))]
    pub max_connections: Option<i64>,
    /// The most queues. Without it, any number.
    #[schemars(range(min = 0))]
    pub max_queues: Option<i64>,
    /// While its queues hold this much in ready messages, its publishers are blocked.
    pub max_queued_bytes: Option<Size>,
    /// Its publishers together are slowed to this many messages.
    #[schemars(range(min = 1))]
    pub max_messages_per_second: Option<i64>,
    /// The same for bodies and properties.
    pub max_bytes_per_second: Option<Size>,
}

impl VhostLimits {
    /// Under the broker's names for them.
    pub fn named(&self) -> [(&'static str, Option<u64>); 5] {
        [
            ("max-connections", self.max_connections.map(i64::unsigned_abs)),
            ("max-queues", self.max_queues.map(i64::unsigned_abs)),
            ("max-queued-bytes", self.max_queued_bytes.as_ref().map(Size::bytes)),
            ("max-messages-per-second", self.max_messages_per_second.map(i64::unsigned_abs)),
            ("max-bytes-per-second", self.max_bytes_per_second.as_ref().map(Size::bytes)),
        ]
    }
}
