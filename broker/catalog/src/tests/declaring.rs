use std::time::Duration;

use leveret_queue::{DeadLetter, Overflow, Settings};

use super::*;

#[test]
fn arguments_become_settings_and_unknown_ones_are_kept() {
    let mut broker = Broker::new();
    let arguments = [
        ("x-queue-type", "quorum".into()),
        ("x-message-ttl", FieldValue::Short(500)),
        ("x-max-length", 3.into()),
        ("x-max-priority", 5.into()),
        ("x-overflow", "reject-publish-dlx".into()),
        ("x-dead-letter-exchange", "".into()),
        ("x-dead-letter-routing-key", "parked".into()),
        ("x-queue-mode", "lazy".into()),
        ("x-queue-master-locator", "min-masters".into()),
        ("team", "billing".into()),
    ];
    broker.declare(queue("q", arguments)).unwrap();
    let expected = Settings {
        message_ttl: Some(Duration::from_millis(500)),
        max_length: Some(3),
        max_priority: 5,
        overflow: Overflow::RejectPublishDlx,
        dead_letter: Some(DeadLetter { exchange: String::new(), routing_key: Some("parked".into()) }),
        delivery_limit: Some(20),
        ..Settings::default()
    };
    assert_eq!(broker.queue("q").settings, expected);
    assert_eq!(broker.queue("q").terms.in_force().get(b"team"), Some(&"billing".into()));
}

#[test]
fn bad_and_unsupported_arguments_are_refused_with_the_reason() {
    let cases = [
        ("x-expires", 0.into(), "{value_zero,0}"),
        ("x-message-ttl", (-1).into(), "{value_negative,-1}"),
        ("x-message-ttl", (1 << 50).into(), "{value_too_large,1125899906842624}"),
        ("x-max-length", "a".into(), "\"expected integer, got longstr\""),
        ("x-max-priority", 256.into(), "{max_value_exceeded,256}"),
        ("x-overflow", "a".into(), "invalid_overflow"),
        ("x-single-active-consumer", FieldValue::Int(1), "{unacceptable_type,signedint}"),
        ("x-dead-letter-routing-key", "a".into(), "routing_key_but_no_dlx_defined"),
        ("x-queue-type", "heap".into(), "\"unsupported queue type 'heap'\""),
        ("x-message-deduplication", true.into(), "it is not supported; use x-deduplication-window"),
    ];
    for (key, value, why) in cases {
        let expected = format!("PRECONDITION_FAILED - invalid arg '{key}' for queue 'q' in vhost '/': {why}");
        assert_eq!(text(Broker::new().declare(queue("q", [(key, value)]))), expected);
    }
}

#[test]
fn an_equivalent_redeclare_does_not_touch_the_log() {
    let mut broker = Broker::new();
    broker
        .declare(queue("q", [("x-max-length", FieldValue::Int(5)), ("x-queue-type", "quorum".into())]))
        .unwrap();
    let logged = broker.log.len();
    let again = queue("q", [("note", 1.into()), ("x-max-length", FieldValue::Byte(5))]);
    assert_eq!(broker.declare(again), Ok(Effect::Unchanged));
    assert_eq!(broker.client(Command::DeclareExchange(exchange("amq.direct"))), Ok(Effect::Unchanged));
    assert_eq!(broker.log.len(), logged);
}

#[test]
fn an_inequivalent_redeclare_is_refused_in_rabbitmqs_words() {
    let mut broker = Broker::new();
    broker.declare(queue("q", [("x-message-ttl", FieldValue::Int(5))])).unwrap();
    let cases = [
        (DeclareQueue { durable: false, ..queue("q", []) }, "durable", "'false' but current is 'true'"),
        (queue("q", []), "x-message-ttl", "none but current is the value '5' of type 'signedint'"),
        (queue("q", [("x-message-ttl", 6.into())]), "x-message-ttl", "'6' but current is '5'"),
        (
            queue("q", [("x-queue-type", "quorum".into())]),
            "x-queue-type",
            "'quorum' but current is 'classic'",
        ),
    ];
    for (declare, key, rest) in cases {
        let expected = format!(
            "PRECONDITION_FAILED - inequivalent arg '{key}' for queue 'q' in vhost '/': received {rest}"
        );
        assert_eq!(text(broker.declare(declare)), expected);
    }
}

#[test]
fn the_default_kind_applies_only_where_a_quorum_queue_is_possible() {
    let mut broker = Broker::new();
    let plain = |name| DeclareQueue { default_kind: QueueKind::Quorum, ..queue(name, []) };
    broker.declare(plain("kept")).unwrap();
    broker.declare(DeclareQueue { auto_delete: true, ..plain("passing") }).unwrap();
    let shape = |queue: &Queue| (queue.kind, queue.members.len(), queue.settings.delivery_limit);
    assert_eq!(shape(broker.queue("kept")), (QueueKind::Quorum, 3, None));
    assert_eq!(shape(broker.queue("passing")), (QueueKind::Classic, 1, None));
    let transient = DeclareQueue { durable: false, ..queue("q", [("x-queue-type", "quorum".into())]) };
    assert!(text(broker.declare(transient)).contains("invalid property 'non-durable'"));
}

#[test]
fn reserved_names_are_refused() {
    let mut broker = Broker::new();
    assert_eq!(
        text(broker.declare(queue("amq.q", []))),
        "ACCESS_REFUSED - queue name 'amq.q' contains reserved prefix 'amq.*'"
    );
    assert_eq!(
        broker.declare(DeclareQueue { server_named: true, ..queue("amq.gen-1", []) }),
        Ok(Effect::Created)
    );
    for command in [
        Command::DeclareExchange(exchange("amq.mine")),
        Command::DeclareExchange(exchange("")),
        Command::ManageExchange(ManageExchange { owner: "o".into(), exchange: exchange("amq.direct") }),
        Command::Bind(binding("", "amq.gen-1")),
        Command::Bind(exchange_binding("amq.direct", "")),
        delete_exchange("amq.topic", false),
    ] {
        assert_eq!(cause(broker.admin(command)), Cause::Reserved);
    }
}

#[test]
fn a_delete_by_id_spares_a_successor_of_the_same_name() {
    let mut broker = Broker::new();
    broker.declare(queue("q", [])).unwrap();
    let stale = Command::DeleteQueue(Deletion { id: Some(QueueId(1)), ..deletion("q") });
    assert_eq!(broker.client(stale.clone()), Ok(Effect::Deleted));
    broker.declare(queue("q", [])).unwrap();
    assert_eq!(broker.client(stale), Ok(Effect::Unchanged));
    assert_eq!((broker.queue("q").id, broker.topology.catalog().next_queue_id()), (QueueId(2), QueueId(3)));
}

#[test]
fn a_binding_is_the_same_whatever_the_order_and_width_of_its_arguments() {
    let mut broker = Broker::new();
    broker.declare(queue("q", [])).unwrap();
    let with = |arguments: [(&str, FieldValue); 2]| Binding {
        arguments: FieldTable::from_iter(arguments),
        ..binding("amq.direct", "q")
    };
    broker.client(Command::Bind(with([("a", FieldValue::Int(1)), ("b", 2.into())]))).unwrap();
    assert_eq!(reached(&broker.topology, "amq.direct", "key"), ["q"]);
    assert_eq!(broker.client(Command::Unbind(with([("b", 2.into()), ("a", 1.into())]))), Ok(Effect::Deleted));
    assert!(reached(&broker.topology, "amq.direct", "key").is_empty());
}

#[test]
fn auto_delete_exchanges_go_in_a_chain_with_their_last_binding() {
    let mut broker = Broker::new();
    for name in ["first", "second", "never-bound"] {
        broker
            .client(Command::DeclareExchange(DeclareExchange { auto_delete: true, ..exchange(name) }))
            .unwrap();
    }
    broker.declare(queue("q", [])).unwrap();
    broker.client(Command::Bind(exchange_binding("first", "second"))).unwrap();
    broker.client(Command::Bind(binding("second", "q"))).unwrap();
    assert_eq!(cause(broker.client(delete_exchange("first", true))), Cause::InUse);
    broker.client(Command::DeleteQueue(deletion("q"))).unwrap();
    let exists = |name| broker.topology.exchange("/", name).is_some();
    assert_eq!(["first", "second", "never-bound"].map(exists), [false, false, true]);
}

#[test]
fn a_restart_deletes_only_that_nodes_transient_queues() {
    let mut broker = Broker::new();
    broker.client(Command::DeclareExchange(DeclareExchange { durable: false, ..exchange("x") })).unwrap();
    for (name, durable, node) in [("durable", true, 1), ("transient", false, 1), ("elsewhere", false, 2)] {
        broker.declare(DeclareQueue { durable, members: vec![NodeId(node)], ..queue(name, []) }).unwrap();
        broker.client(Command::Bind(binding("x", name))).unwrap();
    }
    broker.admin(Command::NodeStarted { node: NodeId(1) }).unwrap();
    assert_eq!(reached(&broker.topology, "x", "key"), ["durable", "elsewhere"]);
}

#[test]
fn permissions_guard_declares_binds_and_publishes() {
    let mut broker = Broker::new();
    broker.admin(grant("^mine", "^mine", "")).unwrap();
    broker.declare(queue("mine", [])).unwrap();
    let refused = |verb, object| {
        format!("ACCESS_REFUSED - {verb} access to {object} in vhost '/' refused for user 'app'")
    };
    assert_eq!(text(broker.declare(queue("theirs", []))), refused("configure", "queue 'theirs'"));
    assert_eq!(text(broker.declare_exclusive(ALICE, "theirs")), refused("configure", "queue 'theirs'"));
    let dead_lettering = queue("mine2", [("x-dead-letter-exchange", "mine".into())]);
    assert_eq!(text(broker.declare(dead_lettering)), refused("read", "queue 'mine2'"));
    assert_eq!(
        text(broker.client(Command::Bind(binding("amq.topic", "mine")))),
        refused("read", "exchange 'amq.topic'")
    );
    let publish = broker.topology.check_publish("app", "/", "");
    assert_eq!(publish.unwrap_err().to_string(), refused("write", "exchange 'amq.default'"));
    assert_eq!(cause(broker.client(grant(".*", ".*", ".*"))), Cause::Forbidden);

    broker.topology.check_open("app", "/").unwrap();
    broker.admin(Command::DeleteUser { name: "app".into() }).unwrap();
    assert_eq!(broker.topology.check_open("app", "/").unwrap_err().code().code(), 530);
}

#[test]
fn streams_and_queues_refuse_each_others_arguments() {
    let stream = |key, value| queue("q", [("x-queue-type", "stream".into()), (key, value)]);
    let expected = |key, kind| {
        format!(
            "PRECONDITION_FAILED - invalid arg '{key}' for queue 'q' in vhost '/' of queue type rabbit_{kind}_queue"
        )
    };
    let mut broker = Broker::new();
    assert_eq!(text(broker.declare(stream("x-message-ttl", 1.into()))), expected("x-message-ttl", "stream"));
    assert_eq!(
        text(broker.declare(queue("q", [("x-max-age", "1D".into())]))),
        expected("x-max-age", "classic")
    );
    let transient = DeclareQueue { durable: false, ..stream("x-max-age", "1D".into()) };
    assert!(text(broker.declare(transient)).contains("invalid property 'non-durable'"));
    broker.declare(stream("x-initial-cluster-size", 5.into())).unwrap();
    assert_eq!((broker.queue("q").group_size(), broker.queue("q").members.len()), (Some(5), 3));
}

#[test]
fn a_local_random_exchange_reaches_only_queues_with_a_member_here() {
    let mut broker = Broker::new();
    broker
        .client(Command::DeclareExchange(DeclareExchange { kind: "x-local-random".into(), ..exchange("x") }))
        .unwrap();
    broker.declare(queue("q", [])).unwrap();
    broker.client(Command::Bind(Binding { routing_key: Vec::new(), ..binding("x", "q") })).unwrap();
    let mut second = Topology::for_node(NodeId(2));
    second.restore(broker.topology.catalog().clone(), &mut Vec::new());
    assert!(reached(&second, "x", "").is_empty());
    second.apply(&Command::PlaceQueue { id: QueueId(1), members: vec![NodeId(2)] }, &mut Vec::new()).unwrap();
    assert_eq!(reached(&second, "x", ""), ["q"]);
}
