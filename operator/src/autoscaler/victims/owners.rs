//! Which pod each consumer is in: by its address, or else by its connection's name.

use std::collections::{HashMap, HashSet};

use leveret_api::Consumer;

use super::Worker;

#[derive(Default)]
pub struct Owners<'a> {
    by_pod: HashMap<&'a str, Vec<&'a Consumer>>,
    /// Those of no known pod.
    pub strangers: Vec<&'a Consumer>,
}

impl<'a> Owners<'a> {
    pub fn among(workers: &'a [Worker], consumers: &'a [Consumer]) -> Self {
        // Pods on the host's network share an address, which then names none of them.
        let mut by_address: HashMap<&str, Option<&str>> = HashMap::new();
        for worker in workers {
            for address in &worker.addresses {
                by_address.entry(address).and_modify(|owner| *owner = None).or_insert(Some(&worker.name));
            }
        }
        let names: HashSet<&str> = workers.iter().map(|worker| &*worker.name).collect();
        let by_name = |name: &str| {
            name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
                .find_map(|word| names.get(word).copied())
        };
        let mut owners = Self::default();
        for consumer in consumers {
            let owner = by_address.get(consumer.peer_host.trim_start_matches("::ffff:")).copied().flatten();
            match owner.or_else(|| by_name(consumer.connection_name.as_deref()?)) {
                Some(pod) => owners.by_pod.entry(pod).or_default().push(consumer),
                None => owners.strangers.push(consumer),
            }
        }
        owners
    }

    pub fn of(&self, worker: &Worker) -> &[&'a Consumer] {
        self.by_pod.get(&*worker.name).map_or(&[], Vec::as_slice)
    }

    /// It has only just started, and no consumer can be its own.
    pub fn may_yet_subscribe(&self, worker: &Worker) -> bool {
        worker.is_fresh && self.of(worker).is_empty() && self.strangers.is_empty()
    }
}
