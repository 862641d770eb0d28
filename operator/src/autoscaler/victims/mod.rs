//! Which workers to stop, whom to pause for that, and who may go now. It does no I/O and reads no clock.

mod owners;
#[cfg(test)]
mod tests;

use leveret_api::Consumer;

use self::owners::Owners;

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
    let owners = Owners::among(scene.workers, scene.consumers);
    let (stopping, mut living): (Vec<_>, Vec<_>) =
        scene.workers.iter().partition(|worker| worker.stage == Stage::Stopping);
    let surplus = line_up(&mut living, keep, scene, &owners);

    let mut choice = Choice::default();
    // A stopping pod stays paused to its end, or it would take one last job.
    for worker in stopping {
        let (consumers, is_sure) = match owners.of(worker) {
            [] => (&owners.strangers[..], false),
            own => (own, true),
        };
        choice.pause.extend(consumers.iter().filter(|one| is_sure || one.paused).map(|one| one.id.clone()));
    }
    let (everyone, mut is_blocked) = (Vec::from_iter(scene.consumers), false);
    for worker in &living[..surplus] {
        let name = &worker.name;
        // The consumers that may be this pod's, and whether they surely are.
        let (consumers, is_sure) = match owners.of(worker) {
            _ if scene.order == Order::Unknown && keep > 0 => (&everyone[..], false),
            [] if worker.stage != Stage::Unscheduled => (&owners.strangers[..], false),
            own => (own, true),
        };
        let at_risk = if scene.order == Order::Unknown { &living[..] } else { std::slice::from_ref(worker) };
        let block = job_at_risk(name, consumers, is_sure, scene).or_else(|| {
            let fresh = at_risk.iter().find(|one| owners.may_yet_subscribe(one))?;
            Some(format!("pod {} is still starting", fresh.name))
        });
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

/// Puts the workers in the order in which they would go. Returns how many of the first are too many.
fn line_up(living: &mut [&Worker], keep: usize, scene: &Scene, owners: &Owners) -> usize {
    if let Order::Ordinal { start } = scene.order {
        living.sort_by_key(|worker| -place(&worker.name, start));
        return living.partition_point(|worker| {
            usize::try_from(place(&worker.name, start)).is_ok_and(|at| at >= keep)
        });
    }
    living.sort_by_cached_key(|&worker| {
        let consumers = owners.of(worker);
        let jobs: u64 = consumers.iter().map(|consumer| consumer.unacked).sum();
        let is_doubtful = consumers.is_empty()
            && (worker.is_fresh || scene.has_hidden_work || !owners.strangers.is_empty());
        // One that is already paused stays chosen until an idle one turns up.
        let is_unpaused = consumers.iter().any(|consumer| !consumer.paused);
        (worker.stage, jobs > 0 || is_doubtful, is_unpaused, jobs, &worker.name)
    });
    living.len().saturating_sub(keep)
}

/// Why stopping this pod now could cut a job short, given the consumers that are or may be its own.
fn job_at_risk(pod: &str, consumers: &[&Consumer], is_sure: bool, scene: &Scene) -> Option<String> {
    let is_busy = consumers.iter().any(|consumer| consumer.unacked > 0);
    if is_sure {
        return is_busy.then(|| format!("pod {pod} is finishing its jobs"));
    }
    (is_busy || scene.has_hidden_work).then(|| match scene.order {
        Order::Unknown => "any pod may be the one to go, so this waits until no worker has a job".to_owned(),
        _ => format!("no consumer is known to be pod {pod}'s, so this waits until no unknown one has a job"),
    })
}
