//! A backlog costs disk, not memory, and only while it lasts.

use leveret_amqp::Properties;
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

const BODY_BYTES: usize = 32 << 10;
const MESSAGES: usize = 6 << 10;
const BACKLOG_BYTES: u64 = (BODY_BYTES * MESSAGES) as u64;

fn body(number: usize) -> Vec<u8> {
    number.to_be_bytes().repeat(BODY_BYTES / size_of::<usize>())
}

fn check_backlog(queue_type: QueueType, delivery_mode: u8) {
    let broker = Broker::start();
    let client = broker.endpoint(queue_type).client();
    let (queue, straggler) = (client.queue(json!({})), client.queue(json!({})));
    let resident_bytes = || broker.metrics().sum("rabbitmq_process_resident_memory_bytes").unwrap() as u64;
    let idle_bytes = resident_bytes();

    let mut wire = broker.endpoint(queue_type).wire();
    let properties = Properties { delivery_mode: Some(delivery_mode), ..Default::default() };
    for number in 0..MESSAGES {
        let publish = BasicPublish { routing_key: queue.as_bytes(), ..Default::default() };
        wire.write(&wire.frames(publish, &properties, &body(number))).unwrap();
        if number % 512 == 0 {
            client.send(&straggler, &["must not pin its segment"]);
        }
    }
    client.await_ready(&queue, MESSAGES as u32);
    eventually("the backlog on the disk", || {
        (broker.disk_usage_bytes() > BACKLOG_BYTES * 3 / 4).then_some(())
    });
    eventually("little memory in use", || (resident_bytes() < idle_bytes + BACKLOG_BYTES / 3).then_some(()));

    wire.consume(&queue);
    for number in 0..MESSAGES {
        let message = wire.receive();
        assert!(message.body == body(number), "message {number} is missing or damaged");
        wire.send(BasicAck { delivery_tag: message.delivery().delivery_tag, multiple: false });
    }
    eventually("the space to come back", || (broker.disk_usage_bytes() < BACKLOG_BYTES / 2).then_some(()));
    assert_eq!(client.drain(&straggler).len(), MESSAGES / 512);
}

#[test]
fn a_classic_backlog_is_on_disk_until_it_is_drained() {
    check_backlog(QueueType::Classic, Properties::PERSISTENT);
}

#[test]
fn a_transient_backlog_is_on_disk_until_it_is_drained() {
    check_backlog(QueueType::Classic, 1);
}

#[test]
fn a_quorum_backlog_is_on_disk_until_it_is_drained() {
    check_backlog(QueueType::Quorum, Properties::PERSISTENT);
}
