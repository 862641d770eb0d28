//! Scaling in: pause the chosen workers, wait for their acks, steer Kubernetes to them, and only then shrink.
//!
//! Each round starts from the pods and consumers as they are. A pause is a lease, so whatever is forgotten
//! here, by a crash too, undoes itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use leveret_api::Client;
use leveret_crds::Autoscaler;

use super::loads::Loads;
use super::target::Scale;
use super::victims::{self, Order, Scene};
use super::workers::Workers;
use crate::change::Placed;
use crate::context::Context;
use crate::verdict::Step;

/// Long enough for Kubernetes to stop a pod after the operator died right behind its write.
const LEASE: Duration = Duration::from_secs(15);
/// A ReplicaSet's controller hears of pods and of its count by separate watches: the marks need a head start.
const MARK_LEAD: Duration = Duration::from_millis(500);
/// How long Kubernetes may take to stop the pods that a write has made too many.
const TAKES_EFFECT: Duration = Duration::from_secs(10);
const ROUNDS_APART: Duration = Duration::from_millis(200);
const SLOW_ROUNDS_APART: Duration = Duration::from_secs(1);
/// A drain that takes longer shows in the conditions.
const LONG: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Drain {
    paused: Vec<String>,
    /// Since when each has been chosen.
    victims: HashMap<String, Instant>,
    marked_at: Option<Instant>,
    shrunk_at: Option<Instant>,
    last_round: Option<Instant>,
    /// What a long drain waits for.
    pub obstacle: Option<String>,
}

/// The count that can be written now, and whether jobs will be cut short by it.
pub struct Shrink {
    pub replicas: i32,
    pub is_forced: bool,
}

impl Drain {
    pub fn is_under_way(&self) -> bool {
        !self.paused.is_empty() || !self.victims.is_empty()
    }

    /// How many pods get no new job.
    pub fn victims(&self) -> i32 {
        self.victims.len() as i32
    }

    pub fn review_in(&self) -> Option<Duration> {
        self.is_under_way().then_some(if self.obstacle.is_some() { SLOW_ROUNDS_APART } else { ROUNDS_APART })
    }

    /// One round towards `wanted` workers. With as many wanted as there are, it lets everyone resume.
    pub async fn advance(
        &mut self,
        autoscaler: &Autoscaler,
        scale: &Scale,
        wanted: i32,
        loads: &Loads,
        broker: &Client,
        context: &Context,
    ) -> Step<Option<Shrink>> {
        let now = Instant::now();
        let is_called_off = wanted >= scale.replicas && !self.victims.is_empty();
        if !is_called_off
            && self.last_round.zip(self.review_in()).is_some_and(|(last, apart)| now - last < apart)
        {
            return Ok(None);
        }
        self.last_round = Some(now);
        // Renewed before the list is read, so that a pause which it shows outlasts this round.
        self.hold(self.paused.clone(), broker).await?;
        let api = context.api::<Pod>(autoscaler);
        let workers = Workers::list(&api, &context.api(autoscaler), scale).await?;
        let consumers = broker.consumers(autoscaler.vhost(), &loads.names).await?;
        let listed_jobs = consumers.iter().map(|consumer| consumer.unacked).sum();
        let has_hidden_work =
            loads.total.consumers > consumers.len() as u64 || loads.total.unacked > listed_jobs;
        let scene =
            Scene { workers: &workers.all, consumers: &consumers, order: workers.order, has_hidden_work };
        // Right after a shrink, pods beyond the count are about to go. Later they are a rollout's, and must work.
        // A StatefulSet has none of those, and stops no pod for as long as a lower one is unready.
        let is_shrinking = wanted < scale.replicas
            || matches!(workers.order, Order::Ordinal { .. })
            || self.shrunk_at.is_some_and(|at| now - at < TAKES_EFFECT);
        let choice =
            victims::choose(&scene, if is_shrinking { wanted.unsigned_abs() as usize } else { usize::MAX });
        if choice.pause != self.paused {
            self.hold(choice.pause, broker).await?;
        }

        self.victims = choice
            .victims
            .iter()
            .map(|name| (name.clone(), *self.victims.get(name).unwrap_or(&now)))
            .collect();
        let waited = |name: &String| now - self.victims[name];
        let timeout = autoscaler.spec.drain_timeout.map(Duration::from);
        let waiting = &choice.victims[choice.drained..];
        let overdue =
            waiting.iter().take_while(|name| timeout.is_some_and(|timeout| waited(name) >= timeout)).count();
        self.obstacle = choice.obstacle.filter(|_| waiting.first().is_some_and(|name| waited(name) >= LONG));

        let (going, held) = choice.victims.split_at(choice.drained + overdue);
        let staying = (workers.living() - going.len()) as i32;
        if staying > 0 && workers.mark(going, &api).await? {
            self.marked_at = Some(Instant::now());
        }
        let is_steered = self.marked_at.is_none_or(|at| at.elapsed() >= MARK_LEAD);
        let replicas = workers.order.floor(held, staying).map_or(scale.replicas, |floor| floor.max(wanted));
        if replicas >= scale.replicas || !is_steered {
            return Ok(None);
        }
        self.shrunk_at = Some(now);
        Ok(Some(Shrink { replicas, is_forced: overdue > 0 }))
    }

    /// Makes these the paused consumers.
    pub async fn hold(&mut self, pause: Vec<String>, broker: &Client) -> Step<()> {
        let resume: Vec<_> =
            self.paused.iter().filter(|id| pause.binary_search(id).is_err()).cloned().collect();
        if !resume.is_empty() {
            broker.resume_consumers(&resume).await?;
        }
        self.paused = pause;
        if !self.paused.is_empty() {
            broker.pause_consumers(&self.paused, LEASE).await?;
        }
        Ok(())
    }
}
