//! The real policy against a model of KEDA, on a model of a queue and its pods.
//!
//! `docs/autoscaler-model.md` and its plot are this test's output. `UPDATE_DOCS=1` writes them again.

mod keda;
mod page;
mod world;

use std::f64::consts::TAU;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use leveret_api::Depth;
use leveret_crds::AutoscalerSpec;

use self::keda::Keda;
use self::world::{Load, Outcome, Scaler, TICKS_A_SECOND};
use super::policy::{Observation, Policy};
use crate::fixture::parse;

const MAX_REPLICAS: usize = 50;
const MESSAGES_PER_REPLICA: u64 = 5;
const DELAY_SECONDS: u32 = 30;

const LOADS: [Load; 4] = [
    Load {
        name: "Bursts",
        seconds: 3600,
        rate: |second| if (second + 390.0) % 457.0 < 1.0 { 200.0 } else { 0.0 },
    },
    Load {
        name: "Ramps",
        seconds: 2400,
        rate: |second| 18.0 * (second % 800.0 / 600.0) * f64::from(second % 800.0 < 600.0),
    },
    Load { name: "Daily wave", seconds: 7200, rate: |second| 9.0 - 8.5 * (TAU * second / 7200.0).cos() },
    Load { name: "Steady", seconds: 3600, rate: |_| 8.0 },
];

const SCALERS: [&str; 4] =
    ["KEDA, default", "KEDA, tuned", "Leveret, messagesPerReplica", "Leveret, targetWait"];

struct Leveret {
    spec: AutoscalerSpec,
    policy: Policy,
    start: Instant,
}

impl Leveret {
    fn new(goal: &str) -> Self {
        let spec = parse(&format!(
            "{{clusterRef: {{name: c}}, targetRef: {{kind: Deployment, name: w}}, maxReplicas: {MAX_REPLICAS}, \
               scaleDownDelay: {DELAY_SECONDS}s, queues: [{{name: q, {goal}}}]}}"
        ));
        Self { spec, policy: Policy::default(), start: Instant::now() }
    }
}

impl Scaler for Leveret {
    const DRAINS: bool = true;

    fn decide(&mut self, tick: u32, depth: Depth, current: usize, draining: usize) -> usize {
        let now = self.start + Duration::from_secs(tick.into()) / TICKS_A_SECOND;
        let seen =
            Observation { current: current as i32, draining: draining as i32, depths: Some(&[depth]), now };
        let replicas = self.policy.decide(&self.spec, &seen).replicas as usize;
        if replicas > current {
            self.policy.note_step(true, now);
        }
        replicas
    }
}

/// For each load, the outcome of each scaler.
static OUTCOMES: LazyLock<[[Outcome; 4]; 4]> = LazyLock::new(|| {
    LOADS.map(|load| {
        [
            world::run(&load, Keda::by_default()),
            world::run(&load, Keda::tuned()),
            world::run(&load, Leveret::new(&format!("messagesPerReplica: {MESSAGES_PER_REPLICA}"))),
            world::run(&load, Leveret::new("targetWait: 5s")),
        ]
    })
});

#[test]
fn bursts_wait_half_as_long_as_under_the_tuned_model_at_no_more_cost() {
    let [_, tuned, ours, _] = &OUTCOMES[0];
    assert!(ours.p95_wait <= tuned.p95_wait / 2.0, "{} against {}", ours.p95_wait, tuned.p95_wait);
    assert!(ours.replica_seconds <= tuned.replica_seconds, "{}", ours.replica_seconds);
}

#[test]
fn a_steady_load_does_not_flap_under_either_goal() {
    let [.., by_depth, by_wait] = &OUTCOMES[3];
    assert_eq!([by_depth, by_wait].map(|outcome| world::reversals(&outcome.replicas[60..])), [0, 0]);
}

#[test]
fn a_steady_load_keeps_its_workers_and_its_target_wait() {
    let steady = &OUTCOMES[3][3];
    let settled = &steady.replicas[300..];
    assert!(steady.p95_wait <= 5.0, "{}", steady.p95_wait);
    assert!(settled.iter().all(|replicas| (16..=25).contains(replicas)), "{settled:?}");
}

#[test]
fn the_docs_show_what_the_simulation_gives() {
    for (file, text) in
        [("autoscaler-model.md", page::table(&OUTCOMES)), ("autoscaler-model.svg", page::plot(&OUTCOMES[0]))]
    {
        let path = format!("{}/../docs/{file}", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == text,
            "docs/{file} is out of date: test with UPDATE_DOCS=1"
        );
    }
}
