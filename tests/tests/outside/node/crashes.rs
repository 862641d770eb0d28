//! `kill -9` in the middle of work. The page cache survives it, so a missing fsync is the simulator's to find.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use leveret_amqp::FieldTable;
use leveret_amqp::method::*;
use leveret_tests::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::protocol::dead_letters::with_dead_letters;

/// Declares and binds queues, and deletes every other one, until the broker dies. Returns whether each
/// must exist. The one whose change was not answered is left out.
fn churn(mut wire: Wire) -> BTreeMap<String, bool> {
    let mut answered = BTreeMap::new();
    let mut ask = |method: Method| {
        let answer = wire.try_send(method).and_then(|()| wire.try_receive()).ok()?;
        assert!(
            !matches!(answer.method(), Method::ChannelClose(_) | Method::ConnectionClose(_)),
            "{answer:?}"
        );
        Some(())
    };
    for (round, queue_type) in QueueType::ALL.into_iter().cycle().enumerate() {
        let (name, keep) = (unique("churned"), round % 4 < 2);
        let queue = name.as_bytes();
        let arguments = FieldTable::from_iter([("x-queue-type", queue_type.name())]);
        let done = ask(QueueDeclare { queue, durable: true, arguments, ..Default::default() }.into())
            .and_then(|()| {
                ask(QueueBind { queue, exchange: b"amq.direct", routing_key: queue, ..Default::default() }
                    .into())
            })
            .and_then(
                |()| if keep { Some(()) } else { ask(QueueDelete { queue, ..Default::default() }.into()) },
            );
        if done.is_none() {
            break;
        }
        answered.insert(name, keep);
    }
    answered
}

#[test]
fn a_kill_at_any_moment_loses_no_confirmed_message_and_no_declared_topology() {
    let mut random = StdRng::seed_from_u64(1);
    let mut broker = Broker::start();
    let (mut topology, mut published) = (BTreeMap::new(), Vec::new());
    for _ in 0..6 {
        let publishers = QueueType::ALL.map(|queue_type| {
            let queue = broker.endpoint(queue_type).client().queue(json!({}));
            (Publisher::start(broker.endpoint(queue_type), &queue), queue)
        });
        let wire = broker.endpoint(QueueType::Classic).wire();
        let churning = thread::spawn(|| churn(wire));
        publishers.iter().for_each(|(publisher, _)| publisher.await_progress());
        thread::sleep(Duration::from_micros(random.random_range(0..50_000)));
        broker.kill();
        published.extend(publishers.map(|(publisher, queue)| (queue, publisher.finish().0)));
        topology.extend(churning.join().unwrap());

        // Once more, while it starts or recovers.
        broker.spawn();
        thread::sleep(Duration::from_micros(random.random_range(0..30_000)));
        broker.kill();
        broker.resume();
    }
    for (queue, confirms) in published {
        assert!(confirms.acked().count() > 0);
        assert_kept(broker.endpoint(QueueType::Classic), &queue, &confirms);
    }
    let client = broker.client();
    assert!(!topology.is_empty());
    for (queue, exists) in topology {
        assert_eq!(client.has_queue(&queue), exists, "{queue}");
        let returned =
            client.try_publish("amq.direct", &queue, "probe", Default::default()).unwrap().take_message();
        assert_eq!(returned.is_none(), exists, "the binding of {queue}");
    }
}

#[test]
fn a_kill_loses_no_message_on_its_way_to_a_dead_letter_queue() {
    let mut broker = Broker::start();
    let mut published = Vec::new();
    for _ in 0..3 {
        let publishers = QueueType::ALL.map(|queue_type| {
            let endpoint = broker.endpoint(queue_type);
            let (queue, dead) = with_dead_letters(&endpoint.client(), json!({"x-message-ttl": 0}));
            (Publisher::start(endpoint, &queue), queue, dead)
        });
        publishers.iter().for_each(|(publisher, ..)| publisher.await_progress());
        broker.kill();
        published.extend(publishers.map(|(publisher, queue, dead)| (queue, dead, publisher.finish().0)));
        broker.resume();
    }
    for (queue, dead, confirms) in published {
        assert_passed_on(broker.endpoint(QueueType::Classic), &queue, &dead, &confirms);
    }
}

#[test]
fn a_kill_during_the_very_first_start_leaves_a_folder_that_opens() {
    let mut random = StdRng::seed_from_u64(2);
    for _ in 0..5 {
        let mut broker = Broker::stopped();
        broker.spawn();
        thread::sleep(Duration::from_micros(random.random_range(0..30_000)));
        broker.kill();
        broker.resume();
        assert!(broker.client().has_exchange("amq.topic"));
    }
}
