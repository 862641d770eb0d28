//! The metrics of queues. Dashboards sum over nodes, so each node gives only the queues that it leads.

use leveret_catalog::QueueKind;
use leveret_queue::{Counts, Totals};

use super::page::{Page, kind_of, labels};
use crate::broker::Broker;

pub enum Scope {
    Aggregated,
    PerObject,
    /// With no vhosts named, for all.
    Detailed {
        families: Vec<String>,
        vhosts: Vec<String>,
    },
}

/// How `/metrics` makes one series of all queues.
enum Fold {
    Sum,
    Max,
    /// A sum of counters would fall whenever a queue moved or went.
    Omit,
}

struct Metric {
    /// What `/metrics/detailed` asks for it by.
    family: &'static str,
    name: &'static str,
    help: &'static str,
    fold: Fold,
    read: fn(&Reading) -> u64,
}

macro_rules! metrics {
    ($($family:literal { $($name:literal $fold:ident $help:literal $read:expr;)* })*) => {
        &[$($(Metric { family: $family, name: $name, help: $help, fold: Fold::$fold, read: $read },)*)*]
    };
}

const METRICS: &[Metric] = metrics! {
    "queue_coarse_metrics" {
        "rabbitmq_queue_messages_ready" Sum "Messages that wait for a consumer" |queue| queue.counts.ready;
        "rabbitmq_queue_messages_unacked" Sum "Messages delivered and not yet acknowledged"
            |queue| queue.counts.unacked;
        "rabbitmq_queue_messages" Sum "Ready and unacknowledged messages"
            |queue| queue.counts.ready + queue.counts.unacked;
    }
    "queue_consumer_count" {
        "rabbitmq_queue_consumers" Sum "Consumers" |queue| queue.counts.consumers;
    }
    "queue_metrics" {
        "rabbitmq_queue_messages_ready_bytes" Sum "The bodies of the ready messages"
            |queue| queue.counts.ready_bytes;
        "leveret_queue_oldest_message_age_seconds" Max "How long the next ready message has waited"
            |queue| queue.age_seconds;
        "leveret_queue_messages_delayed" Sum "Messages that wait for a retry or a delay"
            |queue| queue.counts.delayed;
        "leveret_queue_dead_letters_pending" Sum "Dead letters that their target has not stored yet"
            |queue| queue.counts.dead_letters;
    }
    "queue_traffic" {
        "leveret_queue_messages_published_total" Omit "Messages that entered" |queue| queue.totals.published;
        "leveret_queue_messages_delivered_total" Omit "Deliveries" |queue| queue.totals.delivered;
        "leveret_queue_messages_acknowledged_total" Omit "Messages acknowledged"
            |queue| queue.totals.acknowledged;
        "leveret_queue_messages_died_total" Omit "Messages rejected, expired or pushed out"
            |queue| queue.totals.died;
    }
    "queue_replication" {
        "leveret_queue_replica_lag_entries" Max "Log entries that the slowest replica lacks"
            |queue| queue.lag_entries;
        "leveret_queue_members_missing" Max "Members that are out of reach or still catching up"
            |queue| queue.members_missing;
    }
};

struct Reading {
    labels: String,
    counts: Counts,
    totals: Totals,
    age_seconds: u64,
    lag_entries: u64,
    members_missing: u64,
}

/// The queues that this node leads, as they were at one moment.
pub struct Led {
    pub scope: Scope,
    readings: Vec<Reading>,
    /// Queues that have no leader in this node's reach.
    unavailable: u64,
}

impl Scope {
    pub fn detailed(query: &str) -> Result<Self, String> {
        let values = |wanted: &str| -> Vec<_> {
            let pairs = form_urlencoded::parse(query.as_bytes());
            pairs.filter(|(key, _)| key == wanted).map(|(_, value)| value.into_owned()).collect()
        };
        let (families, vhosts) = (values("family"), values("vhost"));
        // A scrape written for RabbitMQ may ask for more, and still gets what there is.
        if !METRICS.iter().any(|metric| families.iter().any(|family| family == metric.family)) {
            let mut known: Vec<_> = METRICS.iter().map(|metric| metric.family).collect();
            known.dedup();
            return Err(format!("give family= once or more, from: {}\n", known.join(", ")));
        }
        Ok(Self::Detailed { families, vhosts })
    }

    pub fn endpoint(&self) -> &'static str {
        match self {
            Self::Aggregated => "aggregated",
            Self::PerObject => "per-object",
            Self::Detailed { .. } => "detailed",
        }
    }

    fn covers(&self, vhost: &str) -> bool {
        !matches!(self, Self::Detailed { vhosts, .. } if !vhosts.is_empty() && !vhosts.iter().any(|name| name == vhost))
    }
}

impl Led {
    pub fn read(broker: &Broker, scope: Scope) -> Self {
        let (node, mut readings, mut unavailable) = (&broker.node, Vec::new(), 0);
        let (view, now) = (node.view(), node.now());
        let reachable: Vec<_> =
            node.members().iter().filter(|member| member.reachable).map(|member| member.id).collect();
        for queue in view.topology.queues().filter(|queue| scope.covers(&queue.vhost)) {
            let Some(status) = view.queue(queue.id).and_then(|handle| handle.status()) else {
                unavailable += 1;
                continue;
            };
            if status.leader != node.id() {
                continue;
            }
            let followers = status.replicas.iter().filter(|replica| replica.node != status.leader);
            let voters =
                1 + followers.filter(|replica| replica.voter && reachable.contains(&replica.node)).count();
            readings.push(Reading {
                labels: match scope {
                    Scope::Aggregated => String::new(),
                    _ => labels(&[("vhost", &queue.vhost), ("queue", &queue.name)]),
                },
                counts: status.counts,
                totals: status.totals,
                // What a stream keeps is not waiting for anyone.
                age_seconds: (status.head_arrival.filter(|_| queue.kind != QueueKind::Stream))
                    .map_or(0, |arrival| now.since(arrival).as_secs()),
                lag_entries: status.replicas.iter().map(|replica| replica.lag_entries).max().unwrap_or(0),
                members_missing: queue.members.len().saturating_sub(voters) as u64,
            });
        }
        Self { scope, readings, unavailable }
    }

    pub fn write_counts(&self, page: &mut Page) {
        let short = self.readings.iter().filter(|queue| queue.members_missing > 0).count() as u64;
        page.single("rabbitmq_queues", "", "Queues that this node leads", self.readings.len() as u64);
        page.single("leveret_queues_short_of_members", "", "Those of them that miss a member", short);
        page.single(
            "leveret_queues_unavailable",
            "",
            "Queues with no leader in this node's reach",
            self.unavailable,
        );
    }

    pub fn into_pages(self) -> impl Iterator<Item = Page> {
        METRICS.iter().filter_map(move |metric| self.page(metric))
    }

    fn page(&self, metric: &Metric) -> Option<Page> {
        let (mut page, values) = (Page::default(), self.readings.iter().map(metric.read));
        let name = match (&self.scope, &metric.fold) {
            (Scope::Aggregated, Fold::Omit) => return None,
            (Scope::Aggregated, fold) => {
                let value = if matches!(fold, Fold::Sum) { values.sum() } else { values.max().unwrap_or(0) };
                page.single(metric.name, "", metric.help, value);
                return Some(page);
            }
            (Scope::PerObject, _) => metric.name.to_owned(),
            (Scope::Detailed { families, .. }, _) => {
                families.iter().find(|family| *family == metric.family)?;
                metric.name.replacen('_', "_detailed_", 1)
            }
        };
        page.header(&name, kind_of(&name), metric.help);
        self.readings.iter().zip(values).for_each(|(queue, value)| page.sample(&name, &queue.labels, value));
        Some(page)
    }
}
