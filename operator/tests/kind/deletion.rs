use lapin::options::BasicConsumeOptions;
use lapin::types::FieldTable;

use crate::broker::Broker;
use crate::namespace::{Namespace, resource};

#[tokio::test]
async fn no_deletion_loses_messages_unless_its_policy_says_so() {
    let namespace = Namespace::with_cluster("policies").await;
    let queues = [
        ("unused", "", 0, false),
        ("filled", "", 3, true),
        ("consumed", "", 0, true),
        ("retained", "deletionPolicy: Retain", 0, true),
        ("forced", "deletionPolicy: Delete", 3, false),
    ];
    namespace.apply(&queues.map(|(name, spec, ..)| resource("Queue", name, spec)).concat()).await;
    let route = |name| {
        resource("Exchange", name, "")
            + &resource("Binding", name, &format!("source: {name}, destination: filled"))
    };
    namespace.apply(&(route("bound") + &route("together"))).await;
    namespace.all_ready().await;

    let broker = Broker::connect(&namespace).await;
    for (name, _, messages, _) in queues {
        broker.fill(name, messages).await;
    }
    let options = BasicConsumeOptions::default();
    let _consumer = broker
        .channel
        .basic_consume("consumed".into(), "".into(), options, FieldTable::default())
        .await
        .unwrap();
    namespace.kubectl(&["delete", "lvq", "--all"]).await;
    for (name, _, _, is_kept) in queues {
        assert_eq!(broker.queue(name).await.is_some(), is_kept, "{name}");
    }
    assert!(namespace.event("filled", "InUse").await.starts_with("kept queue \"filled\""));
    assert_eq!(broker.drain("filled").await, [0, 1, 2]);

    namespace.kubectl(&["delete", "lvx/together", "lvx/bound", "lvb/together"]).await;
    assert!(!broker.has_exchange("together").await);
    assert!(broker.publish("bound", "", "0").await);
    namespace.kubectl(&["delete", "lvb/bound"]).await;
    assert!(!broker.publish("bound", "", "0").await);
}

#[tokio::test]
async fn an_object_lives_while_either_of_two_resources_does() {
    let namespace = Namespace::with_cluster("shared").await;
    let queue = |limit| format!("name: billing, deletionPolicy: Delete, maxLength: {limit}");
    for (name, limit) in [("first", 5), ("second", 9)] {
        namespace.put("Queue", name, &queue(limit)).await;
        namespace.put("Binding", name, "source: amq.fanout, destination: billing").await;
    }
    assert!(namespace.reaches("lvq/second", "Conflict").await.contains("/first describes"));
    namespace.reaches("lvb/second", "Bound").await;
    let broker = Broker::connect(&namespace).await;
    broker.fill("billing", 1).await;
    assert_eq!(broker.queue("billing").await.unwrap().arguments["x-max-length"], 5);

    namespace.kubectl(&["delete", "lvq/first", "lvb/first"]).await;
    assert!(broker.publish("amq.fanout", "", "1").await);
    namespace.reaches("lvq/second", "Applied").await;
    assert_eq!(broker.queue("billing").await.unwrap().arguments["x-max-length"], 9);
    broker.holds("billing", 2).await;

    namespace.kubectl(&["delete", "lvq/second"]).await;
    assert_eq!(broker.queue("billing").await, None);
}

#[tokio::test]
async fn a_deletion_waits_for_a_dead_broker_and_its_namespace_does_not() {
    let namespace = Namespace::with_cluster("dead").await;
    namespace.apply(&["early", "late"].map(|name| resource("Queue", name, "")).concat()).await;
    namespace.all_ready().await;
    let kill = async || {
        namespace.put("Cluster", "shop", "image: 'orders-worker:dev'").await;
        namespace.reaches("lvq/late", "ClusterUnreachable").await;
    };

    kill().await;
    namespace.kubectl(&["delete", "lvq/early", "--wait=false"]).await;
    namespace.reaches("lvq/early", "Deleting").await;
    namespace.put("Cluster", "shop", "image: 'leveret:dev'").await;
    namespace.becomes("lvq/early", "{.metadata.name}", "").await;
    namespace.reaches("lvc/shop", "Available").await;
    assert_eq!(Broker::connect(&namespace).await.queue("early").await, None);

    kill().await;
    namespace.delete().await;
}
