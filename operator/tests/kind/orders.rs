//! examples/orders, as it stands.

use crate::broker::Broker;
use crate::namespace::Namespace;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/orders");

#[tokio::test]
async fn a_burst_of_orders_takes_the_workers_from_zero_to_five_and_back() {
    let namespace = Namespace::new("orders").await;
    namespace.kubectl(&["apply", "--filename", EXAMPLE]).await;
    namespace.all_ready().await;
    namespace.becomes("deployment/billing", "{.spec.replicas}", "0").await;

    let job =
        namespace.kubectl(&["create", "--filename", &format!("{EXAMPLE}/burst"), "--output", "name"]).await;
    namespace.becomes(job.trim(), "{.status.succeeded}", "1").await;
    assert!(namespace.event("billing", "ScaledUp").await.contains(" to 5: "));
    namespace.becomes("deployment/billing", "{.spec.replicas}", "0").await;

    let broker = Broker::connect(&namespace).await;
    broker.holds("billing", 0).await;
    broker.holds("failed-orders", 5).await;
    let listed = namespace.kubectl(&["exec", "shop-0", "--", "leveretctl", "--version"]).await;
    assert!(listed.starts_with("leveretctl"), "{listed}");

    namespace.kubectl(&["delete", "--filename", EXAMPLE]).await;
    namespace.delete().await;
}
