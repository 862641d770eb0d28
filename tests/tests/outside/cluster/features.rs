//! Features that must work when the client and the queue's leader are on different nodes.

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::{Value, json};

use crate::protocol::streams::{read, stream};

fn leader(cluster: &Cluster, queue: &str) -> usize {
    eventually("a leader", || {
        let (_, row) = cluster.nodes[0].api().get(&format!("/api/queues/%2F/{queue}"));
        row["leader"].as_str()?.strip_prefix("node-")?.parse().ok()
    })
}

/// A new quorum queue, and the two nodes that do not lead it.
fn queue_and_followers(cluster: &Cluster, arguments: Value) -> (String, [Endpoint; 2]) {
    let queue = cluster.nodes[0].endpoint(QueueType::Quorum).client().queue(arguments);
    let leader = leader(cluster, &queue);
    (queue, [1, 2].map(|step| cluster.nodes[(leader + step) % 3].endpoint(QueueType::Quorum)))
}

#[test]
fn a_stream_is_read_on_through_the_kill_of_its_leader() {
    let mut cluster = Cluster::start(3);
    let (_, name) = stream(cluster.nodes[0].endpoint(QueueType::Quorum), json!({}), &["a", "b"]);
    let leader = leader(&cluster, &name);
    let [client, publisher] = [1, 2].map(|step| cluster.nodes[(leader + step) % 3].client());
    client.prefetch(100);
    let mut reader = read(&client, &name, json!("first"));
    reader.expect(["a", "b"]).iter().for_each(Message::ack);
    cluster.nodes[leader].kill();
    publisher.send(&name, &["c", "d"]);
    assert_eq!(reader.expect(["c", "d"]).map(|message| message.headers()["x-stream-offset"].take()), [2, 3]);
    read(&client, &name, json!("first")).expect(["a", "b", "c", "d"]);
}

#[test]
fn a_transaction_commits_and_rolls_back_through_a_follower() {
    let cluster = Cluster::start(3);
    let (queue, [one, other]) = queue_and_followers(&cluster, json!({}));
    other.client().send(&queue, &["acked"]);
    let mut wire = one.wire();
    wire.call(TxSelect {}, TxSelectOk::ID);
    wire.publish(&queue, b"rolled back");
    wire.call(TxRollback {}, TxRollbackOk::ID);
    wire.call(BasicGet { queue: queue.as_bytes(), no_ack: false }, BasicGetOk::ID);
    wire.send(BasicAck { delivery_tag: 1, multiple: false });
    wire.publish(&queue, b"committed");
    wire.call(TxCommit {}, TxCommitOk::ID);
    wire.publish(&queue, b"abandoned");
    wire.call(ChannelClose::default(), ChannelCloseOk::ID);
    assert_eq!(other.client().drain(&queue), ["committed"]);
}

#[test]
fn a_single_active_consumer_hands_over_from_one_follower_to_another() {
    let cluster = Cluster::start(3);
    let (queue, followers) = queue_and_followers(&cluster, json!({"x-single-active-consumer": true}));
    let [one, other] = followers.map(Endpoint::client);
    let (mut active, mut waiting) = (one.consume(&queue), other.consume(&queue));
    other.send(&queue, &["a", "b"]);
    active.expect(["a", "b"])[0].ack();
    one.disconnect();
    assert!(waiting.expect(["b"])[0].redelivered);
}

#[test]
fn priorities_of_messages_and_of_consumers_hold_through_followers() {
    let cluster = Cluster::start(3);
    let (queue, followers) = queue_and_followers(&cluster, json!({"x-max-priority": 5}));
    let [one, other] = followers.map(Endpoint::client);
    for (body, priority) in [("low", 1), ("high", 5), ("middle", 3)] {
        one.publish_with("", &queue, body, persistent().with_priority(priority));
    }
    assert_eq!(other.drain(&queue), ["high", "middle", "low"]);
    let _ordinary = one.consume(&queue);
    let mut preferred = other.consume_with(&queue, Default::default(), json!({"x-priority": 1})).unwrap();
    one.send(&queue, &["a", "b", "c"]);
    preferred.expect(["a", "b", "c"]);
}

#[test]
fn a_local_random_exchange_picks_only_queues_on_the_publishers_node() {
    let cluster = Cluster::start(3);
    let clients = [0, 1, 2].map(|node| cluster.nodes[node].client());
    let exchange = clients[0].exchange("x-local-random");
    let queues = [0, 1].map(|node| clients[node].exclusive_queue());
    (0..2).for_each(|node| clients[node].bind(&queues[node], &exchange, ""));
    for (node, client) in clients.iter().enumerate() {
        for _ in 0..10 {
            client.try_publish(&exchange, "", &node.to_string(), persistent()).unwrap();
        }
    }
    assert_eq!(clients[0].drain(&queues[0]), ["0"; 10]);
    assert_eq!(clients[1].drain(&queues[1]), ["1"; 10]);
}
