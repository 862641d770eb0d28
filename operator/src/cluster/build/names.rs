//! The names, labels and ports of a Cluster's children.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ObjectMeta;
use kube::core::Selector;
use leveret_crds::Cluster;

use crate::change::{ClusterKey, name, namespace};
use crate::child;

pub const DATA_VOLUME: &str = "data";
pub const CLUSTER_SECRET_KEY: &str = "secret";
pub const PEERS_KEY: &str = "peers";
/// Of a node.
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// Of a pod: its node's zone, or [`NO_ZONE`].
pub const ZONE_ANNOTATION: &str = "leveret.dev/zone";
pub const NO_ZONE: &str = "-";

#[derive(Clone, Copy)]
pub struct Port {
    pub name: &'static str,
    pub number: i32,
}

pub const AMQP: Port = Port { name: "amqp", number: 5672 };
pub const HTTP: Port = Port { name: "http", number: 15672 };
pub const METRICS: Port = Port { name: "metrics", number: 15692 };
pub const AMQPS: Port = Port { name: "amqps", number: 5671 };
pub const HTTPS: Port = Port { name: "https", number: 15671 };
pub const PEER: Port = Port { name: "peer", number: 25672 };

pub fn client_ports(cluster: &Cluster) -> Vec<Port> {
    if cluster.spec.tls.is_some() { vec![AMQP, HTTP, AMQPS, HTTPS] } else { vec![AMQP, HTTP] }
}

/// The cluster domain is left to each pod's search path, for it is not always `cluster.local`.
pub fn host(ClusterKey { namespace, name }: &ClusterKey) -> String {
    format!("{name}.{namespace}.svc")
}

pub struct Names<'a> {
    /// Also the name of the StatefulSet, the client Service and the disruption budget.
    pub cluster: &'a str,
    namespace: &'a str,
}

impl<'a> Names<'a> {
    pub fn of(cluster: &'a Cluster) -> Self {
        Self { cluster: name(cluster), namespace: namespace(cluster) }
    }

    pub fn headless_service(&self) -> String {
        format!("{}-nodes", self.cluster)
    }

    pub fn external_service(&self) -> String {
        format!("{}-external", self.cluster)
    }

    pub fn admin_secret(&self) -> String {
        format!("{}-admin", self.cluster)
    }

    pub fn default_user_secret(&self) -> String {
        format!("{}-default-user", self.cluster)
    }

    pub fn cluster_secret(&self) -> String {
        format!("{}-cluster-secret", self.cluster)
    }

    pub fn peers(&self) -> String {
        format!("{}-peers", self.cluster)
    }

    /// Also the broker's name in its cluster.
    pub fn pod(&self, ordinal: i32) -> String {
        format!("{}-{ordinal}", self.cluster)
    }

    pub fn claim_ordinal(&self, claim: &str) -> Option<i32> {
        claim.strip_prefix(&format!("{DATA_VOLUME}-{}-", self.cluster))?.parse().ok()
    }

    pub fn peer_address(&self, ordinal: i32) -> String {
        format!("{}.{}.{}.svc:{}", self.pod(ordinal), self.headless_service(), self.namespace, PEER.number)
    }

    pub fn api_address(&self) -> String {
        let key = ClusterKey { namespace: self.namespace.to_owned(), name: self.cluster.to_owned() };
        format!("http://{}:{}", host(&key), HTTP.number)
    }

    /// These select the pods, and Kubernetes copies them to the claims. The usual instance label is not among
    /// them: Argo CD would take a claim that bears it for its own, and prune it.
    pub fn pod_labels(&self) -> BTreeMap<String, String> {
        let role = ("app.kubernetes.io/name".to_owned(), "leveret-broker".to_owned());
        [role, (child::parent_label::<Cluster>(), self.cluster.to_owned())].into()
    }

    pub fn selector(&self) -> String {
        Selector::from_iter(self.pod_labels()).to_string()
    }

    pub fn label_selector(&self) -> LabelSelector {
        LabelSelector { match_labels: Some(self.pod_labels()), match_expressions: None }
    }
}

pub fn labels(cluster: &Cluster) -> BTreeMap<String, String> {
    child::labels(cluster).into_iter().chain(Names::of(cluster).pod_labels()).collect()
}

pub fn metadata(cluster: &Cluster, name: String) -> ObjectMeta {
    ObjectMeta { labels: Some(labels(cluster)), ..child::metadata(cluster, name) }
}
