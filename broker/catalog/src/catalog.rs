use std::sync::Arc;

use leveret_queue::QueueId;
use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::refusal::check_name_length;
use crate::snapshot::{self, Snapshot};
use crate::store::Store;
use crate::{
    Binding, Cause, Change, Command, Effect, ExchangeId, Name, NodeId, Outcome, Permissions, Refusal, User,
    exchange,
};

/// The logged layer. It starts with no vhost and no user, clones in O(1), and serializes as its snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Snapshot", from = "Snapshot")]
pub struct Catalog {
    pub(crate) store: Store,
    pub(crate) next_queue_id: QueueId,
    pub(crate) next_exchange_id: ExchangeId,
}

impl Default for Catalog {
    fn default() -> Self {
        Self { store: Store::default(), next_queue_id: QueueId(1), next_exchange_id: ExchangeId(1) }
    }
}

impl Catalog {
    /// Ids count up and are never reused: a lower one that is not in the catalog was deleted.
    pub fn next_queue_id(&self) -> QueueId {
        self.next_queue_id
    }

    /// Applies a command, and appends what it changed. A refused command changes nothing.
    pub fn apply(&mut self, command: &Command, changes: &mut Vec<Change>) -> Result<Outcome, Refusal> {
        let mut decision = self.decide(command)?;
        for change in &decision.changes {
            self.store.commit(change);
            match change {
                Change::QueueCreated(queue) => self.next_queue_id = QueueId(queue.id.0 + 1),
                Change::ExchangeCreated(exchange) => self.next_exchange_id = ExchangeId(exchange.id.0 + 1),
                _ => {}
            }
        }
        changes.append(&mut decision.changes);
        Ok(decision.outcome)
    }

    pub(crate) fn decide(&self, command: &Command) -> Result<Decision, Refusal> {
        match command {
            Command::PutVhost { name } => self.put_vhost(name),
            Command::DeleteVhost { name } => Ok(self.delete_vhost(name)),
            Command::PutUser(user) => self.put_user(user),
            Command::DeleteUser { name } => Ok(self.delete_user(name)),
            Command::PutPermissions(permissions) => self.put_permissions(permissions),
            Command::DeletePermissions { vhost, user } => {
                let granted = self.store.vhosts.get(vhost).and_then(|vhost| vhost.permissions.get(user));
                Ok(Decision::new(Effect::Deleted, granted.cloned().map(Change::PermissionsDeleted)))
            }
            Command::DeclareQueue(declare) => self.declare_queue(declare),
            Command::ManageQueue(manage) => self.manage_queue(manage),
            Command::ReleaseQueue { vhost, name, owner } => self.release_queue(vhost, name, owner),
            Command::DeleteQueue(deletion) => self.delete_queue(deletion),
            Command::DeclareExchange(declare) => self.declare_exchange(declare),
            Command::ManageExchange(manage) => self.manage_exchange(manage),
            Command::ReleaseExchange { vhost, name, owner } => self.release_exchange(vhost, name, owner),
            Command::DeleteExchange { deletion, if_unused } => self.delete_exchange(deletion, *if_unused),
            Command::MarkBound { vhost, name, id } => {
                let exchange = self.store.exchange(vhost, name).filter(|exchange| exchange.id == *id);
                Ok(Decision::new(Effect::Updated, exchange.and_then(|exchange| exchange.first_bound())))
            }
            Command::Bind(binding) => self.bind(binding),
            Command::Unbind(binding) => self.unbind(binding),
            Command::NodeStarted { node } => Ok(self.node_started(*node)),
        }
    }

    fn put_vhost(&self, name: &Name) -> Result<Decision, Refusal> {
        check_name_length("vhost", name)?;
        if self.store.vhosts.contains_key(name) {
            return Ok(Decision::unchanged());
        }
        let exchanges = exchange::built_in(name, self.next_exchange_id).map(Change::ExchangeCreated);
        Ok(Decision::new(Effect::Created, [Change::VhostCreated(name.clone())].into_iter().chain(exchanges)))
    }

    fn delete_vhost(&self, name: &Name) -> Decision {
        let mut without = self.store.clone();
        without.vhosts.remove(name);
        Decision::new(Effect::Deleted, snapshot::changes_between(&self.store, &without))
    }

    fn put_user(&self, user: &User) -> Result<Decision, Refusal> {
        check_name_length("user", &user.name)?;
        Ok(put(self.store.users.get(&user.name), user, Change::UserPut))
    }

    fn delete_user(&self, name: &Name) -> Decision {
        let granted = self.store.vhosts.values().filter_map(|vhost| vhost.permissions.get(name).cloned());
        let user = self.store.users.contains_key(name).then(|| Change::UserDeleted(name.clone()));
        Decision::new(Effect::Deleted, granted.map(Change::PermissionsDeleted).chain(user))
    }

    fn put_permissions(&self, permissions: &Permissions) -> Result<Decision, Refusal> {
        let vhost = self.store.vhost(&permissions.vhost)?;
        if !self.store.users.contains_key(&permissions.user) {
            return Err(Refusal::new(Cause::NotFound, format!("no user '{}'", permissions.user)));
        }
        Ok(put(vhost.permissions.get(&permissions.user), permissions, Change::PermissionsPut))
    }

    fn bind(&self, binding: &Binding) -> Result<Decision, Refusal> {
        let binding = binding.canonical()?;
        let vhost = self.store.vhost(&binding.vhost)?;
        let source = vhost.exchanges.get(&binding.source);
        binding.check_ends(source, vhost.has(&binding.destination))?;
        if vhost.bindings.contains(&binding) {
            return Ok(Decision::unchanged());
        }
        let mark = source.and_then(|source| source.first_bound());
        Ok(Decision::new(Effect::Created, mark.into_iter().chain([Change::BindingCreated(binding)])))
    }

    fn unbind(&self, binding: &Binding) -> Result<Decision, Refusal> {
        let binding = binding.canonical()?;
        let exists =
            self.store.vhosts.get(&binding.vhost).is_some_and(|vhost| vhost.bindings.contains(&binding));
        Ok(Decision::new(Effect::Deleted, exists.then_some(Change::BindingDeleted(binding))))
    }

    fn node_started(&self, node: NodeId) -> Decision {
        let lost = self.store.queues.values().filter(|queue| !queue.durable && queue.members.contains(&node));
        Decision::new(Effect::Deleted, lost.flat_map(|queue| self.store.queue_removal(queue)))
    }
}

fn put<T: Clone + PartialEq>(old: Option<&Arc<T>>, new: &T, change: fn(Arc<T>) -> Change) -> Decision {
    let effect = if old.is_some() { Effect::Updated } else { Effect::Created };
    Decision::new(effect, (old.map(Arc::as_ref) != Some(new)).then(|| change(Arc::new(new.clone()))))
}
