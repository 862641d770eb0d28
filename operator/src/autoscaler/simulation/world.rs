//! One queue, and pods that take one job at a time and exit at once when stopped.

use std::collections::VecDeque;

use leveret_api::Depth;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// As often as the broker pushes depths.
pub const TICKS_A_SECOND: u32 = 10;
const START_TICKS: u32 = 3 * TICKS_A_SECOND;

pub struct Load {
    pub name: &'static str,
    pub seconds: u32,
    /// Messages a second, at this second.
    pub rate: fn(f64) -> f64,
}

pub trait Scaler {
    /// Whether it stops only idle pods. Otherwise Kubernetes takes the newest.
    const DRAINS: bool;

    fn decide(&mut self, tick: u32, depth: Depth, current: usize, draining: usize) -> usize;
}

#[derive(Default)]
pub struct Outcome {
    /// From a publish to the start of the run that finishes it, in seconds.
    pub p95_wait: f64,
    pub replica_seconds: usize,
    pub interrupted: usize,
    pub reversals: usize,
    /// At each second.
    pub replicas: Vec<usize>,
    pub waiting: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Job {
    published: u32,
    ticks: u32,
}

struct Pod {
    ready_at: u32,
    /// With the tick at which it began.
    job: Option<(Job, u32)>,
}

pub fn run<S: Scaler>(load: &Load, mut scaler: S) -> Outcome {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let (mut queue, mut pods, mut waits) = (VecDeque::<Job>::new(), Vec::<Pod>::new(), Vec::new());
    let (mut outcome, mut depth, mut wanted, mut until_next) = (Outcome::default(), Depth::default(), 0, 1.0);
    for tick in 0..load.seconds * TICKS_A_SECOND {
        until_next -= (load.rate)(f64::from(tick) / f64::from(TICKS_A_SECOND)) / f64::from(TICKS_A_SECOND);
        while until_next <= 0.0 {
            until_next -= (1.0 - random.random::<f64>()).ln();
            // Nine in ten take about a second, and the rest about eleven: two seconds on average.
            let ticks = if random.random_bool(0.9) {
                random.random_range(5..=15)
            } else {
                random.random_range(60..=160)
            };
            queue.push_back(Job { published: tick, ticks });
            depth.published += 1;
        }
        for pod in &mut pods {
            if let Some((job, began)) = pod.job.take_if(|(job, began)| tick - *began >= job.ticks) {
                waits.push(began - job.published);
                depth.acknowledged += 1;
            }
        }
        while pods.len() > wanted {
            let victim =
                if S::DRAINS { pods.iter().rposition(|pod| pod.job.is_none()) } else { Some(pods.len() - 1) };
            let Some(victim) = victim else { break };
            if let Some((job, _)) = pods.remove(victim).job {
                queue.push_front(job);
                outcome.interrupted += 1;
            }
        }
        for pod in pods.iter_mut().filter(|pod| pod.ready_at <= tick && pod.job.is_none()) {
            pod.job = queue.pop_front().map(|job| (job, tick));
        }
        depth.ready = queue.len() as u64;
        depth.unacked = pods.iter().filter(|pod| pod.job.is_some()).count() as u64;
        depth.consumers = pods.iter().filter(|pod| pod.ready_at <= tick).count() as u64;
        wanted = scaler.decide(tick, depth, pods.len(), pods.len().saturating_sub(wanted));
        pods.resize_with(wanted.max(pods.len()), || Pod { ready_at: tick + START_TICKS, job: None });
        if tick.is_multiple_of(TICKS_A_SECOND) {
            outcome.replicas.push(pods.len());
            outcome.waiting.push(queue.len());
        }
    }
    waits.extend(queue.iter().map(|job| load.seconds * TICKS_A_SECOND - job.published));
    waits.sort_unstable();
    Outcome {
        p95_wait: f64::from(waits[waits.len() * 95 / 100]) / f64::from(TICKS_A_SECOND),
        replica_seconds: outcome.replicas.iter().sum(),
        reversals: reversals(&outcome.replicas),
        ..outcome
    }
}

/// How often the count turned from rising to falling, or back.
pub fn reversals(replicas: &[usize]) -> usize {
    let steps = replicas.windows(2).filter(|pair| pair[0] != pair[1]);
    let rises: Vec<_> = steps.map(|pair| pair[0] < pair[1]).collect();
    rises.windows(2).filter(|pair| pair[0] != pair[1]).count()
}
