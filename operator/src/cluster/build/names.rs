//! The names, labels and ports of a Cluster's children.

use std::collections::BTreeMap;

use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::Selector;
use leveret_crds::Cluster;

use crate::change::{name, namespace};
use crate::report::OPERATOR;

const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
const CLUSTER_LABEL: &str = "leveret.dev/cluster";
const NAME_LABEL: &str = "app.kubernetes.io/name";

#[derive(Clone, Copy)]
pub struct Port {
    pub name: &'static str,
    pub number: i32,
}

pub const AMQP: Port = Port { name: "amqp", number: 5672 };
pub const HTTP: Port = Port { name: "http", number: 15672 };
pub const METRICS: Port = Port { name: "metrics", number: 15692 };

pub fn children_selector() -> String {
    format!("{MANAGED_BY_LABEL}={OPERATOR}")
}

/// The Cluster that an object's labels say it was made for.
pub fn labelled_parent(child: &ObjectMeta) -> Option<&str> {
    let labels =
        child.labels.as_ref().filter(|labels| labels.get(MANAGED_BY_LABEL).is_some_and(|by| by == OPERATOR));
    labels?.get(CLUSTER_LABEL).map(String::as_str)
}

pub struct Names<'a> {
    /// Also the name of the StatefulSet and the client Service.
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

    pub fn admin_secret(&self) -> String {
        format!("{}-admin", self.cluster)
    }

    pub fn default_user_secret(&self) -> String {
        format!("{}-default-user", self.cluster)
    }

    /// The cluster domain is left to each pod's search path, for it is not always `cluster.local`.
    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.cluster, self.namespace)
    }

    pub fn api_address(&self) -> String {
        format!("http://{}:{}", self.host(), HTTP.number)
    }

    /// These select the pods, and Kubernetes copies them to the claims. The usual instance label is not among
    /// them: Argo CD would take a claim that bears it for its own, and prune it.
    pub fn pod_labels(&self) -> BTreeMap<String, String> {
        labels([(NAME_LABEL, "leveret-broker"), (CLUSTER_LABEL, self.cluster)])
    }

    pub fn selector(&self) -> String {
        Selector::from_iter(self.pod_labels()).to_string()
    }
}

/// None of the Cluster's own labels are copied: they are other tools' business.
pub fn child_metadata(cluster: &Cluster, name: String) -> ObjectMeta {
    let names = Names::of(cluster);
    let mut all = names.pod_labels();
    all.extend(labels([(MANAGED_BY_LABEL, OPERATOR)]));
    ObjectMeta {
        name: Some(name),
        namespace: Some(names.namespace.to_owned()),
        labels: Some(all),
        owner_references: cluster.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..ObjectMeta::default()
    }
}

fn labels<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}
