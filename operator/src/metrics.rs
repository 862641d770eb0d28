//! The operator's own metrics and health.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State as Shared;
use axum::http::{StatusCode, header};
use axum::routing::get;
use leveret_crds::{Autoscaler, Binding, Cluster, Exchange, Policy, Queue, Shovel, User, Vhost};
use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramTimer, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder,
};
use tokio::net::TcpListener;

use crate::change::{name, namespace};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::report;
use crate::verdict::State;

pub struct Metrics {
    registry: Registry,
    passes: IntCounterVec,
    pass_seconds: HistogramVec,
    status_writes: IntCounterVec,
    scalings: IntCounterVec,
    leader: IntGauge,
    ready: AtomicBool,
}

impl Metrics {
    pub fn new() -> Self {
        let registry = registry();
        let counter =
            |name, help, labels| register(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let seconds = HistogramOpts::new("reconcile_duration_seconds", "How long passes took");
        Self {
            passes: counter("reconciles_total", "Passes, by how they ended", &["kind", "state"]),
            pass_seconds: register(&registry, HistogramVec::new(seconds, &["kind"])),
            status_writes: counter("status_writes_total", "Writes of a resource's status", &["kind"]),
            scalings: counter("scalings_total", "Writes of a target's scale", &["direction", "cause"]),
            leader: register(
                &registry,
                IntGauge::new("leader", "Whether this replica is the one that reconciles"),
            ),
            ready: AtomicBool::new(false),
            registry,
        }
    }

    pub fn set_ready(&self) {
        self.ready.store(true, Ordering::Relaxed);
    }

    pub fn set_leader(&self) {
        self.leader.set(1);
    }

    pub fn time_pass<K: Reconciler>(&self) -> HistogramTimer {
        self.pass_seconds.with_label_values(&[K::kind(&())]).start_timer()
    }

    pub fn count_pass<K: Reconciler>(&self, state: State) {
        self.passes.with_label_values(&[&K::kind(&()), state.as_str()]).inc();
    }

    pub fn count_status_write<K: Reconciler>(&self) {
        self.status_writes.with_label_values(&[K::kind(&())]).inc();
    }

    pub fn count_scaling(&self, direction: &str, cause: &str) {
        self.scalings.with_label_values(&[direction, cause]).inc();
    }
}

pub async fn serve(listener: TcpListener, context: Arc<Context>) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/metrics", get(scrape))
        .route("/health/live", get(StatusCode::OK))
        .route("/health/ready", get(ready));
    axum::serve(listener, routes.with_state(context)).await
}

async fn ready(Shared(context): Shared<Arc<Context>>) -> StatusCode {
    if context.metrics.ready.load(Ordering::Relaxed) {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    }
}

async fn scrape(Shared(context): Shared<Arc<Context>>) -> impl axum::response::IntoResponse {
    let families = [context.metrics.registry.gather(), gauges(&context).gather()].concat();
    let text = TextEncoder::new().encode_to_string(&families);
    text.map(|text| ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

/// Made anew for each scrape, so that a deleted resource leaves no series behind.
fn gauges(context: &Context) -> Registry {
    let registry = registry();
    // A sum over the replicas must count each resource once.
    if context.metrics.leader.get() == 0 {
        return registry;
    }
    let gauge = |name, help, labels| register(&registry, IntGaugeVec::new(Opts::new(name, help), labels));

    for (field, name, help) in [
        ("VmRSS:", "resident_memory_bytes", "The process's resident memory"),
        ("VmHWM:", "peak_resident_memory_bytes", "The most that it has been"),
    ] {
        if let Some(bytes) = memory_bytes(field) {
            register(&registry, IntGauge::new(name, help)).set(bytes);
        }
    }

    let resources = gauge("resources", "Resources, by the condition that is true", &["kind", "state"]);
    count::<Cluster>(&resources, context);
    count::<Vhost>(&resources, context);
    count::<User>(&resources, context);
    count::<Policy>(&resources, context);
    count::<Shovel>(&resources, context);
    count::<Exchange>(&resources, context);
    count::<Queue>(&resources, context);
    count::<Binding>(&resources, context);
    count::<Autoscaler>(&resources, context);

    let connected =
        gauge("cluster_connected", "Whether the watch of a Cluster is up", &["namespace", "cluster"]);
    for (cluster, is_up) in context.links.connected() {
        connected.with_label_values(&[cluster.namespace, cluster.name]).set(is_up.into());
    }

    let replicas =
        gauge("autoscaler_replicas", "The count that a target is set to", &["namespace", "autoscaler"]);
    let wanted = gauge(
        "autoscaler_wanted_replicas",
        "The count that a target is bound for",
        &["namespace", "autoscaler"],
    );
    for autoscaler in context.caches.autoscalers.living(|_| true) {
        let set = autoscaler.status.as_ref().and_then(|status| status.replicas);
        for (gauge, count) in [(&replicas, set), (&wanted, context.memories.wanted(&autoscaler))] {
            if let Some(count) = count {
                gauge.with_label_values(&[namespace(&autoscaler), name(&autoscaler)]).set(count.into());
            }
        }
    }
    registry
}

fn count<K: Reconciler>(gauge: &IntGaugeVec, context: &Context) {
    let resources = K::cache(&context.caches).store.state();
    let states: Vec<_> =
        resources.iter().map(|guard| guard.0.as_ref().map_or(State::Stalled, report::state)).collect();
    for state in State::ALL {
        let count = states.iter().filter(|other| **other == state).count();
        gauge.with_label_values(&[&K::kind(&()), state.as_str()]).set(count as i64);
    }
}

fn memory_bytes(field: &str) -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kibibytes.parse::<i64>().ok()? * 1024)
}

fn registry() -> Registry {
    Registry::new_custom(Some("leveret_operator".to_owned()), None).expect("the prefix is valid")
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: prometheus::Result<C>) -> C {
    let collector = collector.expect("the metric's name and labels are valid");
    registry.register(Box::new(collector.clone())).expect("each metric has its own name");
    collector
}
