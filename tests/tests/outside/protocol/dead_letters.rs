//! Where a message goes when its queue gives up on it, and what it is told.

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::{Value, json};

use super::bad_input::encoded;

/// A new queue with these arguments, and a new queue for its dead letters.
pub fn with_dead_letters(client: &Client, arguments: Value) -> (String, String) {
    let dead = client.queue(json!({}));
    (client.queue(dead_letters_to(&dead, arguments)), dead)
}

pub fn dead_letters_to(queue: &str, mut arguments: Value) -> Value {
    arguments["x-dead-letter-exchange"] = json!("");
    arguments["x-dead-letter-routing-key"] = json!(queue);
    arguments
}

/// The queue, reason and count of each entry in `x-death`.
pub fn deaths(message: &Message) -> Value {
    let headers = message.headers();
    let entries = headers["x-death"].as_array().expect("an x-death header");
    entries.iter().map(|death| json!([death["queue"], death["reason"], death["count"]])).collect()
}

#[test]
fn a_dead_letter_loses_its_expiration_and_gains_its_history() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (orders, failures) = (client.exchange("direct"), client.exchange("direct"));
        let queue = client.queue(json!({"x-dead-letter-exchange": failures}));
        client.bind(&queue, &orders, "created");
        let dead = client.bound_queue(&failures, "created");
        let properties = persistent().with_expiration("600000".into()).with_headers(table(json!({"own": 1})));
        client.publish_with(&orders, "created", "a", properties);
        client.get(&queue).reject();

        let letter = client.get(&dead);
        assert_eq!((letter.exchange.as_str(), letter.routing_key.as_str()), (failures.as_str(), "created"));
        assert_eq!(letter.properties.expiration(), &None);
        let headers = letter.headers();
        let time = &headers["x-death"][0]["time"];
        assert!(time["timestamp"].as_u64().unwrap() > 1_700_000_000);
        let expected = json!({
            "own": 1,
            "x-death": [{
                "queue": queue, "reason": "rejected", "count": 1, "time": time,
                "exchange": orders, "routing-keys": ["created"], "original-expiration": "600000",
            }],
            "x-first-death-queue": queue, "x-first-death-reason": "rejected", "x-first-death-exchange": orders,
            "x-last-death-queue": queue, "x-last-death-reason": "rejected", "x-last-death-exchange": orders,
        });
        assert_eq!(headers, expected);
    });
}

#[test]
fn a_retry_loop_goes_round_and_counts_its_rounds() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let work = unique("work");
        let waiting = client.queue(dead_letters_to(&work, json!({"x-message-ttl": 10})));
        client.declare(&work, dead_letters_to(&waiting, json!({}))).unwrap();
        let mut worker = client.consume(&work);
        client.send(&work, &["job"]);
        worker.receive().reject();
        for round in 1..=3 {
            let [job] = worker.expect(["job"]);
            assert_eq!(deaths(&job), json!([[waiting, "expired", round], [work, "rejected", round]]));
            assert_eq!(job.headers()["x-first-death-queue"], work);
            assert_eq!(job.headers()["x-last-death-queue"], waiting);
            job.reject();
        }
    });
}

#[test]
fn dead_letters_leave_oldest_first() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (queue, dead) = with_dead_letters(&client, json!({"x-message-ttl": 30}));
        let mut wire = endpoint.wire();
        wire.write(&(0..100).flat_map(|number| wire.message(&queue, &[number])).collect::<Vec<_>>()).unwrap();
        wire.consume(&dead);
        assert_eq!((0..100).map(|_| wire.receive().body[0]).collect::<Vec<_>>(), Vec::from_iter(0..100));
    });
}

#[test]
fn a_loop_with_no_rejection_is_cut_for_that_destination_alone() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let exchange = client.exchange("fanout");
        let looping = client.queue(json!({"x-dead-letter-exchange": exchange, "x-message-ttl": 5}));
        client.bind(&looping, &exchange, "");
        let mut witness = client.consume(&client.bound_queue(&exchange, ""));
        // A message that went round again would come before the next one.
        for body in ["a", "b", "c"] {
            client.send(&looping, &[body]);
            witness.expect([body]);
        }
        client.await_ready(&looping, 0);
    });
}

#[test]
fn a_clients_publish_starts_a_new_history_whatever_its_headers_hold() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (queue, dead) = with_dead_letters(&client, json!({"x-message-ttl": 0}));
        let cycle =
            json!({"queue": dead, "reason": "expired", "count": 9, "exchange": "", "routing-keys": [dead]});
        for forged in [json!([cycle]), json!("no list at all"), json!([7, {"queue": 7}])] {
            client.publish_with(
                "",
                &queue,
                "a",
                persistent().with_headers(table(json!({"x-death": forged}))),
            );
            assert_eq!(deaths(&client.get(&dead))[0], json!([queue, "expired", 1]));
        }
    });
}

#[test]
fn two_full_queues_that_dead_letter_to_each_other_come_to_rest() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (to_left, to_right) = (client.exchange("fanout"), client.exchange("fanout"));
        let left = client.queue(json!({"x-max-length": 1, "x-dead-letter-exchange": to_right}));
        let right = client.queue(json!({"x-max-length": 1, "x-dead-letter-exchange": to_left}));
        let witness = client.bound_queue(&to_left, "");
        client.bind(&witness, &to_right, "");
        client.bind(&left, &to_left, "");
        client.bind(&right, &to_right, "");
        let mut moves = client.consume(&witness);
        client.send(&right, &["a"]);
        client.send(&left, &["b", "c"]);
        // Each pushes the next out, until b would return to the left, where it has been.
        let mut moved = [(); 4].map(|()| moves.receive().body().to_owned());
        moved.sort();
        assert_eq!(moved, ["a", "b", "b", "c"]);
        assert_eq!(client.get(&left).body(), "a");
        assert_eq!(client.get(&right).body(), "c");
        client.send(&witness, &["at rest"]);
        moves.expect(["at rest"]);
    });
}

/// Also run on classic queues, as a departure.
pub fn check_delivery_limit(endpoint: Endpoint) {
    let client = endpoint.client();
    let (queue, dead) = with_dead_letters(&client, json!({"x-delivery-limit": 2}));
    let mut worker = client.consume(&queue);
    client.send(&queue, &["poison"]);
    for _ in 0..3 {
        worker.receive().requeue();
    }
    assert_eq!(deaths(&client.get(&dead)), json!([[queue, "delivery_limit", 1]]));
}

#[test]
fn a_message_that_comes_back_too_often_is_dead_lettered() {
    on_any_broker(|endpoint| check_delivery_limit(Endpoint { queue_type: QueueType::Quorum, ..endpoint }));
}

#[test]
fn a_quorum_queue_with_a_dead_letter_exchange_gives_up_after_twenty_returns() {
    on_any_broker(|endpoint| {
        let client = Endpoint { queue_type: QueueType::Quorum, ..endpoint }.client();
        let (queue, dead) = with_dead_letters(&client, json!({}));
        let mut worker = client.consume(&queue);
        client.send(&queue, &["poison"]);
        for _ in 0..=20 {
            worker.receive().requeue();
        }
        assert_eq!(client.get(&dead).headers()["x-first-death-reason"], "delivery_limit");
    });
}

#[test]
fn a_dead_letter_is_routed_by_its_cc_and_bcc_keys_too_and_shows_only_the_former() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let exchange = client.exchange("direct");
        let queue = client.queue(json!({"x-dead-letter-exchange": exchange}));
        let targets = [&queue, "copy", "blind"].map(|key| client.bound_queue(&exchange, key));
        let headers = table(json!({"CC": ["copy"], "BCC": ["blind"]}));
        client.publish_with("", &queue, "a", persistent().with_headers(headers));
        client.get(&queue).reject();
        for target in targets {
            let headers = client.get(&target).headers();
            assert_eq!(headers["x-death"][0]["routing-keys"], json!([queue, "copy"]));
            assert!(!headers.to_string().contains("blind"), "{headers}");
        }
    });
}

#[test]
fn nacks_of_a_get_and_of_a_consumer_become_dead_letters_in_their_order() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let dead = client.queue(json!({}));
        let queue = client.queue(dead_letters_to(&dead, json!({})));
        client.send(&queue, &["a", "b", "c"]);
        let mut wire = endpoint.wire();
        wire.call(BasicGet { queue: queue.as_bytes(), no_ack: false }, BasicGetOk::ID);
        wire.consume(&queue);
        wire.expect(BasicDeliver::ID);
        wire.expect(BasicDeliver::ID);
        let rejects = [2, 1, 3].map(|delivery_tag| encoded(1, BasicReject { delivery_tag, requeue: false }));
        wire.write(&rejects.concat()).unwrap();
        client.consume(&dead).expect(["b", "a", "c"]);
    });
}
