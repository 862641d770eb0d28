use crate::broker::Broker;
use crate::namespace::Namespace;
use crate::traffic::Traffic;

#[tokio::test]
async fn three_brokers_lose_nothing_with_the_leaders_pod_and_then_with_all_pods() {
    let namespace = Namespace::new("replicated").await;
    // In reverse, so that each resource comes before what it needs.
    let example = include_str!("../../../examples/shop.yaml");
    namespace
        .apply(
            &example.split("---\n").collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("---\n"),
        )
        .await;
    namespace.apply(&crate::namespace::unscheduled_workers("Deployment", "billing")).await;
    namespace.all_ready().await;
    assert_eq!(namespace.get("pdb/shop", "{.spec.maxUnavailable} of {.status.expectedPods}").await, "1 of 3");
    let id = namespace.get("lvc/shop", "{.status.clusterId}").await;
    assert!(
        namespace.get("configmap/shop-peers", "{.data.peers}").await.ends_with(&format!("cluster {id}\n"))
    );

    let traffic = Traffic::start(&namespace, &["billing"]).await;
    let leader = Broker::connect(&namespace).await.queue("billing").await.unwrap().node;
    namespace.kubectl(&["delete", "pod", &leader]).await;
    traffic.flows().await;
    namespace.brokers_ready(3).await;

    namespace.kubectl(&["delete", "pods", "shop-0", "shop-1", "shop-2"]).await;
    namespace.brokers_ready(3).await;
    traffic.finish(&namespace).await;
    assert_eq!(namespace.get("lvc/shop", "{.status.clusterId}").await, id);
    // The depth rose past 20, and the example's Autoscaler followed it.
    namespace.event("billing", "ScaledUp").await;
}
