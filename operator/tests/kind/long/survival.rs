//! The recipe of `docs/clusters.md` for a lost majority.

use crate::broker::Broker;
use crate::namespace::{Namespace, resource};

#[tokio::test]
async fn one_volume_of_three_brings_the_cluster_and_its_messages_back() {
    let namespace = Namespace::new("survival").await;
    namespace.apply(&(resource("Cluster", "shop", "replicas: 3") + &resource("Queue", "billing", ""))).await;
    namespace.all_ready().await;
    let id = namespace.get("lvc/shop", "{.status.clusterId}").await;
    let broker = Broker::connect(&namespace).await;
    broker.fill("billing", 5).await;
    broker.holds("billing", 5).await;

    namespace.kubectl(&["annotate", "lvc/shop", "leveret.dev/paused=true"]).await;
    namespace.reaches("lvc/shop", "Paused").await;
    namespace.kubectl(&["scale", "statefulset/shop", "--replicas", "0"]).await;
    namespace.kubectl(&["delete", "pvc/data-shop-1", "pvc/data-shop-2"]).await;
    namespace.becomes("pods", "{.items[*].metadata.name}", "").await;
    let job = include_str!("../../../../examples/survive.yaml").replace("[survive]", "[survive, --yes]");
    namespace.attempt(&["create", "--filename", "-"], &job).await.unwrap();
    namespace.becomes("jobs", "{.items[*].status.succeeded}", "1").await;
    namespace.kubectl(&["delete", "jobs", "--selector", "app=survive"]).await;
    namespace.kubectl(&["annotate", "lvc/shop", "leveret.dev/paused-"]).await;

    namespace.brokers_ready(3).await;
    assert_eq!(namespace.get("lvc/shop", "{.status.clusterId}").await, id);
    assert_eq!(Broker::connect_to(&namespace, "pod/shop-2").await.drain("billing").await, [0, 1, 2, 3, 4]);
}
