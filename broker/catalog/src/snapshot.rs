use std::sync::Arc;

use imbl::OrdMap;
use leveret_queue::QueueId;
use serde::{Deserialize, Serialize};

use crate::store::{Store, Vhost};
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
    let empty = Arc::new(Vhost::default());
    let mut changes = Vec::new();
    for (name, vhost) in &old.vhosts {
        let successor = new.vhosts.get(name);
        deletions(vhost, successor.unwrap_or(&empty), &mut changes);
        changes.extend(successor.is_none().then(|| Change::VhostDeleted(name.clone())));
    }
    let gone = old.users.keys().filter(|name| !new.users.contains_key(*name));
    changes.extend(gone.cloned().map(Change::UserDeleted));
    changes.extend(differing(&new.users, &old.users).map(|(user, _)| Change::UserPut(user)));
    for (name, vhost) in &new.vhosts {
        let predecessor = old.vhosts.get(name);
        changes.extend(predecessor.is_none().then(|| Change::VhostCreated(name.clone())));
        additions(predecessor.unwrap_or(&empty), vhost, &mut changes);
    }
    changes
}

fn deletions(old: &Vhost, new: &Vhost, changes: &mut Vec<Change>) {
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
    let revoked = old.permissions.values().filter(|granted| !new.permissions.contains_key(&granted.user));
    changes.extend(revoked.cloned().map(Change::PermissionsDeleted));
}

fn additions(old: &Vhost, new: &Vhost, changes: &mut Vec<Change>) {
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

/// Each record of `these` that `those` lacks or has otherwise, with what `those` has.
fn differing<'a, T: PartialEq>(
    these: &'a OrdMap<Name, Arc<T>>,
    those: &'a OrdMap<Name, Arc<T>>,
) -> impl Iterator<Item = (Arc<T>, Option<&'a Arc<T>>)> {
    let pairs = these.iter().map(|(name, record)| (record, those.get(name)));
    pairs.filter(|(record, other)| Some(*record) != *other).map(|(record, other)| (record.clone(), other))
}

/// A binding of `this` is the same one in `that` only if neither of its ends was made anew.
fn is_in_both(binding: &Arc<Binding>, this: &Vhost, that: &Vhost) -> bool {
    let same_exchange = |name: &Name| this.exchanges[name].id == that.exchanges[name].id;
    that.bindings.contains(binding)
        && same_exchange(&binding.source)
        && match &binding.destination {
            Destination::Queue(name) => this.queues[name].id == that.queues[name].id,
            Destination::Exchange(name) => same_exchange(name),
        }
}
