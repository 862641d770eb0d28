//! Kubernetes nodes that are drained and stopped. In kind, a node is a container of its name.

use std::collections::HashSet;

use crate::broker::Broker;
use crate::commands::run;
use crate::namespace::{Namespace, operator_to_itself, resource};
use crate::traffic::Traffic;

#[tokio::test]
async fn brokers_spread_know_their_zones_and_bear_a_drained_and_a_stopped_node() {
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
    drain(workers[0], "60s").await.unwrap();
    traffic.flows().await;
    assert!(drain(workers[1], "3s").await.unwrap_err().contains("disruption budget"));
    run("kubectl", &["uncordon", workers[0], workers[1]]).await;
    namespace.brokers_ready(3).await;

    // Frozen, it closes no socket: to its peers that is a silent partition.
    run("docker", &["pause", workers[0]]).await;
    let status = format!("node/{}", workers[0]);
    namespace.becomes(&status, "{.status.conditions[?(@.type=='Ready')].status}", "Unknown").await;
    traffic.flows().await;
    run("docker", &["unpause", workers[0]]).await;
    namespace.becomes(&status, "{.status.conditions[?(@.type=='Ready')].status}", "True").await;
    namespace.brokers_ready(3).await;
    traffic.finish(&namespace).await;
    run("kubectl", &["label", "nodes", "--all", "topology.kubernetes.io/zone-"]).await;
}
