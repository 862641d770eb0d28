//! Rates over the last five seconds. A queue is sampled only while it changes, so idle ones cost no time.

use std::array;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use leveret_catalog::{Change, Queue};
use leveret_cluster::{QueueStatus, View};
use leveret_queue::{QueueId, Timestamp};
use parking_lot::Mutex;
use tokio::sync::broadcast::error::RecvError;

use crate::amqp::{Counter, Traffic};
use crate::broker::Broker;

const WINDOW_SECONDS: usize = 5;

/// RabbitMQ's `message_stats` of a node, each a sum of our counters.
pub const NODE_STATS: [(&str, &[Counter]); 12] = {
    use Counter::*;
    [
        ("publish", &[Received]),
        ("confirm", &[Confirmed]),
        ("deliver_get", DELIVERED),
        ("deliver", &[DeliveredConsumeManualAck]),
        ("deliver_no_ack", &[DeliveredConsumeAutoAck]),
        ("get", &[DeliveredGetManualAck]),
        ("get_no_ack", &[DeliveredGetAutoAck]),
        ("get_empty", &[GetEmpty]),
        ("redeliver", &[Redelivered]),
        ("ack", &[Acknowledged]),
        ("drop_unroutable", &[UnroutableDropped]),
        ("return_unroutable", &[UnroutableReturned]),
    ]
};

pub const DELIVERED: &[Counter] = &[
    Counter::DeliveredConsumeManualAck,
    Counter::DeliveredConsumeAutoAck,
    Counter::DeliveredGetManualAck,
    Counter::DeliveredGetAutoAck,
];

/// Published, delivered, acknowledged, and the depth.
type Sample = [u64; 4];

#[derive(Default)]
pub struct Rates {
    queues: Mutex<Queues>,
    node: Mutex<Window<{ NODE_STATS.len() }>>,
    /// Counted on a queue's first member alone, so that sums over the nodes are right.
    pub queues_created: AtomicU64,
    pub queues_deleted: AtomicU64,
}

/// Messages a second.
#[derive(Clone, Copy, Default)]
pub struct Activity {
    pub publish: f64,
    pub deliver: f64,
    pub ack: f64,
    pub growth: f64,
    /// None while the queue is busy.
    pub idle_since: Option<Timestamp>,
}

#[derive(Default)]
pub struct Queues {
    started: Timestamp,
    busy: HashMap<QueueId, Window<4>>,
    /// The last sample, if there was one, and its time. A queue in neither map has only zeros.
    idle: HashMap<QueueId, (Option<Sample>, Timestamp)>,
}

/// A sample for each second, the oldest first.
struct Window<const N: usize>([[u64; N]; WINDOW_SECONDS + 1]);

impl<const N: usize> Default for Window<N> {
    fn default() -> Self {
        Self([[0; N]; _])
    }
}

impl<const N: usize> Window<N> {
    fn push(&mut self, sample: [u64; N]) {
        self.0.rotate_left(1);
        self.0[WINDOW_SECONDS] = sample;
    }

    fn latest(&self) -> [u64; N] {
        self.0[WINDOW_SECONDS]
    }

    fn rates(&self) -> [f64; N] {
        array::from_fn(|index| {
            (self.latest()[index] as f64 - self.0[0][index] as f64) / WINDOW_SECONDS as f64
        })
    }
}

impl Rates {
    pub(super) fn queues(&self) -> parking_lot::MutexGuard<'_, Queues> {
        self.queues.lock()
    }

    /// The total and the rate of each of [`NODE_STATS`].
    pub(super) fn of_node(&self, traffic: &Traffic) -> Vec<(u64, f64)> {
        node_sample(traffic).into_iter().zip(self.node.lock().rates()).collect()
    }
}

impl Queues {
    pub fn activity(&self, id: QueueId) -> Activity {
        let Some(window) = self.busy.get(&id) else {
            let since = self.idle.get(&id).map_or(self.started, |(_, since)| *since);
            return Activity { idle_since: Some(since), ..Activity::default() };
        };
        let [publish, deliver, ack, growth] = window.rates();
        // Totals fall when a node has lost its transient messages.
        Activity {
            publish: publish.max(0.0),
            deliver: deliver.max(0.0),
            ack: ack.max(0.0),
            growth,
            idle_since: None,
        }
    }

    /// What a queue held before this process started is no traffic.
    fn start(&mut self, view: &View, now: Timestamp) {
        self.started = now;
        let samples = view.topology.queues().map(|queue| (queue.id, sample(view, queue.id)));
        self.idle.extend(
            samples.filter(|(_, sample)| *sample != Some([0; 4])).map(|(id, sample)| (id, (sample, now))),
        );
    }

    fn tick(&mut self, view: &View, changed: HashSet<QueueId>, now: Timestamp) {
        for id in changed {
            let (false, Some(current)) = (self.busy.contains_key(&id), sample(view, id)) else { continue };
            let before = self.idle.get(&id).map_or([0; 4], |(last, _)| last.unwrap_or(current));
            if before != current {
                self.idle.remove(&id);
                self.busy.insert(id, Window([before; _]));
            } else if current == [0; 4] {
                self.idle.remove(&id);
            } else if let Some((last, _)) = self.idle.get_mut(&id) {
                *last = Some(current);
            }
        }
        self.busy.retain(|&id, window| {
            window.push(sample(view, id).unwrap_or(window.latest()));
            let is_busy = window.0.iter().any(|sample| *sample != window.latest());
            if !is_busy && view.queue(id).is_some() {
                let since = Timestamp(now.0.saturating_sub(WINDOW_SECONDS as u64 * 1000));
                self.idle.insert(id, (Some(window.latest()), since));
            }
            is_busy
        });
        if self.busy.is_empty() {
            self.busy.shrink_to_fit();
            self.idle.shrink_to(2 * self.idle.len());
        }
    }
}

pub fn follow(broker: Arc<Broker>) -> impl Future<Output = ()> {
    let (mut depths, mut changes) = (broker.node.depths(), broker.node.changes());
    broker.management.queues().start(&broker.node.view(), broker.node.now());
    async move {
        let (node, rates) = (&broker.node, &broker.management);
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        let mut changed = HashSet::default();
        loop {
            tokio::select! {
                () = broker.stopping.cancelled() => return,
                _ = seconds.tick() => {
                    rates.node.lock().push(node_sample(&broker.traffic));
                    rates.queues().tick(&node.view(), std::mem::take(&mut changed), node.now());
                }
                ids = depths.recv() => match ids {
                    Ok(ids) => changed.extend(ids.iter()),
                    Err(RecvError::Lagged(_)) => changed.extend(node.view().topology.queues().map(|queue| queue.id)),
                    Err(RecvError::Closed) => return,
                },
                batch = changes.recv() => match batch {
                    Ok(batch) => batch.iter().for_each(|change| count(&broker, change)),
                    Err(RecvError::Lagged(_)) => {
                        let view = node.view();
                        rates.queues().idle.retain(|&id, _| view.queue(id).is_some());
                    }
                    Err(RecvError::Closed) => return,
                },
            }
        }
    }
}

fn count(broker: &Broker, change: &Change) {
    let rates = &broker.management;
    let is_ours = |queue: &Queue| u64::from(queue.members.first() == Some(&broker.node.id()));
    match change {
        Change::QueueCreated(queue) => drop(rates.queues_created.fetch_add(is_ours(queue), Relaxed)),
        Change::QueueDeleted(queue) => {
            rates.queues_deleted.fetch_add(is_ours(queue), Relaxed);
            rates.queues().idle.remove(&queue.id);
        }
        _ => {}
    }
}

fn sample(view: &View, id: QueueId) -> Option<Sample> {
    let QueueStatus { counts, totals, .. } = view.queue(id)?.status()?;
    Some([totals.published, totals.delivered, totals.acknowledged, counts.ready + counts.unacked])
}

fn node_sample(traffic: &Traffic) -> [u64; NODE_STATS.len()] {
    NODE_STATS.map(|(_, counters)| counters.iter().map(|counter| traffic.get(*counter)).sum())
}
