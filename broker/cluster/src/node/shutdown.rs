//! Stopping: whether the cluster can spare a node, and how it goes without a pause for the others.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinError;
use tokio::time::{sleep, timeout};

use super::Node;
use crate::group::{Input, QueueHandle, QueueStatus};
use crate::link::Message;

const HAND_OVER_PATIENCE: Duration = Duration::from_secs(5);
const FENCE_PATIENCE: Duration = Duration::from_millis(500);

impl Node {
    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    /// Refuses with the group that would lose its majority. One of fewer than three voters can never
    /// spare any, and so does not object.
    pub async fn may_stop(&self, name: &str) -> Result<(), String> {
        let Some(node) = self.directory.lock().registry.named(name) else { return Ok(()) };
        let objection = |handle: &QueueHandle| {
            let Some(QueueStatus { replicas, .. }) = handle.status() else { return Some("has no leader") };
            let voters = replicas.iter().filter(|replica| replica.voter).count();
            let left = replicas
                .iter()
                .filter(|it| it.node != node && it.is_current() && self.down_since(it.node).is_none());
            (voters >= 3 && 2 * left.count() <= voters).then_some("would lose its majority")
        };
        let view = self.view();
        let registry = self.directory.lock().registry.clone();
        let mut held = view.topology.queues().filter(|queue| {
            let holders: Vec<_> = registry.charter_of(queue).holders().collect();
            holders.len() >= 3 && holders.contains(&node)
        });
        let of_queue =
            held.find_map(|queue| Some(format!("{} {}", queue.object(), objection(view.queue(queue.id)?)?)));
        of_queue.or_else(|| Some(format!("the catalog {}", objection(&self.registry)?))).map_or(Ok(()), Err)
    }

    /// Passes on the lead of every group that has another replica to take it. Clients are still served.
    pub async fn hand_over(&self) {
        self.is_stopping.store(true, Relaxed);
        self.links.broadcast(&Message::Stopping);
        let is_due = |handle: &QueueHandle| {
            let is_successor =
                |node| node != self.id && self.down_since(node).is_none() && !self.links.is_stopping(node);
            let status = handle.status().filter(|status| status.leader == self.id);
            status.is_some_and(|status| {
                status.replicas.iter().any(|replica| replica.voter && is_successor(replica.node))
            })
        };
        let view = self.view();
        let mut led: Vec<_> =
            view.handles.values().chain([&self.registry]).filter(|handle| is_due(handle)).collect();
        led.iter().for_each(|handle| handle.wake());
        let handing_over = async {
            while !led.is_empty() {
                sleep(Duration::from_millis(5)).await;
                led.retain(|handle| is_due(handle));
            }
        };
        let _ = timeout(HAND_OVER_PATIENCE, handing_over).await;
    }

    /// Once the clients are gone: gives up the lease, so that no change waits for this node, and ends
    /// all groups. The caller then closes the log.
    pub async fn stop(&self) {
        self.is_leaving_off.store(true, Relaxed);
        self.changed.notify_waiters();
        let needs_no_fence = || {
            let directory = self.directory.lock();
            let members = &directory.registry.members;
            !directory.is_started
                || members.len() == 1
                || members.get(&self.id).is_none_or(|member| member.is_fenced)
        };
        let _ = timeout(FENCE_PATIENCE, self.until(needs_no_fence)).await;
        let stop = |handle: &QueueHandle| {
            let (done, stopped) = oneshot::channel();
            handle.push(Input::Stop(done));
            stopped
        };
        for stopped in self.view().handles.values().map(stop).collect::<Vec<_>>() {
            let _ = stopped.await;
        }
        self.halt().await;
    }

    /// Ends all tasks where they stand.
    pub async fn halt(&self) {
        loop {
            let mut tasks = std::mem::take(&mut *self.tasks.lock());
            if tasks.is_empty() {
                return;
            }
            tasks.abort_all();
            while let Some(ended) = tasks.join_next().await {
                pass_on_panic(ended);
            }
        }
    }
}

pub fn pass_on_panic(ended: Result<(), JoinError>) {
    if let Err(Ok(panic)) = ended.map_err(JoinError::try_into_panic) {
        std::panic::resume_unwind(panic);
    }
}
