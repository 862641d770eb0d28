//! A client's mistake closes its own channel or connection, with the cause, and disturbs nobody else.

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

/// A frame with any type and payload.
pub fn frame(kind: u8, channel: u16, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &channel.to_be_bytes(), &(payload.len() as u32).to_be_bytes(), payload, &[0xce]].concat()
}

pub fn encoded<'a>(channel: u16, method: impl Into<Method<'a>>) -> Vec<u8> {
    let mut frame = Vec::new();
    method.into().encode(channel, &mut frame);
    frame
}

/// A publish on channel 1, up to its header.
pub fn announce(body_bytes: u64, properties: &[u8]) -> Vec<u8> {
    let header = [&[0, 60, 0, 0][..], &body_bytes.to_be_bytes(), properties].concat();
    [encoded(1, BasicPublish::default()), frame(2, 1, &header)].concat()
}

/// Sends each case on a connection of its own, which must be closed with that code and cause.
pub fn check_fatal(endpoint: Endpoint, cases: &[(Vec<u8>, u16, &str)]) {
    let bystander = endpoint.client();
    let queue = bystander.queue(json!({}));
    let mut consumer = bystander.consume(&queue);
    for (bytes, code, cause) in cases {
        println!("expecting {code} with {cause:?}");
        let mut wire = endpoint.wire();
        wire.write(bytes).unwrap();
        wire.connection_closed().assert(*code, cause);
        bystander.send(&queue, &["undisturbed"]);
        consumer.expect(["undisturbed"]);
    }
}

#[test]
fn a_frame_out_of_place_closes_its_connection() {
    let qos = || encoded(1, BasicQos::default());
    on_any_broker(|endpoint| {
        check_fatal(
            endpoint,
            &[
                (encoded(2, BasicQos::default()), 504, "expected 'channel.open'"),
                (encoded(1, ChannelOpen {}), 504, "second 'channel.open'"),
                (frame(3, 1, b"body"), 505, "expected method frame"),
                ([encoded(1, BasicPublish::default()), qos()].concat(), 505, "expected content header"),
                ([announce(5, &[0, 0]), qos()].concat(), 505, "expected content body"),
            ],
        );
    });
}

#[test]
fn what_no_broker_implements_closes_the_connection() {
    let immediate = [
        encoded(1, BasicPublish { immediate: true, ..Default::default() }),
        frame(2, 1, &[0, 60, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
    ];
    on_any_broker(|endpoint| {
        check_fatal(
            endpoint,
            &[
                (immediate.concat(), 540, "immediate=true"),
                (encoded(1, BasicQos { prefetch_size: 1, ..Default::default() }), 540, "prefetch_size"),
                (encoded(1, BasicRecover { requeue: false }), 540, "requeue=false"),
            ],
        );
    });
}

#[test]
fn a_bad_queue_argument_closes_only_its_channel_and_is_named() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = unique("refused");
        for (name, value) in [
            ("x-message-ttl", json!(-1)),
            ("x-message-ttl", json!("soon")),
            ("x-expires", json!(0)),
            ("x-max-length", json!(-1)),
            ("x-max-length-bytes", json!(true)),
            ("x-overflow", json!("explode")),
            ("x-dead-letter-exchange", json!(7)),
            ("x-dead-letter-routing-key", json!("with no exchange")),
            ("x-single-active-consumer", json!("yes")),
        ] {
            client.sibling().declare(&queue, json!({name: value})).expect_err(name).assert(406, name);
        }
        assert!(!client.has_queue(&queue));
    });
}

#[test]
fn other_bad_arguments_close_only_their_channel_and_are_named() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client
            .sibling()
            .declare_exchange(&unique("odd"), "odd", json!({}))
            .unwrap_err()
            .assert(406, "exchange type 'odd'");
        client
            .sibling()
            .bind_with(&queue, "amq.headers", "", json!({"x-match": "most"}))
            .unwrap_err()
            .assert(406, "x-match");
        let consume =
            client.sibling().consume_with(&queue, Default::default(), json!({"x-priority": "high"}));
        consume.unwrap_err().assert(406, "x-priority");
        let publish = |properties| client.sibling().try_publish("", &queue, "a", properties).unwrap_err();
        publish(persistent().with_expiration("soon".into())).assert(406, "invalid expiration 'soon'");
        publish(persistent().with_headers(table(json!({"CC": "no list"})))).assert(406, "CC");
        client.await_ready(&queue, 0);
    });
}

#[test]
fn a_message_over_16_mib_closes_only_its_channel() {
    on_any_broker(|endpoint| {
        let queue = endpoint.client().queue(json!({}));
        let mut wire = endpoint.wire();
        wire.publish(&queue, &vec![0; (16 << 20) + 1]);
        wire.channel_closed()
            .assert(406, "message size 16777217 is larger than configured max size 16777216");
        wire.consume(&queue);
        wire.publish(&queue, &vec![0; 16 << 20]);
        assert_eq!(wire.receive().body.len(), 16 << 20);
    });
}

#[test]
fn a_closing_channel_ignores_what_was_already_on_its_way() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let mut wire = endpoint.wire();
        let mistake = QueueDeclare { queue: b"no such queue", passive: true, ..Default::default() };
        let (before, after) = (wire.message(&queue, b"before"), wire.message(&queue, b"after"));
        wire.write(&[before, encoded(1, mistake), after, encoded(1, BasicQos::default())].concat()).unwrap();
        wire.channel_closed().assert(404, "no such queue");
        client.await_ready(&queue, 1);
        assert_eq!(client.drain(&queue), ["before"]);
    });
}
