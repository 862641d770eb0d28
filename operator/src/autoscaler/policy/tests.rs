use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::fixture::parse;

/// A target that does as it is told, on a clock of whole seconds.
struct Workers {
    spec: AutoscalerSpec,
    policy: Policy,
    start: Instant,
    replicas: i32,
}

impl Workers {
    fn at(replicas: i32) -> Self {
        let spec = parse(
            "{clusterRef: {name: shop}, targetRef: {kind: Deployment, name: billing}, maxReplicas: 50, \
             scaleDownDelay: 60s, queues: [{name: billing, messagesPerReplica: 20}]}",
        );
        Self { spec, policy: Policy::default(), start: Instant::now(), replicas }
    }

    fn observe(&mut self, second: u64, depth: Option<Depth>) -> Decision {
        let (depths, now) = (depth.map(|depth| [depth]), self.start + Duration::from_secs(second));
        let seen = Observation {
            current: self.replicas,
            draining: 0,
            depths: depths.as_ref().map(|one| &one[..]),
            now,
        };
        let decision = self.policy.decide(&self.spec, &seen);
        if decision.replicas != self.replicas {
            self.policy.note_step(decision.replicas > self.replicas, now);
        }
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
    assert_eq!((decision.replicas, &*decision.reason), (21, "412 messages in \"billing\" at 20 a replica"));
}

#[test]
fn the_only_worker_is_kept_through_a_long_job() {
    let mut workers = Workers::at(1);
    let in_hand = Some(Depth { unacked: 1, consumers: 1, ..Depth::default() });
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
fn a_burst_that_keeps_growing_is_gathered_into_few_steps() {
    let mut workers = Workers::at(0);
    workers.observe(0, ready(20));
    let gathered = workers.observe(0, ready(400));
    assert_eq!((gathered.replicas, gathered.review_in), (1, Some(STEPS_APART)));
    assert_eq!(workers.observe(1, ready(400)).replicas, 20);
}

#[test]
fn a_message_right_behind_a_step_down_is_answered_at_once() {
    let mut workers = Workers::at(1);
    let seen = [(0, 0), (60, 0), (60, 1)];
    assert_eq!(seen.map(|(second, depth)| workers.observe(second, ready(depth)).replicas), [1, 0, 1]);
}

#[test]
fn the_descent_of_a_backlog_is_not_replayed_and_the_last_worker_gets_the_whole_delay() {
    let mut workers = Workers::at(0);
    let seen = [(0, 200), (10, 100), (20, 60), (30, 0), (69, 0), (70, 0), (89, 0), (90, 0)];
    assert_eq!(
        seen.map(|(second, depth)| workers.observe(second, ready(depth)).replicas),
        [10, 10, 10, 10, 10, 1, 1, 0]
    );
}

#[test]
fn a_smaller_burst_within_the_delay_keeps_its_own_count() {
    let mut workers = Workers::at(0);
    let seen = [(0, 200), (10, 0), (40, 80), (50, 0), (70, 0), (109, 0), (110, 0)];
    assert_eq!(
        seen.map(|(second, depth)| workers.observe(second, ready(depth)).replicas),
        [10, 10, 10, 10, 4, 4, 0]
    );
}

#[test]
fn the_start_of_pods_counts_towards_the_delay_unless_they_are_slow() {
    for (start, stop) in [(10, 61), (40, 101)] {
        let mut workers = Workers::at(0);
        let served = |ready| Some(Depth { ready, consumers: 10, ..Depth::default() });
        let seen = [(0, ready(200)), (start, served(200)), (start + 1, served(20)), (stop - 1, served(20))];
        assert_eq!(seen.map(|(second, depth)| workers.observe(second, depth).replicas), [10; 4]);
        assert_eq!(workers.observe(stop, served(20)).replicas, 1);
    }
}

#[test]
fn a_step_limit_paces_both_directions() {
    let mut workers = Workers::at(0);
    workers.spec.step_limit = Some(parse("{replicas: 4, every: 10s}"));
    let seen = [(0, 200), (9, 200), (10, 200), (20, 200), (21, 0), (81, 0), (90, 0), (91, 0)];
    assert_eq!(
        seen.map(|(second, depth)| workers.observe(second, ready(depth)).replicas),
        [4, 4, 8, 10, 10, 6, 6, 2]
    );
}

#[test]
fn a_fallback_raises_the_count_after_its_time_and_never_lowers_it() {
    for (start, expected) in [(0, [0, 0, 3]), (7, [7, 7, 7])] {
        let mut workers = Workers::at(start);
        workers.spec.fallback = Some(parse("{replicas: 3, after: 30s}"));
        assert_eq!([0, 29, 30].map(|second| workers.observe(second, None).replicas), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_count_covers_the_need_and_falls_only_once_it_was_too_high_for_the_whole_delay(
        steps in prop::collection::vec((1..90_u64, 0..1500_u64), 1..60),
    ) {
        let mut workers = Workers::at(0);
        let mut wanted_each_second = vec![0];
        for (pause, messages) in steps {
            let standing = *wanted_each_second.last().unwrap();
            wanted_each_second.extend((1..pause).map(|_| standing));
            wanted_each_second.push(messages.div_ceil(20).min(50) as i32);
            let before = workers.replicas;
            let count = workers.observe(wanted_each_second.len() as u64, ready(messages)).replicas;
            let recent = &wanted_each_second[wanted_each_second.len().saturating_sub(61)..];
            let most = *recent.iter().max().unwrap();
            let rises = recent.windows(2).filter(|pair| pair[0] < pair[1]).map(|pair| pair[1]);
            let least = rises.chain(recent.last().copied()).max().unwrap().max(most.min(1));
            prop_assert!((least..=most).contains(&count), "{count} for {recent:?}");
            prop_assert!(count >= before || most < before, "{before} to {count} for {recent:?}");
        }
    }
}
