use std::time::{Duration, Instant};

use crate::broker::Broker;
use crate::commands::until;
use crate::namespace::{Namespace, operator_to_itself, resource};
use crate::operator::{kill_leader, metric, settle};

const QUEUES: u64 = 1000;

#[tokio::test]
async fn a_thousand_queues_with_bindings_settle_in_little_time_and_memory_and_then_cost_nothing() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("thousand").await;
    namespace.put("Cluster", "shop", "replicas: 3").await;
    namespace.put("Exchange", "orders", "").await;
    namespace.all_ready().await;
    // A fresh process, whose peak is this test's.
    kill_leader().await;
    let pair = |number| {
        let name = format!("q{number}");
        resource("Queue", &name, "")
            + &resource("Binding", &name, &format!("source: orders, destination: {name}, routingKey: {name}"))
    };
    namespace.apply(&(0..QUEUES).map(pair).collect::<String>()).await;
    let applied = Instant::now();
    let ready = async || {
        let of = async |kind| metric(&format!("resources{{kind=\"{kind}\",state=\"Ready\"}}")).await;
        of("Queue").await + of("Binding").await
    };
    until("every resource to be ready", ready, |ready| *ready >= 2 * QUEUES).await;
    let took = applied.elapsed();
    settle().await;
    let (mebibytes, writes) =
        (metric("resident_memory_bytes").await >> 20, metric("status_writes_total").await);
    println!(
        "ready {took:.1?} after the last apply, with {writes} status writes; the operator holds {mebibytes} MiB"
    );
    assert!(took < Duration::from_secs(30) && mebibytes < 64);
    namespace.delete().await;
}

#[tokio::test]
async fn a_backlog_of_four_times_its_memory_does_not_kill_a_broker() {
    let namespace = Namespace::new("backlog").await;
    namespace.put("Cluster", "shop", "resources: {limits: {memory: 256Mi}}").await;
    namespace.reaches("lvc/shop", "Available").await;
    let (broker, body) = (Broker::connect(&namespace).await, "x".repeat(256 << 10));
    broker.declare("backlog", Default::default()).await;
    for _ in 0..128 {
        let confirms = futures::future::join_all((0..32).map(|_| broker.publish("", "backlog", &body))).await;
        assert!(!confirms.contains(&false));
    }
    broker.holds("backlog", 4096).await;
    assert_eq!(namespace.get("pod/shop-0", "{.status.containerStatuses[0].restartCount}").await, "0");
}
