//! Each pattern is left in mid-course when its node dies.

use super::ordering::send_keyed;
use super::*;
use crate::protocol::dead_letters::dead_letters_to;

/// The names of queues in which something is pending.
struct Pending {
    delayed: String,
    retried: String,
    deduplicated: String,
    ordered: String,
    full: String,
}

fn begin(broker: &Broker, client: &Client) -> Pending {
    let deduplicated = client.queue(json!({"x-deduplication-window": 3_600_000}));
    client.publish_with("", &deduplicated, "once", with_id("1"));
    client.get(&deduplicated).ack();
    // Its confirm shows that the ack before it is on disk.
    client.publish_with("", &deduplicated, "twice", with_id("1"));

    let ordered = client.queue(json!({"x-ordering-header": "customer"}));
    send_keyed(client, &ordered, &["a1", "a2", "b1"]);
    client.get(&ordered);

    // A redrive that cannot finish, since its target is full.
    let parked = client.queue(json!({}));
    let full =
        client.queue(dead_letters_to(&parked, json!({"x-max-length": 1, "x-overflow": "reject-publish"})));
    client.send(&full, &["redriven"]);
    client.get(&full).reject();
    client.await_ready(&parked, 1);
    client.send(&full, &["in the way"]);
    assert_eq!(
        broker.api().post(&format!("{}/redrive", messages_path(&parked)), &json!({"all": true})).1["count"],
        1
    );

    let retried = client.queue(json!({"x-delayed-retry-type": "all", "x-delayed-retry-min": 1500}));
    client.send(&retried, &["retried"]);
    client.get(&retried).requeue();
    let (exchange, delayed) = delayed_route(client);
    client.publish_with(&exchange, "", "delayed", with_headers(json!({"x-delay": 1500})));
    Pending { delayed, retried, deduplicated, ordered, full }
}

fn finish(client: &Client, pending: &Pending) {
    client.publish_with("", &pending.deduplicated, "thrice", with_id("1"));
    assert!(client.drain(&pending.deduplicated).is_empty());
    let mut consumer = client.consume(&pending.ordered);
    let firsts = [consumer.receive(), consumer.receive()];
    assert!(firsts.iter().any(|message| message.body() == "b1"));
    firsts.iter().find(|message| message.body() == "a1").unwrap().ack();
    consumer.expect(["a2"]);
    client.consume(&pending.full).expect(["in the way", "redriven"]);
    assert!(client.get(&pending.retried).redelivered);
    assert_eq!(client.get(&pending.delayed).body(), "delayed");
}

#[test]
fn every_pattern_survives_a_crash() {
    let mut broker = Broker::start();
    let clients = QueueType::ALL.map(|queue_type| broker.endpoint(queue_type).client());
    let pending = clients.each_ref().map(|client| begin(&broker, client));
    broker.kill();
    broker.resume();
    pending.iter().for_each(|pending| finish(&broker.client(), pending));
}

#[test]
fn every_pattern_survives_the_loss_of_its_leader() {
    let mut cluster = Cluster::start(3);
    let client = cluster.nodes[0].endpoint(QueueType::Quorum).client();
    let pending = begin(&cluster.nodes[0], &client);
    cluster.nodes[0].kill();
    finish(&cluster.nodes[1].client(), &pending);
}
