use std::sync::Arc;

use leveret_amqp::{FieldTable, FieldValue};
use leveret_queue::{QueueId, Settings};
use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::queue_arguments::{self, COMPARED, TYPE};
use crate::terms::{Declaration, Existing};
use crate::{
    Catalog, Cause, Change, ConnectionId, Deletion, Difference, Effect, Name, NodeId, Object, Refusal, Terms,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueKind {
    Classic,
    Quorum,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub id: QueueId,
    pub vhost: Name,
    pub name: Name,
    pub kind: QueueKind,
    /// Never so for an exclusive queue.
    pub durable: bool,
    pub auto_delete: bool,
    pub exclusive: Option<ConnectionId>,
    /// The nodes that hold it: one for a classic queue.
    pub members: Vec<NodeId>,
    /// Its arguments, which leave out `x-queue-type`.
    pub terms: Terms,
    /// What the arguments in force mean.
    pub settings: Settings,
}

/// A client's `queue.declare`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeclareQueue {
    pub vhost: Name,
    pub name: Name,
    /// The broker chose the name, so it may start with `amq.`.
    pub server_named: bool,
    pub durable: bool,
    pub auto_delete: bool,
    pub arguments: FieldTable,
    /// For a new queue that names no type, and is durable and neither exclusive nor auto-delete.
    pub default_kind: QueueKind,
    /// Where a new queue goes. A classic queue takes only the first.
    pub members: Vec<NodeId>,
}

/// Creates, adopts or edits a queue for an owner, who names its type in `x-queue-type`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManageQueue {
    pub owner: Name,
    pub queue: DeclareQueue,
}

impl QueueKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Quorum => "quorum",
        }
    }
}

impl Queue {
    pub fn object(&self) -> Object<'_> {
        Object::queue(&self.vhost, &self.name)
    }

    pub fn differences(&self) -> Vec<Difference> {
        let mut differences = self.terms.differences(&self.existing().properties);
        for difference in differences.iter_mut().filter(|difference| difference.setting == TYPE) {
            difference.setting = "type".to_owned();
        }
        differences
    }

    pub(crate) fn redeclare(&self, declare: &DeclareQueue, exclusive: bool) -> Result<Decision, Refusal> {
        let declaration = declare.declaration(exclusive)?;
        if self.terms.owner().is_some() {
            // What the owner overrules now comes into force if the owner drops it.
            queue_arguments::settings(self.object(), self.kind, self.auto_delete, &declaration.arguments)?;
        }
        self.with_terms(self.terms.redeclared(&self.existing(), declaration)?, Effect::Updated)
    }

    fn existing(&self) -> Existing<'_> {
        let properties = properties(self.durable, self.auto_delete, Some(self.kind));
        Existing { object: self.object(), properties, compared: COMPARED }
    }

    fn with_terms(&self, terms: Terms, effect: Effect) -> Result<Decision, Refusal> {
        if terms == self.terms {
            return Ok(Decision::unchanged().about(self.id));
        }
        let settings =
            queue_arguments::settings(self.object(), self.kind, self.auto_delete, terms.in_force())?;
        let queue = Arc::new(Self { terms, settings, ..self.clone() });
        Ok(Decision::new(effect, [Change::QueueConfigured(queue)]).about(self.id))
    }
}

impl DeclareQueue {
    pub(crate) fn object(&self) -> Object<'_> {
        Object::queue(&self.vhost, &self.name)
    }

    pub(crate) fn check_name(&self) -> Result<(), Refusal> {
        if self.server_named { Ok(()) } else { self.object().check_name() }
    }

    fn declaration(&self, exclusive: bool) -> Result<Declaration, Refusal> {
        let kind = queue_arguments::kind(self.object(), &self.arguments)?;
        let mut arguments = self.arguments.clone();
        arguments.remove(TYPE.as_bytes());
        Ok(Declaration {
            properties: properties(self.durable && !exclusive, self.auto_delete, kind),
            arguments,
        })
    }

    fn kind(&self, exclusive: bool) -> Result<QueueKind, Refusal> {
        let obstacles = [
            (self.auto_delete, "auto-delete"),
            (exclusive, "exclusive-owner"),
            (!self.durable, "non-durable"),
        ];
        let obstacle = obstacles.into_iter().find_map(|(holds, property)| holds.then_some(property));
        match (queue_arguments::kind(self.object(), &self.arguments)?, obstacle) {
            (Some(QueueKind::Quorum), Some(property)) => Err(Refusal::new(
                Cause::Invalid,
                format!("invalid property '{property}' for {}", self.object()),
            )),
            (Some(kind), _) => Ok(kind),
            (None, Some(_)) => Ok(QueueKind::Classic),
            (None, None) => Ok(self.default_kind),
        }
    }

    pub(crate) fn new_queue(
        &self,
        id: QueueId,
        exclusive: Option<ConnectionId>,
        owner: Option<&Name>,
    ) -> Result<Arc<Queue>, Refusal> {
        let kind = self.kind(exclusive.is_some())?;
        let Declaration { arguments, .. } = self.declaration(exclusive.is_some())?;
        let settings = queue_arguments::settings(self.object(), kind, self.auto_delete, &arguments)?;
        let members = match (exclusive, kind) {
            (Some(connection), _) => vec![connection.node],
            (None, QueueKind::Classic) => self.members.iter().copied().take(1).collect(),
            (None, QueueKind::Quorum) => self.members.clone(),
        };
        let terms = match owner {
            Some(owner) => Terms::of_owner(owner, &arguments),
            None => Terms::of_client(arguments),
        };
        let (vhost, name, auto_delete) = (self.vhost.clone(), self.name.clone(), self.auto_delete);
        let durable = self.durable && exclusive.is_none();
        Ok(Arc::new(Queue {
            id,
            vhost,
            name,
            kind,
            durable,
            auto_delete,
            exclusive,
            members,
            terms,
            settings,
        }))
    }
}

impl Catalog {
    pub(crate) fn declare_queue(&self, declare: &DeclareQueue) -> Result<Decision, Refusal> {
        match self.declared_queue(declare)? {
            Some(queue) => queue.redeclare(declare, false),
            None => self.create_queue(declare, None),
        }
    }

    pub(crate) fn manage_queue(&self, manage: &ManageQueue) -> Result<Decision, Refusal> {
        let ManageQueue { owner, queue: declare } = manage;
        let Some(queue) = self.declared_queue(declare)? else {
            return self.create_queue(declare, Some(owner));
        };
        let (terms, effect) = queue.terms.managed(&queue.existing(), owner, &declare.declaration(false)?)?;
        queue.with_terms(terms, effect)
    }

    fn declared_queue(&self, declare: &DeclareQueue) -> Result<Option<&Arc<Queue>>, Refusal> {
        declare.check_name()?;
        Ok(self.store.vhost(&declare.vhost)?.queues.get(&declare.name))
    }

    fn create_queue(&self, declare: &DeclareQueue, owner: Option<&Name>) -> Result<Decision, Refusal> {
        let queue = declare.new_queue(self.next_queue_id, None, owner)?;
        Ok(Decision::new(Effect::Created, [Change::QueueCreated(queue)]).about(self.next_queue_id))
    }

    pub(crate) fn release_queue(&self, vhost: &str, name: &str, owner: &Name) -> Result<Decision, Refusal> {
        let Some(queue) = self.store.queue(vhost, name) else { return Ok(Decision::unchanged()) };
        queue.with_terms(queue.terms.released(queue.object(), owner)?, Effect::Updated)
    }

    pub(crate) fn delete_queue(&self, deletion: &Deletion<QueueId>) -> Result<Decision, Refusal> {
        let Deletion { vhost, name, id, owner } = deletion;
        let found = self.store.queue(vhost, name).filter(|queue| id.is_none_or(|id| id == queue.id));
        let Some(queue) = found else { return Ok(Decision::unchanged()) };
        queue.terms.check_owner(queue.object(), owner.as_ref())?;
        Ok(Decision::new(Effect::Deleted, self.store.queue_removal(queue)).about(queue.id))
    }
}

fn properties(durable: bool, auto_delete: bool, kind: Option<QueueKind>) -> FieldTable {
    let kind = kind.map(|kind| (TYPE, FieldValue::from(kind.name())));
    [("durable", durable.into()), ("auto_delete", auto_delete.into())].into_iter().chain(kind).collect()
}
