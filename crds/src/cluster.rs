use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reference::immutable;
use crate::{Progress, Size};

/// The most brokers that a Cluster may have, for the API server and the operator alike.
pub const MAX_REPLICAS: i32 = 1;

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "leveret.dev", version = "v1", kind = "Cluster", namespaced, status = "ClusterStatus")]
#[kube(
    shortname = "lvc",
    category = "leveret",
    doc = "Brokers, with their Services, credentials and volumes."
)]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.selector"
))]
// A pod's revision label is the name and 11 more characters, and a label holds 63.
#[kube(validation = Rule::new("self.metadata.name.matches('^[a-z][-a-z0-9]{0,51}$')").message(
    "a Cluster's name must suit its Services and pods: a letter first, no dots, at most 52 characters"
))]
#[kube(
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Image", type_ = "string", json_path = ".status.image"),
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
pub struct ClusterSpec {
    /// The number of brokers.
    #[serde(default = "one")]
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self >= 1 && self % 2 == 1", "message": "replicas must be odd, and at least 1"},
        {
            "rule": format!("self <= {MAX_REPLICAS}"),
            "message": format!("this release supports no more replicas than {MAX_REPLICAS}"),
        },
    ]))]
    pub replicas: i32,
    /// The brokers' image. Without it a new Cluster takes the operator's, and an existing one keeps its own.
    #[schemars(length(min = 1))]
    pub image: Option<String>,
    /// Each broker's volume, which outlives the Cluster.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [immutable("storage")]))]
    pub storage: Storage,
    /// Each broker's CPU and memory. Without it: requests of 100m and 256Mi, and a limit of 1Gi.
    pub resources: Option<ResourceRequirements>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    pub size: Size,
    /// Without it, the default storage class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_class_name: Option<String>,
}

impl Default for Storage {
    fn default() -> Self {
        let size = Quantity("10Gi".to_owned()).try_into().expect("10Gi is a size");
        Self { size, storage_class_name: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    #[serde(flatten)]
    pub progress: Progress,
    #[serde(default)]
    pub replicas: i32,
    #[serde(default)]
    pub ready_replicas: i32,
    /// The label selector of the brokers' pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The image that the brokers are set to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
}

fn one() -> i32 {
    1
}
