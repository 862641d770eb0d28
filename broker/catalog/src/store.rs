use std::sync::Arc;

use imbl::OrdMap;
use leveret_queue::QueueId;

use crate::binding::Bindings;
use crate::policy::Policies;
use crate::{
    Cause, Change, Destination, Exchange, Limit, Name, Permissions, Queue, Refusal, TopicPermissions, User,
    Vhost,
};

/// The records of one layer, in persistent ordered maps.
#[derive(Clone, Debug, Default)]
pub(crate) struct Store {
    pub vhosts: OrdMap<Name, Arc<Contents>>,
    pub users: OrdMap<Name, Arc<User>>,
    pub queues: OrdMap<QueueId, Arc<Queue>>,
    pub limits: OrdMap<(Limit, Name), u64>,
    pub global_parameters: OrdMap<Name, String>,
    pub shovels: OrdMap<crate::ShovelKey, crate::Shovel>,
}

/// What one vhost holds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub record: Arc<Vhost>,
    pub policies: Policies,
    /// By user, then exchange.
    pub topic_permissions: OrdMap<(Name, Name), Arc<TopicPermissions>>,
    /// By user.
    pub permissions: OrdMap<Name, Arc<Permissions>>,
    pub exchanges: OrdMap<Name, Arc<Exchange>>,
    pub queues: OrdMap<Name, Arc<Queue>>,
    pub bindings: Bindings,
}

impl Contents {
    pub fn has(&self, destination: &Destination) -> bool {
        match destination {
            Destination::Queue(name) => self.queues.contains_key(name),
            Destination::Exchange(name) => self.exchanges.contains_key(name),
        }
    }
}

impl Store {
    pub fn vhost(&self, name: &str) -> Result<&Contents, Refusal> {
        self.vhost_if_any(name).ok_or_else(|| Refusal::no_vhost(name))
    }

    pub fn vhost_if_any(&self, name: &str) -> Option<&Contents> {
        self.vhosts.get(name).map(Arc::as_ref)
    }

    pub fn user(&self, name: &str) -> Result<&Arc<User>, Refusal> {
        self.users.get(name).ok_or_else(|| Refusal::new(Cause::NotFound, format!("no user '{name}'")))
    }

    pub fn queue(&self, vhost: &str, name: &str) -> Option<&Arc<Queue>> {
        self.vhosts.get(vhost)?.queues.get(name)
    }

    pub fn exchange(&self, vhost: &str, name: &str) -> Option<&Arc<Exchange>> {
        self.vhosts.get(vhost)?.exchanges.get(name)
    }

    pub fn commit(&mut self, change: &Change) {
        match change {
            Change::VhostCreated(name) => {
                let record = Arc::new(Vhost::named(name.clone()));
                self.vhosts.insert(name.clone(), Arc::new(Contents { record, ..Contents::default() }));
            }
            Change::VhostDescribed(vhost) => self.edit(&vhost.name).record = vhost.clone(),
            Change::LimitSet { limit, of, value } => set(&mut self.limits, (*limit, of.clone()), *value),
            Change::ShovelSet { key, shovel } => set(&mut self.shovels, key.clone(), shovel.clone()),
            Change::GlobalParameterSet { name, json } => {
                set(&mut self.global_parameters, name.clone(), json.clone())
            }
            Change::TopicPermissionsPut(granted) => {
                self.edit(&granted.vhost).topic_permissions.insert(granted.key(), granted.clone());
            }
            Change::TopicPermissionsDeleted(granted) => {
                self.edit(&granted.vhost).topic_permissions.remove(&granted.key());
            }
            Change::PolicyPut(policy) => {
                self.edit(&policy.vhost).policies.insert(policy.key(), policy.clone());
            }
            Change::PolicyDeleted(policy) => drop(self.edit(&policy.vhost).policies.remove(&policy.key())),
            Change::VhostDeleted(name) => drop(self.vhosts.remove(name)),
            Change::UserPut(user) => drop(self.users.insert(user.name.clone(), user.clone())),
            Change::UserDeleted(name) => drop(self.users.remove(name)),
            Change::PermissionsPut(granted) => {
                self.edit(&granted.vhost).permissions.insert(granted.user.clone(), granted.clone());
            }
            Change::PermissionsDeleted(granted) => {
                drop(self.edit(&granted.vhost).permissions.remove(&granted.user))
            }
            Change::ExchangeCreated(exchange) | Change::ExchangeConfigured(exchange) => {
                self.edit(&exchange.vhost).exchanges.insert(exchange.name.clone(), exchange.clone());
            }
            Change::ExchangeDeleted(exchange) => {
                drop(self.edit(&exchange.vhost).exchanges.remove(&exchange.name))
            }
            Change::QueueCreated(queue) | Change::QueueConfigured(queue) => {
                self.edit(&queue.vhost).queues.insert(queue.name.clone(), queue.clone());
                self.queues.insert(queue.id, queue.clone());
            }
            Change::QueueDeleted(queue) => {
                self.edit(&queue.vhost).queues.remove(&queue.name);
                self.queues.remove(&queue.id);
            }
            Change::BindingCreated(binding) | Change::ExclusiveBindingCreated(binding) => {
                self.edit(&binding.vhost).bindings.insert(binding);
            }
            Change::BindingDeleted(binding) | Change::ExclusiveBindingDeleted(binding) => {
                self.edit(&binding.vhost).bindings.remove(binding);
            }
        }
    }

    fn edit(&mut self, vhost: &str) -> &mut Contents {
        Arc::make_mut(self.vhosts.get_mut(vhost).expect("a vhost outlives what it holds"))
    }

    /// The changes that delete a queue of this layer, with its bindings.
    pub fn queue_removal(&self, queue: &Arc<Queue>) -> impl Iterator<Item = Change> {
        let unbound =
            if queue.exclusive.is_some() { Change::ExclusiveBindingDeleted } else { Change::BindingDeleted };
        let bindings = self.vhosts[&queue.vhost].bindings.ending_at(Destination::Queue(queue.name.clone()));
        bindings.cloned().map(unbound).chain([Change::QueueDeleted(queue.clone())])
    }
}

fn set<K: Ord + Clone, V: Clone>(map: &mut OrdMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}
