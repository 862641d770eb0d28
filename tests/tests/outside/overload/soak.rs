//! Half an hour of coming and going, after which nothing may have grown.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use leveret_amqp::FieldTable;
use leveret_amqp::method::*;
use leveret_tests::*;
use rand::prelude::*;

use super::trial::{MIB, SetOnDrop, body};

const MINUTES: &str = "LEVERET_TEST_SOAK_MINUTES";
const SAMPLES: usize = 360;
const CLIENTS: u64 = 3;
const ROUND: Duration = Duration::from_millis(250);

/// The unit of a measure, and by how many of them it may end above its early level.
const MEASURES: [(&str, u64, u64); 3] =
    [("memory, KiB", 1 << 10, 4 << 10), ("open files", 1, 4), ("disk, MiB", MIB as u64, 32)];

#[test]
#[ignore = "takes half an hour: make soak"]
fn memory_files_and_disk_stay_flat_while_connections_queues_and_consumers_come_and_go() {
    let span =
        Duration::from_secs(60 * env::var(MINUTES).map_or(30, |minutes| minutes.parse().expect(MINUTES)));
    let (cluster, is_over, rounds) = (Cluster::start(3), AtomicBool::new(false), AtomicU64::new(0));
    let ports: Vec<_> = cluster.nodes.iter().map(|node| node.endpoint(QueueType::Classic)).collect();
    let (mut samples, started) = (Vec::new(), Instant::now());
    thread::scope(|scope| {
        let _ending = SetOnDrop(&is_over);
        let (ports, is_over, rounds) = (&ports, &is_over, &rounds);
        let client = |seed| {
            scope.spawn(move || {
                let mut random = StdRng::seed_from_u64(seed);
                while !is_over.load(Relaxed) {
                    let next = Instant::now() + ROUND;
                    come_and_go(ports, &format!("lasting-{seed}"), &mut random);
                    rounds.fetch_add(1, Relaxed);
                    thread::sleep(next.saturating_duration_since(Instant::now()));
                }
            })
        };
        let clients: Vec<_> = (0..CLIENTS).map(client).collect();
        for number in 1..=SAMPLES as u32 {
            thread::sleep((span * number / SAMPLES as u32).saturating_sub(started.elapsed()));
            assert!(!clients.iter().any(|client| client.is_finished()), "a client has failed");
            samples.push(cluster.nodes.iter().map(measure).collect::<Vec<_>>());
            if number % 12 == 0 {
                println!(
                    "{:>5} s, {rounds:?} rounds: {:?}",
                    started.elapsed().as_secs(),
                    samples[samples.len() - 1]
                );
            }
        }
    });
    let mut grown = Vec::new();
    for node in 0..cluster.nodes.len() {
        for (index, (name, _, allowed)) in MEASURES.into_iter().enumerate() {
            // The first sixth is for caches to fill. Medians are not moved by the log's saw-tooth.
            let [early, late] = [1, 5].map(|sixth| {
                let part = samples.chunks(SAMPLES / 6).nth(sixth).unwrap();
                let mut values: Vec<_> = part.iter().map(|sample| sample[node][index]).collect();
                *values.select_nth_unstable(part.len() / 2).1
            });
            println!("node {node}, {name}: {early} in the second sixth, {late} in the last");
            grown.extend((late > early + allowed).then_some((node, name)));
        }
    }
    assert!(grown.is_empty(), "these have grown: {grown:?}");
}

fn measure(node: &Broker) -> [u64; 3] {
    // Whatever is kept for each object that has ever been would show here too.
    node.probes().metrics("/metrics/per-object");
    assert_eq!(node.api().get("/api/overview").0, 200);
    let files = fs::read_dir(format!("/proc/{}/fd", node.pid())).unwrap().count() as u64;
    let values = [node.memory_bytes("RssAnon"), files, node.disk_usage_bytes()];
    [0, 1, 2].map(|index| values[index] / MEASURES[index].1)
}

/// Two connections, an exchange, a queue of some kind and two consumers, which end in one of several ways.
fn come_and_go(ports: &[Endpoint], lasting: &str, random: &mut StdRng) {
    const MESSAGES: usize = 40;
    let [mut publisher, mut worker] = [(); 2].map(|()| ports.choose(random).unwrap().wire());
    let (name, kind) = (unique("churn"), random.random_range(0..5));
    let (queue, lasting, is_exclusive, is_auto_delete) =
        (name.as_bytes(), lasting.as_bytes(), kind == 3, kind == 4);
    let arguments = FieldTable::from_iter([("x-queue-type", ["quorum", "stream", "classic"][kind.min(2)])]);
    let (durable, exclusive, auto_delete) = (kind < 3, is_exclusive, is_auto_delete);
    worker.call(
        QueueDeclare { queue, durable, exclusive, auto_delete, arguments, ..Default::default() },
        QueueDeclareOk::ID,
    );
    worker.call(QueueDeclare { queue: lasting, durable: true, ..Default::default() }, QueueDeclareOk::ID);
    worker.call(
        ExchangeDeclare { exchange: queue, kind: b"topic", ..Default::default() },
        ExchangeDeclareOk::ID,
    );
    for bound in [queue, lasting] {
        worker.call(
            QueueBind { queue: bound, exchange: queue, routing_key: b"a.#", ..Default::default() },
            QueueBindOk::ID,
        );
    }
    worker.call(BasicQos { prefetch_count: MESSAGES as u16, ..Default::default() }, BasicQosOk::ID);
    for consumed in [queue, lasting] {
        worker.call(
            BasicConsume { queue: consumed, consumer_tag: consumed, ..Default::default() },
            BasicConsumeOk::ID,
        );
    }

    publisher.select_confirms();
    let properties =
        leveret_amqp::Properties { delivery_mode: Some(random.random_range(1..=2)), ..Default::default() };
    let publish = BasicPublish { exchange: queue, routing_key: b"a.b", ..Default::default() };
    let message = publisher.frames(publish, &properties, &body(random.random_range(1..4000)));
    publisher.write(&message.repeat(MESSAGES)).unwrap();
    assert_eq!(Confirms::of(&mut publisher, MESSAGES).acked().count(), MESSAGES);
    for _ in 0..2 * MESSAGES {
        let message = worker.expect(BasicDeliver::ID);
        let BasicDeliver { delivery_tag, consumer_tag, .. } = message.delivery();
        if consumer_tag == lasting || random.random_bool(0.7) {
            worker.send(BasicAck { delivery_tag, multiple: false });
        }
    }
    worker.call(BasicCancel { consumer_tag: lasting, no_wait: false }, BasicCancelOk::ID);
    publisher.call(ExchangeDelete { exchange: queue, ..Default::default() }, ExchangeDeleteOk::ID);
    if random.random_bool(0.5) {
        worker.channel = 0;
        worker.call(ConnectionClose::default(), ConnectionCloseOk::ID);
    }
    drop(worker);
    if durable {
        publisher.call(QueueDelete { queue, ..Default::default() }, QueueDeleteOk::ID);
    }
    // It leaves in the middle of a message.
    publisher.write(&message[..message.len() / 2]).unwrap();
}
