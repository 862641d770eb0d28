use std::collections::BTreeSet;

use imbl::OrdMap;
use leveret_queue::QueueId;
use leveret_routing::Table;

use crate::exclusive::Exclusive;
use crate::{
    Binding, Catalog, Change, Command, Destination, Exchange, ExclusiveCommand, Name, NodeId, Outcome,
    Refusal, Route, Subject, snapshot,
};

/// Both layers and their routing tables. A clone costs O(1), and never sees later edits.
#[derive(Clone, Default)]
pub struct Topology {
    pub(crate) catalog: Catalog,
    pub(crate) exclusive: Exclusive,
    tables: OrdMap<Name, Table<QueueId>>,
    node: Option<NodeId>,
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
        let mut governed = BTreeSet::new();
        for change in logged {
            if let Change::PolicyPut(policy) | Change::PolicyDeleted(policy) = &change {
                governed.insert(policy.vhost.clone());
            }
            self.commit_exclusive(self.exclusive.displaced_by(&change), changes);
            if matches!(change, Change::VhostCreated(_) | Change::VhostDeleted(_)) {
                self.exclusive.commit(&change);
            }
            self.index(&change);
            changes.push(change);
        }
        for name in governed {
            if let Some(vhost) = self.catalog.store.vhost_if_any(&name) {
                self.commit_exclusive(
                    self.exclusive.store.vhosts[&name].governed_by(&vhost.policies),
                    changes,
                );
            }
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
                tables[&exchange.vhost].put_exchange(&exchange.name, exchange.kind, exchange.rules.clone());
            }
            Change::ExchangeDeleted(exchange) => tables[&exchange.vhost].remove_exchange(&exchange.name),
            Change::QueueCreated(queue) => match queue.delays_for() {
                Some(exchange) => tables[&queue.vhost].set_delay_queue(exchange, queue.id),
                None => tables[&queue.vhost].add_queue(&queue.name, queue.id),
            },
            Change::QueueDeleted(queue) => tables[&queue.vhost].remove_queue(&queue.name),
            Change::BindingCreated(binding) | Change::ExclusiveBindingCreated(binding) => {
                let Binding { vhost, source, destination, routing_key, arguments } = &**binding;
                tables[vhost].bind(source, destination, routing_key, arguments);
            }
            Change::BindingDeleted(binding) | Change::ExclusiveBindingDeleted(binding) => {
                let Binding { vhost, source, destination, routing_key, arguments } = &**binding;
                tables[vhost].unbind(source, destination, routing_key, arguments);
            }
            _ => {}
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
            false => Some(exchange.deletion(true)),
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
        abandoned.map(|exchange| exchange.deletion(true)).collect()
    }

    /// Whether a binding of either layer starts at the exchange.
    pub(crate) fn is_source(&self, exchange: &Exchange) -> bool {
        self.bindings_from(&exchange.vhost, &exchange.name).next().is_some()
    }
}

impl Topology {
    /// An empty topology that knows which queues are local. The default takes all to be.
    pub fn for_node(node: NodeId) -> Self {
        Self { node: Some(node), ..Self::default() }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Fills `route` for a message with these routing keys: its own, then any from `CC` and `BCC`.
    /// Returns whether the exchange exists.
    #[must_use]
    #[inline]
    pub fn route<'a>(
        &self,
        vhost: &str,
        exchange: &[u8],
        keys: &[&[u8]],
        subject: impl Into<Subject<'a>>,
        route: &mut Route,
    ) -> bool {
        route.clear();
        let is_local = |id| {
            self.node.zip(self.queue_by_id(id)).is_none_or(|(node, queue)| queue.members.contains(&node))
        };
        self.tables
            .get(vhost)
            .is_some_and(|table| table.route(exchange, keys, subject.into(), &is_local, route))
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
