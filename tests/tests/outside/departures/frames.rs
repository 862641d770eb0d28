//! Frames that cannot be read, or cannot be sent.

use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, PROTOCOL_HEADER};
use leveret_tests::*;
use serde_json::json;

use crate::protocol::bad_input::{announce, check_fatal, encoded, frame};

/// A `queue.declare` whose arguments are these bytes.
fn declare_with_table(table: &[u8]) -> Vec<u8> {
    frame(1, 1, &[&[0, 50, 0, 10, 0, 0, 1, b'q', 0][..], &(table.len() as u32).to_be_bytes(), table].concat())
}

#[test]
fn a_malformed_frame_closes_its_connection_with_501() {
    let mut unfinished = encoded(1, BasicQos::default());
    *unfinished.last_mut().unwrap() = 0;
    check_fatal(
        Broker::start().endpoint(QueueType::Classic),
        &[
            (unfinished, 501, "ends in 0x00"),
            (frame(9, 1, b""), 501, "unknown type 9"),
            (vec![1, 0, 1, 0xff, 0xff, 0xff, 0xff, 0], 501, "frame_max"),
            ([announce(2, &[0, 0]), frame(3, 1, b"too long")].concat(), 501, "body"),
        ],
    );
}

#[test]
fn a_frame_whose_fields_cannot_be_read_closes_its_connection_with_501() {
    let deep = (0..1000).fold(FieldTable::new(), |inner, _| FieldTable::from_iter([("k", inner)]));
    check_fatal(
        Broker::start().endpoint(QueueType::Classic),
        &[
            (frame(1, 1, &[0, 60, 0, 10, 0]), 501, "basic.qos is cut short"),
            (declare_with_table(b"\x01k?"), 501, "unknown type '?'"),
            (declare_with_table(&deep.to_bytes()), 501, "nested"),
            (announce(0, &[0x80, 0, 9, b'a']), 501, "content_type is cut short"),
        ],
    );
}

#[test]
fn a_method_that_does_not_exist_closes_its_connection() {
    let broker = Broker::start();
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    wire.write(&frame(1, 1, &[0, 77, 0, 7])).unwrap();
    let closed = wire.connection_closed();
    assert!(closed.code >= 501 && closed.text.contains("class id 77"), "{closed:?}");
}

#[test]
fn a_client_of_another_protocol_is_told_which_one_is_spoken() {
    let broker = Broker::start();
    for greeting in [b"AMQP\0\x01\0\0", b"GET / HT"] {
        let mut wire = Wire::connect(broker.address("amqp"));
        wire.write(greeting).unwrap();
        assert_eq!(wire.read_to_hangup(), PROTOCOL_HEADER);
    }
}

#[test]
fn a_frame_may_arrive_a_byte_at_a_time() {
    let broker = Broker::start();
    let queue = broker.client().queue(json!({}));
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    wire.consume(&queue);
    for byte in wire.message(&queue, b"in pieces") {
        wire.write(&[byte]).unwrap();
    }
    assert_eq!(wire.receive().body, b"in pieces");
}

#[test]
fn a_header_too_large_for_a_consumer_closes_its_channel_and_the_message_stays() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let properties = persistent().with_headers(table(json!({"large": "x".repeat(5000)})));
        client.publish_with("", &queue, "kept", properties);
        for no_ack in [false, true] {
            let mut wire = Wire::open(endpoint.address, &Login { frame_max: 4096, ..Login::default() });
            wire.call(
                BasicConsume { queue: queue.as_bytes(), no_ack, ..Default::default() },
                BasicConsumeOk::ID,
            );
            let closed = wire.channel_closed();
            assert!(closed.text.contains("frame_max"), "{closed:?}");
            client.await_ready(&queue, 1);
        }
        assert_eq!(client.drain(&queue), ["kept"]);
    });
}

#[test]
fn the_frames_of_two_channels_messages_may_alternate() {
    let broker = Broker::start();
    let client = broker.client();
    let queues = [(); 2].map(|()| client.queue(json!({})));
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    wire.open_channel(2);
    let header = [&[0, 60, 0, 0][..], &4u64.to_be_bytes(), &[0, 0]].concat();
    let frames = |channel: u16, queue: &str, piece: &[u8]| {
        let publish = encoded(channel, BasicPublish { routing_key: queue.as_bytes(), ..Default::default() });
        [publish, frame(2, channel, &header), frame(3, channel, piece), frame(3, channel, piece)]
    };
    let pairs = frames(1, &queues[0], b"ab").into_iter().zip(frames(2, &queues[1], b"cd"));
    wire.write(&pairs.flat_map(|(first, second)| [first, second]).collect::<Vec<_>>().concat()).unwrap();
    assert_eq!([client.get(&queues[0]).body(), client.get(&queues[1]).body()], ["abab", "cdcd"]);
}
