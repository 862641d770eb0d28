//! Work queues: how messages are shared among consumers.

use lapin::options::{BasicConsumeOptions, BasicQosOptions};
use leveret_amqp::method::{BasicConsume, BasicQos};
use leveret_tests::*;
use serde_json::json;

use super::bad_input::encoded;

#[test]
fn workers_take_turns() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let mut workers = [(); 3].map(|()| endpoint.client().consume(&queue));
        client.send(&queue, &["0", "1", "2", "3", "4", "5"]);
        let mut shares =
            workers.each_mut().map(|worker| [(); 2].map(|()| worker.receive().body().to_owned()));
        shares.sort();
        assert_eq!(shares, [["0", "3"], ["1", "4"], ["2", "5"]]);
    });
}

#[test]
fn a_worker_gets_no_more_than_its_prefetch_until_it_acks() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b", "c", "d", "e"]);
        client.prefetch(2);
        let mut worker = client.consume(&queue);
        let [_a, b] = worker.expect(["a", "b"]);
        client.await_ready(&queue, 3);
        b.ack();
        worker.expect(["c"]);
        assert_eq!(client.drain(&queue), ["d", "e"]);
    });
}

#[test]
fn a_full_worker_is_skipped() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.prefetch(1);
        let mut slow = client.consume(&queue);
        client.send(&queue, &["long job"]);
        let [job] = slow.expect(["long job"]);
        let mut quick = client.consume(&queue);
        client.send(&queue, &["a", "b", "c"]);
        quick.expect(["a"])[0].ack();
        quick.expect(["b"])[0].ack();
        quick.expect(["c"]);
        job.ack();
        client.send(&queue, &["d"]);
        slow.expect(["d"]);
    });
}

#[test]
fn the_jobs_of_a_worker_that_dies_go_to_another() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let mut dying = endpoint.wire();
        dying.consume(&queue);
        client.send(&queue, &["a", "b"]);
        assert!(!dying.receive().delivery().redelivered);
        assert!(!dying.receive().delivery().redelivered);
        let mut other = client.consume(&queue);
        drop(dying);
        assert!(other.expect(["a", "b"]).iter().all(|job| job.redelivered));
    });
}

#[test]
fn an_auto_ack_consumer_ignores_the_prefetch_and_gives_nothing_back() {
    on_each_queue_type(|endpoint| {
        let (client, reader) = (endpoint.client(), endpoint.client());
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b", "c"]);
        reader.prefetch(1);
        let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let mut consumer = reader.consume_with(&queue, options, json!({})).unwrap();
        consumer.expect(["a", "b", "c"]);
        reader.disconnect();
        eventually_eq(|| client.inspect(&queue).unwrap().consumer_count(), 0);
        client.send(&queue, &["d"]);
        assert_eq!(client.drain(&queue), ["d"]);
    });
}

/// Also run on quorum queues, as a departure.
pub fn check_global_prefetch(endpoint: Endpoint) {
    let client = endpoint.client();
    let (first, second) = (client.queue(json!({})), client.queue(json!({})));
    succeed(client.channel.basic_qos(2, BasicQosOptions { global: true }));
    let (mut one, mut other) = (client.consume(&first), client.consume(&second));
    client.send(&first, &["a", "b"]);
    let [a, _b] = one.expect(["a", "b"]);
    client.send(&second, &["c", "d"]);
    // A get is not limited, and its tag tells how many deliveries came before it.
    let probe = client.queue(json!({}));
    client.send(&probe, &["probe", "probe"]);
    assert_eq!(client.get(&probe).delivery_tag, 3);
    a.ack();
    other.expect(["c"]);
    assert_eq!(client.get(&probe).delivery_tag, 5);
    succeed(client.channel.basic_qos(10, BasicQosOptions { global: true }));
    other.expect(["d"]);
}

#[test]
fn a_global_prefetch_is_shared_by_the_consumers_of_a_channel() {
    on_any_broker(check_global_prefetch);
}

#[test]
fn a_consumer_that_stops_reading_stalls_no_other() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let exchange = client.exchange("fanout");
        let (ignored, read) = (client.bound_queue(&exchange, ""), client.bound_queue(&exchange, ""));
        let mut stalled = endpoint.wire();
        stalled.consume(&ignored);
        let mut reader = client.consume(&read);
        // More than the sockets between the broker and the stalled consumer can hold.
        let body = "x".repeat(256 << 10);
        for _ in 0..64 {
            client.publish(&exchange, "", &body);
            reader.receive().ack();
        }
        for tag in 1..=64 {
            assert_eq!(stalled.receive().delivery().delivery_tag, tag);
        }
    });
}

#[test]
fn a_prefetch_that_is_set_for_a_new_consumer_leaves_the_running_ones_alone() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (first, second) = (client.queue(json!({})), client.queue(json!({})));
        client.send(&first, &["a", "b", "c"]);
        client.send(&second, &["d", "e", "f"]);
        let mut wire = endpoint.wire();
        let consume = |prefetch_count, queue: &str| {
            let consume = BasicConsume { queue: queue.as_bytes(), no_wait: true, ..Default::default() };
            [encoded(1, BasicQos { prefetch_count, ..Default::default() }), encoded(1, consume)].concat()
        };
        wire.write(&[consume(1, &first), consume(2, &second)].concat()).unwrap();
        client.await_ready(&second, 1);
        client.await_ready(&first, 2);
    });
}
