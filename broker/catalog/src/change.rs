use std::sync::Arc;

use leveret_queue::QueueId;
use serde::{Deserialize, Serialize};

use crate::{Binding, Exchange, Name, Permissions, Queue, User};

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
    /// The record changed: its settings, or only its owner or the differences.
    QueueConfigured(Arc<Queue>),
    QueueDeleted(Arc<Queue>),
    BindingCreated(Arc<Binding>),
    BindingDeleted(Arc<Binding>),
    /// A binding to an exclusive queue.
    ExclusiveBindingCreated(Arc<Binding>),
    ExclusiveBindingDeleted(Arc<Binding>),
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

    pub fn unchanged() -> Self {
        Self::new(Effect::Unchanged, [])
    }

    pub fn about(mut self, queue: QueueId) -> Self {
        self.outcome.queue = Some(queue);
        self
    }
}
