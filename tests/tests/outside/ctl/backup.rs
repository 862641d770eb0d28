use std::fs;

use leveret_amqp::method::BasicPublish;
use leveret_tests::*;
use serde_json::json;

use super::*;
use crate::link::{first_of, publish_odd_message};

#[test]
fn a_restore_brings_back_topology_and_messages_that_the_backup_left_in_place() {
    let (old, new) = (Broker::start(), Cluster::start(3));
    let client = old.client();
    client.declare("odd", json!({"x-max-priority": 5})).unwrap();
    client.bind("odd", "amq.topic", "a.#");
    let to = BasicPublish { exchange: b"amq.topic", routing_key: b"a.\xff", ..Default::default() };
    client.send("odd", &["low"]);
    let sent = publish_odd_message(&mut old.endpoint(QueueType::Classic).wire(), to);
    for (queue, kind) in [("long", "quorum"), ("log", "stream")] {
        old.api().set(
            &format!("/api/queues/%2F/{queue}"),
            json!({"durable": true, "arguments": {"x-queue-type": kind}}),
        );
        let mut wire = old.endpoint(QueueType::Classic).wire();
        wire.select_confirms();
        (0..1500).for_each(|number| wire.publish(queue, number.to_string().as_bytes()));
        Confirms::of(&mut wire, 1500);
    }
    client.declare_exchange("later", "x-delayed-message", json!({"x-delayed-type": "fanout"})).unwrap();
    client.publish_with("later", "", "soon", persistent().with_headers(table(json!({"x-delay": 3_600_000}))));
    let due = |broker| run_json(broker, &["browse", "amq.delayed.later"])[0]["due"].as_u64().unwrap();

    let file = old.path("archive").display().to_string();
    assert!(run(&old, &["backup", &file]).contains("Messages: 3003."));
    assert_eq!(client.inspect("long").unwrap().message_count(), 1500);
    let new = &new.nodes[0];
    let piped = outcome(&mut command(new, &["restore", "-"]), &fs::read(&file).unwrap());
    assert!(piped.unwrap().contains("Messages: 3003."));

    let arrived = first_of(new, "odd");
    assert_eq!(
        (arrived.delivery().exchange, arrived.delivery().routing_key),
        (&b"amq.topic"[..], &b"a.\xff"[..])
    );
    assert!((arrived.properties, arrived.body) == sent);
    for queue in ["long", "log"] {
        let messages = run_json(new, &["browse", queue, "-n", "2000"]);
        let bodies =
            messages.as_array().unwrap().iter().map(|message| message["payload"].as_str().unwrap().parse());
        assert!(bodies.eq((0..1500).map(Ok)), "{queue}");
    }
    assert!(due(new).abs_diff(due(&old)) < 500);
    assert_fails(new, &["restore", &file], "is not empty");
}

#[test]
fn a_backup_under_traffic_ends_and_holds_all_that_was_there_before() {
    let (old, new) = (Broker::start(), Broker::start());
    old.client().declare("busy", json!({})).unwrap();
    let earlier = Publisher::start(old.endpoint(QueueType::Classic), "busy");
    earlier.await_progress();
    let count = old.client().inspect("busy").unwrap().message_count() as usize;
    let file = old.path("archive").display().to_string();
    run(&old, &["backup", &file]);
    let (mut confirms, _) = earlier.finish();
    assert_kept(old.endpoint(QueueType::Classic), "busy", &confirms);
    run(&new, &["restore", &file]);
    confirms.outcomes[count..].fill(None);
    assert_kept(new.endpoint(QueueType::Classic), "busy", &confirms);
}

#[test]
fn unacked_messages_are_saved_in_their_places_and_stay_with_their_consumer() {
    let (old, new) = (Broker::start(), Broker::start());
    let client = old.client();
    client.prefetch(2);
    let mut consumers = Vec::new();
    for (queue, kind, bodies) in [
        ("classic", "classic", &["a", "b", "c"][..]),
        ("quorum", "quorum", &["a", "b"]),
        ("stream", "stream", &["a", "b", "c"]),
    ] {
        old.api().set(
            &format!("/api/queues/%2F/{queue}"),
            json!({"durable": true, "arguments": {"x-queue-type": kind}}),
        );
        let mut consumer = client.consume(queue);
        client.send(queue, bodies);
        consumers.push((consumer.expect(["a", "b"]), consumer));
    }
    let listed = old.api().get("/api/leveret/backup").1;
    assert_eq!([0, 1, 2].map(|row| listed[row]["messages"].clone()), [3, 2, 3]);
    let file = old.path("archive").display().to_string();
    assert!(run(&old, &["backup", &file]).contains("Messages: 8."));
    let (held, consumer) = &mut consumers[0];
    held[0].ack();
    assert!(!consumer.expect(["c"])[0].redelivered);

    run(&new, &["restore", &file]);
    assert_eq!(new.client().drain("classic"), ["a", "b", "c"]);
    assert_eq!(new.client().drain("quorum"), ["a", "b"]);
}

#[test]
fn a_queue_that_cannot_take_all_that_was_saved_is_named_and_holds_up_no_other() {
    let (old, new) = (Broker::start(), Broker::start());
    let client = old.client();
    client.declare("full", json!({"x-max-length": 1, "x-overflow": "reject-publish"})).unwrap();
    client.declare("later", json!({})).unwrap();
    client.send("full", &["a"]);
    let _held = client.get("full");
    client.send("full", &["b"]);
    client.send("later", &["c"]);
    let file = old.path("archive").display().to_string();
    run(&old, &["backup", &file]);
    assert_fails(&new, &["restore", &file], "lack their later messages: \"full\" in vhost \"/\";");
    assert_eq!(new.client().drain("later"), ["c"]);

    new.client().delete_queue("full");
    new.client().declare("full", json!({"x-max-length": 2, "x-overflow": "reject-publish"})).unwrap();
    run(&new, &["restore", &file]);
    assert_eq!(new.client().drain("full"), ["a", "b"]);
}

#[test]
fn a_damaged_archive_changes_nothing() {
    let (old, new) = (Broker::start(), Broker::start());
    old.client().declare("kept", json!({})).unwrap();
    old.client().send("kept", &["a message of some length"]);
    let file = old.path("archive").display().to_string();
    run(&old, &["backup", &file]);
    let mut bytes = fs::read(&file).unwrap();
    let place = bytes.len() - 35;
    bytes[place] ^= 1;
    fs::write(&file, bytes).unwrap();
    assert_fails(&new, &["restore", &file], "checksum");
    assert!(!new.client().has_queue("kept"));
}

#[test]
fn https_needs_the_authority() {
    let (mut broker, authority) = (Broker::stopped(), Authority::new("own"));
    authority.issue("broker").install(&broker.path("tls"));
    broker.set("--tls-dir", broker.path("tls").display());
    broker.set("--https-listen", "127.0.0.1:0");
    broker.resume();
    let file = broker.path("ca.crt").display().to_string();
    fs::write(&file, authority.pem()).unwrap();
    let url = format!("https://localhost:{}", broker.address("https").port());
    assert_fails(&broker, &["migrate", "--live", "--url", &url], "UnknownIssuer");
    assert!(run(&broker, &["list", "vhosts", "--url", &url, "--ca-file", &file]).contains('/'));
}
