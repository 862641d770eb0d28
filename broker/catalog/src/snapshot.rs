use std::sync::Arc;

use imbl::OrdMap;
use leveret_queue::QueueId;
use serde::{Deserialize, Serialize};

use crate::store::{Contents, Store};
use crate::{Binding, Catalog, Change, Destination, ExchangeId, Name};

/// A catalog, as the changes that build it from nothing.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    next_queue_id: QueueId,
    next_exchange_id: ExchangeId,
    contents: Vec<Change>,
}

impl From<Catalog> for Snapshot {
    fn from(Catalog { store, next_queue_id, next_exchange_id }: Catalog) -> Self {
        Self { next_queue_id, next_exchange_id, contents: changes_between(&Store::default(), &store) }
    }
}

impl From<Snapshot> for Catalog {
    fn from(Snapshot { next_queue_id, next_exchange_id, contents }: Snapshot) -> Self {
        let mut store = Store::default();
        contents.iter().for_each(|change| store.commit(change));
        Self { store, next_queue_id, next_exchange_id }
    }
}

/// The changes that lead from one state of the logged layer to another.
pub(crate) fn changes_between(old: &Store, new: &Store) -> Vec<Change> {
    let empty = Arc::new(Contents::default());
    let lifted = gone(&old.limits, &new.limits).map(|(key, _)| key.clone());
    let mut changes: Vec<_> = lifted.map(|(limit, of)| Change::LimitSet { limit, of, value: None }).collect();
    changes.extend(
        gone(&old.shovels, &new.shovels).map(|(key, _)| Change::ShovelSet { key: key.clone(), shovel: None }),
    );
    for (name, vhost) in &old.vhosts {
        let successor = new.vhosts.get(name);
        deletions(vhost, successor.unwrap_or(&empty), &mut changes);
        changes.extend(successor.is_none().then(|| Change::VhostDeleted(name.clone())));
    }
    changes.extend(gone(&old.users, &new.users).map(|(name, _)| Change::UserDeleted(name.clone())));
    changes.extend(differing(&new.users, &old.users).map(|(user, _)| Change::UserPut(user)));
    for (name, vhost) in &new.vhosts {
        let predecessor = old.vhosts.get(name);
        changes.extend(predecessor.is_none().then(|| Change::VhostCreated(name.clone())));
        additions(predecessor.unwrap_or(&empty), vhost, &mut changes);
    }
    let limits = new.limits.iter().filter(|(key, value)| old.limits.get(*key) != Some(value));
    changes.extend(limits.map(|((limit, of), value)| Change::LimitSet {
        limit: *limit,
        of: of.clone(),
        value: Some(*value),
    }));
    let shovels = new.shovels.iter().filter(|(key, shovel)| old.shovels.get(*key) != Some(shovel));
    changes.extend(
        shovels.map(|(key, shovel)| Change::ShovelSet { key: key.clone(), shovel: Some(shovel.clone()) }),
    );
    let (before, after) = (&old.global_parameters, &new.global_parameters);
    for name in gone(before, after).map(|(name, _)| name).chain(after.keys()) {
        if before.get(name) != after.get(name) {
            changes.push(Change::GlobalParameterSet { name: name.clone(), json: after.get(name).cloned() });
        }
    }
    changes
}

fn deletions(old: &Contents, new: &Contents, changes: &mut Vec<Change>) {
    let bindings = old.bindings.iter().filter(|binding| !is_in_both(binding, old, new));
    changes.extend(bindings.cloned().map(Change::BindingDeleted));
    for (queue, successor) in differing(&old.queues, &new.queues) {
        if successor.is_none_or(|successor| successor.id != queue.id) {
            changes.push(Change::QueueDeleted(queue));
        }
    }
    for (exchange, successor) in differing(&old.exchanges, &new.exchanges) {
        if successor.is_none_or(|successor| successor.id != exchange.id) {
            changes.push(Change::ExchangeDeleted(exchange));
        }
    }
    changes.extend(
        gone(&old.permissions, &new.permissions).map(|(_, old)| Change::PermissionsDeleted(old.clone())),
    );
    let topics = gone(&old.topic_permissions, &new.topic_permissions);
    changes.extend(topics.map(|(_, old)| Change::TopicPermissionsDeleted(old.clone())));
    changes.extend(gone(&old.policies, &new.policies).map(|(_, old)| Change::PolicyDeleted(old.clone())));
}

fn additions(old: &Contents, new: &Contents, changes: &mut Vec<Change>) {
    changes.extend((new.record != old.record).then(|| Change::VhostDescribed(new.record.clone())));
    changes.extend(differing(&new.policies, &old.policies).map(|(policy, _)| Change::PolicyPut(policy)));
    let topics = differing(&new.topic_permissions, &old.topic_permissions);
    changes.extend(topics.map(|(granted, _)| Change::TopicPermissionsPut(granted)));
    changes.extend(
        differing(&new.permissions, &old.permissions).map(|(granted, _)| Change::PermissionsPut(granted)),
    );
    changes.extend(differing(&new.exchanges, &old.exchanges).map(|(exchange, before)| match before {
        Some(before) if before.id == exchange.id => Change::ExchangeConfigured(exchange),
        _ => Change::ExchangeCreated(exchange),
    }));
    changes.extend(differing(&new.queues, &old.queues).map(|(queue, before)| match before {
        Some(before) if before.id == queue.id => Change::QueueConfigured(queue),
        _ => Change::QueueCreated(queue),
    }));
    let bindings = new.bindings.iter().filter(|binding| !is_in_both(binding, new, old));
    changes.extend(bindings.cloned().map(Change::BindingCreated));
}

fn gone<'a, K: Ord, V>(old: &'a OrdMap<K, V>, new: &'a OrdMap<K, V>) -> impl Iterator<Item = (&'a K, &'a V)> {
    old.iter().filter(|(key, _)| !new.contains_key(*key))
}

/// Each record of `these` that `those` lacks or has otherwise, with what `those` has.
fn differing<'a, K: Ord, T: PartialEq>(
    these: &'a OrdMap<K, Arc<T>>,
    those: &'a OrdMap<K, Arc<T>>,
) -> impl Iterator<Item = (Arc<T>, Option<&'a Arc<T>>)> {
    let pairs = these.iter().map(|(name, record)| (record, those.get(name)));
    pairs.filter(|(record, other)| Some(*record) != *other).map(|(record, other)| (record.clone(), other))
}

/// A binding of `this` is the same one in `that` only if neither of its ends was made anew.
fn is_in_both(binding: &Arc<Binding>, this: &Contents, that: &Contents) -> bool {
    let same_exchange = |name: &Name| this.exchanges[name].id == that.exchanges[name].id;
    that.bindings.contains(binding)
        && same_exchange(&binding.source)
        && match &binding.destination {
            Destination::Queue(name) => this.queues[name].id == that.queues[name].id,
            Destination::Exchange(name) => same_exchange(name),
        }
}
