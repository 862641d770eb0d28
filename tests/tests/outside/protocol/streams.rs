//! Streams: a log that any number of consumers read, each from where it likes.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::{Value, json};

/// A client with a prefetch of 100, and a stream that holds these.
pub fn stream(endpoint: Endpoint, mut arguments: Value, bodies: &[&str]) -> (Client, String) {
    let (client, name) = (endpoint.client(), unique("stream"));
    arguments["x-queue-type"] = "stream".into();
    client.declare_with(&name, QueueDeclareOptions::durable(), arguments).unwrap();
    client.send(&name, bodies);
    client.prefetch(100);
    (client, name)
}

pub fn read(client: &Client, stream: &str, offset: Value) -> Consumer {
    client.consume_with(stream, Default::default(), json!({"x-stream-offset": offset})).unwrap()
}

#[test]
fn every_reader_gets_every_message_with_its_offset_and_an_ack_removes_nothing() {
    on_any_broker(|endpoint| {
        let (client, name) = stream(endpoint, json!({}), &["a", "b"]);
        let forged = table(json!({"x-stream-offset": 77, "kept": true}));
        client.publish_with("", &name, "c", persistent().with_headers(forged));
        for _ in 0..2 {
            let mut reader = read(&client, &name, json!("first"));
            let messages = reader.expect(["a", "b", "c"]);
            assert_eq!(
                messages.each_ref().map(|message| message.headers()["x-stream-offset"].take()),
                [0, 1, 2]
            );
            assert_eq!(messages[2].headers()["kept"], true);
            messages.iter().for_each(Message::ack);
        }
    });
}

#[test]
fn a_reader_starts_where_its_offset_says() {
    on_any_broker(|endpoint| {
        let (client, name) = stream(endpoint, json!({}), &["a", "b", "c"]);
        let at = |seconds| {
            let mut arguments = FieldTable::default();
            arguments.insert("x-stream-offset".into(), AMQPValue::Timestamp(seconds));
            let consume =
                client.channel.basic_consume(name.as_str().into(), "".into(), Default::default(), arguments);
            Consumer(succeed(consume))
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let [mut number, mut last, mut interval, next] =
            [json!(1), json!("last"), json!("1h"), json!("next")].map(|from| read(&client, &name, from));
        let (mut past, future, unsaid) = (at(now - 3600), at(now + 3600), client.consume(&name));
        client.send(&name, &["d"]);
        number.expect(["b", "c", "d"]);
        last.expect(["c", "d"]);
        interval.expect(["a", "b", "c", "d"]);
        past.expect(["a", "b", "c", "d"]);
        for mut reader in [next, future, unsaid] {
            reader.expect(["d"]);
        }
    });
}

#[test]
fn a_filter_lets_through_its_values_and_on_request_the_messages_that_have_none() {
    on_any_broker(|endpoint| {
        let (client, name) = stream(endpoint, json!({}), &["none"]);
        for value in ["red", "green", "blue"] {
            let headers = table(json!({"x-stream-filter-value": value}));
            client.publish_with("", &name, value, persistent().with_headers(headers));
        }
        let filtered = |filter: Value, unfiltered: bool| {
            let arguments = json!({"x-stream-offset": "first", "x-stream-filter": filter, "x-stream-match-unfiltered": unfiltered});
            client.consume_with(&name, Default::default(), arguments).unwrap()
        };
        filtered(json!(["red", "blue"]), false).expect(["red", "blue"]);
        filtered(json!("green"), true).expect(["none", "green"]);
    });
}

#[test]
fn acks_keep_a_reader_going_past_its_prefetch() {
    on_any_broker(|endpoint| {
        let (client, name) = stream(endpoint, json!({}), &["a", "b", "c", "d"]);
        client.prefetch(1);
        let mut reader = read(&client, &name, json!("first"));
        ["a", "b", "c", "d"].into_iter().for_each(|body| reader.expect([body])[0].ack());
    });
}

/// Checks that exactly these messages come, each with its number for a body.
#[track_caller]
fn expect_only(wire: &mut Wire, numbers: Range<u64>) {
    for number in numbers {
        assert_eq!(wire.expect(BasicDeliver::ID).body, number.to_string().as_bytes());
    }
    wire.expect_silence(Duration::from_millis(5));
}

#[test]
fn a_reader_never_holds_more_than_its_prefetch_though_the_stream_is_read_ahead() {
    let broker = Broker::start();
    let endpoint = broker.endpoint(QueueType::Classic);
    let bodies: Vec<_> = (0..700).map(|number| number.to_string()).collect();
    let (_client, name) = stream(endpoint, json!({}), &Vec::from_iter(bodies.iter().map(String::as_str)));
    let (mut wire, consumer_tag) = (endpoint.wire(), &b"reader"[..]);
    let qos = |prefetch_count| BasicQos { prefetch_count, ..Default::default() };
    let ack = |delivery_tag| BasicAck { delivery_tag, multiple: false };
    let arguments = [("x-stream-offset", "first")].into_iter().collect();
    wire.call(qos(3), BasicQosOk::ID);
    wire.call(
        BasicConsume { queue: name.as_bytes(), consumer_tag, arguments, ..Default::default() },
        BasicConsumeOk::ID,
    );
    expect_only(&mut wire, 0..3);
    let unacked = || broker.api().get(&format!("/api/queues/%2F/{name}")).1["messages_unacknowledged"].take();
    eventually_eq(unacked, 3 + 256);
    for tag in 1..=300 {
        wire.send(ack(tag));
        expect_only(&mut wire, tag + 2..tag + 3);
    }

    wire.call(qos(5), BasicQosOk::ID);
    expect_only(&mut wire, 303..305);
    wire.call(qos(1), BasicQosOk::ID);
    (301..305).for_each(|tag| wire.send(ack(tag)));
    expect_only(&mut wire, 305..305);
    wire.send(ack(305));
    expect_only(&mut wire, 305..306);

    wire.call(BasicCancel { consumer_tag, no_wait: false }, BasicCancelOk::ID);
    wire.send(ack(306));
    expect_only(&mut wire, 306..306);
    eventually_eq(unacked, 0);
}

#[test]
fn what_makes_no_sense_for_a_stream_is_refused() {
    on_any_broker(|endpoint| {
        let (client, name) = stream(endpoint, json!({}), &["a"]);
        let consume =
            |options, arguments| client.sibling().consume_with(&name, options, arguments).unwrap_err();
        consume(BasicConsumeOptions::default(), json!({})).assert(406, "prefetch count is not set");
        let queue = name.as_bytes();
        for method in [
            Method::from(BasicGet { queue, no_ack: false }),
            QueuePurge { queue, no_wait: false }.into(),
            BasicConsume { queue, no_ack: true, ..Default::default() }.into(),
        ] {
            let mut wire = endpoint.wire();
            wire.call(BasicQos { prefetch_count: 1, ..Default::default() }, BasicQosOk::ID);
            wire.send(method);
            wire.connection_closed().assert(540, "not supported by stream queues");
        }
    });
}
