use std::sync::Arc;

use imbl::OrdMap;
use leveret_queue::QueueId;

use crate::binding::Bindings;
use crate::{Change, Destination, Exchange, Name, Permissions, Queue, Refusal, User};

/// The records of one layer, in persistent ordered maps.
#[derive(Clone, Debug, Default)]
pub(crate) struct Store {
    pub vhosts: OrdMap<Name, Arc<Vhost>>,
    pub users: OrdMap<Name, Arc<User>>,
    pub queues: OrdMap<QueueId, Arc<Queue>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Vhost {
    /// By user.
    pub permissions: OrdMap<Name, Arc<Permissions>>,
    pub exchanges: OrdMap<Name, Arc<Exchange>>,
    pub queues: OrdMap<Name, Arc<Queue>>,
    pub bindings: Bindings,
}

impl Vhost {
    pub fn has(&self, destination: &Destination) -> bool {
        match destination {
            Destination::Queue(name) => self.queues.contains_key(name),
            Destination::Exchange(name) => self.exchanges.contains_key(name),
        }
    }
}

impl Store {
    pub fn vhost(&self, name: &str) -> Result<&Vhost, Refusal> {
        self.vhosts.get(name).map(Arc::as_ref).ok_or_else(|| Refusal::no_vhost(name))
    }

    pub fn queue(&self, vhost: &str, name: &str) -> Option<&Arc<Queue>> {
        self.vhosts.get(vhost)?.queues.get(name)
    }

    pub fn exchange(&self, vhost: &str, name: &str) -> Option<&Arc<Exchange>> {
        self.vhosts.get(vhost)?.exchanges.get(name)
    }

    pub fn commit(&mut self, change: &Change) {
        match change {
            Change::VhostCreated(name) => drop(self.vhosts.insert(name.clone(), Arc::default())),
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

    fn edit(&mut self, vhost: &str) -> &mut Vhost {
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
