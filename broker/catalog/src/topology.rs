use std::sync::Arc;

use imbl::OrdMap;
use leveret_amqp::TableRef;
use leveret_queue::QueueId;
use leveret_routing::Table;

use crate::exclusive::Exclusive;
use crate::{
    Binding, Catalog, Change, Command, ConnectionId, Deletion, Destination, Exchange, ExclusiveCommand, Name,
    NodeId, Outcome, Queue, Refusal, Route, User, snapshot,
};

/// Both layers and their routing tables. A clone costs O(1), and never sees later edits.
#[derive(Clone, Default)]
pub struct Topology {
    pub(crate) catalog: Catalog,
    pub(crate) exclusive: Exclusive,
    tables: OrdMap<Name, Table<QueueId>>,
}

/// Editing. Each of these appends what it changed, in either layer, to `changes`.
impl Topology {
    /// Applies an entry of the log. The result is the [`Catalog`]'s alone.
    pub fn apply(&mut self, command: &Command, changes: &mut Vec<Change>) -> Result<Outcome, Refusal> {
        let mut logged = Vec::new();
        let outcome = self.catalog.apply(command, &mut logged)?;
        self.follow(logged, changes);
        Ok(outcome)
    }

    /// Replaces the logged layer with a snapshot.
    pub fn restore(&mut self, catalog: Catalog, changes: &mut Vec<Change>) {
        let logged = snapshot::changes_between(&self.catalog.store, &catalog.store);
        self.catalog = catalog;
        self.follow(logged, changes);
    }

    pub fn apply_exclusive(
        &mut self,
        command: &ExclusiveCommand,
        changes: &mut Vec<Change>,
    ) -> Result<Outcome, Refusal> {
        let decision = self.exclusive.decide(&self.catalog, command)?;
        self.commit_exclusive(decision.changes, changes);
        Ok(decision.outcome)
    }

    fn follow(&mut self, logged: Vec<Change>, changes: &mut Vec<Change>) {
        for change in logged {
            self.commit_exclusive(self.exclusive.displaced_by(&change), changes);
            if matches!(change, Change::VhostCreated(_) | Change::VhostDeleted(_)) {
                self.exclusive.commit(&change);
            }
            self.index(&change);
            changes.push(change);
        }
    }

    fn commit_exclusive(&mut self, exclusive: Vec<Change>, changes: &mut Vec<Change>) {
        for change in exclusive {
            self.exclusive.commit(&change);
            self.index(&change);
            changes.push(change);
        }
    }

    fn index(&mut self, change: &Change) {
        let tables = &mut self.tables;
        match change {
            Change::VhostCreated(name) => drop(tables.insert(name.clone(), Table::default())),
            Change::VhostDeleted(name) => drop(tables.remove(name)),
            Change::ExchangeCreated(exchange) | Change::ExchangeConfigured(exchange) => {
                tables[&exchange.vhost].put_exchange(
                    &exchange.name,
                    exchange.kind,
                    exchange.alternate.clone(),
                );
            }
            Change::ExchangeDeleted(exchange) => tables[&exchange.vhost].remove_exchange(&exchange.name),
            Change::QueueCreated(queue) => tables[&queue.vhost].add_queue(&queue.name, queue.id),
            Change::QueueDeleted(queue) => tables[&queue.vhost].remove_queue(&queue.name),
            Change::BindingCreated(binding) | Change::ExclusiveBindingCreated(binding) => {
                let Binding { vhost, source, destination, routing_key, arguments } = &**binding;
                tables[vhost].bind(source, destination, routing_key, arguments);
            }
            Change::BindingDeleted(binding) | Change::ExclusiveBindingDeleted(binding) => {
                let Binding { vhost, source, destination, routing_key, arguments } = &**binding;
                tables[vhost].unbind(source, destination, routing_key, arguments);
            }
            Change::QueueConfigured(_)
            | Change::UserPut(_)
            | Change::UserDeleted(_)
            | Change::PermissionsPut(_)
            | Change::PermissionsDeleted(_) => {}
        }
    }
}

/// Auto-delete exchanges, whose fate depends on both layers.
impl Topology {
    /// What to log after these changes, before answering the request that made them. Applying those
    /// commands can call for more.
    pub fn follow_ups(&self, changes: &[Change]) -> Vec<Command> {
        let mut sources: Vec<_> = changes
            .iter()
            .filter_map(|change| match change {
                Change::BindingDeleted(binding)
                | Change::ExclusiveBindingCreated(binding)
                | Change::ExclusiveBindingDeleted(binding) => self.exchange(&binding.vhost, &binding.source),
                _ => None,
            })
            .filter(|exchange| exchange.auto_delete)
            .collect();
        sources.sort_by_key(|exchange| exchange.id);
        sources.dedup_by_key(|exchange| exchange.id);
        let commands = sources.into_iter().filter_map(|exchange| match self.is_source(exchange) {
            false => Some(auto_deletion(exchange)),
            true if exchange.was_bound => None,
            true => Some(Command::MarkBound {
                vhost: exchange.vhost.clone(),
                name: exchange.name.clone(),
                id: exchange.id,
            }),
        });
        commands.collect()
    }

    /// Deletions of the auto-delete exchanges whose last bindings went in a crash.
    pub fn abandoned_exchanges(&self) -> Vec<Command> {
        let abandoned = self.exchanges().filter(|exchange| exchange.was_bound && !self.is_source(exchange));
        abandoned.map(|exchange| auto_deletion(exchange)).collect()
    }

    /// Whether a binding of either layer starts at the exchange.
    pub(crate) fn is_source(&self, exchange: &Exchange) -> bool {
        [&self.catalog.store, &self.exclusive.store]
            .iter()
            .any(|layer| layer.vhosts[&exchange.vhost].bindings.starting_at(&exchange.name).next().is_some())
    }
}

fn auto_deletion(exchange: &Exchange) -> Command {
    let (vhost, name) = (exchange.vhost.clone(), exchange.name.clone());
    Command::DeleteExchange {
        deletion: Deletion { vhost, name, id: Some(exchange.id), owner: None },
        if_unused: true,
    }
}

/// Reading. Listings are in order of vhost and then name.
impl Topology {
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Fills `route` for a message with these routing keys: its own, then any from `CC` and `BCC`.
    /// Returns whether the exchange exists.
    #[must_use]
    #[inline]
    pub fn route(
        &self,
        vhost: &str,
        exchange: &[u8],
        keys: &[&[u8]],
        headers: TableRef<'_>,
        route: &mut Route,
    ) -> bool {
        route.clear();
        self.tables.get(vhost).is_some_and(|table| table.route(exchange, keys, headers, route))
    }

    pub fn vhosts(&self) -> impl Iterator<Item = &Name> {
        self.catalog.store.vhosts.keys()
    }

    pub fn check_vhost(&self, name: &str) -> Result<(), Refusal> {
        self.catalog.store.vhost(name).map(drop)
    }

    pub fn users(&self) -> impl Iterator<Item = &Arc<User>> {
        self.catalog.store.users.values()
    }

    pub fn user(&self, name: &str) -> Option<&Arc<User>> {
        self.catalog.store.users.get(name)
    }

    pub fn exchanges(&self) -> impl Iterator<Item = &Arc<Exchange>> {
        self.catalog.store.vhosts.values().flat_map(|vhost| vhost.exchanges.values())
    }

    pub fn exchange(&self, vhost: &str, name: &str) -> Option<&Arc<Exchange>> {
        self.catalog.store.exchange(vhost, name)
    }

    /// The logged queues, then the exclusive ones.
    pub fn queues(&self) -> impl Iterator<Item = &Arc<Queue>> {
        let vhosts = self.catalog.store.vhosts.values().chain(self.exclusive.store.vhosts.values());
        vhosts.flat_map(|vhost| vhost.queues.values())
    }

    pub fn queue(&self, vhost: &str, name: &str) -> Option<&Arc<Queue>> {
        self.catalog.store.queue(vhost, name).or_else(|| self.exclusive.store.queue(vhost, name))
    }

    pub fn queue_by_id(&self, id: QueueId) -> Option<&Arc<Queue>> {
        self.catalog.store.queues.get(&id).or_else(|| self.exclusive.store.queues.get(&id))
    }

    pub fn exclusive_queues(&self, connection: ConnectionId) -> impl Iterator<Item = &Arc<Queue>> {
        self.exclusive.of_connection(connection)
    }

    /// The logged bindings.
    pub fn bindings(&self) -> impl Iterator<Item = &Arc<Binding>> {
        self.catalog.store.vhosts.values().flat_map(|vhost| vhost.bindings.iter())
    }

    /// The commands that give a peer all of this node's exclusive queues and their bindings.
    pub fn exclusive_commands(&self, node: NodeId) -> impl Iterator<Item = ExclusiveCommand> {
        self.exclusive.of_node(node).flat_map(|queue| {
            let bindings = &self.exclusive.store.vhosts[&queue.vhost].bindings;
            let bindings = bindings.ending_at(Destination::Queue(queue.name.clone()));
            let binds = bindings.map(|binding| ExclusiveCommand::Bind(queue.id, Binding::clone(binding)));
            [ExclusiveCommand::Declare(queue.clone())].into_iter().chain(binds)
        })
    }
}
