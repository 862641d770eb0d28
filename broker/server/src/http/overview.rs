//! Sums over the cluster, or over as much of it as the caller may see.

use std::collections::BTreeMap;

use leveret_catalog::Name;
use serde_json::{Map, Value, json};

use super::answer::json;
use super::parameters::{self, CLUSTER_TAGS};
use super::rates::NODE_STATS;
use super::remote::Report;
use super::request::Role;
use super::{Answer, PRODUCT, RABBITMQ_VERSION, Request, VERSION, connections, listing, nodes};

/// A queue with no leader in reach adds only to `queues` and `uncounted`.
#[derive(Default)]
pub struct QueueSum {
    queues: u64,
    uncounted: u64,
    ready: u64,
    unacked: u64,
    consumers: u64,
    growth: f64,
    /// The total and the rate of publishes, deliveries and acknowledgements.
    stats: [(u64, f64); 3],
}

impl QueueSum {
    pub fn over<'a>(request: &Request, vhosts: impl Iterator<Item = &'a Name>) -> Self {
        let (view, rates, mut sum) = (&request.view, request.broker.management.queues(), Self::default());
        for queue in vhosts.flat_map(|vhost| view.topology.queues_in(vhost)) {
            sum.queues += 1;
            let Some(status) = view.queue(queue.id).and_then(|handle| handle.status()) else {
                sum.uncounted += 1;
                continue;
            };
            let (totals, activity) = (status.totals, rates.activity(queue.id));
            sum.ready += status.counts.ready;
            sum.unacked += status.counts.unacked;
            sum.consumers += status.counts.consumers;
            sum.growth += activity.growth;
            let totals = [totals.published, totals.delivered, totals.acknowledged];
            add(&mut sum.stats, totals.into_iter().zip([activity.publish, activity.deliver, activity.ack]));
        }
        sum
    }

    pub fn depths(&self) -> [(&'static str, Value); 5] {
        [
            ("messages", (self.ready + self.unacked).into()),
            ("messages_ready", self.ready.into()),
            ("messages_unacknowledged", self.unacked.into()),
            ("messages_details", json!({"rate": self.growth})),
            ("uncounted_queues", self.uncounted.into()),
        ]
    }

    pub fn message_stats(&self) -> Value {
        message_stats(["publish", "deliver_get", "ack"].into_iter().zip(self.stats))
    }
}

pub async fn show(request: Request) -> Answer {
    let (broker, topology) = (&request.broker, &request.view.topology);
    let sees_all = request.is(Role::Monitoring);
    let vhosts: Vec<_> = topology.vhosts().filter(|vhost| sees_all || request.sees(vhost)).collect();
    let sum = QueueSum::over(&request, vhosts.iter().copied());
    let exchanges: usize = vhosts.iter().map(|vhost| topology.exchanges_in(vhost).count()).sum();
    let mut object = json!({
        "product_name": PRODUCT,
        "product_version": VERSION,
        "rabbitmq_version": RABBITMQ_VERSION,
        "management_version": RABBITMQ_VERSION,
        "cluster_name": parameters::cluster_name(topology, &broker.node.cluster_id()),
        "cluster_tags": parameters::global(topology, CLUSTER_TAGS).filter(Value::is_object).unwrap_or(json!({})),
        "node": broker.name,
        "rates_mode": "basic",
        "queue_totals": Value::from_iter(sum.depths()),
        "object_totals": {"exchanges": exchanges, "queues": sum.queues, "consumers": sum.consumers},
    });
    let (connections, channels) = if sees_all {
        let reports = nodes::reports(&request).await;
        let reports: Vec<_> =
            reports.into_iter().filter_map(|(member, report)| Some((member.name, report?))).collect();
        add_nodes(&mut object, &reports);
        let counts = reports.iter().map(|(_, report)| report.counts);
        counts.fold((0, 0), |sum, counts| (sum.0 + counts.connections, sum.1 + counts.channels))
    } else {
        object["message_stats"] = sum.message_stats();
        let own = connections::visible(&request).await;
        (own.len() as u64, own.iter().map(|connection| connection.info.channels.len() as u64).sum())
    };
    object["object_totals"]["connections"] = connections.into();
    object["object_totals"]["channels"] = channels.into();
    listing::one(&request, object)
}

/// Leveret has no feature flags and no deprecated features.
pub async fn none(_: Request) -> Answer {
    json(&json!([]))
}

fn add_nodes(object: &mut Value, reports: &[(String, Report)]) {
    let (mut stats, mut churn) = ([(0, 0.0); NODE_STATS.len()], BTreeMap::<_, u64>::new());
    let (mut listeners, mut contexts) = (Vec::new(), Vec::new());
    for (node, report) in reports {
        add(&mut stats, report.stats.iter().copied());
        report.churn.iter().for_each(|(name, total)| *churn.entry(name).or_default() += total);
        for (protocol, address) in &report.listeners {
            let (ip, port) = (address.ip(), address.port());
            listeners.push(json!({"node": node, "protocol": protocol, "ip_address": ip, "port": port}));
            if matches!(protocol.as_str(), "http" | "https") {
                contexts.push(
                    json!({"node": node, "description": PRODUCT, "path": "/", "port": port.to_string()}),
                );
            }
        }
    }
    object["message_stats"] = message_stats(NODE_STATS.iter().map(|(name, _)| *name).zip(stats));
    object["churn_rates"] = json!(churn);
    object["listeners"] = listeners.into();
    object["contexts"] = contexts.into();
}

fn add(sums: &mut [(u64, f64)], stats: impl Iterator<Item = (u64, f64)>) {
    for (sum, (total, rate)) in sums.iter_mut().zip(stats) {
        *sum = (sum.0 + total, sum.1 + rate);
    }
}

fn message_stats(stats: impl Iterator<Item = (&'static str, (u64, f64))>) -> Value {
    let mut object = Map::new();
    for (name, (total, rate)) in stats {
        object.insert(name.to_owned(), total.into());
        object.insert(format!("{name}_details"), json!({"rate": rate}));
    }
    object.into()
}
