//! Starting and ending consumers, and who among them is served.

use lapin::options::BasicConsumeOptions;
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

#[test]
fn a_cancelled_consumer_gets_nothing_more_and_can_still_ack() {
    on_each_queue_type(|endpoint| {
        let (client, worker) = (endpoint.client(), endpoint.client());
        let queue = client.queue(json!({}));
        let mut consumer = worker.consume(&queue);
        client.send(&queue, &["a", "b"]);
        let [a, _b] = consumer.expect(["a", "b"]);
        worker.cancel(&consumer);
        client.send(&queue, &["c"]);
        consumer.expect_cancel();
        assert_eq!(client.drain(&queue), ["c"]);
        a.ack();
        worker.close_channel();
        client.await_ready(&queue, 1);
        assert_eq!(client.drain(&queue), ["b"]);
    });
}

#[test]
fn a_tag_can_be_reused_right_after_a_cancel() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (old, new) = (client.queue(json!({})), client.queue(json!({})));
        client.send(&old, &["old"]);
        client.send(&new, &["new"]);
        let mut wire = endpoint.wire();
        wire.consume(&old);
        assert_eq!(wire.receive().body, b"old");
        let consumer_tag = old.as_bytes();
        wire.send(BasicCancel { consumer_tag, no_wait: true });
        wire.call(
            BasicConsume { queue: new.as_bytes(), consumer_tag, ..Default::default() },
            BasicConsumeOk::ID,
        );
        assert_eq!(wire.receive().body, b"new");
        wire.send(BasicReject { delivery_tag: 1, requeue: true });
        client.await_ready(&old, 1);
        assert_eq!(client.delete_queue(&old), 1);
        client.send(&new, &["still served"]);
        assert_eq!(wire.receive().body, b"still served");
    });
}

#[test]
fn a_tag_that_is_in_use_closes_the_connection() {
    on_any_broker(|endpoint| {
        let queue = endpoint.client().queue(json!({}));
        let mut wire = endpoint.wire();
        wire.consume(&queue);
        wire.send(BasicConsume {
            queue: queue.as_bytes(),
            consumer_tag: queue.as_bytes(),
            ..Default::default()
        });
        wire.connection_closed().assert(530, "attempt to reuse consumer tag");
    });
}

#[test]
fn a_consumer_is_told_when_its_queue_is_deleted() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let mut consumer = client.consume(&queue);
        client.send(&queue, &["held"]);
        let [held] = consumer.expect(["held"]);
        endpoint.client().delete_queue(&queue);
        consumer.expect_cancel();
        held.ack();
        assert_eq!(client.declare(&queue, json!({})).unwrap().consumer_count(), 0);
    });
}

#[test]
fn a_channel_that_deletes_its_consumers_queue_is_answered_before_it_is_told() {
    on_each_queue_type(|endpoint| {
        let (queue, mut wire) = (endpoint.client().queue(json!({})), endpoint.wire());
        wire.consume(&queue);
        wire.call(QueueDelete { queue: queue.as_bytes(), ..Default::default() }, QueueDeleteOk::ID);
        wire.expect(BasicCancel::ID);
    });
}

/// Also run on quorum queues, as a departure.
pub fn check_exclusive_consumer(endpoint: Endpoint) {
    let client = endpoint.client();
    let queue = client.queue(json!({}));
    let exclusive = BasicConsumeOptions { exclusive: true, ..Default::default() };
    let refused = |options| client.sibling().consume_with(&queue, options, json!({})).unwrap_err();
    let only = client.consume_with(&queue, exclusive, json!({})).unwrap();
    refused(Default::default()).assert(403, "in exclusive use");
    client.cancel(&only);
    let _shared = client.consume(&queue);
    refused(exclusive).assert(403, "in exclusive use");
}

#[test]
fn an_exclusive_consumer_has_the_queue_to_itself() {
    on_any_broker(check_exclusive_consumer);
}

#[test]
fn a_consumer_of_lower_priority_gets_only_what_the_higher_cannot_take() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let mut low = client.consume(&queue);
        client.prefetch(2);
        let mut high = client.consume_with(&queue, Default::default(), json!({"x-priority": 5})).unwrap();
        client.send(&queue, &["a", "b", "c", "d"]);
        high.expect(["a", "b"]);
        low.expect(["c", "d"]);
    });
}

#[test]
fn a_single_active_consumer_hands_over_when_it_cancels_or_dies() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-single-active-consumer": true}));
        let mut first = client.consume(&queue);
        let mut second = endpoint.wire();
        second.consume(&queue);
        let mut third = client.consume(&queue);
        client.send(&queue, &["a", "b", "c"]);
        first.expect(["a", "b", "c"]).iter().for_each(Message::ack);
        client.cancel(&first);
        client.send(&queue, &["d", "e"]);
        assert_eq!([second.receive().body, second.receive().body], [b"d", b"e"]);
        drop(second);
        third.expect(["d", "e"]);
    });
}
