//! A message leaves its queue only once the target has it, and no default drops one.

use leveret_amqp::method::Method;
use leveret_tests::*;
use serde_json::json;

use crate::protocol::dead_letters::dead_letters_to;

#[test]
fn a_missing_exchange_holds_dead_letters_without_blocking_deliveries() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let client = endpoint.client();
        let (exchange, queue) = (unique("late"), unique("source"));
        let claim = json!({
            "vhost": "/", "name": queue, "owner": "test", "type": endpoint.queue_type.name(), "durable": true,
            "arguments": {"x-dead-letter-exchange": exchange}, "if_unused": true,
        });
        assert_eq!(broker.api().put("/api/leveret/queues", &claim).0, 200);
        for body in ["a", "b"] {
            client.send(&queue, &[body]);
            client.get(&queue).reject();
        }
        client.await_ready(&queue, 0);
        assert_eq!(broker.api().post("/api/leveret/queues/delete", &claim).1["error"], "in_use");

        // The alternate exchange gives the new exchange a route from its first moment.
        let catch_all = client.exchange("fanout");
        let mut dead = client.consume(&client.bound_queue(&catch_all, ""));
        client.declare_exchange(&exchange, "direct", json!({"alternate-exchange": catch_all})).unwrap();
        assert!(dead.expect(["a", "b"]).iter().all(|letter| !letter.redelivered));
        eventually_eq(|| broker.api().post("/api/leveret/queues/delete", &claim).0, 204);
    });
}

#[test]
fn a_full_target_holds_dead_letters_and_gets_them_in_order_as_it_drains() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let target = client.queue(json!({"x-max-length": 1, "x-overflow": "reject-publish"}));
        let queue = client.queue(dead_letters_to(&target, json!({})));
        client.send(&queue, &["a", "b", "c", "alive"]);
        (0..3).for_each(|_| client.get(&queue).reject());
        assert_eq!(client.get(&queue).body(), "alive");
        client.await_ready(&target, 1);
        assert_eq!([(); 3].map(|()| client.get(&target).body().to_owned()), ["a", "b", "c"]);
    });
}

#[test]
fn a_queue_with_over_100_000_stuck_dead_letters_nacks_publishes() {
    // Eleven of these make 100,001. Each is confirmed by itself, so that no one wait covers them all.
    const CHUNK: u64 = 9091;
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let exchange = unique("missing");
        let queue = client.queue(json!({"x-dead-letter-exchange": exchange, "x-max-length": 0}));
        let mut wire = endpoint.wire();
        wire.select_confirms();
        for chunk in 1..=11 {
            wire.write(&wire.message(&queue, b"").repeat(CHUNK as usize)).unwrap();
            let is_last =
                |method: Method| matches!(method, Method::BasicAck(ack) if ack.delivery_tag == chunk * CHUNK);
            while !is_last(wire.receive().method()) {}
        }
        let accepts = || client.try_publish("", &queue, "probe", persistent()).unwrap().is_ack();
        eventually_eq(accepts, false);
        client.declare_exchange(&exchange, "fanout", json!({})).unwrap();
        eventually_eq(accepts, true);
    });
}

#[test]
fn a_dead_letter_that_matches_no_binding_is_counted_as_unroutable() {
    let broker = Broker::start();
    for queue_type in QueueType::ALL {
        let client = broker.endpoint(queue_type).client();
        let queue = client.queue(json!({"x-dead-letter-exchange": client.exchange("direct")}));
        client.send(&queue, &["a"]);
        client.get(&queue).reject();
    }
    eventually_eq(|| broker.metrics().sum("leveret_dead_letters_dropped_total"), Some(2.0));
}

#[test]
fn a_dead_letter_that_matches_no_binding_goes_to_the_alternate_exchange() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let (exchange, unrouted) = (unique("failures"), client.exchange("fanout"));
        client.declare_exchange(&exchange, "direct", json!({"alternate-exchange": unrouted})).unwrap();
        let audit = client.bound_queue(&unrouted, "");
        client.send(&client.queue(json!({"x-dead-letter-exchange": exchange, "x-message-ttl": 0})), &["a"]);
        assert_eq!(client.get(&audit).body(), "a");
    });
}

#[test]
fn no_default_delivery_limit_drops_a_message() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let mut worker = client.consume(&queue);
        client.send(&queue, &["poison"]);
        (0..25).for_each(|_| worker.receive().requeue());
        worker.expect(["poison"]);
    });
}

#[test]
fn a_classic_queue_has_no_default_delivery_limit_even_with_a_dead_letter_exchange() {
    let broker = Broker::start();
    let client = broker.client();
    let queue = client.queue(json!({"x-dead-letter-exchange": "amq.fanout"}));
    let mut worker = client.consume(&queue);
    client.send(&queue, &["poison"]);
    (0..25).for_each(|_| worker.receive().requeue());
    worker.expect(["poison"]);
}

#[test]
fn a_single_active_consumer_hands_over_to_a_better_one_once_it_has_requeued_what_it_held() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-single-active-consumer": true}));
        let mut first = client.consume(&queue);
        client.send(&queue, &["a"]);
        let [a] = first.expect(["a"]);
        let mut better = client.consume_with(&queue, Default::default(), json!({"x-priority": 1})).unwrap();
        client.send(&queue, &["b"]);
        assert_eq!(client.inspect(&queue).unwrap().message_count(), 1);
        a.requeue();
        better.expect(["a", "b"]);
    });
}
