//! A little input must not cost the broker much memory or time.

use std::thread::sleep;
use std::time::Duration;

use lapin::options::BasicConsumeOptions;
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::{Value, json};

use crate::protocol::dead_letters::with_dead_letters;
use crate::protocol::request_reply::DIRECT_REPLY_TO;

fn with_headers(headers: Value) -> lapin::BasicProperties {
    persistent().with_headers(table(headers))
}

/// Nothing tells that the broker has stopped taking messages, so it gets time to take too many.
#[track_caller]
fn assert_stays_ready(client: &Client, queue: &str, least: u32) {
    sleep(Duration::from_millis(500));
    let ready = client.inspect(queue).unwrap().message_count();
    assert!(ready >= least, "only {ready} messages are left in the queue");
}

#[test]
fn a_direct_reply_goes_by_its_routing_key_and_never_by_a_copy() {
    let broker = Broker::start();
    let client = broker.client();
    let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
    let mut replies = client.consume_with(DIRECT_REPLY_TO, options, json!({})).unwrap();
    let requests = client.queue(json!({}));
    client.publish_with("", &requests, "ping", persistent().with_reply_to(DIRECT_REPLY_TO.into()));
    let address = client.get(&requests).properties.reply_to().clone().unwrap().to_string();
    let copies = || with_headers(json!({"CC": [address, address], "BCC": [address]}));
    client.publish_with("", &requests, "copied", copies());
    client.publish_with("", &address, "once", copies());
    client.publish("", &address, "last");
    replies.expect(["once", "last"]);
}

#[test]
fn the_gets_of_a_client_that_does_not_read_wait_until_it_does() {
    let broker = Broker::start();
    let client = broker.client();
    let (queue, body) = (client.queue(json!({})), "x".repeat(1 << 20));
    client.send(&queue, &[body.as_str(); 40]);
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    (0..40).for_each(|_| wire.send(BasicGet { queue: queue.as_bytes(), no_ack: true }));
    assert_stays_ready(&client, &queue, 15);
    (0..40).for_each(|_| assert_eq!(wire.expect(BasicGetOk::ID).body.len(), body.len()));
}

#[test]
fn large_headers_use_up_the_credit_of_a_consumer_that_does_not_read() {
    let broker = Broker::start();
    let client = broker.client();
    let queue = client.queue(json!({"x-max-length-bytes": 1}));
    let properties = with_headers(json!({"large": "x".repeat(120_000)})).with_delivery_mode(1);
    (0..250).for_each(|_| client.publish_with("", &queue, "", properties.clone()));
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    wire.consume(&queue);
    assert_stays_ready(&client, &queue, 80);
    (0..250).for_each(|_| drop(wire.expect(BasicDeliver::ID)));
}

#[test]
fn the_largest_properties_leave_room_for_the_headers_that_the_broker_adds() {
    let broker = Broker::start();
    let client = broker.endpoint(QueueType::Quorum).client();
    let (queue, dead) = with_dead_letters(&client, json!({}));
    // Flags, delivery mode, and the framing of a table with one text.
    let of_size = |bytes: usize| with_headers(json!({"h": "x".repeat(bytes - 14)}));
    let refused = client.sibling().try_publish("", &queue, "over", of_size(126_977));
    refused.unwrap_err().assert(406, "properties size 126977 is larger than max size 126976");
    client.publish_with("", &queue, "fits", of_size(126_976));
    client.get(&queue).reject();
    client.await_ready(&dead, 1);
    client.get(&dead).requeue();
    client.consume(&dead).expect(["fits"]);
}

#[test]
fn the_keys_of_copies_are_bounded_in_length_and_number() {
    let broker = Broker::start();
    let client = broker.client();
    let queue = client.queue(json!({}));
    for headers in [
        json!({"CC": ["k".repeat(256)]}),
        json!({"BCC": ["k".repeat(256)]}),
        json!({"CC": vec!["k"; 256], "BCC": ["k"]}),
    ] {
        let refused = client.sibling().try_publish("", &queue, "over", with_headers(headers));
        refused.unwrap_err().assert(406, "at most 256 keys, of at most 255 bytes");
    }
    client.publish_with(
        "",
        &queue,
        "fits",
        with_headers(json!({"CC": vec!["k"; 255], "BCC": ["k".repeat(255)]})),
    );
    assert_eq!(client.drain(&queue), ["fits"]);
}
