use crate::broker::Broker;
use crate::commands::until;
use crate::namespace::{Namespace, operator_to_itself, resource};
use crate::operator::kill_leader;
use crate::process::Process;
use crate::traffic::Traffic;

#[tokio::test]
async fn a_bad_image_stalls_at_one_pod_and_good_settings_reach_all_although_the_operator_is_killed() {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("rollout").await;
    namespace.apply(&(resource("Cluster", "shop", "replicas: 3") + &resource("Queue", "billing", ""))).await;
    namespace.all_ready().await;
    let traffic = Traffic::start(&namespace, &["billing"]).await;
    let uid = async |ordinal: u8| namespace.get(&format!("pod/shop-{ordinal}"), "{.metadata.uid}").await;
    let before = [uid(0).await, uid(1).await];

    // The first cannot be pulled, and the second has no broker in it.
    for image in ["localhost:1/leveret:none", "orders-worker:dev"] {
        namespace.put("Cluster", "shop", &format!("replicas: 3, image: '{image}'")).await;
        assert!(namespace.reaches("lvc/shop", "RolloutStuck").await.contains("pod shop-2 does not start"));
        traffic.flows().await;
    }
    namespace.put("Cluster", "shop", "replicas: 3, image: 'leveret:dev'").await;
    namespace.brokers_ready(3).await;
    assert_eq!([uid(0).await, uid(1).await], before);

    let last = uid(2).await;
    let settings =
        "replicas: 3, resources: {limits: {memory: 256Mi}}, podTemplate: {metadata: {labels: {team: red}}}";
    namespace.put("Cluster", "shop", settings).await;
    until("the rollout to begin", async || uid(2).await, |now| *now != last).await;
    kill_leader().await;
    let look = async || {
        let pods = namespace
            .get(
                "pods",
                "{range .items[*]}{.metadata.labels.team}:{.status.containerStatuses[0].ready} {end}",
            )
            .await;
        assert!(pods.matches(":true").count() >= 2, "two brokers were down at once: {pods}");
        pods
    };
    until("every pod to have the settings", look, |pods| pods.matches("red:true").count() == 3).await;
    namespace.brokers_ready(3).await;
    traffic.finish(&namespace).await;
    let nodes = Broker::connect(&namespace).await.get(&["nodes"]).await.unwrap();
    assert!(nodes[0]["mem_limit"].as_u64().unwrap() <= 256 << 20, "{nodes}");
}

#[tokio::test]
async fn a_newer_release_can_be_rolled_back_until_the_format_version_is_raised() {
    let namespace = Namespace::new("format").await;
    let put = async |tag: &str, more: &str| {
        namespace.put("Cluster", "shop", &format!("replicas: 3, image: 'leveret:{tag}', {more}")).await
    };
    let versions =
        async || namespace.get("lvc/shop", "{.status.formatVersion} {.status.availableFormatVersion}").await;
    put("dev", "").await;
    namespace.put("Queue", "billing", "").await;
    namespace.all_ready().await;
    let traffic = Traffic::start(&namespace, &["billing"]).await;

    put("next", "").await;
    namespace.becomes("lvc/shop", "{.status.availableFormatVersion}", "2").await;
    assert!(namespace.reaches("lvc/shop", "Available").await.contains("set spec.formatVersion"));
    assert_eq!(versions().await, "1 2");

    // The brokers know it, but those that are about to replace them do not.
    put("dev", "formatVersion: 2").await;
    assert!(namespace.reaches("lvc/shop", "FormatUnknown").await.contains("up to 1"));
    assert_eq!(versions().await, "1 ");
    traffic.flows().await;

    put("next", "formatVersion: 2").await;
    namespace.reaches("lvc/shop", "Available").await;
    assert_eq!(versions().await, "2 ");
    namespace.event("shop", "FormatRaised").await;

    put("dev", "formatVersion: 2").await;
    let message = namespace.reaches("lvc/shop", "RolloutStuck").await;
    assert!(message.contains("pod shop-2 does not start") && message.contains("format"), "{message}");
    traffic.flows().await;
    put("next", "formatVersion: 2").await;
    namespace.brokers_ready(3).await;
    traffic.finish(&namespace).await;
}

#[tokio::test]
async fn a_guard_that_blocks_a_restart_names_its_queue_and_lets_the_cluster_be_deleted() {
    // With these probes a broker that is stopped stays Ready, and only its peers know better.
    const BLIND: &str = "spec: {terminationGracePeriodSeconds: 1, containers: [{name: broker, \
                         readinessProbe: {failureThreshold: 1000}, livenessProbe: {failureThreshold: 1000}}]}";
    let namespace = Namespace::new("guarded").await;
    let cluster =
        |team| format!("replicas: 3, podTemplate: {{metadata: {{labels: {{team: {team}}}}}, {BLIND}}}");
    namespace
        .apply(&(resource("Cluster", "shop", &cluster("red")) + &resource("Queue", "billing", "")))
        .await;
    namespace.all_ready().await;
    let broker = Broker::connect_to(&namespace, "pod/shop-2").await;
    Process::of(&namespace.name, "shop-0").await.signal("SIGSTOP").await.unwrap();
    let objection = async || broker.api.objection_to_stopping("shop-2").await.ok().flatten();
    until("the brokers to notice", objection, Option::is_some).await;

    namespace.put("Cluster", "shop", &cluster("blue")).await;
    assert!(namespace.reaches("lvc/shop", "RestartBlocked").await.contains("queue 'billing'"));
    namespace.kubectl(&["delete", "lvc/shop", "--cascade=foreground"]).await;
    namespace.becomes("pods,statefulsets", "{.items[*].metadata.name}", "").await;
    assert_eq!(namespace.get("pvc", "{.items[*].status.phase}").await, "Bound Bound Bound");
}
