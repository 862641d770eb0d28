//! Reading a [`Topology`]. Listings are in order of vhost and then name, the logged layer first.

use std::sync::Arc;

use leveret_queue::QueueId;

use crate::store::Contents;
use crate::{
    Binding, ConnectionId, Destination, Exchange, Limit, Name, Permissions, Policy, Queue, Refusal,
    TopicPermissions, Topology, User, Vhost,
};

impl Topology {
    fn logged(&self) -> impl Iterator<Item = &Contents> {
        self.catalog.store.vhosts.values().map(Arc::as_ref)
    }

    fn both_layers(&self) -> impl Iterator<Item = &Contents> {
        self.logged().chain(self.exclusive.store.vhosts.values().map(Arc::as_ref))
    }

    fn layers_of<'a>(&'a self, vhost: &str) -> impl Iterator<Item = &'a Contents> + use<'a> {
        [&self.catalog.store, &self.exclusive.store]
            .map(|layer| layer.vhost_if_any(vhost))
            .into_iter()
            .flatten()
    }

    pub fn vhosts(&self) -> impl Iterator<Item = &Name> {
        self.catalog.store.vhosts.keys()
    }

    pub fn vhost(&self, name: &str) -> Option<&Arc<Vhost>> {
        Some(&self.catalog.store.vhost_if_any(name)?.record)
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

    pub fn permissions(&self) -> impl Iterator<Item = &Arc<Permissions>> {
        self.logged().flat_map(|vhost| vhost.permissions.values())
    }

    pub fn permissions_of(&self, vhost: &str, user: &str) -> Option<&Arc<Permissions>> {
        self.catalog.store.vhost_if_any(vhost)?.permissions.get(user)
    }

    pub fn topic_permissions(&self) -> impl Iterator<Item = &Arc<TopicPermissions>> {
        self.logged().flat_map(|vhost| vhost.topic_permissions.values())
    }

    /// A limit of the vhost or the user with this name.
    pub fn limit(&self, limit: Limit, of: &str) -> Option<u64> {
        self.catalog.store.limit(limit, of)
    }

    pub fn limits(&self) -> impl Iterator<Item = (Limit, &Name, u64)> {
        self.catalog.store.limits.iter().map(|((limit, of), value)| (*limit, of, *value))
    }

    /// Operator policies too.
    pub fn policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.logged().flat_map(|vhost| vhost.policies.values())
    }

    pub fn policy(&self, vhost: &str, name: &str, operator: bool) -> Option<&Arc<Policy>> {
        self.catalog.store.vhost_if_any(vhost)?.policies.get(&(operator, name.into()))
    }

    /// Each name with its JSON.
    pub fn global_parameters(&self) -> impl Iterator<Item = (&Name, &str)> {
        self.catalog.store.global_parameters.iter().map(|(name, json)| (name, json.as_str()))
    }

    pub fn global_parameter(&self, name: &str) -> Option<&str> {
        self.catalog.store.global_parameters.get(name).map(String::as_str)
    }

    pub fn exchanges(&self) -> impl Iterator<Item = &Arc<Exchange>> {
        self.logged().flat_map(|vhost| vhost.exchanges.values())
    }

    pub fn exchanges_in<'a>(&'a self, vhost: &str) -> impl Iterator<Item = &'a Arc<Exchange>> + use<'a> {
        self.layers_of(vhost).flat_map(|layer| layer.exchanges.values())
    }

    pub fn exchange(&self, vhost: &str, name: &str) -> Option<&Arc<Exchange>> {
        self.catalog.store.exchange(vhost, name)
    }

    pub fn queues(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.both_layers().flat_map(|layer| layer.queues.values())
    }

    pub fn queues_in<'a>(&'a self, vhost: &str) -> impl Iterator<Item = &'a Arc<Queue>> + use<'a> {
        self.layers_of(vhost).flat_map(|layer| layer.queues.values())
    }

    pub fn queue_count_in(&self, vhost: &str) -> usize {
        self.layers_of(vhost).map(|layer| layer.queues.len()).sum()
    }

    pub fn queue(&self, vhost: &str, name: &str) -> Option<&Arc<Queue>> {
        self.catalog.store.queue(vhost, name).or_else(|| self.exclusive.store.queue(vhost, name))
    }

    pub fn queue_by_id(&self, id: QueueId) -> Option<&Arc<Queue>> {
        self.catalog.queue_by_id(id).or_else(|| self.exclusive.store.queues.get(&id))
    }

    pub fn exclusive_queues(&self, connection: ConnectionId) -> impl Iterator<Item = &Arc<Queue>> {
        self.exclusive.of_connection(connection)
    }

    /// The logged bindings alone.
    pub fn bindings(&self) -> impl Iterator<Item = &Arc<Binding>> {
        self.logged().flat_map(|vhost| vhost.bindings.iter())
    }

    pub fn bindings_in<'a>(&'a self, vhost: &str) -> impl Iterator<Item = &'a Arc<Binding>> + use<'a> {
        self.layers_of(vhost).flat_map(|layer| layer.bindings.iter())
    }

    pub fn bindings_from<'a>(
        &'a self,
        vhost: &str,
        exchange: &str,
    ) -> impl Iterator<Item = &'a Arc<Binding>> + use<'a> {
        let source = Name::from(exchange);
        self.layers_of(vhost).flat_map(move |layer| layer.bindings.starting_at(&source))
    }

    pub fn bindings_to<'a>(
        &'a self,
        vhost: &str,
        destination: Destination,
    ) -> impl Iterator<Item = &'a Arc<Binding>> + use<'a> {
        self.layers_of(vhost).flat_map(move |layer| layer.bindings.ending_at(destination.clone()))
    }
}
