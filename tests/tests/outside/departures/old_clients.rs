//! What clients expect because of who they think the broker is, or was.

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

use crate::protocol::messages::check_body_splitting;

#[test]
fn the_broker_calls_itself_leveret() {
    let broker = Broker::start();
    let start = Wire::connect(broker.address("amqp")).authenticate(&Login::default());
    let Method::ConnectionStart(start) = start.method() else { unreachable!() };
    assert_eq!(start.server_properties.get(b"product"), Some(&"Leveret".into()));
}

#[test]
fn frames_of_4096_bytes_are_accepted() {
    on_each_leveret_queue_type(|_, endpoint| check_body_splitting(endpoint, 4096));
}

/// Celery holds each countdown task unacked, and makes room for the next with a plain `basic.qos`.
#[test]
fn a_running_consumer_follows_a_new_prefetch_so_a_task_runs_behind_100_countdowns() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["countdown"; 100]);
        client.send(&queue, &["immediate", "beyond the prefetch"]);
        client.prefetch(1);
        let mut worker = client.consume(&queue);
        for held in 1..=100 {
            worker.expect(["countdown"]);
            client.prefetch(held + 1);
        }
        worker.expect(["immediate"]);
        client.await_ready(&queue, 1);
    });
}

#[test]
fn channel_flow_pauses_and_resumes_deliveries() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        let mut wire = endpoint.wire();
        wire.consume(&queue);
        wire.call(ChannelFlow { active: false }, ChannelFlowOk::ID);
        client.send(&queue, &["a"]);
        wire.call(
            QueueDeclare { queue: queue.as_bytes(), passive: true, ..Default::default() },
            QueueDeclareOk::ID,
        );
        wire.call(ChannelFlow { active: true }, ChannelFlowOk::ID);
        assert_eq!(wire.receive().body, b"a");
    });
}

#[test]
fn after_close_ok_the_broker_leaves_it_to_the_client_to_hang_up_first() {
    let broker = Broker::start();
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    wire.channel = 0;
    let start = std::time::Instant::now();
    wire.call(ConnectionClose::default(), ConnectionCloseOk::ID);
    assert_eq!(wire.read_to_hangup(), b"");
    assert!(start.elapsed().as_millis() >= 250, "it hung up after {:?}", start.elapsed());
}
