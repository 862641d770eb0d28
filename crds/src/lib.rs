//! The resources of `leveret.dev/v1`, and the CustomResourceDefinitions generated from them.
//!
//! Each kind has a file. `reference`, `units` and `status` hold the fields that kinds share. The doc
//! comments on fields are what `kubectl explain` shows, and the CEL rules beside them run in the API
//! server, so there is no webhook.

mod autoscaler;
mod binding;
mod cluster;
mod exchange;
mod queue;
mod reference;
mod status;
mod units;

use kube::CustomResourceExt;

pub use autoscaler::{Autoscaler, AutoscalerSpec, AutoscalerStatus, ScaledQueue, TargetKind, TargetRef};
pub use binding::{Binding, BindingSpec, BindingStatus, DestinationType, Route};
pub use cluster::{Cluster, ClusterSpec, ClusterStatus, MAX_REPLICAS, Storage};
pub use exchange::{Exchange, ExchangeSpec, ExchangeType};
pub use queue::{ACCEPT_DISCARD_ANNOTATION, DeadLetter, Overflow, Queue, QueueSpec, QueueType};
pub use reference::{Arguments, ClusterRef, DeletionPolicy, Placement};
pub use status::{ManagedStatus, Progress};
pub use units::{Size, Span};

/// Every CustomResourceDefinition, as the YAML that the chart ships.
pub fn definitions() -> String {
    let kinds = [Cluster::crd(), Exchange::crd(), Queue::crd(), Binding::crd(), Autoscaler::crd()];
    let documents = kinds.map(|kind| serde_saphyr::to_string(&kind).expect("a definition is plain data"));
    format!("# Generated from the types in crds/ by `make crds`.\n---\n{}", documents.join("---\n"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chart_ships_the_current_definitions() {
        let shipped = include_str!("../../charts/leveret/crds/leveret.dev.yaml");
        assert!(shipped == super::definitions(), "the chart's CRDs are out of date: run `make crds`");
    }
}
