//! The Autoscaler: `policy` turns the depths that the broker pushes into a count, and `target` writes it.

mod policy;
mod target;
mod validate;

use std::collections::HashMap;
use std::time::Instant;

use kube::ResourceExt;
use kube::runtime::events::EventType;
use leveret_crds::{Autoscaler, AutoscalerStatus, Placement, Progress};
use parking_lot::Mutex;

use self::policy::{Demand, History};
use self::target::{Scale, Target};
use crate::cache::{Cache, Caches};
use crate::change::{Change, ClusterKey, ObjectKey, Placed, namespace};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::link::Reading;
use crate::report;
use crate::verdict::{Step, Verdict};

/// What each Autoscaler carries from one pass to the next, by UID. Losing it only delays a scale-down.
#[derive(Default)]
pub struct Memories(Mutex<HashMap<Option<String>, Memory>>);

#[derive(Default)]
struct Memory {
    history: History,
    scale: Option<Scale>,
    last_decision: Option<String>,
}

impl Placed for Autoscaler {
    fn placement(&self) -> &Placement {
        &self.spec.placement
    }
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
        Some(Change::Workloads { namespace: namespace(self).to_owned() })
    }

    fn is_concerned(&self, change: &Change) -> bool {
        match change {
            Change::Cluster(cluster) => cluster.holds(self),
            Change::Queue(key) | Change::Depth(key) => {
                self.spec.queues.iter().any(|queue| key.is(self, &queue.name))
            }
            Change::Workloads { namespace: changed } => changed == namespace(self),
            _ => false,
        }
    }

    async fn reconcile(&mut self, context: &Context) -> Step<Verdict> {
        if self.metadata.deletion_timestamp.is_some() {
            return Ok(Verdict::waiting("Deleting", "the target keeps its count"));
        }
        let mut memory = context.memories.0.lock().remove(&self.uid()).unwrap_or_default();
        let verdict = scale(self, &mut memory, context).await;
        context.memories.0.lock().insert(self.uid(), memory);
        verdict
    }

    fn forget_deleted(context: &Context) {
        let living: Vec<_> = context.caches.autoscalers.store.state().iter().map(|one| one.uid()).collect();
        context.memories.0.lock().retain(|uid, _| living.contains(uid));
    }
}

async fn scale(autoscaler: &mut Autoscaler, memory: &mut Memory, context: &Context) -> Step<Verdict> {
    let (target, scale) = look_up(autoscaler, memory.scale.take(), context).await.inspect_err(|_| {
        // Demand goes unobserved meanwhile, so the delay must start again.
        memory.history = History::default();
        autoscaler.status_or_default().replicas = None;
    })?;
    let demand = demand(autoscaler, context);
    let decision =
        memory.history.decide(&autoscaler.spec, scale.replicas, demand.as_ref().ok(), Instant::now());

    if decision.replicas == scale.replicas {
        memory.scale = Some(scale);
    } else {
        memory.scale = Some(target.write(decision.replicas).await?);
        let is_up = decision.replicas > scale.replicas;
        let (direction, reason) = if is_up { ("up", "ScaledUp") } else { ("down", "ScaledDown") };
        let note = format!("{target} from {} to {}: {}", scale.replicas, decision.replicas, decision.reason);
        context.metrics.count_scaling(direction);
        report::event(autoscaler, EventType::Normal, reason, &note, context).await;
        memory.last_decision = Some(note);
    }

    // The depth stays out of the status, which would otherwise be written with every message.
    let status = autoscaler.status_or_default();
    status.replicas = Some(decision.replicas);
    status.last_decision = memory.last_decision.clone().or(status.last_decision.take());
    demand.map_err(|unknown| Verdict {
        message: format!("holding {} replicas: {}", decision.replicas, unknown.message),
        ..unknown
    })?;
    Ok(Verdict {
        again_in: decision.review_in,
        ..Verdict::ready("Scaling", format!("{target} follows its queues"))
    })
}

async fn look_up(autoscaler: &Autoscaler, known: Option<Scale>, context: &Context) -> Step<(Target, Scale)> {
    let (caches, here) = (&context.caches, namespace(autoscaler));
    let autoscalers = caches.autoscalers.living(|other| namespace(other) == here);
    validate::sole_scaler(
        autoscaler,
        autoscalers,
        &caches.pod_autoscalers.living(|other| namespace(other) == here),
    )?;
    let target = Target::find(autoscaler, context)?;
    let scale = target.read(known).await?;
    Ok((target, scale))
}

/// The demand of all the queues, or why it is unknown.
fn demand(autoscaler: &Autoscaler, context: &Context) -> Step<Demand> {
    context.broker(&autoscaler.cluster())?;
    let loads = autoscaler.spec.queues.iter().map(|queue| {
        let name = &queue.name;
        match context.links.reading(&ObjectKey::of(autoscaler, name)) {
            Reading::Known(depth) => Ok((queue, depth)),
            Reading::Unknown => {
                Err(Verdict::waiting("DepthUnknown", format!("the depth of queue {name:?} is unknown")))
            }
            Reading::NoSuchQueue => {
                Err(Verdict::waiting("QueueNotFound", format!("the broker has no queue {name:?}")))
            }
        }
    });
    Ok(Demand::of(&loads.collect::<Step<Vec<_>>>()?))
}
