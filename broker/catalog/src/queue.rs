use std::sync::Arc;

use leveret_amqp::{FieldTable, FieldValue};
use leveret_queue::{QueueId, Settings};
use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::policy::Policies;
use crate::queue_arguments::{self, TYPE};
use crate::store::Contents;
use crate::terms::{Declaration, Existing, check_table};
use crate::{
    Applied, Catalog, Cause, Change, Command, ConnectionId, Deletion, Difference, Effect, Name, NodeId,
    Object, QueueKind, Refusal, Terms, policy_keys,
};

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
    pub policies: Applied,
    /// What the arguments in force and the policies mean.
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
    /// For a new queue that names no type, and is durable and neither exclusive nor auto-delete,
    /// unless its vhost has a default.
    pub default_kind: QueueKind,
    /// Where a new queue goes. A classic queue takes only the first.
    pub members: Vec<NodeId>,
}

/// Creates, adopts or edits a queue for an owner, who names its type in `x-queue-type`. An edit may
/// turn a classic queue into a quorum queue, which keeps its members until it is placed again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManageQueue {
    pub owner: Name,
    pub queue: DeclareQueue,
}

impl Queue {
    pub fn object(&self) -> Object<'_> {
        Object::queue(&self.vhost, &self.name)
    }

    /// How many members its arguments ask for.
    pub fn group_size(&self) -> Option<usize> {
        queue_arguments::group_size(self.terms.in_force())
    }

    /// The command that deletes this queue, and no successor of its name.
    pub fn deletion(&self) -> Command {
        let (vhost, name) = (self.vhost.clone(), self.name.clone());
        Command::DeleteQueue(Deletion { vhost, name, id: Some(self.id), owner: None })
    }

    /// The queue under these policies, if they change it.
    pub(crate) fn governed_by(&self, policies: &Policies) -> Option<Arc<Self>> {
        let policies = Applied::find(policies, &self.name, Some(self.kind));
        (policies != self.policies && !self.settings.delays).then(|| {
            Self { policies, ..self.clone() }.settled().expect("arguments and policies were checked")
        })
    }

    /// Works out the settings.
    fn settled(mut self) -> Result<Arc<Self>, Refusal> {
        let read = |table| queue_arguments::settings(self.object(), self.kind, self.auto_delete, table);
        check_table(self.object(), self.terms.in_force())?;
        // The arguments must hold by themselves, since a policy can go.
        let mut settings = read(self.terms.in_force())?;
        if !self.policies.definition.is_empty() {
            settings =
                read(&policy_keys::overlay(self.terms.in_force(), &self.policies.definition, self.kind))?;
        }
        self.settings = settings;
        Ok(Arc::new(self))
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
        Existing {
            object: self.object(),
            properties,
            compared: queue_arguments::compared(self.kind).collect(),
        }
    }

    fn with_terms(&self, terms: Terms, effect: Effect) -> Result<Decision, Refusal> {
        if terms == self.terms {
            return Ok(Decision::unchanged().about(self.id));
        }
        let queue = Self { terms, ..self.clone() }.settled()?;
        Ok(Decision::new(effect, [Change::QueueConfigured(queue)]).about(self.id))
    }
}

impl DeclareQueue {
    /// A durable queue. The node fills in the default kind and the members.
    pub fn durable(vhost: Name, name: Name, arguments: FieldTable) -> Self {
        Self {
            vhost,
            name,
            server_named: false,
            durable: true,
            auto_delete: false,
            arguments,
            default_kind: QueueKind::Classic,
            members: Vec::new(),
        }
    }

    pub(crate) fn object(&self) -> Object<'_> {
        Object::queue(&self.vhost, &self.name)
    }

    pub(crate) fn check_name(&self) -> Result<(), Refusal> {
        if self.server_named { Ok(()) } else { self.object().check_name() }
    }

    fn declaration(&self, exclusive: bool) -> Result<Declaration, Refusal> {
        check_table(self.object(), &self.arguments)?;
        let kind = queue_arguments::kind(self.object(), &self.arguments)?;
        let mut arguments = self.arguments.clone();
        arguments.remove(TYPE.as_bytes());
        Ok(Declaration {
            properties: properties(self.durable && !exclusive, self.auto_delete, kind),
            arguments,
        })
    }

    fn kind(&self, vhost: &Contents, exclusive: bool) -> Result<QueueKind, Refusal> {
        let obstacles = [
            (self.auto_delete, "auto-delete"),
            (exclusive, "exclusive-owner"),
            (!self.durable, "non-durable"),
        ];
        let obstacle = obstacles.into_iter().find_map(|(holds, property)| holds.then_some(property));
        match (queue_arguments::kind(self.object(), &self.arguments)?, obstacle) {
            (Some(QueueKind::Quorum | QueueKind::Stream), Some(property)) => Err(Refusal::new(
                Cause::Invalid,
                format!("invalid property '{property}' for {}", self.object()),
            )),
            (Some(kind), _) => Ok(kind),
            (None, Some(_)) => Ok(QueueKind::Classic),
            (None, None) => Ok(vhost.record.default_kind.unwrap_or(self.default_kind)),
        }
    }

    pub(crate) fn new_queue(
        &self,
        vhost: &Contents,
        id: QueueId,
        exclusive: Option<ConnectionId>,
        owner: Option<&Name>,
    ) -> Result<Arc<Queue>, Refusal> {
        let kind = self.kind(vhost, exclusive.is_some())?;
        let Declaration { arguments, .. } = self.declaration(exclusive.is_some())?;
        let policies = Applied::find(&vhost.policies, &self.name, Some(kind));
        let members = match (exclusive, kind) {
            (Some(connection), _) => vec![connection.node],
            (None, QueueKind::Classic) => self.members.iter().copied().take(1).collect(),
            (None, _) => self.members.clone(),
        };
        let terms = match owner {
            Some(owner) => Terms::of_owner(owner, &arguments),
            None => Terms::of_client(arguments),
        };
        let (vhost, name, auto_delete) = (self.vhost.clone(), self.name.clone(), self.auto_delete);
        let durable = self.durable && exclusive.is_none();
        let settings = Settings::default();
        Queue { id, vhost, name, kind, durable, auto_delete, exclusive, members, terms, policies, settings }
            .settled()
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
        let vhost = self.store.vhost(&declare.vhost)?;
        // It cannot be undone, so it takes an edit by the owner: an adoption may name the type by default.
        if queue.kind == QueueKind::Classic
            && queue.terms.owner() == Some(owner)
            && queue_arguments::kind(declare.object(), &declare.arguments)? == Some(QueueKind::Quorum)
        {
            let kind = declare.kind(vhost, false)?;
            let policies = Applied::find(&vhost.policies, &queue.name, Some(kind));
            let mut converted = Queue { kind, policies, ..Queue::clone(queue) };
            converted.terms =
                queue.terms.managed(&converted.existing(), owner, &declare.declaration(false)?)?.0;
            return Ok(Decision::new(Effect::Updated, [Change::QueueConfigured(converted.settled()?)])
                .about(queue.id));
        }
        let (terms, effect) = queue.terms.managed(&queue.existing(), owner, &declare.declaration(false)?)?;
        queue.with_terms(terms, effect)
    }

    fn declared_queue(&self, declare: &DeclareQueue) -> Result<Option<&Arc<Queue>>, Refusal> {
        declare.check_name()?;
        let found = self.store.vhost(&declare.vhost)?.queues.get(&declare.name);
        found.map(|queue| queue.check_not_for_delays().map(|()| queue)).transpose()
    }

    fn create_queue(&self, declare: &DeclareQueue, owner: Option<&Name>) -> Result<Decision, Refusal> {
        let vhost = self.store.vhost(&declare.vhost)?;
        self.store.check_room_for(declare.object(), vhost.queues.len())?;
        let queue = declare.new_queue(vhost, self.next_queue_id, None, owner)?;
        Ok(Decision::new(Effect::Created, [Change::QueueCreated(queue)]).about(self.next_queue_id))
    }

    pub(crate) fn place_queue(&self, id: QueueId, members: &[NodeId]) -> Decision {
        let moved = self.store.queues.get(&id).filter(|queue| queue.members != members);
        let placed = moved.map(|queue| Arc::new(Queue { members: members.to_vec(), ..Queue::clone(queue) }));
        Decision::new(Effect::Updated, placed.map(Change::QueueConfigured))
    }

    pub(crate) fn release_queue(&self, vhost: &str, name: &str, owner: &Name) -> Result<Decision, Refusal> {
        let Some(queue) = self.store.queue(vhost, name) else { return Ok(Decision::unchanged()) };
        queue.with_terms(queue.terms.released(queue.object(), owner)?, Effect::Updated)
    }

    pub(crate) fn delete_queue(&self, deletion: &Deletion<QueueId>) -> Result<Decision, Refusal> {
        let Deletion { vhost, name, id, owner } = deletion;
        let found = self.store.queue(vhost, name).filter(|queue| id.is_none_or(|id| id == queue.id));
        let Some(queue) = found else { return Ok(Decision::unchanged()) };
        queue.check_not_for_delays()?;
        queue.terms.check_owner(queue.object(), owner.as_ref())?;
        Ok(Decision::new(Effect::Deleted, self.store.queue_removal(queue)).about(queue.id))
    }
}

fn properties(durable: bool, auto_delete: bool, kind: Option<QueueKind>) -> FieldTable {
    let kind = kind.map(|kind| (TYPE, FieldValue::from(kind.name())));
    [("durable", durable.into()), ("auto_delete", auto_delete.into())].into_iter().chain(kind).collect()
}
