//! A replica's id in Raft.

use leveret_queue::NodeId;
use serde::{Deserialize, Serialize};

/// Node ids fit in this many bits.
pub const NODE_BITS: u32 = 40;

/// A replica that starts blank must be new to Raft, or it would break what an earlier one promised. So a
/// node takes another seat each time that it joins a group, and when it loses its replica to damage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seat(pub u64);

impl Seat {
    pub fn new(node: NodeId, number: u64) -> Self {
        Self(number << NODE_BITS | node.0)
    }

    pub fn node(self) -> NodeId {
        NodeId(self.0 & ((1 << NODE_BITS) - 1))
    }

    /// Rises among a node's seats in one group.
    pub fn number(self) -> u64 {
        self.0 >> NODE_BITS
    }
}

/// The seats in a group that were taken after its founding.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seats(Vec<Seat>);

impl Seats {
    pub fn of(&self, node: NodeId) -> Seat {
        self.0.iter().copied().find(|seat| seat.node() == node).unwrap_or(Seat::new(node, 0))
    }

    pub fn give(&mut self, node: NodeId, number: u64) -> Seat {
        self.retain(|other| other != node);
        self.0.push(Seat::new(node, number));
        self.of(node)
    }

    pub fn retain(&mut self, keeps: impl Fn(NodeId) -> bool) {
        self.0.retain(|seat| keeps(seat.node()));
    }
}
