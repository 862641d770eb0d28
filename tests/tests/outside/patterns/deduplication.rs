use super::*;

#[test]
fn a_repeated_id_is_confirmed_and_not_queued_even_after_its_original_was_consumed() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-deduplication-window": 3_600_000}));
        for (body, id) in [("a", "1"), ("a again", "1"), ("b", "2")] {
            client.publish_with("", &queue, body, with_id(id));
        }
        client.send(&queue, &["no id", "no id"]);
        assert_eq!(client.drain(&queue), ["a", "b", "no id", "no id"]);
        client.publish_with("", &queue, "b again", with_id("2"));
        assert!(client.drain(&queue).is_empty());
    });
}

#[test]
fn an_id_is_new_again_after_the_window() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-deduplication-window": 100}));
        let publish = || {
            client.publish_with("", &queue, "a", with_id("1"));
            client.inspect(&queue).unwrap().message_count() >= 2
        };
        eventually_eq(publish, true);
    });
}

#[test]
fn a_nacked_publish_records_no_id_and_the_bound_on_ids_nacks() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({
            "x-deduplication-window": 3_600_000, "x-deduplication-max-ids": 2,
            "x-max-length": 1, "x-overflow": "reject-publish",
        }));
        let is_acked = |id| client.try_publish("", &queue, id, with_id(id)).unwrap().is_ack();
        assert_eq!(["1", "2"].map(is_acked), [true, false]);
        assert_eq!(client.drain(&queue), ["1"]);
        assert!(is_acked("2"));
        assert_eq!(client.drain(&queue), ["2"]);
        assert_eq!(["3", "1"].map(is_acked), [false, true]);
    });
}
