//! What a group's parts share while its task is awake.

use std::collections::VecDeque;
use std::sync::Arc;

use leveret_catalog::QueueKind;
use leveret_log::{GroupId, Position};
use leveret_queue::{Command, NodeId};
use tokio::time::Instant;

use super::{Packet, QueueHandle};
use crate::Node;
use crate::link::Message;

/// What the registry says of a group.
#[derive(Clone, Default)]
pub struct Charter {
    /// `None` for the registry's own group.
    pub queue: Option<Arc<leveret_catalog::Queue>>,
    /// The registry's revision when the queue's record was read.
    pub read_at: u64,
    /// The first replicas, which start from the empty state. Any other is filled by a leader.
    pub founders: Vec<NodeId>,
    /// For a queue, the preferred leader is first.
    pub wanted: Vec<NodeId>,
    /// No longer wanted, and perhaps not removed yet.
    pub leaving: Vec<NodeId>,
    /// Rises when `wanted` changes.
    pub revision: u64,
}

impl Charter {
    pub fn holders(&self) -> impl Iterator<Item = NodeId> {
        self.wanted.iter().chain(&self.leaving).copied()
    }

    pub fn preferred(&self) -> Option<NodeId> {
        self.queue.as_ref().and(self.wanted.first().copied())
    }

    pub fn is_classic(&self) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.kind == QueueKind::Classic)
    }

    pub fn is_durable(&self) -> bool {
        self.queue.as_ref().is_none_or(|queue| queue.durable)
    }

    pub fn configure(&self) -> Option<Command> {
        let settings = Box::new(self.queue.as_ref()?.settings.clone());
        Some(Command::Configure { revision: self.read_at, settings })
    }
}

/// A part that waits for a time or for the disk says so again in every turn.
pub struct Turn<'a> {
    pub node: &'a Node,
    pub group: GroupId,
    pub handle: &'a QueueHandle,
    pub charter: &'a Charter,
    pub now: Instant,
    /// Packets between the front and the replica of this node.
    pub(super) local: VecDeque<Packet>,
    pub(super) wake_at: Option<Instant>,
    pub(super) awaited: Option<Position>,
}

impl Turn<'_> {
    pub fn reaches(&self, node: NodeId) -> bool {
        node == self.node.id || self.node.links.up_since(node).is_some()
    }

    /// It is lost if there is no link.
    pub fn send(&mut self, to: NodeId, packet: Packet) {
        if to == self.node.id {
            self.local.push_back(packet);
        } else {
            self.node.links.send(to, &Message::Group(self.group, packet));
        }
    }

    /// Tells the other replicas that this one does not lead, and may have missed what they sent.
    pub fn announce_start(&mut self) {
        for node in self.charter.holders().filter(|node| *node != self.node.id) {
            self.send(node, Packet::Started);
        }
    }

    pub fn wake_at(&mut self, at: Instant) {
        self.wake_at = Some(self.wake_at.map_or(at, |other| other.min(at)));
    }

    /// Has the log synced up to `position`, and the task woken then. Returns whether it is already.
    pub fn await_sync(&mut self, position: Position) -> bool {
        self.node.log.request_sync(position);
        self.awaited = Some(self.awaited.map_or(position, |other| other.min(position)));
        position <= self.node.log.synced()
    }

    /// Like [`Self::await_sync`], but wakes no one for a position that is durable already.
    pub fn is_durable(&mut self, position: Position) -> bool {
        position <= self.node.log.synced() || self.await_sync(position)
    }
}
