use std::time::Duration;

use leveret_queue::{Backoff, Retry};

use super::*;

fn delayed(routing: &str) -> DeclareExchange {
    let arguments = FieldTable::from_iter([("x-delayed-type", routing)]);
    DeclareExchange { kind: "x-delayed-message".into(), arguments, ..exchange("x") }
}

#[test]
fn a_delayed_exchange_routes_to_its_own_queue_only_while_a_delay_is_asked_for() {
    let mut broker = Broker::new();
    broker.client(Command::DeclareExchange(delayed("topic"))).unwrap();
    broker.declare(queue("q", [])).unwrap();
    broker.client(Command::Bind(Binding { routing_key: b"#".to_vec(), ..binding("x", "q") })).unwrap();
    let mut copy = Topology::default();
    copy.restore(broker.topology.catalog().clone(), &mut Vec::new());
    for (delay, expected) in [
        (5.into(), "amq.delayed.x"),
        ("5".into(), "amq.delayed.x"),
        (FieldValue::Int(-5), "q"),
        (0.into(), "q"),
    ] {
        let (headers, mut route) = (FieldTable::from_iter([("x-delay", delay)]).to_bytes(), Route::default());
        assert!(copy.route("/", b"x", &[b"a.b"], TableRef::parse(&headers).unwrap(), &mut route));
        assert_eq!((route.queues(), route.is_repeatable()), (&[broker.queue(expected).id][..], false));
    }
}

#[test]
fn the_queue_of_a_delayed_exchange_is_out_of_reach_and_goes_with_it() {
    let mut broker = Broker::new();
    broker.client(Command::DeclareExchange(delayed("direct"))).unwrap();
    broker.admin(Command::PutPolicy(policy("p", "", [("expires", 1.into())]))).unwrap();
    assert_eq!(broker.queue("amq.delayed.x").settings.expires, None);
    assert!(reached(&broker.topology, "", "amq.delayed.x").is_empty());
    for command in [
        Command::Bind(binding("amq.direct", "amq.delayed.x")),
        Command::DeleteQueue(deletion("amq.delayed.x")),
    ] {
        assert_eq!(cause(broker.admin(command)), Cause::Reserved);
    }
    broker.client(delete_exchange("x", true)).unwrap();
    assert_eq!(broker.topology.queues().count(), 0);
}

#[test]
fn a_delayed_exchange_needs_a_routing_type_and_keeps_it() {
    let mut broker = Broker::new();
    for declare in [
        delayed("x-delayed-message"),
        delayed("nothing"),
        DeclareExchange { arguments: FieldTable::new(), ..delayed("") },
    ] {
        assert!(
            text(broker.client(Command::DeclareExchange(declare)))
                .contains("must be an existing exchange type")
        );
    }
    broker.client(Command::DeclareExchange(delayed("direct"))).unwrap();
    assert_eq!(cause(broker.client(Command::DeclareExchange(delayed("topic")))), Cause::Inequivalent);
    let edit = ManageExchange { owner: "o".into(), exchange: delayed("topic") };
    assert_eq!(cause(broker.admin(Command::ManageExchange(edit))), Cause::Inequivalent);
}

#[test]
fn a_retry_comes_whole_from_the_arguments_or_from_a_policy() {
    let mut broker = Broker::new();
    broker.declare(queue("plain", [])).unwrap();
    broker
        .declare(queue(
            "own",
            [("x-delayed-retry-type", "failed".into()), ("x-delayed-retry-min", 900.into())],
        ))
        .unwrap();
    let definition = [
        ("delayed-retry-type", "all".into()),
        ("delayed-retry-min", 1.into()),
        ("delayed-retry-max", 5.into()),
    ];
    assert_eq!(
        cause(broker.admin(Command::PutPolicy(policy("p", "", [definition[0].clone()])))),
        Cause::Invalid
    );
    broker.admin(Command::PutPolicy(policy("p", "", definition))).unwrap();
    let retry = |returned, min, max| {
        let [min, max] = [min, max].map(Duration::from_millis);
        Some(Retry { failed: true, returned, min, max, backoff: Backoff::Linear })
    };
    assert_eq!(
        ["plain", "own"].map(|name| broker.queue(name).settings.retry),
        [retry(true, 1, 5), retry(false, 900, 900)]
    );
}

#[test]
fn arguments_that_cannot_work_together_are_refused() {
    let cases = [
        ([("x-ordering-header", "k".into()), ("x-max-priority", 1.into())], "remove x-max-priority"),
        ([("x-deduplication-max-ids", 1.into()), ("a", 1.into())], "it needs x-deduplication-window"),
        (
            [("x-delayed-retry-type", "all".into()), ("x-delayed-retry-backoff", "exponential".into())],
            "it needs x-delayed-retry-max",
        ),
        ([("x-queue-type", "stream".into()), ("x-deduplication-window", 1.into())], "rabbit_stream_queue"),
    ];
    for (arguments, why) in cases {
        assert!(text(Broker::new().declare(queue("q", arguments))).ends_with(why), "{why}");
    }
}
