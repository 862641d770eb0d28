use std::sync::Arc;

use leveret_queue::QueueId;
use serde::{Deserialize, Serialize};

use crate::{Binding, Exchange, Limit, Name, Permissions, Policy, Queue, TopicPermissions, User, Vhost};

/// One step from one state to the next. Nothing is created before what it refers to, or deleted after.
/// Snapshots store variants by position, so a new one goes last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    VhostCreated(Name),
    VhostDeleted(Name),
    UserPut(Arc<User>),
    UserDeleted(Name),
    PermissionsPut(Arc<Permissions>),
    PermissionsDeleted(Arc<Permissions>),
    ExchangeCreated(Arc<Exchange>),
    ExchangeConfigured(Arc<Exchange>),
    ExchangeDeleted(Arc<Exchange>),
    QueueCreated(Arc<Queue>),
    /// The record changed: its settings, or only its members, its owner or the differences.
    QueueConfigured(Arc<Queue>),
    QueueDeleted(Arc<Queue>),
    BindingCreated(Arc<Binding>),
    BindingDeleted(Arc<Binding>),
    /// A binding to an exclusive queue.
    ExclusiveBindingCreated(Arc<Binding>),
    ExclusiveBindingDeleted(Arc<Binding>),
    VhostDescribed(Arc<Vhost>),
    LimitSet {
        limit: Limit,
        of: Name,
        value: Option<u64>,
    },
    TopicPermissionsPut(Arc<TopicPermissions>),
    TopicPermissionsDeleted(Arc<TopicPermissions>),
    /// What it does to queues and exchanges follows as changes of their own.
    PolicyPut(Arc<Policy>),
    PolicyDeleted(Arc<Policy>),
    GlobalParameterSet {
        name: Name,
        json: Option<String>,
    },
    ShovelSet {
        key: crate::ShovelKey,
        shovel: Option<crate::Shovel>,
    },
}

/// The answer to a command that was not refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub effect: Effect,
    /// The queue that was declared, managed or deleted.
    pub queue: Option<QueueId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    Created,
    /// The object had no owner, or another.
    Adopted,
    Updated,
    Deleted,
    Unchanged,
}

/// What a command would do. Deciding alters nothing, so a refusal leaves no trace.
pub(crate) struct Decision {
    pub outcome: Outcome,
    pub changes: Vec<Change>,
}

impl Decision {
    /// With no changes, the effect is [`Effect::Unchanged`].
    pub fn new(effect: Effect, changes: impl IntoIterator<Item = Change>) -> Self {
        let changes = Vec::from_iter(changes);
        let effect = if changes.is_empty() { Effect::Unchanged } else { effect };
        Self { outcome: Outcome { effect, queue: None }, changes }
    }

    pub fn put<T: Clone + PartialEq>(old: Option<&Arc<T>>, new: &T, change: fn(Arc<T>) -> Change) -> Self {
        Self::set(old.map(Arc::as_ref), Some(new), change(Arc::new(new.clone())))
    }

    /// Makes the change if the two values differ.
    pub fn set<T: PartialEq>(old: Option<T>, new: Option<T>, change: Change) -> Self {
        let effect = match (&old, &new) {
            (_, None) => Effect::Deleted,
            (None, _) => Effect::Created,
            _ => Effect::Updated,
        };
        Self::new(effect, (old != new).then_some(change))
    }

    pub fn unchanged() -> Self {
        Self::new(Effect::Unchanged, [])
    }

    pub fn about(mut self, queue: QueueId) -> Self {
        self.outcome.queue = Some(queue);
        self
    }
}
