use super::*;

#[test]
fn an_exclusive_queue_routes_without_the_log_and_goes_with_its_connection() {
    let mut broker = Broker::new();
    let logged = broker.log.len();
    broker.declare_exclusive(ALICE, "mine").unwrap();
    broker.declare_exclusive(BOB, "his").unwrap();
    broker.client(Command::Bind(binding("amq.direct", "mine"))).unwrap();
    assert_eq!(broker.declare_exclusive(ALICE, "mine"), Ok(Effect::Unchanged));
    assert_eq!(reached(&broker.topology, "amq.direct", "key"), ["mine"]);
    broker.run(Plan::Exclusive(ExclusiveCommand::ConnectionClosed(ALICE))).unwrap();
    assert!(reached(&broker.topology, "amq.direct", "key").is_empty());
    assert_eq!(reached(&broker.topology, "", "his"), ["his"]);
    broker.run(Plan::Exclusive(ExclusiveCommand::NodeLost(BOB.node))).unwrap();
    assert_eq!((broker.topology.queues().count(), broker.log.len()), (0, logged));
}

#[test]
fn an_exclusive_queue_is_locked_to_others_and_a_shared_one_cannot_become_exclusive() {
    let mut broker = Broker::new();
    broker.declare_exclusive(BOB, "his").unwrap();
    broker.declare(queue("shared", [])).unwrap();
    for result in [
        broker.declare_exclusive(ALICE, "his"),
        broker.declare_exclusive(ALICE, "shared"),
        broker.declare(queue("his", [])),
        broker.client(Command::Bind(binding("amq.direct", "his"))),
        broker.client(Command::DeleteQueue(deletion("his"))),
        broker.admin(manage(queue("his", []))),
    ] {
        assert_eq!(result.unwrap_err().code().code(), 405);
    }
    let find = |connection| {
        broker.topology.find_queue(Asker::Client { user: "app", connection }, "/", "his").is_ok()
    };
    assert_eq!((find(ALICE), find(BOB)), (false, true));
}

#[test]
fn an_exclusive_binding_keeps_its_exchange_in_use_and_alive() {
    let mut broker = Broker::new();
    broker.client(Command::DeclareExchange(DeclareExchange { auto_delete: true, ..exchange("x") })).unwrap();
    broker.declare_exclusive(ALICE, "mine").unwrap();
    broker.client(Command::Bind(binding("x", "mine"))).unwrap();
    assert_eq!(cause(broker.client(delete_exchange("x", true))), Cause::InUse);
    assert_eq!(broker.topology.abandoned_exchanges(), []);

    let mut after_crash = Topology::default();
    after_crash.restore(broker.topology.catalog().clone(), &mut Vec::new());
    assert_eq!(after_crash.abandoned_exchanges().len(), 1);

    broker.run(Plan::Exclusive(ExclusiveCommand::ConnectionClosed(ALICE))).unwrap();
    assert!(broker.topology.exchange("/", "x").is_none());
}

#[test]
fn a_logged_queue_takes_its_name_from_an_exclusive_one_that_raced_it() {
    let mut broker = Broker::new();
    let plan = broker.topology.plan(Asker::Broker, Command::DeclareQueue(queue("q", []))).unwrap();
    broker.declare_exclusive(ALICE, "q").unwrap();
    assert_eq!(broker.run(plan), Ok(Effect::Created));
    assert_eq!(Vec::from_iter(broker.topology.queues().map(|queue| queue.id)), [QueueId(1)]);
    assert_eq!(reached(&broker.topology, "", "q"), ["q"]);
}

#[test]
fn two_nodes_that_gave_out_one_name_agree_on_who_keeps_it() {
    let (mut first, mut second) = (Broker::new(), Broker { exclusive_ids: 100, ..Broker::new() });
    first.declare_exclusive(ALICE, "q").unwrap();
    first.client(Command::Bind(binding("amq.direct", "q"))).unwrap();
    second.declare_exclusive(ConnectionId { node: NodeId(2), ..BOB }, "q").unwrap();
    for command in second.topology.exclusive_commands(NodeId(2)) {
        assert_eq!(cause(first.run(Plan::Exclusive(command))), Cause::Locked);
    }
    for command in first.topology.exclusive_commands(NodeId(1)) {
        second.run(Plan::Exclusive(command)).unwrap();
    }
    assert_eq!(second.queue("q").exclusive, Some(ALICE));
    assert_eq!(reached(&second.topology, "amq.direct", "key"), ["q"]);
}
