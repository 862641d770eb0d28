//! Exclusive queues and their bindings. They die with their connection, so they are never logged.

use std::sync::Arc;

use imbl::OrdSet;
use leveret_queue::QueueId;
use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::store::Store;
use crate::{Binding, Catalog, Change, Effect, NodeId, Queue, Refusal};

/// A connection, unique in the cluster and over restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ConnectionId {
    pub node: NodeId,
    pub boot: u64,
    pub number: u64,
}

/// A step of the exclusive layer. Repeating one changes nothing. A peer applies it only once it has
/// applied as much of the log as the sender had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExclusiveCommand {
    Declare(Arc<Queue>),
    Delete(QueueId),
    Bind(QueueId, Binding),
    Unbind(QueueId, Binding),
    /// Deletes all of a connection's queues.
    ConnectionClosed(ConnectionId),
    /// Deletes all of a node's queues.
    NodeLost(NodeId),
}

#[derive(Clone, Default)]
pub(crate) struct Exclusive {
    pub store: Store,
    by_connection: OrdSet<(ConnectionId, QueueId)>,
}

impl Exclusive {
    pub fn commit(&mut self, change: &Change) {
        self.store.commit(change);
        let entry = |queue: &Queue| (queue.exclusive.expect("the queue is exclusive"), queue.id);
        match change {
            Change::QueueCreated(queue) => drop(self.by_connection.insert(entry(queue))),
            Change::QueueDeleted(queue) => drop(self.by_connection.remove(&entry(queue))),
            _ => {}
        }
    }

    pub fn decide(&self, catalog: &Catalog, command: &ExclusiveCommand) -> Result<Decision, Refusal> {
        match command {
            ExclusiveCommand::Declare(queue) => self.declare(catalog, queue),
            ExclusiveCommand::Delete(id) => Ok(self.remove(self.store.queues.get(id)).about(*id)),
            ExclusiveCommand::Bind(id, binding) => {
                let binding = binding.canonical()?;
                let source = catalog.store.exchange(&binding.vhost, &binding.source);
                binding.check_ends(source, self.store.queues.contains_key(id))?;
                let is_new = !self.store.vhost(&binding.vhost)?.bindings.contains(&binding);
                Ok(Decision::new(Effect::Created, is_new.then_some(Change::ExclusiveBindingCreated(binding))))
            }
            ExclusiveCommand::Unbind(id, binding) => {
                let binding = binding.canonical()?;
                let exists = self.store.queues.contains_key(id)
                    && self.store.vhost(&binding.vhost)?.bindings.contains(&binding);
                Ok(Decision::new(Effect::Deleted, exists.then_some(Change::ExclusiveBindingDeleted(binding))))
            }
            ExclusiveCommand::ConnectionClosed(connection) => {
                Ok(self.remove(self.of_connection(*connection)))
            }
            ExclusiveCommand::NodeLost(node) => Ok(self.remove(self.of_node(*node))),
        }
    }

    fn declare(&self, catalog: &Catalog, queue: &Arc<Queue>) -> Result<Decision, Refusal> {
        let vhost = catalog.store.vhost(&queue.vhost)?;
        if vhost.queues.contains_key(&queue.name) {
            return Err(queue.object().locked());
        }
        let rival = self.store.queue(&queue.vhost, &queue.name);
        match rival {
            Some(rival) if rival.id == queue.id => return Ok(Decision::unchanged().about(queue.id)),
            // When two nodes give out one name at once, all agree that the lower node keeps it.
            Some(rival) if rival.members <= queue.members => return Err(queue.object().locked()),
            _ => {}
        }
        // A policy may have changed since its node planned it.
        let queue = &queue.governed_by(&vhost.policies).unwrap_or_else(|| queue.clone());
        let changes = self.remove(rival).changes.into_iter().chain([Change::QueueCreated(queue.clone())]);
        Ok(Decision::new(Effect::Created, changes).about(queue.id))
    }

    fn remove<'a>(&self, queues: impl IntoIterator<Item = &'a Arc<Queue>>) -> Decision {
        Decision::new(Effect::Deleted, queues.into_iter().flat_map(|queue| self.store.queue_removal(queue)))
    }

    /// What must go from this layer before a change of the logged one, which always wins.
    pub fn displaced_by(&self, logged: &Change) -> Vec<Change> {
        match logged {
            Change::QueueCreated(queue) => self.remove(self.store.queue(&queue.vhost, &queue.name)).changes,
            Change::ExchangeDeleted(exchange) => {
                let bindings = self.store.vhosts[&exchange.vhost].bindings.starting_at(&exchange.name);
                bindings.cloned().map(Change::ExclusiveBindingDeleted).collect()
            }
            Change::VhostDeleted(name) => self.remove(self.store.vhosts[name].queues.values()).changes,
            _ => Vec::new(),
        }
    }

    pub fn of_connection(&self, connection: ConnectionId) -> impl Iterator<Item = &Arc<Queue>> {
        self.between(connection, connection)
    }

    pub fn of_node(&self, node: NodeId) -> impl Iterator<Item = &Arc<Queue>> {
        let bound = |extreme| ConnectionId { node, boot: extreme, number: extreme };
        self.between(bound(0), bound(u64::MAX))
    }

    fn between(&self, first: ConnectionId, last: ConnectionId) -> impl Iterator<Item = &Arc<Queue>> {
        let entries = self.by_connection.range((first, QueueId(0))..=(last, QueueId(u64::MAX)));
        entries.map(|(_, id)| &self.store.queues[id])
    }
}
