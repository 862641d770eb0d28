//! Publishing and getting through the API.

use leveret_tests::*;
use serde_json::{Value, json};

const PUBLISH: &str = "/api/exchanges/%2F/amq.default/publish";

fn get(api: &Http, queue: &str, count: u32, ackmode: &str) -> Vec<Value> {
    let (status, body) =
        api.post(&format!("/api/queues/%2F/{queue}/get"), &json!({"count": count, "ackmode": ackmode}));
    assert_eq!(status, 200, "{body}");
    body.as_array().unwrap().clone()
}

fn payloads(messages: Vec<Value>) -> Vec<Value> {
    messages.into_iter().map(|mut message| message["payload"].take()).collect()
}

#[test]
fn a_message_comes_back_as_it_was_published() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (api, queue) = (broker.api(), endpoint.client().queue(json!({})));
        let properties = json!({
            "delivery_mode": 2, "priority": 1, "timestamp": 7, "type": "t", "message_id": "é", "user_id": "guest",
            "headers": {"n": -1, "nested": {"list": [1.5, null, "x"]}},
        });
        let message = json!({"routing_key": queue, "payload": "/wAB", "payload_encoding": "base64", "properties": properties});
        assert_eq!(api.post(PUBLISH, &message).1, json!({"routed": true}));
        let expected = json!({
            "exchange": "", "routing_key": queue, "payload": "/wAB", "payload_encoding": "base64", "payload_bytes": 3,
            "properties": properties, "redelivered": false, "message_count": 0,
        });
        assert_eq!(get(&api, &queue, 5, "ack_requeue_false"), [expected]);
        assert_eq!(get(&api, &queue, 5, "ack_requeue_false"), [Value::Null; 0]);
        assert_eq!(
            api.post(PUBLISH, &json!({"routing_key": "nowhere", "payload": ""})).1,
            json!({"routed": false})
        );
    });
}

#[test]
fn a_look_keeps_order_and_spends_no_attempts_and_a_reject_dead_letters() {
    let broker = Broker::start();
    let (client, api) = (broker.endpoint(QueueType::Quorum).client(), broker.api());
    let failures = client.exchange("fanout");
    let dead = client.bound_queue(&failures, "");
    let queue = client.queue(json!({"x-dead-letter-exchange": failures, "x-delivery-limit": 1}));
    client.send(&queue, &["a", "b", "éé"]);
    for _ in 0..3 {
        assert_eq!(payloads(get(&api, &queue, 2, "ack_requeue_true")), ["a", "b"]);
    }
    assert_eq!(payloads(get(&api, &queue, 2, "reject_requeue_false")), ["a", "b"]);
    assert_eq!([client.get(&dead).body(), client.get(&dead).body()], ["a", "b"]);
    let options = json!({"count": "1", "ackmode": "reject_requeue_true", "truncate": 3});
    assert_eq!(api.post(&format!("/api/queues/%2F/{queue}/get"), &options).1[0]["payload"], "é");
    assert_eq!(client.drain(&queue), ["éé"]);
}

#[test]
fn a_message_that_amqp_would_refuse_is_refused() {
    let mut broker = Broker::stopped();
    broker.set("--max-message-bytes", 8);
    broker.resume();
    let (api, queue) = (broker.api(), broker.client().queue(json!({})));
    for (field, value, cause) in [
        ("payload", json!("123456789"), "8"),
        ("payload_encoding", json!("base64"), "base64"),
        ("routing_key", json!("k".repeat(256)), "255"),
        ("properties", json!({"expiration": "soon"}), "soon"),
        ("properties", json!({"user_id": "another"}), "another"),
        ("properties", json!({"priority": 256}), "priority"),
        ("properties", json!({"colour": "red"}), "colour"),
        ("properties", json!({"headers": {"k".repeat(256): 1}}), "headers"),
        ("properties", json!({"headers": {"large": "x".repeat(200_000)}}), "properties size"),
        ("properties", json!({"headers": {"CC": ["k".repeat(256)]}}), "255"),
    ] {
        let mut message = json!({"routing_key": queue, "payload": "!"});
        message[field] = value;
        let (status, body) = api.post(PUBLISH, &message);
        assert!(status == 400 && body["reason"].as_str().unwrap().contains(cause), "{message}: {body}");
    }
    assert_eq!(get(&api, &queue, 1, "ack_requeue_false"), [Value::Null; 0]);
}

#[test]
fn properties_of_too_much_json_are_refused() {
    let broker = Broker::start();
    let properties = json!({"headers": {"many": vec![0; 600_000]}});
    let (status, body) =
        broker.api().post(PUBLISH, &json!({"routing_key": "", "payload": "", "properties": properties}));
    assert_eq!((status, &body["reason"]), (400, &json!("properties take at most 1048576 bytes of JSON")));
}

#[test]
fn a_look_does_not_start_a_retry_delay() {
    let broker = Broker::start();
    let client = broker.client();
    let queue = client.queue(json!({"x-delayed-retry-type": "all", "x-delayed-retry-min": 3_600_000}));
    client.send(&queue, &["a"]);
    assert_eq!(payloads(get(&broker.api(), &queue, 1, "ack_requeue_true")), ["a"]);
    assert_eq!(client.drain(&queue), ["a"]);
}

#[test]
fn a_long_body_that_json_would_bloat_comes_as_base64() {
    let broker = Broker::start();
    let client = broker.client();
    let queue = client.queue(json!({}));
    client.send(&queue, &["\0", &"\0".repeat(2 << 20), &"a\n".repeat(1 << 20)]);
    let messages = get(&broker.api(), &queue, 3, "ack_requeue_false");
    let encodings = messages.iter().map(|message| message["payload_encoding"].as_str().unwrap());
    assert_eq!(Vec::from_iter(encodings), ["string", "base64", "string"]);
}
