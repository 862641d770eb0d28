//! What the operator remembers of a broker's watch: queues with their depths, and where exchanges lead.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use leveret_api::{Depth, WatchEvent};

use crate::change::{Change, ClusterKey, ObjectKey};

/// What the operator knows of a queue's counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Known(Depth),
    Unknown,
    NoSuchQueue,
}

#[derive(Default)]
pub struct Picture {
    vhosts: HashMap<String, Contents>,
    hasher: RandomState,
}

#[derive(Default)]
struct Contents {
    queues: HashMap<String, Option<Depth>>,
    /// For each exchange, a hash of each binding that starts at it.
    exchanges: HashMap<String, HashSet<u64>>,
}

impl Picture {
    pub fn reading(&self, vhost: &str, queue: &str) -> Reading {
        match self.vhosts.get(vhost).and_then(|vhost| vhost.queues.get(queue)) {
            Some(&Some(depth)) => Reading::Known(depth),
            Some(None) => Reading::Unknown,
            None => Reading::NoSuchQueue,
        }
    }

    pub fn queues(&self, vhost: &str) -> impl Iterator<Item = &str> {
        self.vhosts.get(vhost).into_iter().flat_map(|vhost| vhost.queues.keys().map(String::as_str))
    }

    /// How many bindings start at the exchange, if it exists.
    pub fn bindings_from(&self, vhost: &str, exchange: &str) -> Option<usize> {
        Some(self.vhosts.get(vhost)?.exchanges.get(exchange)?.len())
    }

    /// Returns what to announce.
    pub fn apply(&mut self, cluster: &ClusterKey, event: WatchEvent) -> Vec<Change> {
        let key = |vhost, name| ObjectKey { cluster: cluster.clone(), vhost, name };
        let queue_changed = |queue: ObjectKey| vec![Change::Depth(queue.clone()), Change::Queue(queue)];
        match event {
            WatchEvent::Vhost { .. } => vec![Change::Cluster(cluster.clone())],
            WatchEvent::VhostDeleted { name } => {
                self.vhosts.remove(&name);
                vec![Change::Cluster(cluster.clone())]
            }
            WatchEvent::Exchange(exchange) => {
                self.contents(&exchange.vhost).exchanges.entry(exchange.name.clone()).or_default();
                vec![Change::Exchange(key(exchange.vhost, exchange.name))]
            }
            WatchEvent::ExchangeDeleted { vhost, name } => {
                self.contents(&vhost).exchanges.remove(&name);
                vec![Change::Exchange(key(vhost, name))]
            }
            WatchEvent::Queue(queue) => {
                self.contents(&queue.vhost).queues.entry(queue.name.clone()).or_default();
                queue_changed(key(queue.vhost, queue.name))
            }
            WatchEvent::Depth { vhost, name, depth } => {
                // A coalesced depth can trail its queue's deletion, and must not revive the queue.
                let known = self.vhosts.get_mut(&vhost).and_then(|vhost| vhost.queues.get_mut(&name));
                let Some(known) = known else { return Vec::new() };
                *known = depth;
                vec![Change::Depth(key(vhost, name))]
            }
            WatchEvent::QueueDeleted { vhost, name } => {
                self.contents(&vhost).queues.remove(&name);
                queue_changed(key(vhost, name))
            }
            WatchEvent::Binding(binding) => {
                let hash = self.hasher.hash_one(&binding);
                let bindings =
                    self.contents(&binding.vhost).exchanges.entry(binding.source.clone()).or_default();
                let is_first = bindings.insert(hash) && bindings.len() == 1;
                is_first.then(|| Change::Exchange(key(binding.vhost, binding.source))).into_iter().collect()
            }
            WatchEvent::BindingDeleted(binding) => {
                let hash = self.hasher.hash_one(&binding);
                let bindings = self.contents(&binding.vhost).exchanges.get_mut(&binding.source);
                let was_last = bindings.is_some_and(|bindings| bindings.remove(&hash) && bindings.is_empty());
                let source = key(binding.vhost, binding.source);
                let emptied = was_last.then(|| Change::Exchange(source.clone()));
                emptied
                    .into_iter()
                    .chain([Change::Unbound { source, destination: binding.destination }])
                    .collect()
            }
            WatchEvent::User { name } => vec![Change::User(key(String::new(), name))],
            WatchEvent::Policy { vhost, name } => vec![Change::Policy(key(vhost, name))],
            WatchEvent::Synced | WatchEvent::Heartbeat => Vec::new(),
        }
    }

    fn contents(&mut self, vhost: &str) -> &mut Contents {
        self.vhosts.entry(vhost.to_owned()).or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{parse, shop};

    const QUEUE: &str = "{event: queue, vhost: /, name: billing}";
    const DEPTH: &str = "{event: depth, vhost: /, name: billing, \
                         depth: {ready: 3, unacked: 1, consumers: 1, published: 4, acknowledged: 0}}";
    const KNOWN: Reading =
        Reading::Known(Depth { ready: 3, unacked: 1, consumers: 1, published: 4, acknowledged: 0 });

    fn picture(events: &[&str]) -> Picture {
        let mut picture = Picture::default();
        for event in events {
            picture.apply(&shop(), parse(event));
        }
        picture
    }

    fn after(events: &[&str]) -> Reading {
        picture(events).reading("/", "billing")
    }

    #[test]
    fn a_depth_is_unknown_until_the_broker_tells_it() {
        assert_eq!(after(&[QUEUE]), Reading::Unknown);
        assert_eq!(after(&[QUEUE, DEPTH]), KNOWN);
        assert_eq!(
            after(&[QUEUE, DEPTH, "{event: depth, vhost: /, name: billing, depth: null}"]),
            Reading::Unknown
        );
    }

    #[test]
    fn an_edit_of_a_queue_keeps_its_depth() {
        assert_eq!(after(&[QUEUE, DEPTH, QUEUE]), KNOWN);
    }

    #[test]
    fn a_deleted_queue_stays_deleted() {
        assert_eq!(
            after(&[QUEUE, "{event: queue_deleted, vhost: /, name: billing}", DEPTH]),
            Reading::NoSuchQueue
        );
        assert_eq!(after(&[QUEUE, DEPTH, "{event: vhost_deleted, name: /}"]), Reading::NoSuchQueue);
    }

    #[test]
    fn a_repeated_binding_is_counted_once() {
        let event =
            |kind| format!("{{event: {kind}, vhost: /, source: x, destination: q, destination_type: queue}}");
        let (bound, unbound) = (event("binding"), event("binding_deleted"));
        assert_eq!(picture(&[&bound, &bound]).bindings_from("/", "x"), Some(1));
        assert_eq!(picture(&[&bound, &bound, &unbound]).bindings_from("/", "x"), Some(0));
    }
}
