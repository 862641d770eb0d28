use leveret_api::{Client, Error, RefusalKind};

use crate::broker::Broker;
use crate::namespace::Namespace;

#[tokio::test]
async fn messages_outlive_their_pod_and_their_cluster() {
    let namespace = Namespace::with_cluster("durable").await;
    namespace.put("Queue", "billing", "").await;
    namespace.all_ready().await;
    Broker::connect(&namespace).await.fill("billing", 50).await;

    namespace.kubectl(&["delete", "pod/shop-0"]).await;
    namespace.brokers_ready(1).await;
    Broker::connect(&namespace).await.holds("billing", 50).await;

    let password = namespace.secret("shop-default-user", "password").await;
    namespace.kubectl(&["delete", "lvc/shop", "--cascade=foreground"]).await;
    namespace.reaches("lvq/billing", "ClusterNotFound").await;
    assert_eq!(namespace.get("pvc/data-shop-0", "{.status.phase}").await, "Bound");

    namespace.put("Cluster", "shop", "").await;
    namespace.all_ready().await;
    assert_ne!(namespace.secret("shop-default-user", "password").await, password);
    assert_eq!(Broker::connect(&namespace).await.drain("billing").await, Vec::from_iter(0..50));
}

#[tokio::test]
async fn a_broker_that_returns_with_an_empty_disk_gets_its_user_and_topology_back() {
    let namespace = Namespace::with_cluster("wiped").await;
    namespace.put("Exchange", "orders", "type: fanout").await;
    namespace.put("Queue", "billing", "").await;
    namespace.put("Binding", "billing", "source: orders, destination: billing").await;
    namespace.all_ready().await;
    Broker::connect(&namespace).await.fill("billing", 1).await;

    namespace.wipe_broker(0).await;
    namespace.event("shop", "Refounded").await;
    namespace.brokers_ready(1).await;
    namespace.all_ready().await;

    let broker = Broker::connect(&namespace).await;
    assert!(broker.publish("orders", "", "7").await);
    assert_eq!(broker.drain("billing").await, [7]);
}

#[tokio::test]
async fn a_cluster_leaves_alone_what_is_not_its_own_and_mends_what_is() {
    let namespace = Namespace::new("children").await;
    namespace
        .kubectl(&["create", "secret", "generic", "shop-admin", "--from-literal", "password=theirs"])
        .await;
    namespace.put("Cluster", "shop", "").await;
    assert!(namespace.reaches("lvc/shop", "NameTaken").await.starts_with("Secret shop-admin exists"));
    assert_eq!(namespace.secret("shop-admin", "password").await, "theirs");
    assert_eq!(namespace.get("statefulset/shop", "{.metadata.name}").await, "");

    namespace.kubectl(&["delete", "secret/shop-admin"]).await;
    namespace.reaches("lvc/shop", "Available").await;
    namespace.kubectl(&["label", "service/shop", "team=payments"]).await;
    namespace.kubectl(&["delete", "service/shop-nodes"]).await;
    namespace.becomes("service/shop-nodes", "{.spec.publishNotReadyAddresses}", "true").await;
    assert_eq!(namespace.get("service/shop", "{.metadata.labels.team}").await, "payments");

    let status = namespace.kubectl(&["exec", "shop-0", "--", "leveretctl", "status"]).await;
    assert!(status.contains("shop-0"), "{status}");

    let complaint = namespace.attempt(&["scale", "lvc/shop", "--replicas", "2"], "").await.unwrap_err();
    assert!(complaint.contains("must be odd"), "{complaint}");

    let broker = Broker::connect(&namespace).await;
    let password = namespace.secret("shop-default-user", "password").await;
    let answer = Client::new(&broker.api_address, "default_user", &password).unwrap().overview().await;
    assert!(matches!(answer, Err(Error::Refused(refusal)) if refusal.error == RefusalKind::NotAuthorized));
}
