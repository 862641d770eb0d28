//! One ordered byte stream to each peer, shared by all groups. `dial` opens it and `session` runs it.

mod dial;
mod message;
mod outbox;
mod recent;
mod session;
pub mod shape;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use leveret_log::GroupId;
use leveret_queue::{Batch, NodeId};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::group::Packet;
use outbox::Outbox;
use recent::Recent;

pub use dial::{AddressBook, Dialer, Peers, Stream};
pub use message::{Hello, Mark, Message, Push};

/// With this much waiting for a peer, its replicas fall behind, and catch up later from the journal.
const FULL_BYTES: usize = 32 << 20;
/// With less than this, there is room for copies too.
const IDLE_BYTES: usize = 2 << 20;

pub struct Link {
    pub peer: Hello,
    /// Both ends belong to the same cluster. Other links serve only to found or find one.
    pub is_usable: bool,
    /// If both nodes dial at once, both keep the link that the lower id dialled.
    is_preferred: bool,
    since: Instant,
    /// Under one lock, since the peer must meet batches in the order in which they were remembered.
    outbox: Mutex<(Outbox, Recent)>,
    unsent_bytes: AtomicUsize,
    filled: Notify,
    closed: Notify,
    pub is_stopping: AtomicBool,
    pub is_short_of_disk: AtomicBool,
    /// The last push that the peer has applied.
    pub obeyed: Mutex<Mark>,
}

#[derive(Default)]
pub struct Links {
    table: RwLock<BTreeMap<NodeId, Arc<Link>>>,
    /// Held while a change is told to the groups, so that all hear of changes in one order.
    changing: Mutex<()>,
    down_since: Mutex<BTreeMap<NodeId, Instant>>,
}

impl Link {
    /// For a message without batches.
    pub fn send(&self, message: &Message) {
        let (outbox, recent) = &mut *self.outbox.lock();
        recent.forget_at_ping(message);
        self.push(outbox, message, &[]);
    }

    pub fn send_packet(&self, group: GroupId, mut packet: Packet) {
        debug_assert_eq!(shape::check_packet(group, &packet), Ok(()), "the peer would refuse {packet:?}");
        let (outbox, recent) = &mut *self.outbox.lock();
        let shared = recent.abbreviate(&mut packet);
        self.push(outbox, &Message::Group(group, packet), &shared);
    }

    fn push(&self, outbox: &mut Outbox, message: &Message, shared: &[Batch]) {
        let before = outbox.len();
        outbox.push(message, shared.iter());
        self.unsent_bytes.fetch_add(outbox.len() - before, Relaxed);
        if before == 0 {
            self.filled.notify_one();
        }
    }

    pub fn close(&self) {
        self.closed.notify_one();
    }
}

impl Links {
    pub fn with<T>(&self, node: NodeId, read: impl FnOnce(&Link) -> T) -> Option<T> {
        self.table.read().get(&node).filter(|link| link.is_usable).map(|link| read(link))
    }

    /// Usable or not.
    pub fn all(&self) -> Vec<Arc<Link>> {
        self.table.read().values().cloned().collect()
    }

    pub fn send(&self, to: NodeId, message: &Message) {
        self.with(to, |link| link.send(message));
    }

    pub fn broadcast(&self, message: &Message) {
        self.table.read().values().filter(|link| link.is_usable).for_each(|link| link.send(message));
    }

    pub fn up_since(&self, node: NodeId) -> Option<Instant> {
        self.with(node, |link| link.since)
    }

    /// When the last usable link to the node ended, if there was one.
    pub fn ended_at(&self, node: NodeId) -> Option<Instant> {
        self.down_since.lock().get(&node).copied()
    }

    pub fn is_stopping(&self, node: NodeId) -> bool {
        self.with(node, |link| link.is_stopping.load(Relaxed)).unwrap_or(false)
    }

    pub fn has_room(&self, node: NodeId) -> bool {
        self.with(node, |link| link.unsent_bytes.load(Relaxed) < FULL_BYTES).unwrap_or(false)
    }

    pub fn is_idle(&self, node: NodeId) -> bool {
        self.with(node, |link| link.unsent_bytes.load(Relaxed) < IDLE_BYTES).unwrap_or(false)
    }

    pub fn is_any_short_of_disk(&self) -> bool {
        self.table.read().values().any(|link| link.is_short_of_disk.load(Relaxed))
    }
}
