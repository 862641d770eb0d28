//! How a resource names its Cluster and its object on the broker.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rules::immutable;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    pub cluster_ref: ClusterRef,
    /// The virtual host, which must exist on the broker.
    #[serde(default = "default_vhost")]
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [immutable("vhost")]))]
    pub vhost: String,
}

/// The Cluster that this resource is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [immutable("clusterRef")]))]
pub struct ClusterRef {
    /// The Cluster's name.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Without it, this resource's. A Cluster elsewhere must grant access in its `spec.access`.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}

/// What becomes of the object on the broker when its resource is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    DeleteIfUnused,
    Retain,
    Delete,
}

/// An AMQP field table, whose values may have any type.
pub type Arguments = serde_json::Map<String, Value>;

pub(crate) fn arguments_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub(crate) fn default_vhost() -> String {
    "/".to_owned()
}

pub(crate) fn yes() -> bool {
    true
}
