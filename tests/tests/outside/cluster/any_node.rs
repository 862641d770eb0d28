//! A client need not know where a queue lives.

use lapin::options::QueueDeclareOptions;
use leveret_tests::*;
use serde_json::json;

use crate::http::watch::depth;
use crate::protocol::dead_letters::dead_letters_to;
use crate::protocol::request_reply::{DIRECT_REPLY_TO, check_round_trip};

fn clients(cluster: &Cluster, queue_type: QueueType) -> [Client; 3] {
    [0, 1, 2].map(|node| cluster.nodes[node].endpoint(queue_type).client())
}

#[test]
fn any_node_serves_any_classic_or_quorum_queue() {
    let cluster = Cluster::start(3);
    for queue_type in QueueType::ALL {
        let clients = clients(&cluster, queue_type);
        for first in 0..3 {
            let [declarer, publisher, worker] = [0, 1, 2].map(|step| &clients[(first + step) % 3]);
            let queue = declarer.queue(json!({}));
            publisher.send(&queue, &["a", "b", "c"]);
            worker.get(&queue).ack();
            let mut consumer = worker.consume(&queue);
            let [b, c] = consumer.expect(["b", "c"]);
            b.ack();
            c.requeue();
            assert!(consumer.receive().redelivered);
            assert_eq!(publisher.inspect(&queue).unwrap().consumer_count(), 1);
            publisher.delete_queue(&queue);
            consumer.expect_cancel();
            assert!(!declarer.has_queue(&queue));
        }
    }
}

#[test]
fn a_publish_through_any_node_obeys_a_binding_as_soon_as_it_is_answered() {
    let cluster = Cluster::start(3);
    let clients = clients(&cluster, QueueType::Quorum);
    for round in 0..6 {
        let (binder, publisher) = (&clients[round % 3], &clients[(round + 1) % 3]);
        let exchange = binder.exchange("fanout");
        let queue = if round < 3 { binder.queue(json!({})) } else { binder.exclusive_queue() };
        binder.bind(&queue, &exchange, "");
        publisher.publish(&exchange, "", "bound");
        binder.unbind(&queue, &exchange, "");
        publisher.publish(&exchange, "", "unbound");
        assert_eq!(binder.drain(&queue), ["bound"]);
    }
}

#[test]
fn a_fan_out_of_large_messages_arrives_whole_on_every_node() {
    let cluster = Cluster::start(3);
    let clients = clients(&cluster, QueueType::Quorum);
    let exchange = clients[0].exchange("fanout");
    let queues: Vec<_> = clients.iter().cycle().take(6).map(|client| client.queue(json!({}))).collect();
    queues.iter().for_each(|queue| clients[0].bind(queue, &exchange, ""));
    let bodies = ["a", "b", "c"].map(|letter| letter.repeat(100_000));
    for (client, body) in clients.iter().zip(&bodies) {
        client.publish(&exchange, "", body);
    }
    for (index, queue) in queues.iter().enumerate() {
        assert!(clients[index / 2].drain(queue) == bodies, "queue {index}");
    }
}

#[test]
fn a_reply_finds_its_client_on_another_node() {
    let cluster = Cluster::start(3);
    let [client, server, _] = clients(&cluster, QueueType::Quorum);
    check_round_trip(&client, &server, &client.exclusive_queue());
    check_round_trip(&client, &server, DIRECT_REPLY_TO);
}

#[test]
fn an_exclusive_queue_is_locked_on_every_node_and_dies_with_its_own() {
    let mut cluster = Cluster::start(3);
    let [first, second, other] = clients(&cluster, QueueType::Classic);
    first.declare_with("session", QueueDeclareOptions::exclusive(), json!({})).unwrap();
    let claim = || other.sibling().declare_with("session", QueueDeclareOptions::exclusive(), json!({}));
    claim().unwrap_err().assert(405, "exclusive");
    let queue = second.exclusive_queue();
    second.disconnect();
    eventually_eq(|| other.has_queue(&queue), false);
    cluster.nodes[0].kill();
    eventually("the name to be free", || claim().ok());
}

#[test]
fn dead_letters_cross_nodes_and_queue_types() {
    let cluster = Cluster::start(3);
    let (classic, quorum) = (clients(&cluster, QueueType::Classic), clients(&cluster, QueueType::Quorum));
    let last = classic[2].queue(json!({}));
    let middle = quorum[1].queue(dead_letters_to(&last, json!({"x-message-ttl": 10})));
    let first = classic[0].queue(dead_letters_to(&middle, json!({"x-message-ttl": 10})));
    classic[1].send(&first, &["a", "b", "c"]);
    classic[0].consume(&last).expect(["a", "b", "c"]);
}

#[test]
fn a_durable_queue_that_names_no_type_is_replicated() {
    let cluster = Cluster::start(3);
    let (client, durable) = (cluster.nodes[0].client(), QueueDeclareOptions::durable());
    for (name, options, expected) in [
        ("durable", durable, "quorum"),
        ("auto-delete", durable.auto_delete(), "classic"),
        ("transient", QueueDeclareOptions::default(), "classic"),
    ] {
        client.declare_with(name, options, json!({})).unwrap();
        assert_eq!(cluster.nodes[1].api().get(&format!("/api/queues/%2F/{name}")).1["type"], expected);
    }
}

#[test]
fn every_node_reports_a_depth_and_the_metrics_count_it_once() {
    let cluster = Cluster::start(3);
    let queues =
        QueueType::ALL.map(|queue_type| cluster.nodes[0].endpoint(queue_type).client().queue(json!({})));
    for queue in &queues {
        cluster.nodes[1].client().send(queue, &["a", "b"]);
        for node in &cluster.nodes {
            node.api().watch().until(&depth(queue, 2, 0, 0));
        }
    }
    let ready = |node: &Broker| node.metrics().sum("rabbitmq_queue_messages_ready").unwrap();
    eventually_eq(|| cluster.nodes.iter().map(ready).sum::<f64>(), 4.0);
}
