//! A node routes only under a lease, which it renews through the registry's log. So a change needs to
//! wait only until each node has applied it or has been fenced, however that node has failed.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use leveret_queue::NodeId;
use tokio::time::{Instant, sleep_until};

use super::Node;
use super::directory::Directory;
use crate::link::{Mark, Message, Push};
use crate::registry::{RegistryOp, Standing};

/// Longer than it takes to replace a silent leader, so that the others route throughout.
const LEASE: Duration = Duration::from_secs(3);
const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);
/// Leaves room for clocks that run at different rates.
pub const FENCE_AFTER: Duration = Duration::from_millis(3200);

#[derive(Default)]
pub struct Lease {
    /// The only member needs no lease.
    is_alone: AtomicBool,
    /// In milliseconds since the node was opened.
    ends: AtomicU64,
}

impl Lease {
    pub fn note_members(&self, directory: &Directory) {
        self.is_alone.store(directory.is_started && directory.registry.members.len() == 1, Release);
    }

    pub fn give_up(&self) {
        self.ends.store(0, Release);
    }
}

impl Node {
    /// Whether a view that is taken now shows every change that anyone has been told is done.
    #[inline]
    pub fn may_route(&self) -> bool {
        self.lease.is_alone.load(Acquire)
            || self.opened_at.elapsed() < Duration::from_millis(self.lease.ends.load(Acquire))
    }

    pub async fn routable(&self) {
        if !self.may_route() {
            self.until(|| self.may_route()).await;
        }
    }

    pub(super) async fn keep_lease(self) {
        loop {
            self.until(|| !self.lease.is_alone.load(Acquire)).await;
            let (asked_at, revision) = (Instant::now(), self.view().revision);
            if self.submit(RegistryOp::Renew { node: self.id, revision }).await.is_ok() {
                self.lease.ends.store((asked_at + LEASE - self.opened_at).as_millis() as u64, Release);
                self.changed.notify_waiters();
            }
            sleep_until(asked_at + RENEWAL_INTERVAL).await;
        }
    }

    /// Until every node that may route has applied all that this one has.
    pub(super) async fn await_obedience(&self) {
        if self.lease.is_alone.load(Acquire) {
            return;
        }
        let mark = self.directory.lock().mark();
        let is_obeyed = || {
            let members = self.directory.lock().registry.members.clone();
            members.iter().all(|(node, member)| *node == self.id || self.obeys(*node, member, mark))
        };
        if !is_obeyed() {
            let directory = self.directory.lock();
            self.links.broadcast(&Message::Push(Push { mark: directory.mark(), commands: Vec::new() }));
        }
        self.until(is_obeyed).await;
    }

    fn obeys(&self, node: NodeId, member: &Standing, mark: Mark) -> bool {
        member.is_fenced
            || match self.links.with(node, |link| *link.obeyed.lock()) {
                Some(obeyed) => obeyed.revision >= mark.revision && obeyed.exclusive >= mark.exclusive,
                // It reaches the registry but not this node, so it cannot use this node's exclusive queues either.
                None => {
                    member.reached >= mark.revision
                        && self.down_since(node).is_some_and(|since| since.elapsed() > LEASE)
                }
            }
    }
}
