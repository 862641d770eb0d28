//! The names that RabbitMQ's dashboards and alerts use, with the right numbers.

use lapin::options::BasicConsumeOptions;
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

#[track_caller]
fn await_metrics(broker: &Broker, expected: &[(&str, u32)]) {
    let expected: Vec<_> = expected.iter().map(|&(name, value)| (name, Some(f64::from(value)))).collect();
    let scrape = || {
        let metrics = broker.metrics();
        expected.iter().map(|&(name, _)| (name, metrics.sum(&format!("rabbitmq_{name}")))).collect::<Vec<_>>()
    };
    eventually_eq(scrape, expected.clone());
}

#[test]
fn a_node_describes_itself_and_its_resources() {
    let broker = Broker::start();
    let metrics = broker.metrics();
    for label in
        ["rabbitmq_node=", "rabbitmq_cluster=", "rabbitmq_cluster_permanent_id=", "rabbitmq_endpoint="]
    {
        assert_eq!(metrics.sum_where("rabbitmq_identity_info", label), Some(1.0), "{label}");
    }
    for name in [
        "build_info",
        "process_resident_memory_bytes",
        "resident_memory_limit_bytes",
        "disk_space_available_bytes",
        "disk_space_available_limit_bytes",
        "process_open_fds",
        "process_max_fds",
    ] {
        assert!(metrics.sum(&format!("rabbitmq_{name}")) > Some(0.0), "{name}");
    }
    await_metrics(&broker, &[("alarms_memory_used_watermark", 0), ("alarms_free_disk_space_watermark", 0)]);
}

#[test]
fn messages_are_counted_on_each_way_in_and_out() {
    let broker = Broker::start();
    let client = broker.client();
    let queue = client.queue(json!({}));
    client.send(&queue, &["a", "b"]);
    client.get(&queue).requeue();
    client.get(&queue).ack();
    assert_eq!(client.drain(&queue), ["b"]);
    for no_ack in [false, true] {
        let mut consumer = client
            .consume_with(&queue, BasicConsumeOptions { no_ack, ..Default::default() }, json!({}))
            .unwrap();
        client.send(&queue, &["c"]);
        consumer.expect(["c"]);
        client.cancel(&consumer);
    }
    client.publish("", "nowhere", "returned");
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    wire.write(&wire.frames(BasicPublish::default(), &Default::default(), b"dropped")).unwrap();
    await_metrics(
        &broker,
        &[
            ("global_messages_received_total", 6),
            ("global_messages_received_confirm_total", 5),
            ("global_messages_confirmed_total", 5),
            ("global_messages_routed_total", 4),
            ("global_messages_unroutable_returned_total", 1),
            ("global_messages_unroutable_dropped_total", 1),
            ("global_messages_delivered_total", 5),
            ("global_messages_delivered_get_manual_ack_total", 2),
            ("global_messages_delivered_get_auto_ack_total", 1),
            ("global_messages_delivered_consume_manual_ack_total", 1),
            ("global_messages_delivered_consume_auto_ack_total", 1),
            ("global_messages_get_empty_total", 1),
            ("global_messages_redelivered_total", 1),
            ("global_messages_acknowledged_total", 1),
            ("message_size_bytes_count", 6),
            ("message_size_bytes_sum", 19),
        ],
    );
}

#[test]
fn connections_channels_and_queues_are_counted_as_they_come_and_go() {
    let broker = Broker::start();
    let client = broker.client();
    let _second_channel = client.sibling();
    let queue = client.queue(json!({}));
    client.declare(&queue, json!({})).unwrap();
    let _consumer = client.consume(&client.exclusive_queue());
    client.send(&queue, &["a"]);
    let gauges = ["connections", "channels", "queues", "global_publishers", "global_consumers"];
    await_metrics(&broker, &Vec::from_iter(gauges.into_iter().zip([1, 2, 2, 1, 1])));
    client.disconnect();
    await_metrics(&broker, &Vec::from_iter(gauges.into_iter().zip([0, 0, 1, 0, 0])));
    await_metrics(
        &broker,
        &[
            ("connections_opened_total", 1),
            ("connections_closed_total", 1),
            ("channels_opened_total", 2),
            ("channels_closed_total", 2),
            ("queues_declared_total", 3),
            ("queues_created_total", 2),
            ("queues_deleted_total", 1),
        ],
    );
}

#[test]
fn depth_is_given_in_total_and_for_each_queue_under_an_escaped_label() {
    let broker = Broker::start();
    let client = broker.endpoint(QueueType::Quorum).client();
    let (queue, label) = (r#"say "hi" \ é"#, r#"queue="say \"hi\" \\ é""#);
    client.declare(queue, json!({})).unwrap();
    client.prefetch(1);
    let _consumer = client.consume(queue);
    client.send(queue, &["a", "b", "c"]);
    client.send(&broker.client().queue(json!({})), &["d"]);
    await_metrics(&broker, &[("queue_messages_ready", 3), ("queue_messages_unacked", 1)]);
    let each = broker.probes().metrics("/metrics/per-object");
    assert_eq!(each.sum_where("rabbitmq_queue_messages_ready", label), Some(2.0));
    assert_eq!(each.sum_where("rabbitmq_queue_messages_ready", r#"vhost="/""#), Some(3.0));
    let detailed =
        broker.probes().metrics("/metrics/detailed?family=queue_coarse_metrics&family=queue_consumer_count");
    assert_eq!(detailed.sum_where("rabbitmq_detailed_queue_messages", label), Some(3.0));
    assert_eq!(detailed.sum_where("rabbitmq_detailed_queue_consumers", label), Some(1.0));
}
