//! Starting and stopping.

use std::fs;
use std::io::Read;
use std::net::TcpStream;

use leveret_amqp::method::BasicDeliver;
use leveret_tests::*;
use rustix::process::Signal;
use serde_json::json;

#[test]
fn a_ready_broker_has_named_its_folder_and_answers_its_probes_without_credentials() {
    let broker = Broker::start();
    assert!(broker.log().contains(broker.data_dir.to_str().unwrap()));
    assert_eq!(broker.probes().get("/health/live").0, 200);
    assert_eq!(broker.probes().get("/health/ready").0, 200);
}

#[test]
fn sigterm_closes_clients_with_320_and_keeps_what_they_held() {
    let mut broker = Broker::start();
    let held = QueueType::ALL.map(|queue_type| {
        let client = broker.endpoint(queue_type).client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["held"]);
        let mut wire = broker.endpoint(queue_type).wire();
        wire.consume(&queue);
        wire.expect(BasicDeliver::ID);
        (queue, wire)
    });
    broker.signal(Signal::TERM);
    let queues = held.map(|(queue, mut wire)| {
        wire.connection_closed().assert(320, "CONNECTION_FORCED");
        queue
    });
    assert!(broker.await_exit().success());
    broker.resume();
    for queue in queues {
        assert!(broker.client().get(&queue).redelivered);
    }
}

#[test]
fn clients_that_do_not_answer_cannot_keep_the_broker_from_stopping() {
    let mut broker = Broker::start();
    let _deaf = broker.endpoint(QueueType::Classic).wire();
    let _mute = Wire::connect(broker.address("amqp"));
    let _watching = broker.api().watch();
    broker.terminate();
}

#[test]
fn a_second_process_on_the_same_folder_is_refused_and_harms_nothing() {
    let mut first = Broker::start();
    let queue = first.client().queue(json!({}));
    first.client().send(&queue, &["before"]);
    let mut second = Broker::stopped();
    second.data_dir = first.data_dir.clone();
    second.spawn();
    assert!(!second.await_exit().success());
    assert!(second.log().contains("in use by another process"), "{}", second.log());
    first.client().send(&queue, &["after"]);
    first.kill();
    first.resume();
    assert_eq!(first.client().drain(&queue), ["before", "after"]);
}

#[test]
fn a_data_folder_that_cannot_be_made_is_named() {
    let mut broker = Broker::stopped();
    fs::write(&broker.data_dir, "a file, where a folder should be").unwrap();
    broker.spawn();
    assert!(!broker.await_exit().success());
    assert!(broker.log().contains(broker.data_dir.to_str().unwrap()), "{}", broker.log());
}

#[test]
fn silent_connections_give_way_to_a_probe() {
    let broker = Broker::start();
    let address = broker.address("metrics");
    let mut silent: Vec<_> = (0..1024).map(|_| TcpStream::connect(address).unwrap()).collect();
    assert_eq!(broker.probes().get("/health/live").0, 200);
    silent[0].set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn every_line_of_a_json_log_parses() {
    let mut broker = Broker::stopped();
    broker.set("--log-format", "json");
    broker.spawn();
    eventually("three ports in the log", || (broker.log().matches("listening").count() >= 3).then_some(()));
    broker.terminate();
    for line in broker.log().lines() {
        let entry: serde_json::Value = serde_json::from_str(line).expect(line);
        assert!(entry["level"].is_string(), "{line}");
    }
}
