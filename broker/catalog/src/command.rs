use leveret_queue::{NodeId, QueueId};
use serde::{Deserialize, Serialize};

use crate::{
    Binding, DeclareExchange, DeclareQueue, ExchangeId, ManageExchange, ManageQueue, Name, Permissions, User,
};

/// An entry of the catalog's log. Deleting, releasing or unbinding what does not exist succeeds.
/// Variants are stored by position, so a new one goes last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// Makes the vhost with its default and `amq.*` exchanges.
    PutVhost {
        name: Name,
    },
    DeleteVhost {
        name: Name,
    },
    PutUser(User),
    DeleteUser {
        name: Name,
    },
    PutPermissions(Permissions),
    DeletePermissions {
        vhost: Name,
        user: Name,
    },
    DeclareQueue(DeclareQueue),
    ManageQueue(ManageQueue),
    ReleaseQueue {
        vhost: Name,
        name: Name,
        owner: Name,
    },
    /// Whether the queue is empty or unused is for the queue itself to say, beforehand.
    DeleteQueue(Deletion<QueueId>),
    DeclareExchange(DeclareExchange),
    ManageExchange(ManageExchange),
    ReleaseExchange {
        vhost: Name,
        name: Name,
        owner: Name,
    },
    /// To a client, an exchange is in use while a binding starts at it; to its owner, also if one ends there.
    DeleteExchange {
        deletion: Deletion<ExchangeId>,
        if_unused: bool,
    },
    /// Notes that an auto-delete exchange got its first binding from an exclusive queue.
    MarkBound {
        vhost: Name,
        name: Name,
        id: ExchangeId,
    },
    Bind(Binding),
    Unbind(Binding),
    /// Deletes the node's queues that are not durable.
    NodeStarted {
        node: NodeId,
    },
}

/// Which queue or exchange to delete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deletion<Id> {
    pub vhost: Name,
    pub name: Name,
    /// If given, a successor of the same name is left alone.
    pub id: Option<Id>,
    /// If given, the deletion is refused unless this is the object's owner.
    pub owner: Option<Name>,
}
