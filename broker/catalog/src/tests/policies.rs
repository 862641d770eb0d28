use std::time::Duration;

use leveret_queue::{Overflow, Retention};

use super::*;

#[test]
fn a_policy_changes_live_queues_of_both_layers_and_later_ones_until_it_is_deleted() {
    let mut broker = Broker::new();
    broker.declare(queue("q-old", [])).unwrap();
    broker.declare(queue("other", [])).unwrap();
    broker.declare_exclusive(ALICE, "q-mine").unwrap();
    broker.admin(Command::PutPolicy(policy("p", "^q", [("max-length", 5.into())]))).unwrap();
    broker.declare(queue("q-new", [])).unwrap();
    broker.declare_exclusive(ALICE, "q-also-mine").unwrap();
    let lengths = |broker: &Broker| {
        ["q-old", "q-mine", "q-new", "q-also-mine", "other"]
            .map(|name| broker.queue(name).settings.max_length)
    };
    assert_eq!(lengths(&broker), [Some(5), Some(5), Some(5), Some(5), None]);
    assert_eq!(broker.declare(queue("q-old", [])), Ok(Effect::Unchanged));
    broker.admin(Command::DeletePolicy { vhost: "/".into(), name: "p".into(), operator: false }).unwrap();
    assert_eq!(lengths(&broker), [None; 5]);
}

#[test]
fn only_the_highest_policy_that_covers_the_object_applies() {
    let mut broker = Broker::new();
    broker.declare(queue("q", [])).unwrap();
    for policy in [
        policy("low", "", [("max-length", 1.into())]),
        Policy { priority: 1, ..policy("high", "", [("message-ttl", 2.into()), ("max-age", "1h".into())]) },
        Policy {
            priority: 2,
            apply_to: ApplyTo::QuorumQueues,
            ..policy("foreign", "", [("expires", 3.into())])
        },
    ] {
        broker.admin(Command::PutPolicy(policy)).unwrap();
    }
    let definition = FieldTable::from_iter([("message-ttl", 2)]);
    assert_eq!(
        broker.queue("q").policies,
        Applied { policy: Some("high".into()), operator_policy: None, definition }
    );
}

#[test]
fn the_lowest_limit_holds_and_otherwise_the_argument() {
    let mut broker = Broker::new();
    let arguments = [
        ("x-max-length", 10.into()),
        ("x-message-ttl", 1.into()),
        ("x-delivery-limit", (-1).into()),
        ("x-dead-letter-exchange", "mine".into()),
        ("x-overflow", "reject-publish".into()),
    ];
    broker.declare(queue("q", arguments.clone())).unwrap();
    broker.declare(DeclareQueue { default_kind: QueueKind::Quorum, ..queue("quorum", arguments) }).unwrap();
    let definition = [
        ("max-length", 7.into()),
        ("message-ttl", 9.into()),
        ("max-length-bytes", 100.into()),
        ("dead-letter-exchange", "theirs".into()),
        ("dead-letter-routing-key", "key".into()),
        ("overflow", "drop-head".into()),
    ];
    broker.admin(Command::PutPolicy(policy("p", "q", definition))).unwrap();
    let caps = [("max-length", 8.into()), ("max-length-bytes", 50.into()), ("delivery-limit", 3.into())];
    broker.admin(Command::PutPolicy(Policy { operator: true, ..policy("p", "q", caps) })).unwrap();
    let settings = &broker.queue("q").settings;
    assert_eq!(
        (settings.max_length, settings.max_length_bytes, settings.delivery_limit),
        (Some(7), Some(50), Some(3))
    );
    assert_eq!(settings.message_ttl, Some(Duration::from_millis(1)));
    let target = settings.dead_letter.clone().unwrap();
    assert_eq!((&*target.exchange, target.routing_key), ("mine", Some("key".into())));
    assert_eq!(
        ["q", "quorum"].map(|name| broker.queue(name).settings.overflow),
        [Overflow::RejectPublish, Overflow::DropHead]
    );
}

#[test]
fn a_policy_sets_a_streams_retention_and_nothing_that_a_stream_refuses() {
    let mut broker = Broker::new();
    broker.declare(queue("s", [("x-queue-type", "stream".into()), ("x-max-age", "1s".into())])).unwrap();
    let definition = [("max-age", "2m".into()), ("max-length-bytes", 9.into()), ("message-ttl", 1.into())];
    broker.admin(Command::PutPolicy(policy("p", "", definition))).unwrap();
    let stream = Some(Retention { max_age: Some(Duration::from_secs(120)), max_bytes: Some(9) });
    assert_eq!(broker.queue("s").settings, leveret_queue::Settings { stream, ..Default::default() });
}

#[test]
fn a_policy_gives_an_exchange_its_alternate() {
    let mut broker = Broker::new();
    broker.declare(queue("q", [])).unwrap();
    broker.client(Command::Bind(binding("amq.fanout", "q"))).unwrap();
    broker.admin(Command::PutPolicy(policy("p", "", [("alternate-exchange", "amq.fanout".into())]))).unwrap();
    broker.client(Command::DeclareExchange(exchange("x"))).unwrap();
    assert_eq!(["amq.direct", "x", ""].map(|name| reached(&broker.topology, name, "lost").len()), [1, 1, 0]);
}

#[test]
fn a_policy_with_a_bad_or_unbuilt_key_is_refused() {
    let cases = [
        (policy("p", "", []), "no policy provided"),
        (policy("p", "", [("ha-mode", "all".into())]), "'ha-mode' is not recognised"),
        (policy("p", "", [("federation-upstream-set", "all".into())]), "is not recognised"),
        (
            Policy { operator: true, ..policy("p", "", [("dead-letter-exchange", "x".into())]) },
            "is not recognised",
        ),
        (policy("p", "", [("message-ttl", (-1).into())]), "value_negative"),
        (policy("p", "", [("max-age", "1w".into())]), "invalid_max_age"),
        (policy("p", "", [("alternate-exchange", 1.into())]), "invalid type"),
    ];
    for (policy, why) in cases {
        let text = text(Broker::new().admin(Command::PutPolicy(policy)));
        assert!(text.contains(why) && text.contains("policy 'p'"), "{text}");
    }
}
