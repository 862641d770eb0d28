//! What meets a change of topology, or fails halfway, has one clear outcome.

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

#[test]
fn a_publish_that_races_a_queues_deletion_is_stored_returned_or_nacked() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        for _ in 0..3 {
            let queue = client.queue(json!({}));
            let publisher = Publisher::start(endpoint, &queue);
            publisher.await_progress();
            let stored = client.delete_queue(&queue) as usize;
            publisher.await_progress();
            let (confirms, end) = publisher.finish();
            end.unwrap();
            assert!(!confirms.returned.is_empty());
            let acked = confirms.acked().count();
            assert!(
                acked <= stored + confirms.returned.len(),
                "{acked} acked, {stored} stored, the rest not returned"
            );
        }
    });
}

#[test]
fn a_failed_commit_settles_nothing() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let (work, full) = (
            client.queue(json!({})),
            client.queue(json!({"x-max-length": 0, "x-overflow": "reject-publish"})),
        );
        client.send(&work, &["job"]);
        let mut wire = endpoint.wire();
        wire.call(TxSelect {}, TxSelectOk::ID);
        wire.call(BasicGet { queue: work.as_bytes(), no_ack: false }, BasicGetOk::ID);
        wire.send(BasicAck { delivery_tag: 1, multiple: false });
        wire.publish(&full, b"result");
        wire.send(TxCommit {});
        wire.channel_closed().assert(406, "partial tx completion");
        assert_eq!(client.get(&work).body(), "job");
    });
}

#[test]
fn an_auto_delete_queue_can_be_declared_again_right_after_its_last_consumer_left() {
    let broker = Broker::start();
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    for _ in 0..20 {
        wire.call(QueueDeclare { queue: b"q", auto_delete: true, ..Default::default() }, QueueDeclareOk::ID);
        wire.consume("q");
        wire.publish("q", b"m");
        assert!(!wire.receive().delivery().redelivered);
        wire.call(ChannelClose::default(), ChannelCloseOk::ID);
        wire.open_channel(1);
    }
}
