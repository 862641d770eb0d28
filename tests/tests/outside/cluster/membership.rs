//! Founding a cluster, joining one, and being kept out.

use std::fs;

use leveret_tests::*;
use serde_json::json;

use super::failover::spread_queues;

#[track_caller]
fn await_log(nodes: &[Broker], reason: &str) {
    let what = format!("{reason:?} in a log");
    eventually(&what, || nodes.iter().any(|node| node.log().contains(reason)).then_some(()));
}

#[test]
fn a_cluster_is_founded_only_when_every_listed_peer_answers() {
    let mut cluster = Cluster::stopped(3);
    for node in &mut cluster.nodes[..2] {
        node.spawn();
        assert_eq!(node.probes().get("/health/live").0, 200);
    }
    // Nothing announces a founding that does not happen, so give it the time that another takes.
    drop(Cluster::start(3));
    for node in &cluster.nodes[..2] {
        assert_eq!(node.probes().get("/health/ready").0, 503);
    }
    cluster.nodes[2].spawn();
    cluster.nodes.iter_mut().for_each(Broker::await_ready);
    let exchange = cluster.nodes[2].client().exchange("fanout");
    assert!(cluster.nodes[0].client().has_exchange(&exchange));
}

#[test]
fn a_node_with_a_wrong_secret_is_refused_with_the_reason() {
    let mut cluster = Cluster::start(3);
    let stranger = cluster.add_node();
    fs::write(stranger.path("secret"), "not the secret that the other nodes share").unwrap();
    stranger.spawn();
    await_log(&cluster.nodes[..3], "cluster secret");
    await_log(&cluster.nodes[3..], "cluster secret");
    assert!(!cluster.nodes[3].is_ready());
    assert!(cluster.nodes.iter().all(|node| !node.log().contains("secret that the")), "a secret is in a log");
    cluster.nodes[0].client().exchange("fanout");
}

#[test]
fn a_node_of_another_cluster_is_refused_with_the_reason_and_nothing_mixes() {
    let (mut cluster, mut other) = (Cluster::start(3), Cluster::start(1));
    let (ours, theirs) =
        (cluster.nodes[0].client().exchange("fanout"), other.nodes[0].client().exchange("fanout"));
    other.nodes[0].kill();
    cluster.nodes[2].kill();
    cluster.nodes[2].data_dir = other.nodes[0].data_dir.clone();
    cluster.nodes[2].spawn();
    await_log(&cluster.nodes, "another cluster");
    assert!(cluster.nodes[0].client().has_exchange(&ours));
    assert!(!cluster.nodes[0].client().has_exchange(&theirs));
    cluster.nodes[2].kill();
    other.resume();
    assert!(other.nodes[0].client().has_exchange(&theirs));
    assert!(!other.nodes[0].client().has_exchange(&ours));
}

#[test]
fn a_fourth_and_a_fifth_node_join_under_traffic_and_then_two_may_fail() {
    let mut cluster = Cluster::start(3);
    let endpoint = |cluster: &Cluster, node: usize| cluster.nodes[node].endpoint(QueueType::Quorum);
    let queues = spread_queues(&cluster);
    let traffic = Traffic::start(endpoint(&cluster, 0), endpoint(&cluster, 1), &queues[0]);
    cluster.nodes[0].client().send(&queues[1], &["from before"]);
    cluster.add_node();
    cluster.add_node();
    cluster.nodes[3..].iter_mut().for_each(Broker::spawn);
    cluster.nodes[3..].iter_mut().for_each(Broker::await_ready);
    traffic.publisher.await_progress();
    traffic.finish();
    assert_eq!(cluster.nodes[4].client().drain(&queues[1]), ["from before"]);

    let wide = endpoint(&cluster, 3).client().queue(json!({"x-quorum-initial-group-size": 5}));
    let traffic = Traffic::start(endpoint(&cluster, 3), endpoint(&cluster, 4), &wide);
    traffic.publisher.await_progress();
    cluster.nodes[0].kill();
    cluster.nodes[1].kill();
    traffic.publisher.await_progress();
    traffic.finish();
    cluster.nodes[4].client().exchange("fanout");
}

#[test]
fn a_quorum_queue_of_one_member_grows_as_nodes_arrive() {
    let mut cluster = Cluster::start(1);
    let queue = spread_queues(&cluster).remove(0);
    cluster.nodes[0].client().send(&queue, &["a", "b"]);
    cluster.add_node();
    cluster.add_node();
    cluster.nodes[1..].iter_mut().for_each(Broker::spawn);
    cluster.nodes[1..].iter_mut().for_each(Broker::await_ready);
    cluster.nodes[0].kill();
    assert_eq!(cluster.nodes[1].client().drain(&queue), ["a", "b"]);
}
