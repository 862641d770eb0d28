//! A message arrives as it was sent.

use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, Properties, TableRef};
use leveret_tests::*;
use serde_json::json;

#[test]
fn every_property_arrives_unchanged() {
    let properties = persistent()
        .with_content_type("application/json".into())
        .with_content_encoding("identity".into())
        .with_headers(table(json!({"text": "é", "number": -7, "nested": {"list": [true, null, "x"]}})))
        .with_priority(3)
        .with_correlation_id("correlation".into())
        .with_reply_to("replies".into())
        .with_expiration("600000".into())
        .with_message_id("id".into())
        .with_timestamp(1_700_000_000)
        .with_type("order".into())
        .with_user_id("guest".into())
        .with_app_id("shop".into());
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.publish_with("", &queue, "", properties.clone());
        let message = client.get(&queue);
        assert_eq!((message.body(), &message.properties), ("", &properties));
    });
}

#[test]
fn keys_and_properties_need_not_be_text() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let exchange = client.exchange("topic");
        let queue = client.bound_queue(&exchange, "bytes.*");
        let headers = FieldTable::from_iter([(b"\xff\xfe", &b"\x80\0"[..])]).to_bytes();
        let headers = Some(TableRef::parse(&headers).unwrap());
        let properties = Properties { correlation_id: Some(b"\xc3\x28\0"), headers, ..Default::default() };
        let publish =
            BasicPublish { exchange: exchange.as_bytes(), routing_key: b"bytes.\xff", ..Default::default() };
        let mut wire = endpoint.wire();
        wire.consume(&queue);
        wire.write(&wire.frames(publish, &properties, b"\xce\0")).unwrap();
        let message = wire.receive();
        assert_eq!(message.delivery().routing_key, b"bytes.\xff");
        assert_eq!(Properties::parse(&message.properties).unwrap(), properties);
        assert_eq!(message.body, b"\xce\0");
    });
}

/// Also run with the smallest frames, as a departure. A [`Wire`] refuses a frame over its size.
pub fn check_body_splitting(endpoint: Endpoint, small_frame_max: u32) {
    let client = endpoint.client();
    let exchange = client.exchange("fanout");
    let mut readers = [small_frame_max, 131_072].map(|frame_max| {
        let mut wire = Wire::open(endpoint.address, &Login { frame_max, ..Login::default() });
        wire.consume(&client.bound_queue(&exchange, ""));
        wire
    });
    let payload_bytes = small_frame_max as usize - 8;
    for size in [0, payload_bytes, payload_bytes + 1, 3 << 20] {
        let body: Vec<_> = (0..size).map(|index| (index % 251) as u8).collect();
        let publish = BasicPublish { exchange: exchange.as_bytes(), ..Default::default() };
        let frames = readers[size % 2].frames(publish, &Default::default(), &body);
        readers[size % 2].write(&frames).unwrap();
        for reader in &mut readers {
            let message = reader.receive();
            assert!(message.body == body, "a body of {size} bytes changed");
            reader.send(BasicAck { delivery_tag: message.delivery().delivery_tag, multiple: false });
        }
    }
}

#[test]
fn a_body_is_split_by_each_consumers_own_frame_size() {
    on_each_queue_type(|endpoint| check_body_splitting(endpoint, 8192));
}

#[test]
fn a_user_id_must_be_that_of_the_publisher() {
    on_any_broker(|endpoint| {
        let forged = endpoint.client().try_publish("", "any", "a", persistent().with_user_id("admin".into()));
        forged.unwrap_err().assert(406, "user_id property set to 'admin' but authenticated user was 'guest'");
    });
}

/// Also run on quorum queues, as a departure.
pub fn check_priorities(endpoint: Endpoint) {
    let client = endpoint.client();
    let queue = client.queue(json!({"x-max-priority": 5}));
    client.send(&queue, &["none"]);
    for (priority, body) in [(1, "low"), (5, "high"), (3, "middle"), (200, "capped"), (1, "low again")] {
        client.publish_with("", &queue, body, persistent().with_priority(priority));
    }
    client.get(&queue).requeue();
    client.await_ready(&queue, 6);
    assert_eq!(client.drain(&queue), ["high", "capped", "middle", "low", "low again", "none"]);
}

#[test]
fn messages_of_higher_priority_leave_first() {
    on_any_broker(check_priorities);
}
