//! A low disk blocks publishers, and consumers go on.

use std::fs::{self, File};
use std::thread;

use leveret_amqp::method::*;
use leveret_amqp::{FrameKind, HEARTBEAT_FRAME};
use leveret_tests::*;
use rustix::fs::{FallocateFlags, fallocate, statvfs};
use serde_json::json;

/// More than the broker reads ahead of a blocked publish.
const FLOOD_MESSAGES: usize = 256;
const FLOOD_BODY: &[u8] = &[0; 64 << 10];

fn disk_alarm(broker: &Broker) -> Option<f64> {
    broker.metrics().sum("rabbitmq_alarms_free_disk_space_watermark")
}

/// A broker for which no disk is large enough, with "a" and "b" in a queue of each type.
fn blocked_broker() -> (Broker, [String; 2]) {
    let mut broker = Broker::start();
    let queues = QueueType::ALL.map(|queue_type| {
        let client = broker.endpoint(queue_type).client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b"]);
        queue
    });
    broker.kill();
    broker.set("--disk-free-limit", 1u64 << 60);
    broker.set("--blocked-timeout-seconds", 1);
    broker.resume();
    eventually_eq(|| disk_alarm(&broker), Some(1.0));
    (broker, queues)
}

/// The next method that is not `connection.blocked`, which may come at any time.
fn receive_while_blocked(wire: &mut Wire) -> Incoming {
    std::iter::repeat_with(|| wire.receive())
        .find(|next| next.method().id() != ConnectionBlocked::ID)
        .unwrap()
}

/// A connection that holds "a", and gets "b" only once it has acked it.
fn worker(broker: &Broker, queue: &str, confirms: bool) -> Wire {
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    if confirms {
        wire.select_confirms();
    }
    wire.call(BasicQos { prefetch_count: 1, ..Default::default() }, BasicQosOk::ID);
    wire.consume(queue);
    assert_eq!(wire.receive().body, b"a");
    wire
}

/// Publishes a flood and then acks, from another thread, since the broker may stop reading.
fn flood_then_ack(wire: &Wire, queue: &str) {
    let (mut writer, frames) = (wire.writer(), wire.message(queue, FLOOD_BODY).repeat(FLOOD_MESSAGES));
    thread::spawn(move || {
        writer.write(&frames).and_then(|()| writer.try_send(BasicAck { delivery_tag: 1, multiple: false }))
    });
}

#[test]
fn publishers_wait_while_the_disk_is_low_and_consumers_go_on() {
    let mut broker = Broker::stopped();
    let disk = statvfs(broker.path("")).unwrap();
    let free_bytes = disk.f_bavail * disk.f_frsize;
    // The limit lies in the middle of the filler, so what others write meanwhile does not decide.
    let filler_bytes = (free_bytes / 2).min(8 << 30);
    broker.set("--disk-free-limit", free_bytes - filler_bytes / 2);
    broker.resume();
    let client = broker.client();
    let queue = client.queue(json!({}));
    client.send(&queue, &["a", "b"]);
    let mut publisher = broker.endpoint(QueueType::Classic).wire();
    publisher.select_confirms();

    fallocate(File::create(broker.path("filler")).unwrap(), FallocateFlags::empty(), 0, filler_bytes)
        .unwrap();
    eventually_eq(|| disk_alarm(&broker), Some(1.0));
    publisher.publish(&queue, b"c");
    let blocked = publisher.expect(ConnectionBlocked::ID);
    assert_eq!(blocked.method(), ConnectionBlocked { reason: b"low on disk" }.into());
    assert!(broker.is_ready());
    assert_eq!(broker.client().drain(&queue), ["a", "b"]);

    fs::remove_file(broker.path("filler")).unwrap();
    publisher.expect(ConnectionUnblocked::ID);
    publisher.expect(BasicAck::ID);
    assert_eq!(client.drain(&queue), ["c"]);
}

#[test]
fn an_ack_behind_a_few_blocked_publishes_is_read() {
    let (broker, queues) = blocked_broker();
    for queue in queues {
        let mut wire = worker(&broker, &queue, false);
        wire.publish(&queue, b"blocked");
        wire.send(BasicAck { delivery_tag: 1, multiple: false });
        assert_eq!(receive_while_blocked(&mut wire).body, b"b");
    }
}

#[test]
fn an_ack_behind_a_flood_of_blocked_publishes_is_reached_by_nacking_them() {
    let (broker, queues) = blocked_broker();
    for queue in queues {
        let mut wire = worker(&broker, &queue, true);
        flood_then_ack(&wire, &queue);
        let (mut nacked, mut delivered) = (false, false);
        while !(nacked && delivered) {
            let next = receive_while_blocked(&mut wire);
            match next.method() {
                Method::BasicNack(_) => nacked = true,
                Method::BasicDeliver(_) if next.body == b"b" => delivered = true,
                _ => panic!("unexpected {next:?}"),
            }
        }
    }
}

#[test]
fn an_ack_behind_a_flood_without_confirms_ends_in_506_and_frees_the_message() {
    let (broker, [queue, _]) = blocked_broker();
    let mut wire = worker(&broker, &queue, false);
    flood_then_ack(&wire, &queue);
    wire.expect(ConnectionBlocked::ID);
    wire.expect(ConnectionClose::ID).closed().unwrap().assert(506, "blocked");
    drop(wire);
    broker.client().await_ready(&queue, 2);
}

#[test]
fn a_blocked_publisher_does_not_die_of_heartbeats_that_the_broker_did_not_read() {
    let (broker, [queue, _]) = blocked_broker();
    let mut wire = Wire::open(broker.address("amqp"), &Login { heartbeat_seconds: 1, ..Login::default() });
    let (mut writer, frames) = (wire.writer(), wire.message(&queue, FLOOD_BODY).repeat(FLOOD_MESSAGES));
    thread::spawn(move || writer.write(&[&frames[..], &HEARTBEAT_FRAME].concat()));
    wire.expect(ConnectionBlocked::ID);
    let start = std::time::Instant::now();
    // Silence would have ended it after two or three seconds.
    while start.elapsed().as_secs_f32() < 3.5 {
        assert_eq!(wire.read_frame().unwrap().0, FrameKind::Heartbeat);
    }
}

#[test]
fn a_low_disk_on_one_node_blocks_the_publishers_of_all_until_that_node_is_gone() {
    let mut cluster = Cluster::start(3);
    let queue = cluster.nodes[0].endpoint(QueueType::Quorum).client().queue(json!({}));
    cluster.nodes[2].kill();
    cluster.nodes[2].set("--disk-free-limit", 1u64 << 60);
    cluster.nodes[2].resume();
    eventually("the peer's alarm", || cluster.nodes[0].log().contains("low on disk").then_some(()));
    let mut publisher = cluster.nodes[0].endpoint(QueueType::Quorum).wire();
    publisher.select_confirms();
    publisher.publish(&queue, b"waits");
    publisher.expect(ConnectionBlocked::ID);
    cluster.nodes[2].kill();
    publisher.expect(ConnectionUnblocked::ID);
    publisher.expect(BasicAck::ID);
}
