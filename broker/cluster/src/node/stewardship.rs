//! Upkeep. Every node tidies after lost peers, and the registry's leader moves members through their stages.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::FutureExt;
use leveret_queue::NodeId;
use tokio::time::{Instant, sleep};

use super::Node;
use super::leases::FENCE_AFTER;
use super::requests::in_time;
use crate::QueueStatus;
use crate::registry::{Registry, RegistryOp, Stage};

const PAUSE: Duration = Duration::from_millis(20);
/// By then the peers have told of their exclusive queues, which may be what keeps an exchange alive.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

impl Node {
    pub(crate) fn registry_status(&self) -> Option<QueueStatus> {
        self.registry.status()
    }

    pub(super) fn leads_registry(&self) -> bool {
        self.registry_status().is_some_and(|status| status.leader == self.id)
    }

    pub(super) async fn steward(self) {
        // Each member's count of renewals, and since when it has stood there.
        let mut renewals = BTreeMap::<NodeId, (u64, Instant)>::new();
        let (started_at, mut has_swept) = (Instant::now(), false);
        loop {
            let registry = self.directory.lock().registry.clone();
            renewals.retain(|node, (count, _)| {
                registry.members.get(node).is_some_and(|member| member.renewals == *count)
            });
            for (node, member) in &registry.members {
                renewals.entry(*node).or_insert((member.renewals, Instant::now()));
            }
            self.drop_exclusive_of_lost_nodes();
            if !has_swept && (registry.members.len() == 1 || started_at.elapsed() > ABANDONED_AFTER) {
                has_swept = true;
                let abandoned = self.view().topology.abandoned_exchanges();
                self.directory.lock().follow_ups.extend(abandoned);
            }
            let ops = self.steps_of_members(&registry, &renewals);
            for ruling in ops.into_iter().map(|op| self.submit(op)).collect::<Vec<_>>() {
                let _ = in_time(ruling).await;
            }
            if !self.directory.lock().follow_ups.is_empty() {
                let _ = in_time(self.log_follow_ups().map(Ok)).await;
            }
            sleep(PAUSE).await;
            self.changed.notified().await;
        }
    }

    fn steps_of_members(
        &self,
        registry: &Registry,
        renewals: &BTreeMap<NodeId, (u64, Instant)>,
    ) -> Vec<RegistryOp> {
        let Some(status) = self.registry.status().filter(|status| status.leader == self.id) else {
            return Vec::new();
        };
        let mut ops = Vec::new();
        for (&node, member) in &registry.members {
            let replica = status.replicas.iter().find(|replica| replica.node == node);
            ops.extend(match member.stage {
                Stage::Joining if replica.is_some_and(|replica| replica.voter) => {
                    Some(RegistryOp::Advance(node, Stage::Active))
                }
                Stage::Retiring if registry.holdings(node) == 0 => {
                    Some(RegistryOp::Advance(node, Stage::Leaving))
                }
                Stage::Leaving if replica.is_none() && member.is_fenced => Some(RegistryOp::Remove(node)),
                _ => None,
            });
            if node != self.id && !member.is_fenced && renewals[&node].1.elapsed() > FENCE_AFTER {
                ops.push(RegistryOp::Fence { node, renewals: Some(member.renewals) });
            }
        }
        ops
    }
}
