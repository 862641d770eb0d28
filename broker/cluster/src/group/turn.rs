//! What a group's parts share while its task is awake.

use std::collections::VecDeque;
use std::sync::Arc;

use leveret_catalog::QueueKind;
use leveret_log::{GroupId, Position};
use leveret_queue::{Command, NodeId};
use tokio::time::Instant;

use super::{Packet, QueueHandle};
use crate::error::CATALOG;
use crate::seat::{Seat, Seats};
use crate::{Failure, Node};

/// What the registry says of a group.
#[derive(Clone, Default)]
pub struct Charter {
    /// `None` for the registry's own group.
    pub queue: Option<Arc<leveret_catalog::Queue>>,
    /// The registry's revision when the queue's record was read.
    pub read_at: u64,
    /// The first replicas, which start from the empty state. Any other is filled by a leader.
    pub founders: Vec<Seat>,
    /// For a queue, the preferred leader is first.
    pub wanted: Vec<NodeId>,
    /// No longer wanted, and perhaps not removed yet.
    pub leaving: Vec<NodeId>,
    /// Its leader has yet to report that the replicas are the wanted ones.
    pub is_moving: bool,
    pub seats: Seats,
    /// Rises when `wanted` or a seat changes.
    pub revision: u64,
}

impl Charter {
    pub fn holders(&self) -> impl Iterator<Item = NodeId> {
        self.wanted.iter().chain(&self.leaving).copied()
    }

    pub fn wanted_seats(&self) -> impl Iterator<Item = Seat> {
        self.wanted.iter().map(|node| self.seats.of(*node))
    }

    pub fn is_founder(&self, node: NodeId) -> bool {
        self.founders.contains(&self.seats.of(node))
    }

    /// Whether the seat's node has taken another since.
    pub fn is_vacated(&self, seat: Seat) -> bool {
        self.seats.of(seat.node()).number() > seat.number()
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

    /// Names the group in a failure.
    pub fn blame(&self, cause: Failure) -> Failure {
        let object = self.queue.as_ref().map_or(CATALOG.to_owned(), |queue| queue.object().to_string());
        Failure::Within { object, cause: Box::new(cause) }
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
        self.node.down_since(node).is_none()
    }

    pub fn reaches_seat(&self, seat: Seat) -> bool {
        self.reaches(seat.node()) && !self.charter.is_vacated(seat)
    }

    /// The one that the charter gives this node.
    pub fn seat(&self) -> Seat {
        self.charter.seats.of(self.node.id)
    }

    /// It is lost if there is no link.
    pub fn send(&mut self, to: NodeId, packet: Packet) {
        if to == self.node.id {
            self.local.push_back(packet);
        } else {
            self.node.links.with(to, |link| link.send_packet(self.group, packet));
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
