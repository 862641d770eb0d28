//! Makes quotas count over the whole cluster: it tells the other nodes what was spent here, and sums
//! what each vhost has queued.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::amqp::remote::{self, Request};
use crate::broker::Broker;

/// As often as queues report their depths.
const INTERVAL: Duration = Duration::from_millis(100);

pub async fn keep(broker: Arc<Broker>) {
    let node = &broker.node;
    loop {
        let view = node.view();
        let meters = broker.connections.meters.all(&view.topology);
        if meters.is_empty() {
            node.view_changed(&view).await;
            continue;
        }
        let (mut spent, mut changed) = (Vec::new(), BTreeSet::new());
        for meter in meters {
            if meter.is_rate() {
                let used = meter.used();
                let amount = used - meter.told.swap(used, Relaxed);
                spent.extend((amount > 0).then(|| ((meter.limit, meter.of.clone()), amount)));
            } else {
                let statuses =
                    view.topology.queues_in(&meter.of).filter_map(|queue| view.queue(queue.id)?.status());
                let was_full = meter.is_full();
                meter.used.store(statuses.map(|status| status.counts.ready_bytes).sum(), Relaxed);
                changed.extend((meter.is_full() != was_full).then(|| meter.of.clone()));
            }
        }
        if !changed.is_empty() {
            broker.connections.wake(|client| changed.contains(&client.vhost));
        }
        if !spent.is_empty() {
            let request = Request::Spent(spent);
            let peers = node.members().into_iter().filter(|member| member.id != node.id());
            peers.for_each(|peer| remote::tell(&broker, peer.id, &request));
        }
        drop(view);
        tokio::time::sleep(INTERVAL).await;
    }
}
