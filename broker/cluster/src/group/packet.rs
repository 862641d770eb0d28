//! What a group's tasks on different nodes say to each other. A link keeps the order and loses nothing
//! until it ends, and both sides hear of its end.

use leveret_queue::{Batch, ConsumerId, DeliveryNumber, NodeId, Notice};
use serde::{Deserialize, Serialize};

use super::QueueStatus;
use crate::consensus::{RaftMessage, Shipment};
use crate::machine::{Answer, Bundle, Epoch};

#[derive(Debug, Serialize, Deserialize)]
pub enum Packet {
    /// The sender's task has started, or has stopped leading and knows of no successor.
    Started,
    /// The sender knows of no leader.
    WhoLeads,
    Status {
        term: u64,
        status: Box<QueueStatus>,
    },
    /// The sender's last status no longer holds.
    Deposed,
    Attach(Box<Attach>),
    Propose {
        attempt: u64,
        proposal: Proposal,
    },
    Feed(Box<Feed>),
    /// The attempt is over: the sender does not lead, or no longer.
    Redirect {
        attempt: u64,
        leader: Option<NodeId>,
    },
    Raft(Box<RaftMessage>),
    Shipment(Box<Shipment>),
    Taken {
        copy: u64,
        is_kept: bool,
    },
}

/// A front asks a leader to feed it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Attach {
    /// Higher with each try.
    pub attempt: u64,
    pub epoch: Epoch,
    /// A leader of a lower term is out of date.
    pub term: u64,
    /// The first delivery that each consumer lacks.
    pub cursors: Vec<(ConsumerId, DeliveryNumber)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub bundle: Bundle,
    pub batches: Vec<Batch>,
    /// One of its commands is answered only once it is durable.
    pub awaits_disk: bool,
}

/// What is new for one front. The first tells it that it is attached.
#[derive(Debug, Serialize, Deserialize)]
pub struct Feed {
    pub attempt: u64,
    pub term: u64,
    pub incarnation: u64,
    /// The session's commands are applied up to this number, and durable up to that one.
    pub applied: u64,
    pub stable: u64,
    /// Those other than [`Answer::DONE`].
    pub answers: Vec<(u64, Answer)>,
    pub notices: Vec<Notice>,
}
