//! How many workers there should be. It does no I/O and reads no clock.
//!
//! `meter` and `demand` turn depths into the workers that are needed, and `delay` keeps them for a while.

mod delay;
mod demand;
mod meter;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use leveret_api::Depth;
use leveret_crds::AutoscalerSpec;

use self::delay::{Delay, Sample};
use self::demand::{Demand, Meters};

/// Depths come ten times a second. The first step is taken at once, and what follows it is gathered.
const STEPS_APART: Duration = Duration::from_millis(500);
/// Rates change while no depth does.
const FADING_REVIEW: Duration = Duration::from_secs(1);

pub struct Observation<'a> {
    /// The target's count, pods that are still starting included.
    pub current: i32,
    /// How many of them get no new job.
    pub draining: i32,
    /// One for each entry of `spec.queues`, if all are known.
    pub depths: Option<&'a [Depth]>,
    pub now: Instant,
}

#[derive(Debug)]
pub struct Decision {
    pub replicas: i32,
    /// What set the count, in one word, and then in full.
    pub cause: &'static str,
    pub reason: String,
    /// When the count may change although no depth does.
    pub review_in: Option<Duration>,
}

/// All that is kept of earlier observations.
#[derive(Default)]
pub struct Policy {
    meters: Meters,
    delay: Delay,
    unknown_since: Option<Instant>,
    /// When, and whether it was up.
    last_step: Option<(Instant, bool)>,
}

impl Policy {
    /// Up at once, and down only as far as the whole delay allows.
    pub fn decide(&mut self, spec: &AutoscalerSpec, seen: &Observation) -> Decision {
        let mut decision = match seen.depths {
            Some(depths) => {
                let loads: Vec<_> = spec.queues.iter().zip(depths.iter().copied()).collect();
                let demand = self.meters.demand(&loads, (seen.current - seen.draining).max(1), seen.now);
                self.follow(spec, seen, demand)
            }
            None => self.hold(spec, seen),
        };
        let bounded = decision.replicas.min(spec.max_replicas).max(spec.min_replicas);
        if bounded != decision.replicas {
            let bound = if bounded < decision.replicas { "maxReplicas" } else { "minReplicas" };
            decision.amend(bounded, bound, format!("{bound} is {bounded}"));
        }
        self.pace(spec, seen, &mut decision);
        decision
    }

    /// The count was written.
    pub fn note_step(&mut self, is_up: bool, now: Instant) {
        self.last_step = Some((now, is_up));
    }

    fn follow(&mut self, spec: &AutoscalerSpec, seen: &Observation, demand: Demand) -> Decision {
        let (delay, now) = (Duration::from(spec.scale_down_delay), seen.now);
        let wanted = seen.current.clamp(demand.needed, demand.tolerated.max(demand.needed));
        self.unknown_since = None;
        let review_in = demand.is_fading.then_some(FADING_REVIEW);
        let mut decision = Decision { replicas: wanted, cause: "demand", reason: demand.reason, review_in };
        let consumers = seen.depths.into_iter().flatten().map(|depth| depth.consumers).sum();
        let sample = Sample { wanted: wanted.min(spec.max_replicas), current: seen.current, consumers, now };
        if let Some((kept, left)) = self.delay.keep(sample, delay) {
            decision.amend(kept, "scaleDownDelay", format!("{kept} were needed within the last {delay:?}"));
            decision.review_within(left);
        }
        decision
    }

    fn hold(&mut self, spec: &AutoscalerSpec, seen: &Observation) -> Decision {
        self.delay.interrupt();
        self.meters.interrupt();
        let unknown_for = seen.now - *self.unknown_since.get_or_insert(seen.now);
        let reason = "the depth is unknown".to_owned();
        let mut decision = Decision { replicas: seen.current, cause: "hold", reason, review_in: None };
        if let Some(fallback) = spec.fallback.as_ref().filter(|fallback| fallback.replicas > seen.current) {
            match Duration::from(fallback.after).saturating_sub(unknown_for) {
                Duration::ZERO => decision.amend(
                    fallback.replicas,
                    "fallback",
                    format!("the fallback is {}", fallback.replicas),
                ),
                left => decision.review_within(left),
            }
        }
        decision
    }

    fn pace(&self, spec: &AutoscalerSpec, seen: &Observation, decision: &mut Decision) {
        let step = decision.replicas - seen.current;
        let limit = spec.step_limit.as_ref();
        // Without a limit, steps down are paced by their drain, which a wait here would call off. A step up
        // waits only behind another: a message that just missed the last worker has waited enough.
        let is_gathering = step > 0 && self.last_step.is_some_and(|(_, was_up)| was_up);
        let apart = limit.map_or(if is_gathering { STEPS_APART } else { Duration::ZERO }, |limit| {
            STEPS_APART.max(limit.every.into())
        });
        let too_soon = self.last_step.map(|(last, _)| apart.saturating_sub(seen.now - last));
        let too_soon = too_soon.filter(|left| !left.is_zero());
        if let Some(left) = too_soon.filter(|_| step != 0) {
            decision.replicas = seen.current;
            decision.review_within(left);
        } else if let Some(limit) = limit.filter(|limit| step.abs() > limit.replicas) {
            decision.amend(
                seen.current + step.signum() * limit.replicas,
                "stepLimit",
                format!("a step is at most {}", limit.replicas),
            );
            decision.review_within(apart);
        }
    }
}

impl Decision {
    fn amend(&mut self, replicas: i32, cause: &'static str, why: String) {
        (self.replicas, self.cause) = (replicas, cause);
        self.reason = format!("{}, and {why}", self.reason);
    }

    fn review_within(&mut self, delay: Duration) {
        self.review_in = Some(self.review_in.map_or(delay, |sooner| sooner.min(delay)));
    }
}
