//! Random requests, with replicas that must agree with the node that served them.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const NAMES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
enum Step {
    Request(Command),
    DeclareExclusive(&'static str),
    Disconnect,
    /// The replica that follows by snapshots gets one.
    Snapshot,
}

fn any_step() -> impl Strategy<Value = Step> {
    (0..34, select(&NAMES[..]), select(&NAMES[..]), any::<bool>()).prop_map(|(choice, name, other, flag)| {
        Step::Request(match choice {
            0..=1 => Command::DeclareQueue(DeclareQueue { durable: flag, ..queue(name, []) }),
            2 => manage(queue(name, [("x-max-length", i64::from(flag).into())])),
            3 => Command::DeleteQueue(deletion(name)),
            4..=7 => Command::DeclareExchange(DeclareExchange { auto_delete: flag, ..exchange(name) }),
            8 => delete_exchange(name, flag),
            9..=12 => Command::Bind(binding(name, other)),
            13..=14 => Command::Bind(exchange_binding(name, other)),
            15 => Command::Unbind(binding(name, other)),
            16 => Command::Unbind(exchange_binding(name, other)),
            17 => Command::NodeStarted { node: NodeId(1) },
            18 if flag && name == other => Command::DeleteVhost { name: "/".into(), if_no_queues: false },
            18..=19 => Command::PutVhost { name: "/".into() },
            20 => grant(".*", ".*", name),
            21..=22 => return Step::DeclareExclusive(name),
            23 => return Step::Disconnect,
            24..=25 => Command::PutPolicy(Policy {
                operator: flag,
                ..policy(name, other, [("max-length", 1.into())])
            }),
            26 => Command::DeletePolicy { vhost: "/".into(), name: name.into(), operator: flag },
            27 => limit(Limit::VhostQueues, "/", flag.then_some(2)),
            28 if flag => grant_topics(name, other),
            28 => Command::DeleteTopicPermissions { vhost: "/".into(), user: "app".into(), exchange: None },
            29 => Command::SetGlobalParameter { name: name.into(), json: flag.then(|| other.to_owned()) },
            30 => Command::DescribeVhost(Vhost { description: name.to_owned(), ..Vhost::named("/".into()) }),
            31 => Command::PlaceQueue { id: QueueId(1), members: vec![NodeId(flag.into())] },
            _ => return Step::Snapshot,
        })
    })
}

fn bytes(catalog: &Catalog) -> Vec<u8> {
    postcard::to_stdvec(catalog).unwrap()
}

/// Where a message should go, from the listed bindings alone.
fn expected(topology: &Topology, first: &str) -> Vec<String> {
    let exclusive = topology.exclusive_commands(ALICE.node).filter_map(|command| match command {
        ExclusiveCommand::Bind(_, binding) => Some(binding),
        _ => None,
    });
    let bindings: Vec<_> =
        topology.bindings().map(|binding| Binding::clone(binding)).chain(exclusive).collect();
    let mut reached = BTreeSet::from([Destination::Exchange(first.into())]);
    for binding in bindings.iter().cycle().take(bindings.len() * NAMES.len()) {
        if reached.contains(&Destination::Exchange(binding.source.clone())) {
            reached.insert(binding.destination.clone());
        }
    }
    reached
        .iter()
        .filter(|end| matches!(end, Destination::Queue(_)))
        .map(|end| end.name().to_string())
        .collect()
}

/// The queues that a node would be running after these changes.
fn running(changes: &[Change]) -> BTreeSet<QueueId> {
    let mut running = BTreeSet::new();
    for change in changes {
        match change {
            Change::QueueCreated(queue) => assert!(running.insert(queue.id)),
            Change::QueueConfigured(queue) => assert!(running.contains(&queue.id)),
            Change::QueueDeleted(queue) => assert!(running.remove(&queue.id)),
            _ => {}
        }
    }
    running
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn replicas_by_log_and_by_snapshot_agree_and_route_by_their_bindings(
        steps in prop::collection::vec(any_step(), 0..120),
    ) {
        let (mut broker, mut replica) = (Broker::new(), Broker::new());
        for step in steps.into_iter().chain([Step::Snapshot]) {
            match step {
                Step::Request(command) => drop(broker.admin(command)),
                Step::DeclareExclusive(name) => drop(broker.declare_exclusive(ALICE, name)),
                Step::Disconnect => drop(broker.run(Plan::Exclusive(ExclusiveCommand::ConnectionClosed(ALICE)))),
                Step::Snapshot => {
                    let snapshot = postcard::from_bytes(&bytes(broker.topology.catalog())).unwrap();
                    replica.topology.restore(snapshot, &mut replica.changes);
                    for command in broker.topology.exclusive_commands(ALICE.node) {
                        let _ = replica.topology.apply_exclusive(&command, &mut replica.changes);
                    }
                }
            }
            for Broker { topology, changes, .. } in [&broker, &replica] {
                prop_assert_eq!(running(changes), topology.queues().map(|queue| queue.id).collect());
                for queue in topology.queues() {
                    let matches = |policy: &&std::sync::Arc<Policy>| policy.pattern.as_str() == &*queue.name;
                    let governed = topology.policies().filter(matches).count() > 0;
                    prop_assert_eq!(!queue.policies.definition.is_empty(), governed);
                }
                for name in NAMES {
                    prop_assert_eq!(reached(topology, name, "key"), expected(topology, name));
                }
            }
        }
        let mut replayed = Catalog::default();
        for command in &broker.log {
            let command = postcard::from_bytes(&postcard::to_stdvec(command).unwrap()).unwrap();
            replayed.apply(&command, &mut Vec::new()).unwrap();
        }
        prop_assert_eq!(bytes(&replayed), bytes(broker.topology.catalog()));
        prop_assert_eq!(bytes(&replayed), bytes(replica.topology.catalog()));
    }
}
