//! Evens out the nodes' shares of the replicated queues. A classic queue stays with its clients' node.

use std::sync::Arc;

use leveret_catalog::Queue;
use leveret_queue::NodeId;

use super::{Registry, Stage};

impl Registry {
    /// It waits until the cluster is whole and has stopped changing.
    pub(super) fn balance_if_due(&mut self) {
        if self.is_uneven && self.members.values().all(|it| it.stage == Stage::Active && !it.is_fenced) {
            self.is_uneven = false;
            while self.spread_replicas() {}
            self.spread_leaders();
        }
    }

    /// Moves at most one replica of each queue to a node with fewer. Returns whether any moved.
    fn spread_replicas(&mut self) -> bool {
        let before = self.revision;
        for queue in self.staying_queues().iter().filter(|queue| queue.kind.is_replicated()) {
            self.place(queue, |registry| {
                let load =
                    |nodes: &[NodeId]| nodes.iter().map(|node| registry.members[node].held).sum::<i64>();
                let without =
                    |gone: &NodeId| queue.members.iter().copied().filter(|node| node != gone).collect();
                let choices = queue.members.iter().map(|gone| registry.fill(queue, without(gone), None));
                choices.min_by_key(|members| load(members)).filter(|it| load(it) < load(&queue.members))
            });
        }
        self.revision != before
    }

    pub(super) fn spread_leaders(&mut self) {
        for queue in &self.staying_queues() {
            self.place(queue, |registry| {
                let mut members = queue.members.clone();
                members.sort_by_key(|node| registry.members[node].led);
                Some(members).filter(|members| members.first() != queue.members.first())
            });
        }
    }

    /// Those that have no member on its way out.
    fn staying_queues(&self) -> Vec<Arc<Queue>> {
        let is_staying = |queue: &&Arc<Queue>| queue.members.iter().all(|node| self.is_staying(*node));
        self.catalog.queues().filter(is_staying).cloned().collect()
    }
}
