use std::sync::Arc;

use leveret_queue::QueueId;
use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::refusal::{check_name_length, check_text_length};
use crate::snapshot::Snapshot;
use crate::store::Store;
use crate::{
    Binding, Change, Command, Destination, Effect, ExchangeId, Limit, Name, NodeId, Outcome, Permissions,
    Queue, Refusal, User,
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
    /// Returns the ids, which it will never give out.
    pub fn skip_queue_ids(&mut self, count: u64) -> std::ops::Range<QueueId> {
        let first = self.next_queue_id;
        self.next_queue_id.0 += count;
        first..self.next_queue_id
    }

    pub fn next_queue_id(&self) -> QueueId {
        self.next_queue_id
    }

    pub fn queue(&self, vhost: &str, name: &str) -> Option<&Arc<Queue>> {
        self.store.queue(vhost, name)
    }

    pub fn queue_by_id(&self, id: QueueId) -> Option<&Arc<Queue>> {
        self.store.queues.get(&id)
    }

    pub fn queues(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.store.queues.values()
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
            Command::DeleteVhost { name, if_no_queues } => self.delete_vhost(name, *if_no_queues),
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
            Command::PlaceQueue { id, members } => Ok(self.place_queue(*id, members)),
            Command::DescribeVhost(vhost) => self.describe_vhost(vhost),
            Command::SetLimit { limit, of, value } => self.set_limit(*limit, of, *value),
            Command::PutTopicPermissions(granted) => self.put_topic_permissions(granted),
            Command::DeleteTopicPermissions { vhost, user, exchange } => {
                Ok(self.delete_topic_permissions(vhost, user, exchange.as_ref()))
            }
            Command::PutPolicy(policy) => self.put_policy(policy),
            Command::DeletePolicy { vhost, name, operator } => {
                Ok(self.delete_policy(vhost, (*operator, name.clone())))
            }
            Command::SetShovel { key, definition } => self.set_shovel(key, definition.as_ref()),
            Command::ClaimShovel { key, from, to } => Ok(self.claim_shovel(key, *from, *to)),
            Command::MarkShovel { key, definition, bookmark } => {
                Ok(self.mark_shovel(key, definition, *bookmark))
            }
            Command::SetGlobalParameter { name, json } => self.set_global_parameter(name, json.as_ref()),
        }
    }

    fn set_global_parameter(&self, name: &Name, json: Option<&String>) -> Result<Decision, Refusal> {
        check_name_length("parameter", name)?;
        check_text_length("a parameter's value", json.map_or(0, String::len))?;
        let change = Change::GlobalParameterSet { name: name.clone(), json: json.cloned() };
        Ok(Decision::set(self.store.global_parameters.get(name), json, change))
    }

    fn put_user(&self, user: &User) -> Result<Decision, Refusal> {
        check_name_length("user", &user.name)?;
        if *user.name == *crate::SHOVEL_USER {
            return Err(Refusal::new(
                crate::Cause::Invalid,
                format!("the user name '{}' is reserved", user.name),
            ));
        }
        Ok(Decision::put(self.store.users.get(&user.name), user, Change::UserPut))
    }

    fn delete_user(&self, name: &Name) -> Decision {
        let granted = self.store.vhosts.values().filter_map(|vhost| vhost.permissions.get(name).cloned());
        let topics = self
            .store
            .vhosts
            .keys()
            .flat_map(|vhost| self.delete_topic_permissions(vhost, name, None).changes);
        let limits = Limit::ALL
            .into_iter()
            .filter(|limit| !limit.is_of_vhost() && self.store.limit(*limit, name).is_some());
        let limits = limits.map(|limit| Change::LimitSet { limit, of: name.clone(), value: None });
        let user = self.store.users.contains_key(name).then(|| Change::UserDeleted(name.clone()));
        Decision::new(
            Effect::Deleted,
            granted.map(Change::PermissionsDeleted).chain(topics).chain(limits).chain(user),
        )
    }

    fn put_permissions(&self, permissions: &Permissions) -> Result<Decision, Refusal> {
        let vhost = self.store.vhost(&permissions.vhost)?;
        self.store.user(&permissions.user)?;
        Ok(Decision::put(vhost.permissions.get(&permissions.user), permissions, Change::PermissionsPut))
    }

    fn bind(&self, binding: &Binding) -> Result<Decision, Refusal> {
        let binding = binding.canonical()?;
        let vhost = self.store.vhost(&binding.vhost)?;
        let source = vhost.exchanges.get(&binding.source);
        binding.check_ends(source, vhost.has(&binding.destination))?;
        if let Destination::Queue(name) = &binding.destination {
            vhost.queues[name].check_not_for_delays()?;
        }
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
