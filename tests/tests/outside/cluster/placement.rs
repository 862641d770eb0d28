//! Where queues live, and how they move.

use std::collections::BTreeSet;

use leveret_tests::*;
use serde_json::{Value, json};

const QUORUM: QueueType = QueueType::Quorum;

fn describe(node: &Broker, queue: &str) -> Value {
    eventually("the queue to have a leader", || {
        Some(node.api().get(&format!("/api/queues/%2F/{queue}"))).filter(|(status, _)| *status == 200)
    })
    .1
}

fn members(node: &Broker, queue: &str) -> BTreeSet<String> {
    serde_json::from_value(describe(node, queue)["members"].take()).unwrap()
}

#[test]
fn leaders_spread_over_the_nodes_whichever_node_declares() {
    let cluster = Cluster::start(3);
    let client = cluster.nodes[0].endpoint(QUORUM).client();
    let queues: Vec<_> = (0..6).map(|_| client.queue(json!({}))).collect();
    eventually("two leaders on each node", || {
        let mut leaders: Vec<_> =
            queues.iter().map(|it| describe(&cluster.nodes[0], it)["node"].take()).collect();
        leaders.sort_by_key(Value::to_string);
        (leaders == ["node-0", "node-0", "node-1", "node-1", "node-2", "node-2"]).then_some(())
    });
}

#[test]
fn a_group_has_the_size_that_it_asks_for_and_spreads_over_zones() {
    let mut cluster = Cluster::stopped(5);
    for (node, zone) in cluster.nodes.iter_mut().zip(["a", "a", "a", "b", "c"]) {
        node.set("--zone", zone);
    }
    cluster.resume();
    let (node, client) = (&cluster.nodes[0], cluster.nodes[0].endpoint(QUORUM).client());
    for _ in 0..4 {
        let members = members(node, &client.queue(json!({})));
        assert!(
            members.len() == 3 && members.contains("node-3") && members.contains("node-4"),
            "{members:?}"
        );
    }
    for size in [1, 5] {
        assert_eq!(members(node, &client.queue(json!({"x-quorum-initial-group-size": size}))).len(), size);
    }
}

#[test]
fn a_retired_node_hands_on_its_classic_and_quorum_queues_while_they_are_in_use() {
    let mut cluster = Cluster::start(3);
    let kinds = QueueType::ALL.map(|kind| cluster.nodes[2].endpoint(kind).client());
    let [busy, waiting] = [(); 2].map(|()| kinds.each_ref().map(|client| client.queue(json!({}))));
    waiting.iter().for_each(|queue| kinds[0].send(queue, &["a", "b"]));
    let [one, other] = [0, 1].map(|index| cluster.nodes[index].endpoint(QUORUM));
    let traffic = busy.each_ref().map(|queue| Traffic::start(one, other, queue));
    let await_progress = || traffic.iter().for_each(|traffic| traffic.publisher.await_progress());
    await_progress();
    assert!(cluster.nodes[0].api().post("/api/leveret/nodes/node-2/retire", &json!({})).0 < 300);
    eventually("the node to leave", || cluster.nodes[2].log().contains("is retired").then_some(()));
    assert!(!cluster.nodes[2].is_ready());
    cluster.nodes[2].terminate();
    await_progress();
    traffic.into_iter().for_each(Traffic::finish);
    for queue in &waiting {
        assert_eq!(one.client().drain(queue), ["a", "b"]);
    }

    cluster.nodes[2].resume();
    eventually("it to join as a new node", || {
        (members(&cluster.nodes[0], &waiting[1]).len() == 3).then_some(())
    });
}

#[test]
fn a_data_folder_that_was_replaced_refuses_to_start_and_is_kept() {
    let mut cluster = Cluster::start(3);
    let node = &mut cluster.nodes[2];
    node.kill();
    let old = node.data_dir.clone();
    node.data_dir = node.path("new");
    node.resume();
    node.kill();
    node.data_dir = old;
    for _ in 0..2 {
        node.spawn();
        assert!(!node.await_exit().success());
        assert!(node.log().contains("has taken this one's name"), "{}", node.log());
    }
}

#[test]
fn added_nodes_take_their_share_of_queues_and_leaders_and_give_it_back_when_they_retire() {
    let mut cluster = Cluster::start(3);
    let client = cluster.nodes[0].endpoint(QUORUM).client();
    let queues: Vec<_> = (0..15).map(|_| client.queue(json!({}))).collect();
    queues[1..].iter().for_each(|queue| client.send(queue, &["a", "b"]));
    let traffic =
        Traffic::start(cluster.nodes[0].endpoint(QUORUM), cluster.nodes[1].endpoint(QUORUM), &queues[0]);
    let await_even_shares = |cluster: &Cluster, size: usize| {
        eventually("even shares", || {
            let rows: Vec<_> = queues.iter().map(|queue| describe(&cluster.nodes[0], queue)).collect();
            let is_even = |name: Value| {
                let held = rows.iter().filter(|row| row["members"].as_array().unwrap().contains(&name));
                let led = rows.iter().filter(|row| row["node"] == name);
                held.count().abs_diff(45 / size) <= 1 && led.count().abs_diff(15 / size) <= 1
            };
            (0..size).all(|index| is_even(format!("node-{index}").into())).then_some(())
        })
    };
    cluster.add_node();
    cluster.add_node();
    cluster.nodes[3..].iter_mut().for_each(Broker::spawn);
    cluster.nodes[3..].iter_mut().for_each(Broker::await_ready);
    await_even_shares(&cluster, 5);
    for index in [4, 3] {
        let path = format!("/api/leveret/nodes/node-{index}/retire");
        assert_eq!(cluster.nodes[0].api().post(&path, &json!({})).0, 204);
        eventually("the node to leave", || cluster.nodes[index].log().contains("is retired").then_some(()));
    }
    await_even_shares(&cluster, 3);
    traffic.finish();
    queues[1..].iter().for_each(|queue| assert_eq!(client.drain(queue), ["a", "b"]));
}
