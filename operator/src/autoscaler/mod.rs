//! The Autoscaler.
//!
//! The deciding is pure: `policy` turns depths into a count, and `victims` picks who goes. The rest does as they
//! say: `loads` reads the depths that the broker pushes, `drain` pauses and marks `workers`, and `target` writes
//! the count.

mod drain;
mod loads;
mod policy;
#[cfg(test)]
mod simulation;
mod target;
mod validate;
mod victims;
mod workers;

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use kube::ResourceExt;
use kube::runtime::events::EventType;
use leveret_crds::{Autoscaler, AutoscalerStatus, Progress};
use parking_lot::Mutex;

use self::drain::Drain;
use self::loads::Loads;
use self::policy::{Decision, Policy};
use self::target::Target;
use crate::cache::Caches;
use crate::change::{Change, ClusterKey, ObjectKey, Placed, namespace};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::mirror::Cache;
use crate::report;
use crate::verdict::{Step, Verdict};

/// What each Autoscaler carries from one pass to the next, by UID. Losing it only delays a scale-down.
#[derive(Default)]
pub struct Memories(Mutex<HashMap<Option<String>, Memory>>);

impl Memories {
    pub fn wanted(&self, autoscaler: &Autoscaler) -> Option<i32> {
        self.0.lock().get(&autoscaler.uid())?.wanted
    }

    /// The wanted count stays behind, for a scrape that comes in the middle of a pass.
    fn take(&self, autoscaler: &Autoscaler) -> Memory {
        let mut all = self.0.lock();
        let place = all.entry(autoscaler.uid()).or_default();
        std::mem::replace(place, Memory { wanted: place.wanted, ..Memory::default() })
    }
}

#[derive(Default)]
struct Memory {
    policy: Policy,
    drain: Drain,
    target: Option<Target>,
    wanted: Option<i32>,
    last_decision: Option<String>,
    /// The count of consumers when they were last listed, and a queue that one of them takes without acks.
    early_acks: (u64, Option<String>),
}

impl Reconciler for Autoscaler {
    const FOLLOWS_DEPTHS: bool = true;

    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.autoscalers
    }

    fn cluster(&self) -> ClusterKey {
        ClusterKey::of(self)
    }

    fn progress(status: &mut AutoscalerStatus) -> &mut Progress {
        &mut status.progress
    }

    fn news(&self) -> Option<Change> {
        Some(workloads(self))
    }

    fn interests(&self) -> Vec<Change> {
        let names = self.spec.queues.iter().map(|queue| queue.name.as_deref().unwrap_or_default());
        names.map(|name| Change::Depth(ObjectKey::of(self, name))).chain([workloads(self)]).collect()
    }

    fn vhosts(&self) -> Vec<&str> {
        vec![self.vhost()]
    }

    async fn reconcile(&mut self, context: &Context) -> Step<Verdict> {
        if self.metadata.deletion_timestamp.is_some() {
            return Ok(Verdict::waiting("Deleting", "the target keeps its count"));
        }
        let mut memory = context.memories.take(self);
        let looked_up = look_up(self, memory.target.take(), context).await;
        let (mut target, loads) = match looked_up {
            Ok(found) => found,
            Err(verdict) => {
                self.status_or_default().replicas = None;
                return Err(forget(self, memory, context).await.map_or_else(|failed| failed, |()| verdict));
            }
        };
        let verdict = scale(self, &mut target, &loads, &mut memory, context).await;
        let status = self.status_or_default();
        // The depth stays out of the status, which would otherwise be written with every message.
        status.replicas = Some(target.scale.replicas);
        status.last_decision = memory.last_decision.clone().or(status.last_decision.take());
        let (Ok(verdict) | Err(verdict)) = verdict;
        let verdict =
            target.review_in().into_iter().chain(memory.drain.review_in()).fold(verdict, Verdict::again_in);
        context.memories.0.lock().insert(self.uid(), Memory { target: Some(target), ..memory });
        Ok(verdict)
    }

    async fn stand_by(&self, context: &Context) -> Step<()> {
        forget(self, context.memories.take(self), context).await
    }

    fn forget_deleted(context: &Context) {
        let living: HashSet<_> =
            context.caches.autoscalers.store.state().iter().map(|one| one.uid()).collect();
        context.memories.0.lock().retain(|uid, _| living.contains(uid));
    }
}

fn workloads(autoscaler: &Autoscaler) -> Change {
    Change::Workloads { namespace: namespace(autoscaler).to_owned() }
}

/// Demand goes unobserved from here, so the delay must start again, and no worker stays paused.
async fn forget(autoscaler: &Autoscaler, mut memory: Memory, context: &Context) -> Step<()> {
    context.memories.0.lock().remove(&autoscaler.uid());
    match context.broker(&autoscaler.cluster()) {
        Ok(broker) => memory.drain.hold(Vec::new(), &broker).await,
        Err(_) => Ok(()),
    }
}

async fn look_up(autoscaler: &Autoscaler, known: Option<Target>, context: &Context) -> Step<(Target, Loads)> {
    let (caches, here) = (&context.caches, workloads(autoscaler));
    let autoscalers =
        caches.autoscalers.living_among(&here, |other| other.spec.target_ref == autoscaler.spec.target_ref);
    validate::sole_scaler(autoscaler, autoscalers, &caches.pod_autoscalers.living_among(&here, |_| true))?;
    let target = Target::find(autoscaler, known, context).await?;
    Ok((target, Loads::read(autoscaler, context)?))
}

async fn scale(
    autoscaler: &Autoscaler,
    target: &mut Target,
    loads: &Loads,
    memory: &mut Memory,
    context: &Context,
) -> Step<Verdict> {
    let current = target.scale.replicas;
    let seen = policy::Observation {
        current,
        draining: memory.drain.victims(),
        depths: loads.depths.as_deref().ok(),
        now: Instant::now(),
    };
    let decision = memory.policy.decide(&autoscaler.spec, &seen);
    memory.wanted = Some(decision.replicas);
    let broker = context.broker(&autoscaler.cluster());

    if decision.replicas > current {
        write(autoscaler, target, decision.replicas, &decision, memory, context).await?;
    }
    if let (Ok(broker), true) = (&broker, decision.replicas < current || memory.drain.is_under_way()) {
        let round =
            memory.drain.advance(autoscaler, &target.scale, decision.replicas, loads, broker, context);
        if let Some(shrink) = round.await? {
            if shrink.is_forced {
                let note = "drainTimeout has passed, so workers are stopped with jobs in hand";
                report::event(autoscaler, EventType::Warning, "DrainTimedOut", note, context).await;
            }
            write(autoscaler, target, shrink.replicas, &decision, memory, context).await?;
        }
    }
    if let (Ok(broker), true) = (&broker, memory.early_acks.0 != loads.total.consumers) {
        let consumers = broker.consumers(autoscaler.vhost(), &loads.names).await?;
        let early =
            consumers.into_iter().filter(|consumer| !consumer.ack_required).map(|consumer| consumer.queue);
        memory.early_acks = (loads.total.consumers, early.min());
    }

    let verdict = match (&loads.depths, &memory.drain.obstacle, &memory.early_acks.1) {
        (Err(unknown), ..) => Verdict {
            message: format!("holding {} replicas: {}", target.scale.replicas, unknown.message),
            ..unknown.clone()
        },
        (_, Some(obstacle), _) => {
            Verdict::waiting("Draining", format!("going to {} replicas: {obstacle}", decision.replicas))
        }
        (.., Some(queue)) => Verdict::warning(
            "JobsUnseen",
            format!(
                "a consumer of {queue:?} uses automatic acks, so it looks idle while it works, and may be stopped mid-job"
            ),
        ),
        _ => Verdict::ready("Scaling", format!("{target} follows its queues")),
    };
    Ok(decision.review_in.into_iter().fold(verdict, Verdict::again_in))
}

async fn write(
    autoscaler: &Autoscaler,
    target: &mut Target,
    replicas: i32,
    decision: &Decision,
    memory: &mut Memory,
    context: &Context,
) -> Step<()> {
    let before = target.scale.replicas;
    target.write(replicas).await?;
    memory.policy.note_step(replicas > before, Instant::now());
    let (direction, reason) = if replicas > before { ("up", "ScaledUp") } else { ("down", "ScaledDown") };
    let note = format!("{target} from {before} to {replicas}: {}", decision.reason);
    context.metrics.count_scaling(direction, decision.cause);
    report::event(autoscaler, EventType::Normal, reason, &note, context).await;
    memory.last_decision = Some(note);
    Ok(())
}
