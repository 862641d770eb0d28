use std::collections::HashSet;

use lapin::types::FieldTable;

use crate::broker::Broker;
use crate::commands::until;
use crate::namespace::{Namespace, operator_to_itself, resource};
use crate::operator::kill_leader;
use crate::traffic::Traffic;

const CLASSIC: [&str; 5] = ["c0", "c1", "c2", "c3", "c4"];

fn classic() -> FieldTable {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), lapin::types::AMQPValue::LongString("classic".into()));
    arguments
}

#[tokio::test]
async fn one_three_five_three_one_loses_nothing_although_the_operator_is_killed() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("resize").await;
    let resize =
        async |replicas: &str| namespace.kubectl(&["scale", "lvc/shop", "--replicas", replicas]).await;
    namespace.apply(&(resource("Cluster", "shop", "") + &resource("Queue", "billing", ""))).await;
    namespace.all_ready().await;
    let first_pod = namespace.get("pod/shop-0", "{.metadata.uid}").await;
    let traffic = Traffic::start(&namespace, &["billing"]).await;

    namespace.apply(&["a", "b", "c", "d", "e"].map(|name| resource("Queue", name, "")).concat()).await;
    namespace.all_ready().await;
    resize("3").await;
    namespace.brokers_ready(3).await;
    let broker = Broker::connect(&namespace).await;
    let leaders = async || {
        broker.api.queues(None).await.unwrap().into_iter().map(|queue| queue.node).collect::<HashSet<_>>()
    };
    until("the new brokers to lead queues", leaders, |leaders| leaders.len() > 1).await;
    resize("5").await;
    kill_leader().await;
    namespace.brokers_ready(5).await;
    let idle = async || {
        let members = broker.api.cluster().await.unwrap().members;
        members.into_iter().filter(|member| member.holdings == 0).map(|member| member.name).collect()
    };
    until("the queues to spread to the new brokers", idle, Vec::<_>::is_empty).await;

    // A classic queue lives where it is declared, so each broker gets one to hand over.
    for (ordinal, queue) in CLASSIC.iter().enumerate() {
        let broker = Broker::connect_to(&namespace, &format!("pod/shop-{ordinal}")).await;
        broker.declare(queue, classic()).await;
        assert_eq!(broker.queue(queue).await.unwrap().node, format!("shop-{ordinal}"));
    }
    let classic_traffic = Traffic::start(&namespace, &CLASSIC).await;

    resize("3").await;
    namespace.event("shop", "Shrinking").await;
    kill_leader().await;
    namespace.brokers_ready(3).await;
    resize("1").await;
    namespace.brokers_ready(1).await;

    traffic.finish(&namespace).await;
    classic_traffic.finish(&namespace).await;
    assert_eq!(namespace.get("pvc", "{.items[*].metadata.name}").await, "data-shop-0");
    assert_eq!(
        namespace.get("pod/shop-0", "{.metadata.uid}").await,
        first_pod,
        "resizing restarted a broker"
    );
}

#[tokio::test]
async fn a_lost_volume_is_refilled_although_the_operator_is_killed_and_the_cluster_outlives_its_resource() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("refill").await;
    let cluster = resource("Cluster", "shop", "replicas: 3");
    namespace.apply(&(cluster.clone() + &resource("Queue", "billing", ""))).await;
    namespace.all_ready().await;
    let id = namespace.get("lvc/shop", "{.status.clusterId}").await;
    let traffic = Traffic::start(&namespace, &["billing"]).await;
    for ordinal in 0..3 {
        namespace.wipe_broker(ordinal).await;
        if ordinal == 0 {
            kill_leader().await;
        }
        namespace.brokers_ready(3).await;
    }
    traffic.finish(&namespace).await;

    Broker::connect(&namespace).await.fill("billing", 5).await;
    namespace.kubectl(&["delete", "lvc/shop", "--cascade=foreground"]).await;
    namespace.put("Cluster", "shop", "").await;
    let claims = async || namespace.get("pvc", "{.items[*].metadata.name}").await;
    until("the kept brokers to shrink to one", claims, |claims| claims == "data-shop-0").await;
    namespace.brokers_ready(1).await;
    assert_eq!(namespace.get("lvc/shop", "{.status.clusterId}").await, id);
    assert_eq!(Broker::connect(&namespace).await.drain("billing").await, [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn a_shrink_that_would_not_fit_waits_until_it_does() {
    // Volumes in kind have no size, so the data goes to one in memory, which has.
    const SMALL_DISKS: &str = "replicas: 3, podTemplate: {spec: {\
        volumes: [{name: small, emptyDir: {medium: Memory, sizeLimit: 320Mi}}], \
        containers: [{name: broker, volumeMounts: [{name: small, mountPath: /small}], env: [\
            {name: LEVERET_DATA_DIR, value: /small/data}, {name: LEVERET_DISK_FREE_LIMIT, value: 64MiB}]}]}}";
    let namespace = Namespace::new("tight").await;
    namespace.put("Cluster", "shop", SMALL_DISKS).await;
    namespace.brokers_ready(3).await;
    for (ordinal, mebibytes) in [(0, 100), (1, 160), (2, 20)] {
        let broker = Broker::connect_to(&namespace, &format!("pod/shop-{ordinal}")).await;
        broker.declare(CLASSIC[ordinal], classic()).await;
        broker.weigh_down(CLASSIC[ordinal], mebibytes).await;
    }
    let broker = Broker::connect(&namespace).await;
    broker.holds("c1", 640).await;
    broker.holds("c2", 80).await;

    namespace.kubectl(&["scale", "lvc/shop", "--replicas", "1"]).await;
    let message = namespace.reaches("lvc/shop", "ShrinkDoesNotFit").await;
    assert!(message.starts_with("shop-2 stays, for 18"), "{message}");
    assert_eq!(namespace.get("lvc/shop", "{.status.readyReplicas}{.status.retiring}").await, "3");

    broker.channel.queue_purge("c1".into(), Default::default()).await.unwrap();
    namespace.brokers_ready(1).await;
    broker.holds("c0", 400).await;
    broker.holds("c2", 80).await;
}

#[tokio::test]
async fn volumes_grow_in_place_where_their_class_allows_it() {
    let namespace = Namespace::with_cluster("volumes").await;
    let pod = namespace.get("pod/shop-0", "{.metadata.uid}").await;
    let class =
        format!("storageclass/{}", namespace.get("pvc/data-shop-0", "{.spec.storageClassName}").await);
    let allow = async |expansion: bool| {
        namespace
            .kubectl(&["patch", &class, "--patch", &format!(r#"{{"allowVolumeExpansion": {expansion}}}"#)])
            .await
    };
    namespace.put("Cluster", "shop", "storage: {size: 11Gi}").await;
    assert!(namespace.reaches("lvc/shop", "VolumeCannotGrow").await.contains("resize"));
    allow(true).await;
    namespace.becomes("pvc/data-shop-0", "{.spec.resources.requests.storage}", "11Gi").await;
    allow(false).await;
    namespace.reaches("lvc/shop", "Available").await;
    assert_eq!(namespace.get("pod/shop-0", "{.metadata.uid}").await, pod);
}
