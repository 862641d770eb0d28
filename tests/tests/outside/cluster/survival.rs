//! The way back after a majority is lost for good.

use leveret_tests::*;
use serde_json::json;

fn filled_queue(node: &Broker, kind: QueueType) -> String {
    let client = node.endpoint(kind).client();
    let queue = client.queue(json!({}));
    client.send(&queue, &["a", "b"]);
    queue
}

fn await_replicas(cluster: &Cluster) {
    eventually("the followers to catch up", || {
        let verdict = |name| cluster.nodes[0].api().get(&format!("/api/leveret/nodes/{name}/may-stop")).0;
        ["node-0", "node-1", "node-2"].into_iter().all(|name| verdict(name) == 204).then_some(())
    });
}

#[test]
fn a_survivor_says_what_may_be_missing_and_grows_a_whole_cluster_again() {
    let mut cluster = Cluster::start(3);
    let [own, theirs] = [0, 1].map(|index| filled_queue(&cluster.nodes[index], QueueType::Classic));
    // With one node away, the survivor is in the majority that confirms.
    cluster.nodes[2].terminate();
    let shared = filled_queue(&cluster.nodes[0], QueueType::Quorum);
    cluster.nodes[1].kill();
    assert!(cluster.nodes[0].offline(&["survive"]).1.contains("in use by another process"));
    cluster.nodes[0].kill();

    let (is_done, report) = cluster.nodes[0].offline(&["survive"]);
    assert!(is_done && report.contains("Nothing was changed"), "{report}");
    let told = ["given up", "node-", "Whole", &own, "May lack", &shared, "Not here", &theirs];
    assert!(told.map(|text| report.find(text).expect(text)).is_sorted(), "{report}");
    assert!(cluster.nodes[0].offline(&["survive", "--yes"]).0);
    cluster.nodes[0].resume();
    assert_eq!(cluster.nodes[0].client().drain(&own), ["a", "b"]);
    cluster.nodes[0].client().send(&shared, &["c"]);

    cluster.nodes[1].spawn();
    assert!(!cluster.nodes[1].await_exit().success());
    assert!(cluster.nodes[1].log().contains("leveret-broker rejoin"), "{}", cluster.nodes[1].log());
    assert!(cluster.nodes[1].offline(&["rejoin"]).0);
    cluster.nodes[2].wipe();
    cluster.nodes[1..].iter_mut().for_each(Broker::resume);
    assert_eq!(cluster.nodes[2].client().drain(&theirs), ["a", "b"]);
    await_replicas(&cluster);
    cluster.nodes[0].kill();
    assert_eq!(cluster.nodes[2].client().drain(&shared), ["a", "b", "c"]);
}

#[test]
fn a_queue_that_only_the_lost_majority_knew_is_kept_and_does_not_fill_the_disk() {
    const MIB: usize = 1 << 20;
    let mut cluster = Cluster::start(3);
    cluster.nodes[0].terminate();
    filled_queue(&cluster.nodes[1], QueueType::Classic);
    cluster.nodes[1..].iter_mut().for_each(Broker::kill);
    assert!(cluster.nodes[0].offline(&["survive", "--yes"]).0);
    assert!(cluster.nodes[1].offline(&["rejoin"]).0);
    cluster.nodes[..2].iter_mut().for_each(Broker::resume);

    let node = &mut cluster.nodes[1];
    let (queue, mut wire) = (node.client().queue(json!({})), node.endpoint(QueueType::Classic).wire());
    wire.select_confirms();
    (0..160).for_each(|_| wire.publish(&queue, &vec![1; MIB]));
    assert_eq!(Confirms::of(&mut wire, 160).acked().count(), 160);
    assert_eq!(node.client().delete_queue(&queue), 160);
    eventually("the space to come back", || (node.disk_usage_bytes() < 128 * MIB as u64).then_some(()));
    node.terminate();
    node.resume();
    assert!(
        node.log().contains("it is set aside") && !node.log().contains("cannot be set"),
        "{}",
        node.log()
    );
}

#[test]
fn a_folder_that_is_no_node_s_is_refused_and_left_as_it_is() {
    let node = Broker::stopped();
    let assert_refused = |cause| {
        for task in ["survive", "rejoin"] {
            let (is_done, said) = node.offline(&[task]);
            assert!(!is_done && said.contains(cause), "{said}");
        }
    };
    assert_refused("is no folder");
    std::fs::create_dir(&node.data_dir).unwrap();
    assert_refused("holds no node's data");
    assert_eq!(node.data_dir.read_dir().unwrap().count(), 0);
}

#[test]
fn the_only_member_of_a_cluster_cannot_rejoin_it() {
    let mut node = Broker::start();
    let queue = filled_queue(&node, QueueType::Quorum);
    node.kill();
    assert!(node.offline(&["rejoin"]).1.contains("there is none to join"));
    node.resume();
    assert_eq!(node.client().drain(&queue), ["a", "b"]);
}

#[test]
fn nodes_that_all_rejoin_at_once_erase_nothing() {
    let mut cluster = Cluster::start(3);
    cluster.nodes[2].terminate();
    let queue = filled_queue(&cluster.nodes[0], QueueType::Quorum);
    cluster.nodes[..2].iter_mut().for_each(Broker::kill);
    for node in &mut cluster.nodes {
        assert!(node.offline(&["rejoin"]).0);
        node.spawn();
    }
    eventually("a complaint", || cluster.nodes[0].log().contains("take this node in anew").then_some(()));
    cluster.nodes.iter_mut().for_each(Broker::kill);
    assert!(cluster.nodes[0].offline(&["survive", "--yes"]).0);
    cluster.nodes[0].resume();
    assert_eq!(cluster.nodes[0].client().drain(&queue), ["a", "b"]);
}
