use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use leveret_crds::Cluster;

use super::names::{Names, metadata};

/// One at a time, of five brokers too: a quorum queue has three members, and bears the loss of one.
pub fn disruption_budget(cluster: &Cluster) -> PodDisruptionBudget {
    let names = Names::of(cluster);
    PodDisruptionBudget {
        metadata: metadata(cluster, names.cluster.to_owned()),
        spec: Some(PodDisruptionBudgetSpec {
            max_unavailable: Some(IntOrString::Int(1)),
            selector: Some(names.label_selector()),
            ..PodDisruptionBudgetSpec::default()
        }),
        status: None,
    }
}
