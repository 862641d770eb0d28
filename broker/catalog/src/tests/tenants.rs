use super::*;

#[test]
fn a_vhosts_default_type_overrules_the_brokers_where_it_can_apply() {
    let mut broker = Broker::new();
    let vhost = Vhost { default_kind: Some(QueueKind::Quorum), ..Vhost::named("/".into()) };
    assert_eq!(broker.admin(Command::DescribeVhost(vhost)), Ok(Effect::Updated));
    assert_eq!(broker.admin(Command::PutVhost { name: "/".into() }), Ok(Effect::Unchanged));
    broker.declare(queue("kept", [])).unwrap();
    broker.declare_exclusive(ALICE, "mine").unwrap();
    assert_eq!(["kept", "mine"].map(|name| broker.queue(name).kind), [QueueKind::Quorum, QueueKind::Classic]);
}

#[test]
fn a_vhost_that_is_protected_or_has_a_queue_can_be_spared() {
    let mut broker = Broker::new();
    let delete = |name: &str, if_no_queues| Command::DeleteVhost { name: name.into(), if_no_queues };
    let protected = Vhost { protected: true, ..Vhost::named("kept".into()) };
    assert_eq!(broker.admin(Command::DescribeVhost(protected)), Ok(Effect::Created));
    assert_eq!(cause(broker.admin(delete("kept", false))), Cause::InUse);
    broker.declare_exclusive(ALICE, "mine").unwrap();
    assert_eq!(cause(broker.admin(delete("/", true))), Cause::InUse);
    assert_eq!(broker.admin(delete("/", false)), Ok(Effect::Deleted));
}

#[test]
fn the_queue_limit_counts_both_layers_and_spares_a_redeclare() {
    let mut broker = Broker::new();
    broker.admin(limit(Limit::VhostQueues, "/", Some(2))).unwrap();
    broker.declare(queue("a", [])).unwrap();
    broker.declare_exclusive(ALICE, "b").unwrap();
    let expected = "PRECONDITION_FAILED - cannot declare queue 'c': queue limit in vhost '/' (2) is reached";
    assert_eq!(text(broker.declare(queue("c", []))), expected);
    assert_eq!(text(broker.declare_exclusive(ALICE, "c")), expected);
    assert_eq!(broker.declare(queue("a", [])), Ok(Effect::Unchanged));
    broker.admin(limit(Limit::VhostQueues, "/", None)).unwrap();
    assert_eq!(broker.declare(queue("c", [])), Ok(Effect::Created));
}

#[test]
fn limits_and_topic_permissions_go_with_their_user_or_vhost() {
    let mut broker = Broker::new();
    broker.admin(limit(Limit::UserChannels, "app", Some(1))).unwrap();
    broker.admin(limit(Limit::VhostConnections, "/", Some(2))).unwrap();
    broker.admin(grant_topics("a", "a")).unwrap();
    broker.admin(Command::DeleteUser { name: "app".into() }).unwrap();
    assert_eq!((broker.topology.limits().count(), broker.topology.topic_permissions().count()), (1, 0));
    assert_eq!(cause(broker.admin(limit(Limit::UserChannels, "app", Some(1)))), Cause::NotFound);
    broker.admin(Command::DeleteVhost { name: "/".into(), if_no_queues: false }).unwrap();
    assert_eq!(broker.topology.limits().count(), 0);
}

#[test]
fn topic_permissions_guard_publishes_and_binds() {
    let mut broker = Broker::new();
    broker.declare(queue("q", [])).unwrap();
    broker.admin(grant_topics(r"^{username}\.", "^public")).unwrap();
    let publish = |exchange, key: &str| {
        let guard = broker.topology.topic_guard("app", "/", exchange);
        guard.map_or(Ok(()), |guard| guard.permit(Access::Write, key.as_bytes()))
    };
    assert_eq!([publish("amq.topic", "app.x"), publish("amq.direct", "key")], [Ok(()), Ok(())]);
    assert_eq!(
        publish("amq.topic", "key").unwrap_err().text,
        "write access to topic 'key' in exchange 'amq.topic' in vhost '/' refused for user 'app'"
    );
    assert_eq!(cause(broker.client(Command::Bind(binding("amq.topic", "q")))), Cause::Forbidden);
    broker
        .client(Command::Bind(Binding { routing_key: b"public.#".to_vec(), ..binding("amq.topic", "q") }))
        .unwrap();
}

#[test]
fn a_name_in_a_topic_pattern_is_text() {
    let granted = TopicPermissions::new("/".into(), ".*".into(), "x".into(), "^{username}$", "").unwrap();
    assert_eq!([b".*", b"ab"].map(|key| granted.permit(Access::Write, key).is_ok()), [true, false]);
}

#[test]
fn a_password_hash_must_fit_its_algorithm() {
    for (algorithm, bytes) in [(None, 36), (Some("rabbit_password_hashing_sha512"), 68), (Some("MD5"), 20)] {
        let salted = Vec::from_iter(0..bytes);
        let hash = PasswordHash::parse(algorithm, &salted).unwrap();
        assert_eq!(PasswordHash::parse(Some(hash.algorithm()), &hash.to_bytes()), Ok(hash.clone()));
        assert_eq!(hash.to_bytes(), salted);
        assert!(PasswordHash::parse(algorithm, &salted[1..]).is_err());
    }
    assert!(PasswordHash::parse(Some("bcrypt"), &[0; 36]).is_err());
}
