//! Get, ack, nack, reject and recover.

use lapin::options::{BasicAckOptions, BasicNackOptions, BasicRecoverOptions};
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

#[test]
fn a_get_takes_the_oldest_message_and_counts_the_rest() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let get = || succeed(client.channel.basic_get(queue.as_str().into(), Default::default()));
        assert_eq!(get(), None);
        client.send(&queue, &["a", "b", "c"]);
        let first = get().unwrap();
        assert_eq!((&first.data[..], first.message_count, first.redelivered), (&b"a"[..], 2, false));
        assert_eq!((first.exchange.as_str(), first.routing_key.as_str()), ("", queue.as_str()));
    });
}

#[test]
fn a_closed_channel_gives_back_what_it_did_not_settle() {
    on_each_queue_type(|endpoint| {
        let (client, worker) = (endpoint.client(), endpoint.client());
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b", "c", "d", "e"]);
        let mut consumer = worker.consume(&queue);
        let [_a, b, _c, d, _e] = consumer.expect(["a", "b", "c", "d", "e"]);
        succeed(b.acker.ack(BasicAckOptions { multiple: true }));
        d.reject();
        worker.close_channel();
        client.await_ready(&queue, 2);
        assert_eq!(client.drain(&queue), ["c", "e"]);
    });
}

#[test]
fn a_multiple_nack_requeues_all_up_to_its_tag() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b", "c"]);
        let [_a, b, _c] = [(); 3].map(|()| client.get(&queue));
        succeed(b.acker.nack(BasicNackOptions { multiple: true, requeue: true }));
        client.await_ready(&queue, 2);
        assert!(client.consume(&queue).expect(["a", "b"]).iter().all(|message| message.redelivered));
    });
}

#[test]
fn a_requeued_message_keeps_its_position() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b", "c", "d"]);
        let [a, _b, c] = [(); 3].map(|()| client.get(&queue));
        a.requeue();
        c.requeue();
        client.await_ready(&queue, 3);
        assert_eq!(client.drain(&queue), ["a", "c", "d"]);
    });
}

#[test]
fn a_multiple_ack_of_tag_zero_settles_everything_or_nothing() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let mut wire = endpoint.wire();
        wire.send(BasicAck { delivery_tag: 0, multiple: true });
        wire.consume(&queue);
        client.send(&queue, &["a", "b"]);
        wire.expect(BasicDeliver::ID);
        wire.expect(BasicDeliver::ID);
        wire.send(BasicAck { delivery_tag: 0, multiple: true });
        wire.publish(&queue, b"c");
        wire.expect(BasicDeliver::ID);
        wire.call(ChannelClose::default(), ChannelCloseOk::ID);
        client.await_ready(&queue, 1);
        assert_eq!(client.drain(&queue), ["c"]);
    });
}

#[test]
fn an_unknown_or_settled_tag_closes_the_channel() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["a"]);
        let mut wire = endpoint.wire();
        for unknown in [
            Method::from(BasicAck { delivery_tag: 7, multiple: false }),
            BasicAck { delivery_tag: 7, multiple: true }.into(),
            BasicNack { delivery_tag: 7, multiple: false, requeue: true }.into(),
            BasicReject { delivery_tag: 7, requeue: false }.into(),
        ] {
            wire.send(unknown);
            wire.channel_closed().assert(406, "PRECONDITION_FAILED - unknown delivery tag 7");
        }
        wire.call(BasicGet { queue: queue.as_bytes(), no_ack: false }, BasicGetOk::ID);
        wire.send(BasicAck { delivery_tag: 1, multiple: false });
        wire.send(BasicAck { delivery_tag: 1, multiple: false });
        wire.channel_closed().assert(406, "unknown delivery tag 1");
    });
}

#[test]
fn recover_delivers_again_what_is_unacked() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b", "c"]);
        let [_a, b, _c] = [(); 3].map(|()| client.get(&queue));
        b.ack();
        succeed(client.channel.basic_recover(BasicRecoverOptions { requeue: true }));
        assert!(client.consume(&queue).expect(["a", "c"]).iter().all(|message| message.redelivered));
    });
}

#[test]
fn a_purge_spares_what_is_unacked() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["held", "b", "c"]);
        let held = client.get(&queue);
        assert_eq!(succeed(client.channel.queue_purge(queue.as_str().into(), Default::default())), 2);
        held.requeue();
        client.await_ready(&queue, 1);
        assert_eq!(client.drain(&queue), ["held"]);
    });
}

#[test]
fn a_quorum_queue_counts_deliveries() {
    on_any_broker(|endpoint| {
        let client = Endpoint { queue_type: QueueType::Quorum, ..endpoint }.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["a"]);
        for count in [json!(null), json!(1), json!(2)] {
            let message = client.get(&queue);
            assert_eq!(message.headers()["x-delivery-count"], count);
            message.requeue();
        }
    });
}
