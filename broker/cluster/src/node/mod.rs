//! The node: its `identity`, its `directory` of groups and the `view` of them, the `requests` that change the
//! topology, its way into the cluster and out again (`entrance`, `membership`, `leases`, `stewardship`,
//! `shutdown`), `calls` between nodes, and its dealings with the log (`storage`).

mod calls;
mod directory;
mod entrance;
mod identity;
mod leases;
mod membership;
mod requests;
mod shutdown;
mod stewardship;
mod storage;
mod view;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use arc_swap::ArcSwap;
use leveret_catalog::{Change, ConnectionId};
use leveret_log::{GroupId, Log, Recovered, Writer};
use leveret_queue::{ConsumerId, NodeId, Timestamp};
use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::sync::{Notify, broadcast};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

pub use calls::Service;
pub(crate) use identity::{Card, IDENTITY};
pub use membership::Member;
pub(crate) use requests::in_time;
pub use view::View;

use crate::error::{Failure, Result};
use crate::group::{Budget, QueueHandle};
use crate::link::{AddressBook, Dialer, Links, Peers};
use crate::registry::Profile;
use directory::Directory;
use identity::Identity;

pub const REGISTRY: GroupId = GroupId(0);
/// A node's numbers are its boot, then this many bits of a counter.
pub(crate) const COUNTER_BITS: u32 = 40;

pub struct Options {
    pub profile: Profile,
    /// With one, the node has a cluster port, and its durable queues are quorum queues by default.
    pub dialer: Option<Arc<dyn Dialer>>,
    pub peers: Peers,
    pub memory_limit_bytes: u64,
    pub clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    /// Of all that the node draws at random, its id included.
    pub seed: u64,
}

#[derive(Clone)]
pub struct Node(Arc<Parts>);

/// Lock order: `links.changing`, `directory`, then any one of the rest.
pub struct Parts {
    pub(crate) id: NodeId,
    pub(crate) boot: u64,
    pub(crate) profile: Profile,
    pub(crate) log: Log,
    pub(crate) budget: Budget,
    pub(crate) loans: Arc<crate::group::Loans>,
    pub(crate) links: Links,
    pub(crate) dialer: Option<Arc<dyn Dialer>>,
    pub(crate) address_book: Mutex<AddressBook>,
    /// Notified when links, members or leases change, and a few times a second.
    pub(crate) changed: Notify,
    opened_at: Instant,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    dice: Mutex<Xoshiro256PlusPlus>,
    counter: AtomicU64,
    identity: Mutex<Identity>,
    registry: QueueHandle,
    directory: Mutex<Directory>,
    view: ArcSwap<View>,
    view_number: AtomicU64,
    view_changed: Notify,
    changes: broadcast::Sender<Arc<[Change]>>,
    depths: view::Depths,
    lease: leases::Lease,
    follow_ups: tokio::sync::Mutex<()>,
    calls: calls::Calls,
    sleepers: storage::Sleepers,
    disk: storage::DiskHealth,
    tasks: Mutex<JoinSet<()>>,
    failure: Mutex<Option<Failure>>,
    /// A replica of the registry has written to this node, which is therefore a member.
    is_addressed: AtomicBool,
    has_been_ready: AtomicBool,
    /// It hands its leaderships over, and then gives up its lease too.
    is_stopping: AtomicBool,
    is_leaving_off: AtomicBool,
    elections: AtomicU64,
    dropped_dead_letters: AtomicU64,
}

impl Deref for Node {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Node {
    /// Starts the node's tasks on the current runtime. From then on the caller runs the writer, and
    /// reports each of its rounds to [`Self::flushed`].
    pub fn open(log: Log, writer: &mut Writer, mut found: Vec<Recovered>, options: Options) -> Result<Self> {
        let mut dice = Xoshiro256PlusPlus::seed_from_u64(options.seed);
        let identity = Identity::boot(&log, &mut found, &mut dice)?;
        writer.flush()?;
        let (id, boot) = (identity.card.node, identity.card.boot);
        let node = Self(Arc::new(Parts {
            id,
            boot,
            profile: options.profile,
            log,
            budget: Budget::new(options.memory_limit_bytes),
            loans: crate::group::Loans::new(options.memory_limit_bytes),
            links: Links::default(),
            dialer: options.dialer,
            address_book: Mutex::default(),
            changed: Notify::new(),
            opened_at: Instant::now(),
            clock: options.clock,
            dice: Mutex::new(dice),
            counter: AtomicU64::new(boot << COUNTER_BITS),
            identity: Mutex::new(identity),
            registry: QueueHandle::new(),
            directory: Mutex::new(Directory::new(id, found)),
            view: ArcSwap::default(),
            view_number: AtomicU64::new(0),
            view_changed: Notify::new(),
            changes: broadcast::Sender::new(1024),
            depths: view::Depths::default(),
            lease: leases::Lease::default(),
            follow_ups: tokio::sync::Mutex::new(()),
            calls: calls::Calls::default(),
            sleepers: storage::Sleepers::default(),
            disk: storage::DiskHealth::default(),
            tasks: Mutex::default(),
            failure: Mutex::default(),
            is_addressed: AtomicBool::new(false),
            has_been_ready: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
            is_leaving_off: AtomicBool::new(false),
            elections: AtomicU64::new(0),
            dropped_dead_letters: AtomicU64::new(0),
        }));
        node.set_peers(options.peers);
        node.spawn(node.clone().take_part());
        node.spawn(node.clone().keep_time());
        node.spawn(node.clone().hand_out_chores());
        node.spawn(node.clone().tell_depths());
        Ok(node)
    }

    pub fn id(&self) -> NodeId {
        self.id
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn connection_id(&self) -> ConnectionId {
        ConnectionId { node: self.id, boot: self.boot, number: self.next_number() }
    }

    pub fn consumer_id(&self) -> ConsumerId {
        ConsumerId { node: self.id, number: self.next_number() }
    }

    /// Those that this node has won since it started.
    pub fn elections(&self) -> u64 {
        self.elections.load(Relaxed)
    }

    /// Those that matched no binding, or would have closed a cycle.
    pub fn dropped_dead_letters(&self) -> u64 {
        self.dropped_dead_letters.load(Relaxed)
    }

    /// Ends with the reason why the node cannot go on.
    pub async fn failure(&self) -> Failure {
        self.until(|| self.has_failed()).await;
        self.failure.lock().take().expect("there is one waiter")
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.lock().is_some()
    }

    pub(crate) fn fail(&self, failure: Failure) {
        self.failure.lock().get_or_insert(failure);
        self.changed.notify_waiters();
    }

    pub(crate) fn count_election(&self) {
        self.elections.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_dropped_dead_letters(&self, count: usize) {
        self.dropped_dead_letters.fetch_add(count as u64, Relaxed);
    }

    /// Higher than any that this node has given out, before a restart too.
    pub(crate) fn next_number(&self) -> u64 {
        self.counter.fetch_add(1, Relaxed)
    }

    /// Lower numbers of that node are from before it last started.
    pub(crate) fn first_number_of(&self, node: NodeId) -> Option<u64> {
        let boot =
            if node == self.id { Some(self.boot) } else { self.links.with(node, |link| link.peer.boot) };
        boot.map(|boot| boot << COUNTER_BITS)
    }

    /// `None` while it is in reach.
    pub(crate) fn down_since(&self, node: NodeId) -> Option<Instant> {
        let is_down = node != self.id && self.links.up_since(node).is_none();
        is_down.then(|| self.links.ended_at(node).unwrap_or(self.opened_at))
    }

    pub(crate) fn draw(&self) -> u64 {
        self.dice.lock().random()
    }

    /// Between once and twice the wait.
    pub(crate) fn jitter(&self, wait: Duration) -> Duration {
        wait.mul_f64(self.dice.lock().random_range(1.0..2.0))
    }

    pub(crate) async fn until(&self, holds: impl FnMut() -> bool) {
        wait_until(&self.changed, holds).await;
    }

    /// The task ends with the node at the latest.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let mut tasks = self.tasks.lock();
        while let Some(ended) = tasks.try_join_next() {
            shutdown::pass_on_panic(ended);
        }
        tasks.spawn(task)
    }
}

async fn wait_until(changed: &Notify, mut holds: impl FnMut() -> bool) {
    loop {
        let next = changed.notified();
        if holds() {
            return;
        }
        next.await;
    }
}
