//! Between the log's writer and the groups: who is woken by which sync, and who gets which chore.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use leveret_log::{Flushed, Position};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::identity::IDENTITY;
use super::{Node, wait_until};
use crate::group::{Input, QueueHandle};
use crate::link::Message;

const TICK: Duration = Duration::from_millis(250);
const CHORES_INTERVAL: Duration = Duration::from_secs(1);
const CHORES_AT_ONCE: usize = 32;
/// With this much waiting for the disk, publishers are held back. More would only make each sync longer,
/// and so the wait of consumers whose acknowledgements are in it.
const BEHIND_BYTES: usize = 4 << 20;

/// A write that takes this long (5 s) counts as the failure of the node.
const STALLED_TICKS: u32 = 20;

#[derive(Default)]
pub struct DiskHealth {
    is_short: AtomicBool,
    stalled_ticks: AtomicU32,
}

#[derive(Default)]
pub struct Sleepers {
    /// A write belongs to one group, so its position does too.
    groups: Mutex<BTreeMap<Position, QueueHandle>>,
    synced: Notify,
    rolled: Notify,
}

impl Node {
    /// To be called after each round of the log's writer.
    pub fn flushed(&self, flushed: Flushed) {
        let mut groups = self.sleepers.groups.lock();
        let due: Vec<_> = groups.extract_if(..=flushed.synced, |_, _| true).collect();
        drop(groups);
        due.iter().for_each(|(_, handle)| handle.wake());
        self.sleepers.synced.notify_waiters();
        if flushed.rolled {
            self.sleepers.rolled.notify_one();
        }
    }

    pub(crate) fn wake_when_synced(&self, position: Position, handle: &QueueHandle) {
        let mut groups = self.sleepers.groups.lock();
        if position <= self.log.synced() {
            handle.wake()
        } else {
            drop(groups.insert(position, handle.clone()))
        }
    }

    pub(super) async fn synced(&self, position: Position) {
        self.log.request_sync(position);
        wait_until(&self.sleepers.synced, || position <= self.log.synced()).await;
    }

    pub(crate) fn is_disk_behind(&self) -> bool {
        self.log.unwritten_bytes() > 2 * BEHIND_BYTES
    }

    /// Whether the disk is so far behind that no more publishes should be read.
    pub fn is_congested(&self) -> bool {
        self.log.unwritten_bytes() > BEHIND_BYTES
    }

    pub async fn uncongested(&self) {
        wait_until(&self.sleepers.synced, || !self.is_congested()).await;
    }

    /// Tells the peers, whose publishers fill this disk too.
    pub fn set_short_of_disk(&self, is_short: bool) {
        if self.disk.is_short.swap(is_short, Relaxed) != is_short {
            self.links.broadcast(&self.ping());
        }
    }

    pub fn is_a_peer_short_of_disk(&self) -> bool {
        self.links.is_any_short_of_disk()
    }

    pub(crate) fn ping(&self) -> Message {
        Message::Ping { is_short_of_disk: self.disk.is_short.load(Relaxed) }
    }

    /// Peers trust a leader for as long as its link holds, so a node whose disk hangs must have none.
    pub(crate) fn check_disk(&self) -> io::Result<()> {
        match self.disk.stalled_ticks.load(Relaxed) {
            ..STALLED_TICKS => Ok(()),
            _ => Err(io::Error::other("this node's disk has stopped answering")),
        }
    }

    pub(super) async fn keep_time(self) {
        loop {
            let (synced, is_writing) = (self.log.synced(), self.log.unwritten_bytes() > 0);
            sleep(TICK).await;
            let is_stalled = is_writing && self.log.synced() == synced;
            let ticks = &self.disk.stalled_ticks;
            ticks.store(if is_stalled { ticks.load(Relaxed).saturating_add(1) } else { 0 }, Relaxed);
            self.changed.notify_waiters();
        }
    }

    pub(super) async fn hand_out_chores(self) {
        let mut tick_at = Instant::now() + CHORES_INTERVAL;
        loop {
            let is_tick = timeout_at(tick_at, self.sleepers.rolled.notified()).await.is_err()
                || tick_at <= Instant::now();
            if is_tick {
                tick_at = Instant::now() + CHORES_INTERVAL;
            }
            for (count, (group, chore)) in (1..).zip(self.log.chores(is_tick)) {
                match group {
                    IDENTITY => drop(self.identity.lock().save()),
                    _ => self.tell_group(group, Input::Chore(chore)),
                }
                // Thousands of snapshots at once would all wait in memory for the disk.
                if count % CHORES_AT_ONCE == 0 {
                    sleep(Duration::from_millis(1)).await;
                }
            }
        }
    }
}
