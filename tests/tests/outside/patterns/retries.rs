use std::time::{Duration, Instant};

use lapin::options::BasicRejectOptions;

use super::*;
use crate::protocol::dead_letters::{deaths, with_dead_letters};

#[test]
fn a_failing_message_waits_longer_each_time_and_is_then_parked() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let arguments = json!({
            "x-delayed-retry-type": "all", "x-delayed-retry-min": 50, "x-delayed-retry-max": 1000,
            "x-delayed-retry-backoff": "exponential", "x-delivery-limit": 3,
        });
        let (queue, parked) = with_dead_letters(&client, arguments);
        client.send(&queue, &["job"]);
        let mut consumer = client.consume(&queue);
        let mut message = consumer.receive();
        for shortest in [50, 100, 200] {
            let start = Instant::now();
            message.requeue();
            message = consumer.receive();
            assert!(start.elapsed() >= Duration::from_millis(shortest - 1));
        }
        message.requeue();
        assert_eq!(deaths(&client.get(&parked)), json!([[queue, "delivery_limit", 1]]));
    });
}

#[test]
fn a_reject_is_a_failure_and_a_nack_a_return_and_neither_holds_up_other_messages() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let client = endpoint.client();
        for (kind, waits, comes_back) in
            [("failed", "rejected", "nacked"), ("returned", "nacked", "rejected")]
        {
            let queue = client.queue(json!({"x-delayed-retry-type": kind, "x-delayed-retry-min": 3_600_000}));
            client.send(&queue, &["rejected", "nacked"]);
            let mut consumer = client.consume(&queue);
            let [rejected, nacked] = consumer.expect(["rejected", "nacked"]);
            succeed(rejected.acker.reject(BasicRejectOptions { requeue: true }));
            nacked.requeue();
            consumer.expect([comes_back]);
            eventually_eq(|| browse(broker, &queue, "payload"), json!([waits]));
        }
    });
}
