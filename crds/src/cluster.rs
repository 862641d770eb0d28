use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, LocalObjectReference, ResourceRequirements, Toleration, TopologySpreadConstraint,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reference::arguments_schema;
use crate::rules::{container_resources, immutable_optional, is_roomy, never_shrinks};
use crate::{Progress, Size};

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
    printcolumn(name = "Up", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Image", type_ = "string", json_path = ".status.image")
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSpec {
    /// The number of brokers, which is odd. Three bear the loss of one.
    #[serde(default = "one")]
    #[schemars(range(max = 9), extend("x-kubernetes-validations" = [
        {"rule": "self >= 1 && self % 2 == 1", "message": "replicas must be odd, and at least 1"},
    ]))]
    pub replicas: i32,
    /// The brokers' image. Without it a new Cluster takes the operator's, and an existing one keeps its own.
    #[schemars(length(min = 1))]
    pub image: Option<String>,
    /// Once every broker runs an image that knows this format version, it is raised to it, and older images no
    /// longer start. Without it the version is never raised, so any rollout can be rolled back.
    #[schemars(range(min = 1, max = 1_000_000), extend("x-kubernetes-validations" = [
        {"rule": "self >= oldSelf", "message": "a format version cannot be lowered; remove the field to call off a raise"},
    ]))]
    pub format_version: Option<i64>,
    /// Secrets with which to pull the image.
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
    /// Each broker's volume, which outlives the Cluster.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [
        never_shrinks(), is_roomy("!has(self.size)", "self.size", "size"), immutable_optional("storageClassName"),
    ]))]
    pub storage: Storage,
    /// Each broker's CPU and memory. Without it: requests of 100m and 256Mi, and a limit of 1Gi.
    #[schemars(extend("x-kubernetes-validations" = container_resources()))]
    pub resources: Option<ResourceRequirements>,
    /// Also serve AMQP over TLS on 5671, and HTTPS on 15671.
    pub tls: Option<Tls>,
    /// How clients reach the brokers.
    #[serde(default)]
    pub service: ClientService,
    /// As in a pod.
    pub node_selector: Option<BTreeMap<String, String>>,
    /// As in a pod.
    pub tolerations: Option<Vec<Toleration>>,
    /// As in a pod. Without `podAntiAffinity`, brokers prefer nodes of their own.
    pub affinity: Option<Affinity>,
    /// As in a pod. Without it, brokers prefer to spread over zones.
    pub topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
    /// As in a pod.
    pub priority_class_name: Option<String>,
    /// A pod template that is merged over the operator's. The broker's container is named `broker`.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    #[schemars(schema_with = "arguments_schema")]
    pub pod_template: serde_json::Map<String, serde_json::Value>,
    /// Lets resources of other namespaces use some vhosts. Without it, none may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub access: Vec<Grant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// A Secret of this namespace with `tls.crt` and `tls.key`. A renewal restarts nothing.
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: String,
    /// Whether clients of the TLS ports may, or must, show a certificate from the Secret's `ca.crt`. It then logs them in.
    #[serde(default)]
    pub client_certificates: ClientCertificates,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ClientCertificates {
    #[default]
    Ignored,
    Optional,
    Required,
}

impl Tls {
    /// The keys of the Secret that the brokers get. Many Secrets have a `ca.crt` that is not meant for logins.
    pub fn keys(&self) -> &'static [&'static str] {
        match self.client_certificates {
            ClientCertificates::Ignored => &["tls.crt", "tls.key"],
            _ => &["tls.crt", "tls.key", "ca.crt"],
        }
    }

    pub fn requires_client_certificates(&self) -> bool {
        self.client_certificates == ClientCertificates::Required
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClientService {
    /// Any but `ClusterIP` adds the Service `NAME-external`, which with `tls` has only the TLS ports.
    #[serde(rename = "type")]
    pub kind: ServiceType,
    /// For the load balancer, say. They go on the external Service if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    /// The namespaces, by their labels. The empty selector matches all.
    pub namespace_selector: LabelSelector,
    /// The vhosts that their resources may name.
    #[schemars(length(min = 1, max = 256))]
    pub vhosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    /// It may grow, if the storage class allows that, and never shrink.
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
    /// The brokers that have a pod.
    #[serde(default)]
    pub replicas: i32,
    /// The brokers that serve clients.
    #[serde(default)]
    pub ready_replicas: i32,
    /// The label selector of the brokers' pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The image that the brokers are set to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Chosen when the brokers founded their cluster. From then on they may found no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// The version of the disk and peer formats that the brokers use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format_version: Option<i64>,
    /// A higher one that all of them know, to which `spec.formatVersion` may raise it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_format_version: Option<i64>,
    /// The ordinal of the broker that is being removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retiring: Option<i32>,
    /// Whether that broker was a member, which hands its data over. Any other's claim is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retiring_is_member: Option<bool>,
}

fn one() -> i32 {
    1
}
