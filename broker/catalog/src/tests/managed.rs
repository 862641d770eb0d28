use super::*;

fn limited(length: i64) -> DeclareQueue {
    queue("q", [("x-max-length", length.into())])
}

fn difference(setting: &str, managed: impl Into<FieldValue>, declared: Option<FieldValue>) -> Difference {
    Difference { setting: setting.to_owned(), managed: managed.into(), declared }
}

#[test]
fn adoption_and_edits_configure_the_same_queue() {
    let mut broker = Broker::new();
    broker.declare(limited(500)).unwrap();
    broker.changes.clear();
    assert_eq!(broker.admin(manage(limited(10))), Ok(Effect::Adopted));
    assert_eq!(broker.queue("q").differences(), [difference("x-max-length", 10, Some(500.into()))]);
    assert_eq!(broker.admin(manage(limited(10))), Ok(Effect::Unchanged));
    assert_eq!(broker.admin(manage(queue("q", []))), Ok(Effect::Updated));
    let lengths = broker.changes.iter().map(|change| match change {
        Change::QueueConfigured(queue) if queue.id == QueueId(1) => queue.settings.max_length,
        other => panic!("{other:?}"),
    });
    assert_eq!(Vec::from_iter(lengths), [Some(10), Some(500)]);
}

#[test]
fn a_client_that_differs_succeeds_and_is_recorded_once() {
    let mut broker = Broker::new();
    broker.admin(manage(limited(10))).unwrap();
    assert_eq!(broker.queue("q").differences(), []);
    let other = DeclareQueue { durable: false, ..queue("q", [("x-queue-type", "quorum".into())]) };
    assert_eq!(broker.declare(other.clone()), Ok(Effect::Updated));
    assert_eq!(broker.declare(other), Ok(Effect::Unchanged));
    let expected = [
        difference("durable", true, Some(false.into())),
        difference("type", "classic", Some("quorum".into())),
        difference("x-max-length", 10, None),
    ];
    assert_eq!(broker.queue("q").differences(), expected);
    assert_eq!(broker.queue("q").settings.max_length, Some(10));
    broker.declare(queue("q", [("x-max-length", FieldValue::Byte(10))])).unwrap();
    assert_eq!(broker.queue("q").differences(), []);
}

#[test]
fn a_setting_that_only_a_client_gives_is_applied_and_kept() {
    let mut broker = Broker::new();
    broker.admin(manage(limited(10))).unwrap();
    broker.declare(queue("q", [("x-dead-letter-exchange", "dead".into())])).unwrap();
    broker.declare(queue("q", [])).unwrap();
    broker.admin(manage(limited(20))).unwrap();
    assert_eq!(broker.queue("q").settings.dead_letter.as_ref().unwrap().exchange, "dead");
    assert_eq!(
        cause(broker.declare(queue("q", [("x-dead-letter-exchange", "other".into())]))),
        Cause::Inequivalent
    );
    assert_eq!(cause(broker.declare(limited(-1))), Cause::Invalid);
}

#[test]
fn an_owner_cannot_change_what_would_need_a_new_queue() {
    let mut broker = Broker::new();
    broker.declare(queue("q", [])).unwrap();
    assert_eq!(
        cause(broker.admin(manage(queue("q", [("x-queue-type", "quorum".into())])))),
        Cause::Inequivalent
    );
    assert_eq!(broker.queue("q").terms.owner(), None);
}

#[test]
fn release_keeps_the_settings_and_the_application_that_differed() {
    let mut broker = Broker::new();
    broker.admin(manage(limited(10))).unwrap();
    broker.declare(limited(500)).unwrap();
    let release =
        |owner: &str| Command::ReleaseQueue { vhost: "/".into(), name: "q".into(), owner: owner.into() };
    assert_eq!(cause(broker.admin(release("other"))), Cause::NotOwner);
    broker.admin(release("shop/q")).unwrap();
    assert_eq!(broker.declare(limited(500)), Ok(Effect::Unchanged));
    assert_eq!(broker.declare(limited(10)), Ok(Effect::Unchanged));
    assert_eq!(cause(broker.declare(limited(7))), Cause::Inequivalent);
    assert_eq!(broker.queue("q").settings.max_length, Some(10));
    let delete = Command::DeleteQueue(Deletion { owner: Some("shop/q".into()), ..deletion("q") });
    assert_eq!(cause(broker.admin(delete)), Cause::NotOwner);
}

#[test]
fn editing_an_exchange_changes_its_alternate_and_keeps_its_bindings() {
    let mut broker = Broker::new();
    broker.client(Command::DeclareExchange(exchange("x"))).unwrap();
    for (source, name) in [("x", "main"), ("amq.fanout", "audit")] {
        broker.declare(queue(name, [])).unwrap();
        broker.client(Command::Bind(binding(source, name))).unwrap();
    }
    let arguments = FieldTable::from_iter([("alternate-exchange", "amq.fanout")]);
    let edited =
        ManageExchange { owner: "o".into(), exchange: DeclareExchange { arguments, ..exchange("x") } };
    assert_eq!(broker.admin(Command::ManageExchange(edited)), Ok(Effect::Adopted));
    assert_eq!(reached(&broker.topology, "x", "key"), ["main"]);
    assert_eq!(reached(&broker.topology, "x", "other"), ["audit"]);
}

#[test]
fn to_its_owner_an_exchange_is_in_use_while_a_binding_ends_at_it() {
    let mut broker = Broker::new();
    broker
        .admin(Command::ManageExchange(ManageExchange { owner: "o".into(), exchange: exchange("x") }))
        .unwrap();
    broker.client(Command::Bind(exchange_binding("amq.topic", "x"))).unwrap();
    let deletion = Deletion { owner: Some("o".into()), ..deletion("x") };
    assert_eq!(cause(broker.admin(Command::DeleteExchange { deletion, if_unused: true })), Cause::InUse);
    assert_eq!(broker.client(delete_exchange("x", true)), Ok(Effect::Deleted));
}

#[test]
fn an_owner_can_turn_its_durable_classic_queue_into_a_quorum_queue_and_not_back() {
    let mut broker = Broker::new();
    let typed = |name, kind: &str| queue(name, [("x-queue-type", kind.into())]);
    broker.admin(manage(typed("q", "classic"))).unwrap();
    assert_eq!(broker.admin(manage(typed("q", "quorum"))), Ok(Effect::Updated));
    broker.declare(typed("q", "classic")).unwrap();
    assert_eq!((broker.queue("q").id, broker.queue("q").kind), (QueueId(1), QueueKind::Quorum));
    assert_eq!(cause(broker.admin(manage(typed("q", "classic")))), Cause::Inequivalent);

    let transient = |kind| manage(DeclareQueue { durable: false, ..typed("t", kind) });
    broker.admin(transient("classic")).unwrap();
    assert_eq!(cause(broker.admin(transient("quorum"))), Cause::Invalid);
    assert_eq!(cause(broker.admin(manage(typed("t", "quorum")))), Cause::Inequivalent);
}
