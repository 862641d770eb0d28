//! Kubernetes nodes that are drained and stopped. In kind, a node is a container of its name.

use std::collections::HashSet;

use crate::broker::Broker;
use crate::commands::{run, until};
use crate::namespace::{Namespace, operator_to_itself, resource};
use crate::operator::{install, kill_leader};
use crate::traffic::Traffic;

#[tokio::test]
async fn brokers_spread_know_their_zones_and_bear_a_drained_and_a_stopped_node_although_the_operator_is_killed()
 {
    let _alone = operator_to_itself().await;
    let namespace = Namespace::beside_no_other("nodes").await;
    let nodes = namespace.get("nodes", "{.items[*].metadata.name}").await;
    assert!(nodes.split(' ').count() >= 3, "this test needs a kind cluster of three nodes, and has {nodes}");
    for node in nodes.split(' ') {
        run(
            "kubectl",
            &["label", "node", node, "--overwrite", &format!("topology.kubernetes.io/zone=zone-{node}")],
        )
        .await;
    }
    let role = "node-role.kubernetes.io/control-plane";
    let (selector, tolerations) = (
        format!(r#"nodeSelector={{"{role}": ""}}"#),
        format!(r#"tolerations=[{{"key": "{role}", "operator": "Exists"}}]"#),
    );
    install(&["--set-json", &selector, "--set-json", &tolerations]).await;
    let cluster =
        "replicas: 3, tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]";
    namespace.apply(&(resource("Cluster", "shop", cluster) + &resource("Queue", "billing", ""))).await;
    namespace.all_ready().await;
    let hosts = namespace.get("pods", "{.items[*].spec.nodeName}").await;
    let hosts: Vec<_> = hosts.split(' ').collect();
    assert_eq!(hosts.iter().collect::<HashSet<_>>().len(), 3, "{hosts:?}");
    for member in Broker::connect(&namespace).await.api.cluster().await.unwrap().members {
        let host = namespace.get(&format!("pod/{}", member.name), "{.spec.nodeName}").await;
        assert_eq!(member.zone, Some(format!("zone-{host}")));
    }
    let workers: Vec<_> = hosts.iter().copied().filter(|host| !host.ends_with("control-plane")).collect();
    let traffic = Traffic::start(&namespace, &["billing"]).await;

    let drain = async |node, patience| {
        let brokers = "app.kubernetes.io/name=leveret-broker";
        namespace.attempt(&["drain", node, "--pod-selector", brokers, "--timeout", patience], "").await
    };
    tokio::join!(drain(workers[0], "60s"), kill_leader()).0.unwrap();
    traffic.flows().await;
    assert!(drain(workers[1], "3s").await.unwrap_err().contains("disruption budget"));
    run("kubectl", &["uncordon", workers[0], workers[1]]).await;
    namespace.brokers_ready(3).await;

    // Frozen, it closes no socket: to its peers that is a silent partition.
    let frozen = *workers.iter().find(|node| **node != hosts[2]).unwrap();
    let (node, is_ready) = (format!("node/{frozen}"), "{.status.conditions[?(@.type=='Ready')].status}");
    run("docker", &["pause", frozen]).await;
    // Kubernetes takes most of a minute to notice. Until then, only the brokers know that none can be spared.
    let broker = Broker::connect_to(&namespace, "pod/shop-2").await;
    until(
        "the brokers to notice",
        async || broker.api.objection_to_stopping("shop-2").await.ok().flatten(),
        Option::is_some,
    )
    .await;
    namespace
        .put("Cluster", "shop", &format!("{cluster}, podTemplate: {{metadata: {{labels: {{team: red}}}}}}"))
        .await;
    let objection = namespace.event("shop", "RestartBlocked").await;
    kill_leader().await;
    namespace.becomes(&node, is_ready, "Unknown").await;
    traffic.flows().await;
    run("docker", &["unpause", frozen]).await;
    assert!(objection.contains("pod shop-2 may not restart yet: queue 'billing'"), "{objection}");
    namespace.becomes("pods", "{.items[*].metadata.labels.team}", "red red red").await;
    namespace.brokers_ready(3).await;
    traffic.finish(&namespace).await;
    run("kubectl", &["label", "nodes", "--all", "topology.kubernetes.io/zone-"]).await;
    install(&[]).await;
}
