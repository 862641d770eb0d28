//! What a queue does at its length limit.

use leveret_tests::*;
use serde_json::json;

use super::dead_letters::with_dead_letters;

#[test]
fn a_full_queue_drops_its_oldest_message_by_default() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (queue, dead) = with_dead_letters(&client, json!({"x-max-length": 2}));
        client.send(&queue, &["a", "b", "c", "d"]);
        assert_eq!(client.drain(&queue), ["c", "d"]);
        let [a, _b] = client.consume(&dead).expect(["a", "b"]);
        assert_eq!(a.headers()["x-first-death-reason"], "maxlen");
    });
}

#[test]
fn a_limit_in_bytes_counts_bodies() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-max-length-bytes": 10, "x-overflow": "drop-head"}));
        client.send(&queue, &["aaa", "bbb", "cccc", "dddddd"]);
        assert_eq!(client.drain(&queue), ["cccc", "dddddd"]);
    });
}

#[test]
fn unacked_messages_do_not_count_against_the_limit() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-max-length": 2}));
        client.send(&queue, &["held"]);
        let _held = client.get(&queue);
        client.send(&queue, &["a", "b"]);
        assert_eq!(client.drain(&queue), ["a", "b"]);
    });
}

/// Also run on quorum queues, as a departure: RabbitMQ's go over their limit.
pub fn check_reject_publish(endpoint: Endpoint) {
    let client = endpoint.client();
    for mut limit in [json!({"x-max-length": 2}), json!({"x-max-length-bytes": 2})] {
        limit["x-overflow"] = json!("reject-publish");
        let (queue, dead) = with_dead_letters(&client, limit);
        client.send(&queue, &["a", "b"]);
        assert!(client.try_publish("", &queue, "c", persistent()).unwrap().is_nack());
        client.get(&queue).reject();
        client.send(&queue, &["d"]);
        assert_eq!(client.drain(&queue), ["b", "d"]);
        assert_eq!(client.get(&dead).body(), "a");
    }
}

#[test]
fn reject_publish_nacks_until_there_is_room() {
    on_any_broker(check_reject_publish);
}

/// Also run on quorum queues, as a departure.
pub fn check_reject_publish_dlx(endpoint: Endpoint) {
    let client = endpoint.client();
    let (queue, dead) =
        with_dead_letters(&client, json!({"x-max-length": 1, "x-overflow": "reject-publish-dlx"}));
    client.send(&queue, &["kept"]);
    assert!(client.try_publish("", &queue, "refused", persistent()).unwrap().is_nack());
    let refused = client.get(&dead);
    assert_eq!((refused.body(), &refused.headers()["x-first-death-reason"]), ("refused", &json!("maxlen")));
    assert_eq!(client.drain(&queue), ["kept"]);
}

#[test]
fn reject_publish_dlx_nacks_and_dead_letters() {
    on_any_broker(check_reject_publish_dlx);
}
