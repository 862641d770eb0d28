//! Measures one queue's arrivals and its workers' pace, from depths alone.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use leveret_api::Depth;

/// The arrival rate is the lower of those over these two spans, so that a burst which is over counts as none.
const RECENT: Duration = Duration::from_secs(5);
const SHORTEST_WINDOW: Duration = Duration::from_secs(30);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// The pace is that of about the last half minute of work, or the last hundred jobs if that is longer.
const PACE_SECONDS: f64 = 30.0;
const PACE_JOBS: f64 = 100.0;

#[derive(Default)]
pub struct Meter {
    last: Option<Moment>,
    /// Messages counted so far. The broker's own total starts again when a queue is made again.
    arrived: u64,
    samples: VecDeque<(Instant, u64)>,
    arrivals_a_second: f64,
    /// While messages waited, so that every worker ran at its full pace.
    saturated: Pace,
    /// At other times. A worker with room for several jobs then looks slower than it can be.
    relaxed: Pace,
}

struct Moment {
    at: Instant,
    depth: Depth,
    busy_workers: f64,
}

#[derive(Default)]
struct Pace {
    worker_seconds: f64,
    jobs: f64,
}

impl Pace {
    fn add(&mut self, workers: f64, seconds: f64, jobs: f64) {
        let kept = if self.jobs > PACE_JOBS && workers > 0.0 { (-seconds / PACE_SECONDS).exp() } else { 1.0 };
        self.worker_seconds = self.worker_seconds * kept + workers * seconds;
        self.jobs = self.jobs * kept + jobs;
    }
}

impl Meter {
    /// `share` is the part of the workers' time that goes to this queue.
    pub fn observe(&mut self, depth: Depth, workers: f64, share: f64, wait: Duration, now: Instant) {
        if let Some(last) = &self.last {
            self.arrived += depth.published.saturating_sub(last.depth.published);
            let jobs = depth.acknowledged.saturating_sub(last.depth.acknowledged) as f64;
            let pace = if last.depth.ready > 0 { &mut self.saturated } else { &mut self.relaxed };
            pace.add(last.busy_workers, (now - last.at).as_secs_f64(), jobs);
        }
        // A pod that is still starting has no consumer, and one without a job is idle.
        let consumers = depth.consumers.max(1) as f64;
        let busy_workers = workers.min(consumers) * (depth.unacked as f64 / consumers).min(1.0) * share;
        self.last = Some(Moment { at: now, depth, busy_workers });

        let window = wait.max(SHORTEST_WINDOW);
        if self.samples.back().is_none_or(|&(at, _)| now - at >= SAMPLE_EVERY) {
            self.samples.push_back((now, self.arrived));
        }
        while self.samples.front().is_some_and(|&(at, _)| now - at > window) {
            self.samples.pop_front();
        }
        let rate = |span: Duration| {
            let first = self.samples.get(self.samples.partition_point(|&(at, _)| now - at > span));
            first.map_or(0.0, |&(_, then)| (self.arrived - then) as f64 / span.as_secs_f64())
        };
        self.arrivals_a_second = rate(RECENT).min(rate(window));
    }

    pub fn interrupt(&mut self) {
        self.last = None;
    }

    pub fn arrivals_a_second(&self) -> f64 {
        self.arrivals_a_second
    }

    /// Zero until messages have had to wait, which alone shows how much a worker can do.
    pub fn seconds_at_full_pace(&self) -> f64 {
        if self.saturated.jobs >= PACE_JOBS / 2.0 { self.seconds_a_job() } else { 0.0 }
    }

    /// One worker's time for one message. Until a job has ended, the time that the first ones have taken so far.
    pub fn seconds_a_job(&self) -> f64 {
        let (saturated, relaxed) = (&self.saturated, &self.relaxed);
        let overall =
            (saturated.worker_seconds + relaxed.worker_seconds) / (saturated.jobs + relaxed.jobs).max(1.0);
        let settled = [saturated, relaxed]
            .into_iter()
            .filter(|pace| pace.jobs >= PACE_JOBS / 2.0 && pace.worker_seconds > 0.0);
        // Old figures from an easier time must not hide that the workers now fall behind.
        let is_behind =
            self.last.as_ref().is_some_and(|last| last.depth.ready > 0) && saturated.jobs >= PACE_JOBS / 2.0;
        let paces = settled.take(if is_behind { 1 } else { 2 }).map(|pace| pace.worker_seconds / pace.jobs);
        paces.reduce(f64::min).unwrap_or(overall)
    }
}
