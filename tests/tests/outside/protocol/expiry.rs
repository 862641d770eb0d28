//! Messages and queues that outlive their time. Tests wait for a later deadline to know that one has passed.

use std::time::{Duration, Instant};

use leveret_tests::*;
use serde_json::json;

use super::dead_letters::with_dead_letters;

#[test]
fn a_message_expires_after_its_queues_ttl_and_not_before() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (queue, dead) = with_dead_letters(&client, json!({"x-message-ttl": 200}));
        let mut expired = client.consume(&dead);
        let start = Instant::now();
        client.send(&queue, &["a"]);
        let [a] = expired.expect(["a"]);
        assert!(start.elapsed() >= Duration::from_millis(195));
        assert_eq!(a.headers()["x-first-death-reason"], "expired");
        client.await_ready(&queue, 0);
    });
}

#[test]
fn the_shorter_of_a_messages_and_its_queues_ttl_counts() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        for (queue_ttl, own_ttl) in [(600_000, "20"), (20, "600000")] {
            let queue = client.queue(json!({"x-message-ttl": queue_ttl}));
            client.publish_with("", &queue, "a", persistent().with_expiration(own_ttl.into()));
            client.await_ready(&queue, 0);
        }
    });
}

#[test]
fn an_expired_message_behind_a_live_one_is_never_delivered() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (queue, clock) = (client.queue(json!({})), client.queue(json!({"x-message-ttl": 50})));
        client.send(&queue, &["a"]);
        client.publish_with("", &queue, "expired", persistent().with_expiration("10".into()));
        client.send(&queue, &["b"]);
        client.send(&clock, &["tick"]);
        client.await_ready(&clock, 0);
        assert_eq!(client.drain(&queue), ["a", "b"]);
    });
}

#[test]
fn a_ttl_of_zero_reaches_a_ready_consumer_and_nobody_else() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (queue, dead) = with_dead_letters(&client, json!({"x-message-ttl": 0}));
        client.send(&queue, &["unheard"]);
        assert_eq!(client.get(&dead).body(), "unheard");
        let mut consumer = client.consume(&queue);
        client.send(&queue, &["heard"]);
        consumer.expect(["heard"]);
    });
}

#[test]
fn a_requeue_keeps_the_original_deadline() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (queue, dead) = with_dead_letters(&client, json!({"x-message-ttl": 200}));
        client.prefetch(1);
        let (mut worker, mut expired) = (client.consume(&queue), client.sibling().consume(&dead));
        client.send(&queue, &["held", "later"]);
        let [held] = worker.expect(["held"]);
        expired.expect(["later"]);
        // With a new deadline it would go back to the worker.
        held.requeue();
        expired.expect(["held"]);
    });
}

#[test]
fn a_queue_expires_only_once_it_has_no_consumer() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        // A declare would put the expiry off, and a publish does not.
        let exists = |queue: &str| {
            client.try_publish("", queue, "probe", persistent()).unwrap().take_message().is_none()
        };
        let (used, consumer) = eventually("a consumer in time", || {
            let queue = client.queue(json!({"x-expires": 300}));
            let consumer = client.sibling().consume_with(&queue, Default::default(), json!({})).ok()?;
            Some((queue, consumer))
        });
        let unused = client.queue(json!({"x-expires": 400}));
        eventually_eq(|| exists(&unused), false);
        assert!(client.has_queue(&used));
        drop(consumer);
        eventually_eq(|| exists(&used), false);
    });
}
