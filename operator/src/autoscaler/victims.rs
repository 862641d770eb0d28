//! Which workers to stop, whom to pause for that, and who may go now. It does no I/O and reads no clock.

use std::collections::{HashMap, HashSet};

use leveret_api::Consumer;

#[derive(Clone, Debug, Default)]
pub struct Worker {
    pub name: String,
    pub addresses: Vec<String>,
    pub stage: Stage,
    /// It started so recently that it may be about to subscribe.
    pub is_fresh: bool,
}

/// In the order in which a ReplicaSet removes pods, whatever their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Stopping,
    Unscheduled,
    Pending,
    Unready,
    #[default]
    Ready,
}

/// How Kubernetes picks the pods that go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// One ReplicaSet: by stage, then by deletion cost.
    Cost,
    /// A StatefulSet: every ordinal from `start` plus the count, whichever pods are missing below it.
    Ordinal { start: i32 },
    /// Any pod may go, as in the middle of a rollout.
    Unknown,
}

impl Order {
    /// The lowest count that stops none of the `waiting` victims, given how many pods are `staying` with them.
    /// None if no lower count is safe.
    pub fn floor(self, waiting: &[String], staying: i32) -> Option<i32> {
        match self {
            Self::Cost => Some(staying),
            Self::Ordinal { start } => {
                Some(waiting.iter().map(|name| place(name, start) + 1).max().unwrap_or(0))
            }
            Self::Unknown => waiting.is_empty().then_some(staying),
        }
    }
}

/// How many of a StatefulSet's pods come before this one, when none is missing.
fn place(name: &str, start: i32) -> i32 {
    crate::pod::ordinal(name).unwrap_or(start) - start
}

pub struct Scene<'a> {
    pub workers: &'a [Worker],
    pub consumers: &'a [Consumer],
    pub order: Order,
    /// The queues have consumers or unacked messages that are not listed, as from `basic.get`.
    pub has_hidden_work: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Choice {
    /// In the order in which they would go.
    pub victims: Vec<String>,
    /// How many of the first of them hold no job, and can get none.
    pub drained: usize,
    /// The ids of the consumers that should be paused.
    pub pause: Vec<String>,
    /// What the next victim waits for.
    pub obstacle: Option<String>,
}

/// Chooses so that `keep` workers remain.
pub fn choose(scene: &Scene, keep: usize) -> Choice {
    let (owned, strangers) = identify(scene);
    let own = |worker: &Worker| owned.get(&worker.name).map_or(&[][..], Vec::as_slice);
    let (stopping, mut living): (Vec<_>, Vec<_>) =
        scene.workers.iter().partition(|worker| worker.stage == Stage::Stopping);
    match scene.order {
        Order::Ordinal { start } => living.sort_by_key(|worker| -place(&worker.name, start)),
        Order::Cost | Order::Unknown => living.sort_by_cached_key(|worker| {
            let (consumers, is_nameless) = (own(worker), own(worker).is_empty());
            let jobs: u64 = consumers.iter().map(|consumer| consumer.unacked).sum();
            let is_doubtful =
                is_nameless && (worker.is_fresh || scene.has_hidden_work || !strangers.is_empty());
            // One that is already paused stays chosen until an idle one turns up.
            (
                worker.stage,
                jobs > 0 || is_doubtful,
                !consumers.iter().all(|consumer| consumer.paused),
                jobs,
                &worker.name,
            )
        }),
    }
    let surplus = match scene.order {
        Order::Ordinal { start } => living
            .partition_point(|worker| usize::try_from(place(&worker.name, start)).is_ok_and(|at| at >= keep)),
        Order::Cost | Order::Unknown => living.len().saturating_sub(keep),
    };
    let victims = &living[..surplus];

    let everyone: Vec<_> = scene.consumers.iter().collect();
    // The consumers that may be this pod's, and whether they surely are.
    let suspects = |worker: &Worker| match own(worker) {
        _ if scene.order == Order::Unknown && keep > 0 => (&everyone[..], false),
        [] if worker.stage != Stage::Unscheduled => (&strangers[..], false),
        own => (own, true),
    };
    let mut choice = Choice::default();
    // A stopping pod stays paused to its end, or it would take one last job.
    for worker in stopping {
        let (consumers, is_sure) = match own(worker) {
            [] => (&strangers[..], false),
            own => (own, true),
        };
        choice.pause.extend(consumers.iter().filter(|one| is_sure || one.paused).map(|one| one.id.clone()));
    }
    let mut is_blocked = false;
    for worker in victims {
        let (name, (consumers, is_sure)) = (&worker.name, suspects(worker));
        let is_idle = consumers.iter().all(|consumer| consumer.unacked == 0);
        let may_subscribe = |one: &&Worker| one.is_fresh && own(one).is_empty() && strangers.is_empty();
        let at_risk = if scene.order == Order::Unknown { &living[..] } else { std::slice::from_ref(worker) };
        let block = if is_sure && !is_idle {
            Some(format!("pod {name} is finishing its jobs"))
        } else if !is_sure && (!is_idle || scene.has_hidden_work) {
            Some(match scene.order {
                Order::Unknown => {
                    "any pod may be the one to go, so this waits until no worker has a job".to_owned()
                }
                _ => format!(
                    "no consumer is known to be pod {name}'s, so this waits until no unknown one has a job"
                ),
            })
        } else {
            at_risk
                .iter()
                .copied()
                .find(may_subscribe)
                .map(|fresh| format!("pod {} is still starting", fresh.name))
        };
        is_blocked |= block.is_some();
        // Pods that may stay are paused only for the last moment, or one long job would stop all work.
        if is_sure || !is_blocked {
            choice.pause.extend(consumers.iter().map(|consumer| consumer.id.clone()));
        }
        let unpaused = consumers.iter().any(|consumer| !consumer.paused);
        choice.obstacle =
            choice.obstacle.or(block).or_else(|| unpaused.then(|| format!("pod {name} is being paused")));
        choice.drained += usize::from(choice.obstacle.is_none());
        choice.victims.push(name.clone());
    }
    choice.pause.sort();
    choice.pause.dedup();
    choice
}

/// Each pod's consumers, and the strangers.
fn identify<'a>(scene: &Scene<'a>) -> (HashMap<String, Vec<&'a Consumer>>, Vec<&'a Consumer>) {
    // Pods on the host's network share an address, which then names none of them.
    let mut by_address: HashMap<&str, Option<&str>> = HashMap::new();
    for worker in scene.workers {
        for address in &worker.addresses {
            by_address.entry(address).and_modify(|owner| *owner = None).or_insert(Some(&worker.name));
        }
    }
    let names: HashSet<&str> = scene.workers.iter().map(|worker| &*worker.name).collect();
    let (mut owned, mut strangers) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for consumer in scene.consumers {
        let address = consumer.peer_host.trim_start_matches("::ffff:");
        let mut words = consumer
            .connection_name
            .iter()
            .flat_map(|name| name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-'));
        let owner = by_address
            .get(address)
            .copied()
            .flatten()
            .or_else(|| words.find_map(|word| names.get(word).copied()));
        owner.map_or(&mut strangers, |pod| owned.entry(pod.to_owned()).or_default()).push(consumer);
    }
    (owned, strangers)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDINAL: Order = Order::Ordinal { start: 0 };

    /// Pods `w-0` to `w-2`, whose addresses are their ordinals.
    fn workers() -> Vec<Worker> {
        (0..3)
            .map(|n| Worker { name: format!("w-{n}"), addresses: vec![n.to_string()], ..Worker::default() })
            .collect()
    }

    /// Consumer N is pod N's, with these jobs. The ids in `paused` are paused.
    fn consumers(jobs: [u64; 3], paused: &str) -> Vec<Consumer> {
        let consumer = |(n, unacked): (u8, u64)| {
            let id = n.to_string();
            Consumer {
                paused: paused.contains(&id),
                peer_host: id.clone(),
                id,
                unacked,
                ..Consumer::default()
            }
        };
        (0..).zip(jobs).map(consumer).collect()
    }

    fn behind_nat(mut consumers: Vec<Consumer>) -> Vec<Consumer> {
        consumers.iter_mut().for_each(|consumer| consumer.peer_host = "127.0.0.6".into());
        consumers
    }

    /// The pods that may go now, and the ids to pause.
    fn outcome(workers: &[Worker], consumers: &[Consumer], order: Order, keep: usize) -> (String, String) {
        let choice = choose(&Scene { workers, consumers, order, has_hidden_work: false }, keep);
        (choice.victims[..choice.drained].join(" "), choice.pause.concat())
    }

    fn is(going: &str, paused: &str) -> (String, String) {
        (going.to_owned(), paused.to_owned())
    }

    #[test]
    fn an_idle_pod_is_chosen_first_and_goes_only_once_its_pause_has_taken_hold() {
        assert_eq!(outcome(&workers(), &consumers([1, 0, 1], ""), Order::Cost, 2), is("", "1"));
        assert_eq!(outcome(&workers(), &consumers([1, 0, 1], "1"), Order::Cost, 2), is("w-1", "1"));
    }

    #[test]
    fn a_long_job_holds_back_only_its_own_pod_and_is_spared_when_another_falls_idle() {
        assert_eq!(outcome(&workers(), &consumers([1, 0, 1], "12"), Order::Cost, 1), is("w-1", "12"));
        assert_eq!(outcome(&workers(), &consumers([0, 1, 1], "2"), Order::Cost, 2), is("", "0"));
    }

    #[test]
    fn an_unready_pod_is_drained_first_because_it_goes_first_whatever_its_cost() {
        let mut workers = workers();
        workers[2].stage = Stage::Unready;
        assert_eq!(outcome(&workers, &consumers([0, 0, 1], "02"), Order::Cost, 1), is("", "02"));
    }

    #[test]
    fn a_stateful_set_drains_its_highest_ordinal_however_busy() {
        assert_eq!(outcome(&workers(), &consumers([0, 0, 1], "12"), ORDINAL, 1), is("", "12"));
        assert_eq!(outcome(&workers(), &consumers([1, 1, 0], "12"), ORDINAL, 1), is("w-2", "12"));
    }

    /// The lowest count that may be written on the way to `keep`.
    fn floor(workers: &[Worker], consumers: &[Consumer], order: Order, keep: usize) -> Option<i32> {
        let choice = choose(&Scene { workers, consumers, order, has_hidden_work: false }, keep);
        let living = workers.iter().filter(|worker| worker.stage != Stage::Stopping).count();
        order.floor(&choice.victims[choice.drained..], (living - choice.drained) as i32)
    }

    #[test]
    fn a_stateful_set_keeps_its_busy_last_pod_although_a_lower_one_is_stopping_or_missing() {
        let (mut workers, busy) = (workers(), consumers([0, 0, 1], "2"));
        workers[0].stage = Stage::Stopping;
        assert_eq!(floor(&workers, &busy, ORDINAL, 2), Some(3));
        assert_eq!(floor(&workers[1..], &busy[1..], ORDINAL, 2), Some(3));
        assert_eq!(outcome(&workers, &consumers([0, 0, 0], "2"), ORDINAL, 2), is("w-2", "02"));
        assert_eq!(floor(&workers, &consumers([0, 1, 0], "12"), ORDINAL, 1), Some(2));
    }

    #[test]
    fn a_stateful_set_counts_from_its_first_ordinal() {
        let (order, consumers) = (Order::Ordinal { start: 1 }, consumers([0, 0, 1], ""));
        assert_eq!(outcome(&workers()[1..], &consumers[1..], order, 1), is("", "2"));
        assert_eq!(floor(&workers()[1..], &consumers[1..], order, 1), Some(2));
    }

    #[test]
    fn where_any_pod_may_go_the_count_stays_until_every_victim_is_drained() {
        assert_eq!(floor(&workers(), &consumers([0, 0, 1], "012"), Order::Cost, 0), Some(1));
        assert_eq!(floor(&workers(), &consumers([0, 0, 1], "012"), Order::Unknown, 0), None);
        assert_eq!(floor(&workers(), &consumers([0, 0, 0], "012"), Order::Unknown, 0), Some(0));
    }

    #[test]
    fn when_kubernetes_takes_another_pod_the_chosen_one_resumes() {
        let mut workers = workers();
        workers[0].stage = Stage::Stopping;
        assert_eq!(outcome(&workers, &consumers([0, 0, 0], "1"), Order::Cost, 2), is("", "0"));
    }

    #[test]
    fn behind_a_mesh_the_connections_name_tells_the_pod() {
        let mut consumers = behind_nat(consumers([1, 0, 1], "1"));
        for (consumer, name) in consumers.iter_mut().zip(["w-0", "celery@w-1", "billing (w-2)"]) {
            consumer.connection_name = Some(name.to_owned());
        }
        assert_eq!(outcome(&workers(), &consumers, Order::Cost, 2), is("w-1", "1"));
    }

    #[test]
    fn where_the_pod_is_unknown_nothing_goes_or_is_paused_until_no_one_has_a_job() {
        for (hide, order) in [(behind_nat as fn(_) -> _, Order::Cost), (|known| known, Order::Unknown)] {
            assert_eq!(outcome(&workers(), &hide(consumers([0, 0, 1], "")), order, 2), is("", ""));
            assert_eq!(outcome(&workers(), &hide(consumers([0, 0, 0], "")), order, 2), is("", "012"));
            assert_eq!(outcome(&workers(), &hide(consumers([0, 0, 0], "012")), order, 2), is("w-0", "012"));
        }
    }

    #[test]
    fn strangers_keep_working_while_the_shrink_waits_for_something_else() {
        let mut consumers = behind_nat(consumers([0, 0, 1], ""));
        consumers[2].connection_name = Some("w-2".into());
        assert_eq!(outcome(&workers(), &consumers, ORDINAL, 1), is("", "2"));
        let hidden = Scene {
            workers: &workers(),
            consumers: &consumers[..2],
            order: Order::Unknown,
            has_hidden_work: true,
        };
        assert_eq!(choose(&hidden, 1).pause, [""; 0]);
    }

    #[test]
    fn a_pod_without_a_consumer_stays_while_it_may_be_about_to_subscribe_or_to_hold_a_hidden_job() {
        let mut workers = workers();
        let drained = |workers: &[Worker], has_hidden_work| {
            choose(&Scene { workers, consumers: &[], order: ORDINAL, has_hidden_work }, 2).drained
        };
        assert_eq!([drained(&workers, false), drained(&workers, true)], [1, 0]);
        workers[2].is_fresh = true;
        assert_eq!(drained(&workers, false), 0);
    }
}
