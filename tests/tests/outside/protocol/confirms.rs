//! What a publisher is told about each message.

use std::thread;

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

#[test]
fn an_unroutable_mandatory_message_is_returned_before_its_ack() {
    on_any_broker(|endpoint| {
        let nowhere = unique("nowhere");
        let mut wire = endpoint.wire();
        wire.select_confirms();
        wire.publish(&nowhere, b"lost");
        let returned = wire.receive();
        let routing_key = nowhere.as_bytes();
        let expected = BasicReturn { reply_code: 312, reply_text: b"NO_ROUTE", exchange: b"", routing_key };
        assert_eq!((returned.method(), &returned.body[..]), (expected.into(), &b"lost"[..]));
        assert_eq!(Confirms::of(&mut wire, 1).outcomes, [Some(true)]);
    });
}

#[test]
fn an_unroutable_message_that_is_not_mandatory_is_only_acked() {
    on_any_broker(|endpoint| {
        let mut wire = endpoint.wire();
        wire.select_confirms();
        let publish = BasicPublish { routing_key: b"no such queue", ..Default::default() };
        wire.write(&wire.frames(publish, &Default::default(), b"dropped")).unwrap();
        wire.expect(BasicAck::ID);
    });
}

#[test]
fn a_mandatory_message_is_returned_without_confirms_too() {
    on_any_broker(|endpoint| {
        let mut wire = endpoint.wire();
        wire.publish("no such queue", b"lost");
        assert_eq!(wire.expect(BasicReturn::ID).body, b"lost");
    });
}

#[test]
fn each_of_many_mixed_publishes_gets_its_own_outcome_once() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let quorum = Endpoint { queue_type: QueueType::Quorum, ..endpoint }.client().queue(json!({}));
        let full = client.queue(json!({"x-max-length": 0, "x-overflow": "reject-publish"}));
        // Their answers take different times: after a commit, at once, after an fsync, and with no queue.
        let targets = [quorum, full, client.queue(json!({})), client.exclusive_queue(), unique("nowhere")];
        let mut wire = endpoint.wire();
        wire.select_confirms();
        let frames: Vec<_> =
            targets.iter().cycle().take(500).map(|queue| wire.message(queue, b"m")).collect();
        wire.write(&frames.concat()).unwrap();
        let confirms = Confirms::of(&mut wire, 500);
        assert_eq!(confirms.outcomes, [true, false, true, true, true].map(Some).repeat(100));
        assert_eq!(confirms.returned.len(), 100);
        wire.call(ChannelClose::default(), ChannelCloseOk::ID);
    });
}

#[test]
fn one_full_queue_in_a_fan_out_nacks_and_the_others_keep_their_copies() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let exchange = client.exchange("fanout");
        let roomy = client.bound_queue(&exchange, "");
        let classic = Endpoint { queue_type: QueueType::Classic, ..endpoint }.client();
        let full = classic.queue(json!({"x-max-length": 1, "x-overflow": "reject-publish"}));
        client.bind(&full, &exchange, "");
        client.publish(&exchange, "", "a");
        assert!(client.try_publish(&exchange, "", "b", persistent()).unwrap().is_nack());
        client.await_ready(&roomy, 2);
        assert_eq!(client.drain(&full), ["a"]);
    });
}

#[test]
fn a_queue_sees_a_channels_messages_in_order_whatever_their_routes() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let fanout = client.exchange("fanout");
        let (queue, _other) = (client.bound_queue(&fanout, ""), client.bound_queue(&fanout, ""));
        let mut reader = endpoint.wire();
        reader.consume(&queue);
        let received = thread::spawn(move || (0..200).map(|_| reader.receive().body[0]).collect::<Vec<_>>());
        let mut wire = endpoint.wire();
        let frames = (0..200).map(|number| match number % 3 {
            0 => wire.frames(
                BasicPublish { exchange: fanout.as_bytes(), ..Default::default() },
                &Default::default(),
                &[number],
            ),
            _ => wire.message(&queue, &[number]),
        });
        wire.write(&frames.collect::<Vec<_>>().concat()).unwrap();
        assert_eq!(received.join().unwrap(), Vec::from_iter(0..200));
    });
}
