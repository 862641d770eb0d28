//! How many workers there should be. It does no I/O and reads no clock.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use leveret_api::Depth;
use leveret_crds::{AutoscalerSpec, ScaledQueue};

/// Shares of a worker are added in parts this fine: one message is more than none at any allowed ratio.
const PARTS_PER_REPLICA: u128 = 1 << 40;

/// The workers that the queues call for, before any bound or delay.
pub struct Demand {
    replicas: i32,
    reason: String,
}

impl Demand {
    pub fn of(loads: &[(&ScaledQueue, Depth)]) -> Self {
        let mut parts = 0;
        let mut reasons = Vec::new();
        for (ScaledQueue { name, messages_per_replica }, depth) in loads {
            // An unacked message is a job in hand, and keeps its worker.
            let messages = u128::from(depth.ready) + u128::from(depth.unacked);
            parts += messages * PARTS_PER_REPLICA / u128::from(messages_per_replica.unsigned_abs().max(1));
            reasons.push(format!("{messages} messages in {name:?} at {messages_per_replica} a replica"));
        }
        Self {
            replicas: parts.div_ceil(PARTS_PER_REPLICA).try_into().unwrap_or(i32::MAX),
            reason: reasons.join(", "),
        }
    }
}

#[derive(Debug)]
pub struct Decision {
    pub replicas: i32,
    pub reason: String,
    /// When the count may fall although no depth changes.
    pub review_in: Option<Duration>,
}

/// The counts that were wanted within the last `scaleDownDelay`.
#[derive(Default)]
pub struct History {
    /// Wanted from the previous observation until this one: depths come only when they change.
    standing: Option<i32>,
    /// Counts and when each was last wanted, highest and oldest first. No count appears twice.
    peaks: VecDeque<(i32, Instant)>,
}

impl History {
    /// Up at once, down only as far as the whole delay allows. With no `demand`, the count is held.
    pub fn decide(
        &mut self,
        spec: &AutoscalerSpec,
        current: i32,
        demand: Option<&Demand>,
        now: Instant,
    ) -> Decision {
        let bound = |replicas: i32| replicas.max(spec.min_replicas).min(spec.max_replicas);
        let delay = Duration::from(spec.scale_down_delay);
        // For all that is known, the present count was needed while demand was not.
        let ended = self.standing.unwrap_or(current);
        self.standing = demand.map(|demand| bound(demand.replicas));
        self.peaks.retain(|&(replicas, _)| replicas > ended);
        self.peaks.push_back((ended, now));
        self.peaks.retain(|&(_, until)| now.duration_since(until) < delay);

        let wanted = self.standing.unwrap_or(bound(current));
        let peak = self.peaks.front().filter(|_| demand.is_some());
        let replicas = bound(peak.map_or(wanted, |&(peak, _)| peak.min(current).max(wanted)));
        let seen = demand.map_or("the depth is unknown", |demand| &demand.reason);
        let unbounded = demand.map_or(current, |demand| demand.replicas);
        let reason = if replicas == unbounded {
            seen.to_owned()
        } else if replicas == spec.max_replicas {
            format!("{seen}, and maxReplicas is {replicas}")
        } else if replicas == spec.min_replicas {
            format!("{seen}, and minReplicas is {replicas}")
        } else {
            format!("{seen}, and {replicas} were needed within the last {delay:?}")
        };
        let review_in =
            peak.filter(|_| replicas > wanted).map(|&(_, until)| delay - now.duration_since(until));
        Decision { replicas, reason, review_in }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::fixture::parse;

    /// A target that does as it is told, on a clock of whole seconds.
    struct Workers {
        spec: AutoscalerSpec,
        history: History,
        start: Instant,
        replicas: i32,
    }

    impl Workers {
        fn at(replicas: i32) -> Self {
            let spec = parse(
                "{clusterRef: {name: shop}, targetRef: {kind: Deployment, name: billing}, maxReplicas: 50, \
                 scaleDownDelay: 60s, queues: [{name: billing, messagesPerReplica: 20}]}",
            );
            Self { spec, history: History::default(), start: Instant::now(), replicas }
        }

        fn observe(&mut self, second: u64, depth: Option<Depth>) -> Decision {
            let demand = depth.map(|depth| Demand::of(&[(&self.spec.queues[0], depth)]));
            let now = self.start + Duration::from_secs(second);
            let decision = self.history.decide(&self.spec, self.replicas, demand.as_ref(), now);
            self.replicas = decision.replicas;
            decision
        }
    }

    fn ready(ready: u64) -> Option<Depth> {
        Some(Depth { ready, ..Depth::default() })
    }

    #[test]
    fn a_burst_goes_from_zero_to_the_needed_count_in_one_step() {
        let decision = Workers::at(0).observe(0, ready(412));
        assert_eq!(
            (decision.replicas, &*decision.reason),
            (21, "412 messages in \"billing\" at 20 a replica")
        );
    }

    #[test]
    fn the_only_worker_is_kept_through_a_long_job() {
        let mut workers = Workers::at(1);
        let in_hand = Some(Depth { ready: 0, unacked: 1, consumers: 1 });
        assert_eq!([0, 3600].map(|second| workers.observe(second, in_hand).replicas), [1, 1]);
    }

    #[test]
    fn the_delay_runs_from_when_demand_fell_and_not_from_when_it_was_last_reported() {
        let mut workers = Workers::at(0);
        workers.observe(0, ready(100));
        let fallen = workers.observe(600, ready(0));
        assert_eq!((fallen.replicas, fallen.review_in), (5, Some(Duration::from_secs(60))));
        assert_eq!(workers.observe(659, ready(0)).replicas, 5);
        let idle = workers.observe(660, ready(0));
        assert_eq!((idle.replicas, idle.review_in), (0, None));
    }

    #[test]
    fn an_unknown_depth_holds_the_count_and_starts_the_delay_again() {
        let mut workers = Workers::at(7);
        let seen = [(0, None), (600, None), (700, ready(0)), (759, ready(0)), (760, ready(0))];
        assert_eq!(seen.map(|(second, depth)| workers.observe(second, depth).replicas), [7, 7, 7, 7, 0]);
    }

    #[test]
    fn a_restarted_operator_waits_the_whole_delay() {
        assert_eq!(Workers::at(7).observe(0, ready(0)).replicas, 7);
    }

    #[test]
    fn bounds_hold_at_once_whatever_is_known() {
        let mut workers = Workers::at(0);
        workers.spec.min_replicas = 2;
        assert_eq!(workers.observe(0, None).reason, "the depth is unknown, and minReplicas is 2");
        assert_eq!(workers.observe(1, ready(u64::MAX)).replicas, 50);
        workers.spec.max_replicas = 10;
        assert_eq!(workers.observe(2, ready(0)).replicas, 10);
    }

    #[test]
    fn queues_share_workers() {
        let queue = |messages_per_replica| ScaledQueue { name: "q".into(), messages_per_replica };
        let needed = |first, second| {
            Demand::of(&[(&queue(3), ready(first).unwrap()), (&queue(1_000_000_000), ready(second).unwrap())])
                .replicas
        };
        assert_eq!([needed(0, 0), needed(0, 1), needed(2, 1), needed(3, 0), needed(3, 1)], [0, 1, 1, 1, 2]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_count_is_the_most_that_was_wanted_within_the_delay(
            steps in prop::collection::vec((1..90_u64, 0..1500_u64), 1..60),
        ) {
            let mut workers = Workers::at(0);
            let mut wanted_each_second = vec![0];
            for (pause, messages) in steps {
                let standing = *wanted_each_second.last().unwrap();
                wanted_each_second.extend((1..pause).map(|_| standing));
                wanted_each_second.push(messages.div_ceil(20).min(50) as i32);
                let decision = workers.observe(wanted_each_second.len() as u64, ready(messages));
                prop_assert_eq!(Some(&decision.replicas), wanted_each_second.iter().rev().take(61).max());
                prop_assert!(workers.history.peaks.len() <= 51);
            }
        }
    }
}
