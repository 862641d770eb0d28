//! The peer protocol: frames of a length (`u32`, little-endian) and a value in postcard. The first frame
//! each way is a [`Hello`], and all others are [`Message`]s.

use bytes::Bytes;
use leveret_catalog::ExclusiveCommand;
use leveret_log::GroupId;
use leveret_queue::NodeId;
use serde::{Deserialize, Serialize};

use crate::Service;
use crate::estate::Estate;
use crate::group::Packet;
use crate::registry::{Applicant, ClusterId, Departure};

pub const LENGTH_BYTES: usize = 4;

/// Later versions may only append to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    /// The cluster's, as far as the sender has heard, and the highest that it knows.
    pub format: u32,
    pub newest_format: u32,
    pub node: NodeId,
    pub boot: u64,
    pub name: String,
    pub cluster: Option<ClusterId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// The heartbeat of all groups.
    Ping {
        is_short_of_disk: bool,
    },
    Group(GroupId, Packet),
    Push(Push),
    Obeyed(Mark),
    Join(Applicant, Estate),
    /// The receiver is no longer a member.
    Departed(Departure),
    Stopping,
    Call {
        number: Option<u64>,
        service: Service,
        request: Bytes,
    },
    Return {
        number: u64,
        response: Bytes,
    },
}

/// A point in what a node has done to the topology.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Mark {
    pub revision: u64,
    /// Counts its commands on exclusive queues.
    pub exclusive: u64,
}

/// To be applied, and answered by `Obeyed`, once the receiver's registry has reached the mark.
#[derive(Debug, Serialize, Deserialize)]
pub struct Push {
    pub mark: Mark,
    pub commands: Vec<ExclusiveCommand>,
}
