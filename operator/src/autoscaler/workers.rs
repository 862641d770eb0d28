//! A target's pods, and the mark that steers a ReplicaSet to those that are drained.

use std::collections::HashSet;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::target::Scale;
use super::victims::{Order, Stage, Worker};
use crate::change::name;
use crate::pod;

const COST_ANNOTATION: &str = "controller.kubernetes.io/pod-deletion-cost";
/// Lower than any cost that a person would give, which also tells the two apart.
const DRAINED_COST: &str = "-2147483647";
/// How long a pod is given to subscribe before it is taken for one that never will.
const FRESH_FOR: SignedDuration = SignedDuration::from_secs(30);

pub struct Workers {
    pub all: Vec<Worker>,
    pub order: Order,
    marked: HashSet<String>,
}

impl Workers {
    pub async fn list(api: &Api<Pod>, sets: &Api<StatefulSet>, scale: &Scale) -> kube::Result<Self> {
        let Some(selector) = &scale.selector else {
            let nameless =
                (0..scale.replicas).map(|number| Worker { name: format!("#{number}"), ..Worker::default() });
            return Ok(Self { all: nameless.collect(), order: Order::Unknown, marked: HashSet::new() });
        };
        let (mut pods, now) =
            (api.list(&ListParams::default().labels(selector)).await?.items, Timestamp::now());
        // A pod on a lost node stays listed long past its deadline.
        pods.retain(|pod| {
            !matches!(phase(pod), "Succeeded" | "Failed")
                && pod.metadata.deletion_timestamp.as_ref().is_none_or(|deadline| deadline.0 >= now)
        });
        let living = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
        let owners: HashSet<_> = living
            .map(|pod| pod::controller(pod).map(|owner| (&*owner.kind, &owner.name, &owner.uid)))
            .collect();
        let order = match Vec::from_iter(owners)[..] {
            [Some(("ReplicaSet", ..))] => Order::Cost,
            [Some(("StatefulSet", set, _))] => {
                let start = sets.get(set).await?.spec.and_then(|spec| spec.ordinals?.start);
                Order::Ordinal { start: start.unwrap_or(0) }
            }
            _ => Order::Unknown,
        };
        let marked = pods.iter().filter(|pod| {
            pod.metadata.deletion_timestamp.is_none()
                && pod.annotations().get(COST_ANNOTATION).is_some_and(|cost| cost == DRAINED_COST)
        });
        Ok(Self {
            marked: marked.map(ResourceExt::name_any).collect(),
            all: pods.iter().map(|pod| worker(pod, now)).collect(),
            order,
        })
    }

    pub fn living(&self) -> usize {
        self.all.iter().filter(|worker| worker.stage != Stage::Stopping).count()
    }

    /// Leaves the mark on exactly these pods. Returns whether that changed any.
    pub async fn mark(&self, going: &[String], api: &Api<Pod>) -> kube::Result<bool> {
        let going: HashSet<_> = going.iter().filter(|_| self.order == Order::Cost).cloned().collect();
        let patches = going.symmetric_difference(&self.marked).map(async |name| {
            let cost = going.contains(name).then_some(DRAINED_COST);
            let patch = Patch::Merge(json!({"metadata": {"annotations": {COST_ANNOTATION: cost}}}));
            api.patch_metadata(name, &PatchParams::default(), &patch).await
        });
        Ok(!futures::future::try_join_all(patches).await?.is_empty())
    }
}

fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or("Pending")
}

fn worker(pod: &Pod, now: Timestamp) -> Worker {
    let stage = if pod.metadata.deletion_timestamp.is_some() {
        Stage::Stopping
    } else if pod.spec.as_ref().is_none_or(|spec| spec.node_name.is_none()) {
        Stage::Unscheduled
    } else if phase(pod) == "Pending" {
        Stage::Pending
    } else if pod::is_ready(pod) {
        Stage::Ready
    } else {
        Stage::Unready
    };
    // A pod that crashes again and again would be fresh for ever.
    let first_runs = pod::containers(pod).filter(|(container, _)| container.restart_count == 0);
    let starts = first_runs.filter_map(|(_, state)| state.running.as_ref()?.started_at.as_ref());
    let started = starts.chain(&pod.metadata.creation_timestamp).map(|time| time.0).max();
    let addresses = pod.status.iter().flat_map(|status| status.pod_ips.iter().flatten());
    Worker {
        name: name(pod).to_owned(),
        addresses: addresses.map(|address| address.ip.clone()).collect(),
        is_fresh: stage != Stage::Unscheduled && started.is_some_and(|at| now.duration_since(at) < FRESH_FOR),
        stage,
    }
}
