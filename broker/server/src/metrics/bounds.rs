//! How near the node is to its bounds on memory, and each vhost and user to its quotas.

use super::page::{Kind, Page, kind_of, labels};
use crate::broker::Broker;

pub fn write(page: &mut Page, broker: &Broker) {
    let pools = broker.room.pools().map(|(name, pool)| (labels(&[("pool", name)]), pool));
    page.header("leveret_pool_used_bytes", Kind::Gauge, "Memory that connections hold, by what it is for");
    pools.iter().for_each(|(labels, pool)| page.sample("leveret_pool_used_bytes", labels, pool.used_bytes()));
    page.header("leveret_pool_limit_bytes", Kind::Gauge, "The size of each pool");
    pools.iter().for_each(|(labels, pool)| page.sample("leveret_pool_limit_bytes", labels, pool.limit_bytes));
    page.single(
        "leveret_spooled_bytes",
        "",
        "What waits on disk for lack of room in a pool",
        broker.room.spooled_bytes(),
    );

    let meters = broker.connections.meters.all(&broker.node.view().topology);
    let mut family = |name, help, read: fn(&crate::amqp::Meter) -> Option<u64>| {
        let values: Vec<_> = meters.iter().filter_map(|meter| Some((meter, read(meter)?))).collect();
        if !values.is_empty() {
            page.header(name, kind_of(name), help);
        }
        for (meter, value) in values {
            let holder = if meter.limit.is_of_vhost() { "vhost" } else { "user" };
            page.sample(name, &labels(&[(holder, &meter.of), ("quota", meter.limit.name())]), value);
        }
    };
    family("leveret_quota_limit", "The value of each quota", |meter| Some(meter.value));
    family("leveret_quota_queued_bytes", "What a vhost with max-queued-bytes holds", |meter| {
        (!meter.is_rate()).then(|| meter.used())
    });
    family("leveret_quota_spent_total", "Messages or bytes that this node counted against a rate", |meter| {
        meter.is_rate().then(|| meter.used())
    });
    family("leveret_quota_delays_total", "Publishes that had to wait for a rate", |meter| {
        meter.is_rate().then(|| meter.delays())
    });
}
