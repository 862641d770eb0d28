use crate::broker::Broker;
use crate::namespace::{Namespace, operator_to_itself, resource, routed_queues};
use crate::operator::settle;

#[tokio::test]
async fn three_hundred_settled_resources_cost_no_write() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("settled").await;
    namespace.put("Cluster", "shop", "").await;
    namespace.put("Exchange", "orders", "").await;
    namespace.apply(&routed_queues(150)).await;
    namespace.all_ready().await;
    settle().await;
    namespace.delete().await;
}

#[tokio::test]
async fn a_backlog_of_large_or_of_small_messages_does_not_kill_a_broker_of_256_mebibytes() {
    let namespace = Namespace::new("backlog").await;
    namespace.put("Cluster", "shop", "resources: {limits: {memory: 256Mi}}").await;
    namespace.reaches("lvc/shop", "Available").await;
    let broker = Broker::connect(&namespace).await;
    broker.declare("large", Default::default()).await;
    broker.weigh_down("large", 1024).await;
    broker.holds("large", 4096).await;

    // Three million entries, half of them in classic queues.
    let queue = |number: usize| {
        let (name, kind) = (format!("q{number}"), ["classic", "quorum"][number % 2]);
        resource("Queue", &name, &format!("type: {kind}"))
            + &resource("Binding", &name, &format!("source: amq.fanout, destination: {name}"))
    };
    namespace.apply(&(0..20).map(queue).collect::<String>()).await;
    namespace.all_ready().await;
    let body = "x".repeat(256);
    for _ in 0..150 {
        let confirms = futures::future::join_all((0..1000).map(|_| broker.publish("amq.fanout", "", &body)));
        assert!(!confirms.await.contains(&false));
    }
    broker.holds("q0", 150_000).await;
    broker.holds("q19", 150_000).await;
    assert_eq!(namespace.get("pod/shop-0", "{.status.containerStatuses[0].restartCount}").await, "0");
    broker.holds("large", 4096).await;
}
