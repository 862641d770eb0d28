use lapin::options::{QueueBindOptions, QueueDeleteOptions};
use lapin::types::{AMQPValue, FieldTable};

use crate::broker::Broker;
use crate::commands::until;
use crate::namespace::Namespace;

fn table(entries: &[(&str, AMQPValue)]) -> FieldTable {
    let mut table = FieldTable::default();
    for (key, value) in entries {
        table.insert((*key).into(), value.clone());
    }
    table
}

#[tokio::test]
async fn a_resource_overrules_a_client_on_what_it_sets_and_on_nothing_else() {
    let namespace = Namespace::with_cluster("redeclare").await;
    namespace.put("Queue", "billing", "maxLength: 3").await;
    namespace.reaches("lvq/billing", "Applied").await;

    let broker = Broker::connect(&namespace).await;
    let dead_letters = ("x-dead-letter-exchange", AMQPValue::LongString("amq.fanout".into()));
    broker.declare("billing", table(&[("x-max-length", AMQPValue::LongInt(1)), dead_letters])).await;
    let message = namespace.reaches("lvq/billing", "ClientDiffers").await;
    assert!(message.contains("x-max-length is 3, and the client declares 1"), "{message}");
    broker.fill("billing", 3).await;
    assert!(!broker.publish("", "billing", "3").await);

    namespace.put("Queue", "billing", "maxLength: 4").await;
    namespace.reaches("lvq/billing", "ClientDiffers").await;
    assert!(broker.publish("", "billing", "3").await);
    assert_eq!(broker.queue("billing").await.unwrap().arguments["x-dead-letter-exchange"], "amq.fanout");
    assert_eq!(broker.drain("billing").await, [0, 1, 2, 3]);
}

#[tokio::test]
async fn adoption_keeps_messages_and_discards_none_without_consent() {
    let namespace = Namespace::with_cluster("adopt").await;
    let broker = Broker::connect(&namespace).await;
    broker.declare("legacy", table(&[("x-queue-type", AMQPValue::LongString("classic".into()))])).await;
    broker.fill("legacy", 10).await;

    namespace.put("Queue", "legacy", "type: quorum, deletionPolicy: Delete").await;
    namespace.reaches("lvq/legacy", "Immutable").await;
    namespace.kubectl(&["delete", "lvq/legacy"]).await;
    broker.holds("legacy", 10).await;

    namespace.put("Queue", "legacy", "type: classic, maxLength: 4, overflow: drop-head").await;
    let message = namespace.reaches("lvq/legacy", "WouldDiscard").await;
    assert!(message.contains("discard 6 waiting") && message.ends_with("accept-discard=1"), "{message}");
    broker.holds("legacy", 10).await;
    namespace.kubectl(&["annotate", "lvq/legacy", "leveret.dev/accept-discard=1"]).await;
    namespace.event("legacy", "Adopted").await;
    broker.holds("legacy", 4).await;

    namespace.put("Queue", "legacy", "type: classic, maxLength: 1, overflow: drop-head").await;
    namespace.reaches("lvq/legacy", "WouldDiscard").await;

    namespace.put("Queue", "legacy", "type: quorum, maxLength: 4, overflow: drop-head").await;
    let kind = async || broker.queue("legacy").await.unwrap().kind;
    until("the queue to be replicated", kind, |kind| kind == "quorum").await;
    assert_eq!(broker.drain("legacy").await, [6, 7, 8, 9]);
}

#[tokio::test]
async fn a_policy_discards_nothing_without_consent_nor_does_its_deletion() {
    let namespace = Namespace::with_cluster("capped").await;
    let broker = Broker::connect(&namespace).await;
    broker.declare("jobs", FieldTable::default()).await;
    broker.fill("jobs", 10).await;
    let cap = |length, priority| {
        format!("pattern: ^jobs, priority: {priority}, definition: {{max-length: {length}}}")
    };

    namespace.put("Policy", "cap", &cap(4, 1)).await;
    let message = namespace.reaches("lvp/cap", "WouldDiscard").await;
    assert!(message.contains("discard 6 waiting") && message.ends_with("accept-discard=1"), "{message}");
    broker.holds("jobs", 10).await;
    namespace.kubectl(&["annotate", "lvp/cap", "leveret.dev/accept-discard=1"]).await;
    broker.holds("jobs", 4).await;
    namespace.put("Policy", "cap", &cap(3, 1)).await;
    namespace.reaches("lvp/cap", "WouldDiscard").await;

    namespace.put("Policy", "hidden", &cap(1, 0)).await;
    namespace.reaches("lvp/hidden", "Applied").await;
    namespace.kubectl(&["delete", "lvp/cap"]).await;
    assert!(namespace.event("cap", "InUse").await.contains("discard 3 waiting"));
    assert_eq!(broker.drain("jobs").await, [6, 7, 8, 9]);
}

#[tokio::test]
async fn bindings_follow_edits_and_drift_is_mended() {
    const QUEUE: &str = "счета 100%/a?b";
    let namespace = Namespace::with_cluster("drift").await;
    let binding = |key| format!("source: orders, destination: '{QUEUE}', routingKey: {key}");
    namespace.put("Binding", "billing", &binding("old")).await;
    namespace.reaches("lvb/billing", "NotFound").await;
    namespace.put("Exchange", "orders", "").await;
    namespace.put("Queue", "billing", &format!("name: '{QUEUE}'")).await;
    namespace.all_ready().await;

    let broker = Broker::connect(&namespace).await;
    let by_hand = broker.channel.queue_bind(
        QUEUE.into(),
        "orders".into(),
        "by-hand".into(),
        QueueBindOptions::default(),
        FieldTable::default(),
    );
    by_hand.await.unwrap();
    namespace.put("Binding", "billing", &binding("new")).await;
    namespace.reaches("lvb/billing", "Bound").await;
    for (key, is_routed) in [("old", false), ("new", true), ("by-hand", true)] {
        assert_eq!(broker.publish("orders", key, "0").await, is_routed, "{key}");
    }

    let routed = async || broker.publish("orders", "new", "1").await;
    broker
        .channel
        .queue_unbind(QUEUE.into(), "orders".into(), "new".into(), FieldTable::default())
        .await
        .unwrap();
    until("the binding to return", routed, |routed| *routed).await;
    broker.channel.queue_delete(QUEUE.into(), QueueDeleteOptions::default()).await.unwrap();
    until("the queue and its binding to return", routed, |routed| *routed).await;
    broker.holds(QUEUE, 1).await;
    namespace.event("billing", "Restored").await;

    namespace.kubectl(&["annotate", "lvq/billing", "leveret.dev/paused=true"]).await;
    namespace.kubectl(&["wait", "lvq/billing", "--for", "condition=Paused"]).await;
    broker.channel.queue_delete(QUEUE.into(), QueueDeleteOptions::default()).await.unwrap();
    namespace.reaches("lvb/billing", "NotFound").await;
    namespace.kubectl(&["annotate", "lvq/billing", "leveret.dev/paused-"]).await;
    until("the queue to return", routed, |routed| *routed).await;

    namespace.put("Queue", "lossy", "deadLetter: {exchange: amq.fanout}").await;
    assert!(namespace.reaches("lvq/lossy", "DeadLettersLeadNowhere").await.ends_with("has no binding"));
    namespace.put("Binding", "failed", &format!("source: amq.fanout, destination: '{QUEUE}'")).await;
    namespace.reaches("lvq/lossy", "Applied").await;
    namespace.becomes("lvq/billing", "{.status.counts.messages}", "1").await;

    namespace.put("Queue", "staged", "vhost: staging").await;
    namespace.reaches("lvq/staged", "NotFound").await;
    broker.api.put_vhost("staging", &Default::default()).await.unwrap();
    namespace.reaches("lvq/staged", "Applied").await;
}

#[tokio::test]
async fn a_resource_that_the_operator_cannot_read_stops_no_other() {
    let namespace = Namespace::new("unreadable").await;
    namespace.put("Queue", "odd", "").await;
    namespace.reaches("lvq/odd", "ClusterNotFound").await;
    // Kubernetes allows this time, and it is beyond the last that the operator's type can hold.
    let condition = r#"{"type": "Ready", "status": "True", "reason": "R", "message": "", "lastTransitionTime": "9999-12-31T23:59:59Z"}"#;
    let patch = format!(r#"{{"status": {{"conditions": [{condition}]}}}}"#);
    namespace
        .kubectl(&["patch", "lvq/odd", "--subresource", "status", "--type", "merge", "--patch", &patch])
        .await;

    namespace.put("Queue", "later", "").await;
    namespace.reaches("lvq/later", "ClusterNotFound").await;
    // Reporting it as unreadable replaces the conditions, which makes it readable again.
    namespace.reaches("lvq/odd", "ClusterNotFound").await;
}
