//! The quotas that slow publishers.

use std::time::{Duration, Instant};

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

const OFFENDER: Login = Login { response: b"\0app\0secret", vhost: "shop", ..Login::GUEST };

/// The user `app` in the vhost `shop`, with the queue `q` and this quota.
fn set_up(broker: &Broker, quota: &str, value: u32) {
    let api = broker.api();
    api.set("/api/vhosts/shop", json!({}));
    api.set("/api/users/app", json!({"password": "secret", "tags": "management"}));
    api.set("/api/permissions/shop/app", json!({"configure": ".*", "write": ".*", "read": ".*"}));
    api.set("/api/queues/shop/q", json!({}));
    api.set(&format!("/api/{quota}"), json!({"value": value}));
}

fn publishing(broker: &Broker, messages: usize, body_bytes: usize) -> Wire {
    let mut wire = Wire::open(broker.address("amqp"), &OFFENDER);
    wire.select_confirms();
    wire.write(&wire.message("q", &vec![0; body_bytes]).repeat(messages)).unwrap();
    wire
}

fn publish_over_http(broker: &Broker) -> (u16, String) {
    let api = Http::new(broker.address("http")).login("app", "secret");
    let (status, answer) =
        api.post("/api/exchanges/shop/amq.default/publish", &json!({"routing_key": "q", "payload": "a"}));
    (status, answer.to_string())
}

#[test]
fn each_rate_holds_over_all_connections_and_loses_nothing() {
    std::thread::scope(|scope| {
        for (quota, value) in [
            ("vhost-limits/shop/max-messages-per-second", 100),
            ("user-limits/app/max-messages-per-second", 100),
            ("vhost-limits/shop/max-bytes-per-second", 10_000),
            ("user-limits/app/max-bytes-per-second", 10_000),
        ] {
            scope.spawn(move || {
                let broker = Broker::start();
                set_up(&broker, quota, value);
                let started = Instant::now();
                for mut wire in [(); 2].map(|()| publishing(&broker, 100, 100)) {
                    assert_eq!(Confirms::of(&mut wire, 100).acked().count(), 100);
                }
                assert!(started.elapsed() > Duration::from_millis(950), "{quota}: {:?}", started.elapsed());
                let metrics = broker.metrics();
                assert_eq!(metrics.sum("leveret_quota_limit"), Some(value.into()));
                assert!(metrics.sum("leveret_quota_spent_total").unwrap() >= 2.0 * f64::from(value));
            });
        }
    });
}

#[test]
fn only_the_offender_waits_and_lifting_the_quota_frees_it() {
    let (broker, quota) = (Broker::start(), "user-limits/app/max-bytes-per-second");
    set_up(&broker, quota, 1);
    let mut offender = publishing(&broker, 2, 1000);
    offender.expect(BasicAck::ID);
    let (status, answer) = publish_over_http(&broker);
    assert!(status == 503 && answer.contains("'app' is over its max-bytes-per-second (1)"), "{answer}");
    broker.endpoint(QueueType::Classic).client_as("guest", "guest", "shop").unwrap().send("q", &["a"; 20]);
    assert_eq!(broker.metrics().sum_where("leveret_quota_delays_total", r#"user="app""#), Some(1.0));
    assert_eq!(broker.api().put(&format!("/api/{quota}"), &json!({"value": 0})).0, 400);
    broker.api().delete(&format!("/api/{quota}"));
    offender.expect(BasicAck::ID);
}

#[test]
fn a_full_vhost_blocks_its_own_publishers_until_its_consumers_make_room() {
    let broker = Broker::start();
    set_up(&broker, "vhost-limits/shop/max-queued-bytes", 10_000);
    let mut offender = publishing(&broker, 1, 10_000);
    let mut heard = [(); 2].map(|()| offender.receive().method().name());
    heard.sort_unstable();
    assert_eq!(heard, ["basic.ack", "connection.blocked"]);
    offender.publish("q", b"held");
    assert!(publish_over_http(&broker).1.contains("max-queued-bytes"));
    assert_eq!(broker.metrics().sum("leveret_quota_queued_bytes"), Some(10_000.0));
    let neighbour = broker.client();
    neighbour.send(&neighbour.queue(json!({})), &["free"]);

    let mut consumer = Wire::open(broker.address("amqp"), &OFFENDER);
    consumer.consume("q");
    assert_eq!([(); 2].map(|()| consumer.expect(BasicDeliver::ID).body.len()), [10_000, 4]);
    offender.expect(ConnectionUnblocked::ID);
    offender.expect(BasicAck::ID);
}

#[test]
fn a_rate_counts_over_the_whole_cluster() {
    let cluster = Cluster::start(3);
    set_up(&cluster.nodes[0], "vhost-limits/shop/max-bytes-per-second", 1);
    publishing(&cluster.nodes[0], 1, 100_000).expect(BasicAck::ID);
    // By its own count, another node would not be a day behind.
    let seconds = |answer: String| answer.split("again in ").nth(1)?.split(' ').next()?.parse::<u32>().ok();
    eventually("the others to hear of it", || {
        seconds(publish_over_http(&cluster.nodes[1]).1).filter(|it| *it > 86_400)
    });
}
