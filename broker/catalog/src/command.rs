use leveret_queue::{NodeId, QueueId};
use serde::{Deserialize, Serialize};

use crate::{
    Binding, DeclareExchange, DeclareQueue, ExchangeId, Limit, ManageExchange, ManageQueue, Name,
    Permissions, Policy, TopicPermissions, User, Vhost,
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
        /// The queues of delayed exchanges do not count.
        if_no_queues: bool,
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
    /// Records which nodes hold a queue.
    PlaceQueue {
        id: QueueId,
        members: Vec<NodeId>,
    },
    /// Makes the vhost too, if it is missing.
    DescribeVhost(Vhost),
    /// Sets or lifts a limit of the vhost or the user with this name.
    SetLimit {
        limit: Limit,
        of: Name,
        value: Option<u64>,
    },
    PutTopicPermissions(TopicPermissions),
    /// With no exchange, for all.
    DeleteTopicPermissions {
        vhost: Name,
        user: Name,
        exchange: Option<Name>,
    },
    PutPolicy(Policy),
    DeletePolicy {
        vhost: Name,
        name: Name,
        operator: bool,
    },
    /// The catalog keeps the text, and gives it no meaning.
    SetGlobalParameter {
        name: Name,
        json: Option<String>,
    },
    SetShovel {
        key: crate::ShovelKey,
        definition: Option<crate::SecretJson>,
    },
    /// Does nothing unless `from` still has it.
    ClaimShovel {
        key: crate::ShovelKey,
        from: Option<NodeId>,
        to: NodeId,
    },
    /// Does nothing unless the shovel still has this definition.
    MarkShovel {
        key: crate::ShovelKey,
        definition: crate::SecretJson,
        bookmark: Option<(u64, u64)>,
    },
}

impl Command {
    /// Where a queue goes, if the command is one that can create a queue.
    pub fn members_mut(&mut self) -> Option<&mut Vec<NodeId>> {
        match self {
            Self::DeclareQueue(queue) | Self::ManageQueue(ManageQueue { queue, .. }) => {
                Some(&mut queue.members)
            }
            Self::DeclareExchange(exchange) | Self::ManageExchange(ManageExchange { exchange, .. }) => {
                Some(&mut exchange.members)
            }
            _ => None,
        }
    }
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
