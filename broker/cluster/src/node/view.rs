//! What a node shows of its queues: the view that connections route by, and news of changes and depths.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use imbl::OrdMap;
use leveret_catalog::{Change, Topology};
use leveret_log::GroupId;
use leveret_queue::QueueId;
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast};

use super::{Node, REGISTRY, wait_until};
use crate::group::QueueHandle;

const DEPTHS_INTERVAL: Duration = Duration::from_millis(50);

/// The topology at one moment, with a handle for each of its queues.
#[derive(Default)]
pub struct View {
    pub topology: Topology,
    pub(crate) revision: u64,
    pub(crate) number: u64,
    pub(super) handles: OrdMap<QueueId, QueueHandle>,
}

impl View {
    #[inline]
    pub fn queue(&self, id: QueueId) -> Option<&QueueHandle> {
        self.handles.get(&id)
    }
}

pub struct Depths {
    sender: broadcast::Sender<Arc<[QueueId]>>,
    changed: Mutex<Vec<QueueId>>,
    filled: Notify,
}

impl Default for Depths {
    fn default() -> Self {
        Self { sender: broadcast::Sender::new(256), changed: Mutex::default(), filled: Notify::new() }
    }
}

impl Node {
    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub fn is_current(&self, view: &View) -> bool {
        self.view_number.load(Acquire) <= view.number
    }

    /// Cancel-safe.
    pub async fn view_changed(&self, view: &View) {
        wait_until(&self.view_changed, || !self.is_current(view)).await;
    }

    /// Each list is sent after the view that shows it.
    pub fn changes(&self) -> broadcast::Receiver<Arc<[Change]>> {
        self.changes.subscribe()
    }

    /// The queues whose status has changed.
    pub fn depths(&self) -> broadcast::Receiver<Arc<[QueueId]>> {
        self.depths.sender.subscribe()
    }

    pub(crate) fn status_changed(&self, group: GroupId) {
        if group == REGISTRY {
            self.changed.notify_waiters();
        } else if self.depths.sender.receiver_count() > 0 {
            self.depths.changed.lock().push(QueueId(group.0));
            self.depths.filled.notify_one();
        }
    }

    pub(super) async fn tell_depths(self) {
        loop {
            self.depths.filled.notified().await;
            let queues = BTreeSet::from_iter(std::mem::take(&mut *self.depths.changed.lock()));
            let _ = self.depths.sender.send(queues.into_iter().collect());
            tokio::time::sleep(DEPTHS_INTERVAL).await;
        }
    }
}
