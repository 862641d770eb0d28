//! Streams, where RabbitMQ works by whole files or promises less.

use leveret_tests::*;
use serde_json::json;

use crate::protocol::streams::{read, stream};

#[test]
fn a_stream_keeps_its_newest_messages_within_its_size_and_their_offsets() {
    let broker = Broker::start();
    let body = "x".repeat(1000);
    let (client, name) =
        stream(broker.endpoint(QueueType::Classic), json!({"x-max-length-bytes": 5000}), &[&body[..]; 20]);
    let first = read(&client, &name, json!("first")).receive().headers()["x-stream-offset"].as_u64().unwrap();
    assert!((14..=16).contains(&first), "it begins at {first}");
}

#[test]
fn a_stream_forgets_what_is_older_than_its_age() {
    let broker = Broker::start();
    let (client, name) = stream(broker.endpoint(QueueType::Classic), json!({"x-max-age": "1s"}), &["old"]);
    client.await_ready(&name, 0);
    let mut reader = read(&client, &name, json!("first"));
    client.send(&name, &["new"]);
    assert_eq!(reader.expect(["new"])[0].headers()["x-stream-offset"], 1);
}

#[test]
fn a_confirmed_message_in_a_stream_survives_a_kill() {
    let mut broker = Broker::start();
    let (_, name) = stream(broker.endpoint(QueueType::Classic), json!({}), &["a", "b"]);
    broker.kill();
    broker.resume();
    let client = broker.client();
    client.prefetch(10);
    client.send(&name, &["c"]);
    read(&client, &name, json!(1)).expect(["b", "c"]);
}

#[test]
fn an_offset_that_means_nothing_closes_only_its_channel() {
    let broker = Broker::start();
    let (client, name) = stream(broker.endpoint(QueueType::Classic), json!({}), &[]);
    let refused = client.consume_with(&name, Default::default(), json!({"x-stream-offset": "soon"}));
    refused.unwrap_err().assert(406, "x-stream-offset");
}
