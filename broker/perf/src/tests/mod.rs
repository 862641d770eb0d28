mod relay;

use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use relay::Fault;

use crate::topology::subscriptions;
use crate::{Load, Report, Trial};

pub fn load(arguments: &str) -> Load {
    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        load: Load,
    }
    Command::try_parse_from(["perf"].into_iter().chain(arguments.split_whitespace())).unwrap().load
}

fn run(fault: Fault, arguments: &str) -> Result<Report> {
    let load = load(arguments);
    let mut target = relay::start(fault, 2 + usize::from(load.publishers));
    if matches!(fault, Fault::Lose | Fault::NeverDeliver) {
        // These runs end only by running out of it.
        target.patience = Duration::from_secs(2);
    }
    Trial::declare(&target, &load)?.run()
}

fn failure(fault: Fault, arguments: &str) -> String {
    run(fault, arguments).unwrap_err().to_string()
}

#[test]
fn a_faithful_broker_passes_with_every_message_checked() {
    for arguments in [
        "--size 16 --confirm-window 0 --ack-every 0",
        "--publishers 3 --priorities 4 --confirm-window 1 --prefetch 1",
        "--size 300000 --confirm-window 16",
    ] {
        let report = run(Fault::None, &format!("--messages 101 {arguments}")).unwrap();
        assert_eq!((report.completed, report.checked), (101, Some(101)));
    }
}

#[test]
fn a_fixed_rate_is_not_exceeded_and_gives_latencies() {
    let report = run(Fault::None, "--messages 51 --rate 1000 --publishers 2").unwrap();
    assert!(report.elapsed >= Duration::from_millis(50));
    assert!(report.latency.unwrap().p50 > Duration::ZERO);
}

#[test]
fn a_lost_message_fails_the_run() {
    assert!(failure(Fault::Lose, "--messages 20").starts_with("lost: 1 messages"));
}

#[test]
fn a_duplicate_fails_the_run() {
    assert!(failure(Fault::Duplicate, "--messages 20").starts_with("duplicated"));
}

#[test]
fn an_overtaken_message_fails_the_run() {
    assert!(failure(Fault::Delay, "--messages 20").starts_with("out of order"));
}

#[test]
fn a_nack_fails_the_run() {
    assert_eq!(failure(Fault::Nack, "--messages 20"), "the broker refused message 5");
}

#[test]
fn an_unconfirmed_publisher_stops_at_the_backlog_limit() {
    let arguments = "--messages 1000 --size 100000 --confirm-window 0 --max-backlog-mib 1";
    assert!(failure(Fault::NeverDeliver, arguments).starts_with("lost: 11 messages"));
}

#[test]
fn consumers_share_out_the_queues_or_share_a_queue() {
    let queues = |arguments, consumer| subscriptions(&load(arguments), consumer).collect::<Vec<_>>();
    assert_eq!(queues("--queues 5 --consumers 2", 1), [1, 3]);
    assert_eq!(queues("--queues 2 --consumers 5", 4), [0]);
}

#[test]
fn a_load_that_could_not_finish_is_refused() {
    assert!(load("--prefetch 10 --ack-every 11").validate().is_err());
    assert!(load("--exchange topic --queues 5 --bindings 4").validate().is_err());
    assert!(load("--prefetch 10").validate().is_ok());
}
