//! How many workers the queues call for, before any bound or delay. It does no I/O and reads no clock.

use std::time::{Duration, Instant};

use leveret_api::Depth;
use leveret_crds::ScaledQueue;

use super::meter::Meter;

/// Shares of a worker are added in parts this fine: one message is more than none at any allowed ratio.
const PARTS_PER_REPLICA: u128 = 1 << 40;
/// Workers that exactly match the arrivals would never clear what chance piles up.
const HEADROOM: f64 = 1.1;
/// Measured rates wander, so workers go only when there are this many times more than are needed.
const SLACK: f64 = 1.4;

#[derive(Default)]
pub struct Demand {
    pub needed: i32,
    /// The most that are not yet too many.
    pub tolerated: i32,
    pub reason: String,
    /// It will change with time alone.
    pub is_fading: bool,
}

/// Workers, in parts.
#[derive(Default)]
struct Shares {
    least: u128,
    /// With headroom.
    ample: u128,
    most: u128,
}

/// A meter for each entry of `spec.queues`.
#[derive(Default)]
pub struct Meters(Vec<(ScaledQueue, Meter)>);

impl Meters {
    /// `workers` is how many pods there are that may take jobs, whether or not they have started.
    pub fn demand(&mut self, loads: &[(&ScaledQueue, Depth)], workers: i32, now: Instant) -> Demand {
        if !self.0.iter().map(|(queue, _)| queue).eq(loads.iter().map(|(queue, _)| *queue)) {
            self.0 = loads.iter().map(|&(queue, _)| (queue.clone(), Meter::default())).collect();
        }
        let all_unacked: u64 = loads.iter().map(|(_, depth)| depth.unacked).sum();
        let (mut sum, mut reasons, mut is_fading) = (Shares::default(), Vec::new(), false);
        for (&(queue, depth), (_, meter)) in loads.iter().zip(&mut self.0) {
            // An unacked message is a job in hand, and keeps its worker.
            let messages = u128::from(depth.ready) + u128::from(depth.unacked);
            let place = format!(
                "{messages} messages in {:?}",
                queue.name.as_deref().or(queue.pattern.as_deref()).unwrap_or_default()
            );
            let wait = queue.target_wait.map(Duration::from);
            // Workers that serve several queues divide their time as their jobs in hand do.
            let share = depth.unacked as f64 / all_unacked.max(1) as f64;
            meter.observe(depth, f64::from(workers), share, wait.unwrap_or_default(), now);
            let parts = |replicas: f64| (replicas * PARTS_PER_REPLICA as f64) as u128;
            if let Some(wait) = wait {
                let (for_backlog, for_flow, reason) = for_wait(meter, depth, wait);
                let replicas = for_backlog.max(for_flow * HEADROOM);
                sum.least += parts(for_backlog.max(for_flow));
                sum.ample += parts(replicas);
                sum.most += parts(replicas * SLACK);
                reasons.push(format!("{place}{reason}"));
                is_fading |= replicas > 0.0;
            } else {
                let ratio = queue.messages_per_replica.unwrap_or(1).max(1);
                let by_depth = messages * PARTS_PER_REPLICA / u128::from(ratio.unsigned_abs());
                // Workers that keep up leave a short queue, and would go only to be called back by a long one.
                let (arrivals, seconds) = (meter.arrivals_a_second(), meter.seconds_at_full_pace());
                let by_flow = parts(arrivals * seconds * HEADROOM * SLACK);
                sum.least += by_depth;
                sum.ample += by_depth;
                sum.most += by_depth.max(by_flow);
                let flow = (by_flow > by_depth)
                    .then(|| format!(", and {arrivals:.1} more a second at {seconds:.2} s each"));
                reasons.push(format!("{place} at {ratio} a replica{}", flow.unwrap_or_default()));
                is_fading |= by_flow > 0;
            }
        }
        let whole = |parts: u128| parts.div_ceil(PARTS_PER_REPLICA).try_into().unwrap_or(i32::MAX);
        // Headroom alone starts no worker, or the count would follow every wobble of the measured rates.
        let needed = whole(if whole(sum.least) > workers { sum.ample } else { sum.least });
        Demand { needed, tolerated: whole(sum.most), reason: reasons.join(", "), is_fading }
    }

    /// What happens while the depth is unknown must not be taken for one long moment.
    pub fn interrupt(&mut self) {
        self.0.iter_mut().for_each(|(_, meter)| meter.interrupt());
    }
}

/// The workers that reach the last waiting message within `wait`, and those that keep up with the arrivals.
fn for_wait(meter: &Meter, depth: Depth, wait: Duration) -> (f64, f64, String) {
    let (seconds, arrivals) = (meter.seconds_a_job(), meter.arrivals_a_second());
    let (ready, unacked) = (depth.ready as f64, depth.unacked as f64);
    let for_backlog = (ready * seconds / wait.as_secs_f64()).min(ready + unacked);
    // With no pace measured yet, one worker measures it.
    let at_least = if ready + unacked > 0.0 { 0.001 } else { 0.0 };
    let reason =
        format!(" and {arrivals:.1} more a second, at {seconds:.2} s each, to wait at most {wait:?}");
    (for_backlog.max(at_least), arrivals * seconds, reason)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::parse;

    fn needed(loads: &[(&str, u64)]) -> i32 {
        let queues: Vec<ScaledQueue> = loads.iter().map(|(queue, _)| parse(queue)).collect();
        let depths = loads.iter().map(|&(_, ready)| Depth { ready, ..Depth::default() });
        Meters::default().demand(&queues.iter().zip(depths).collect::<Vec<_>>(), 0, Instant::now()).needed
    }

    #[test]
    fn queues_share_workers() {
        let two = |first, second| {
            needed(&[("messagesPerReplica: 3", first), ("messagesPerReplica: 1000000000", second)])
        };
        assert_eq!([two(0, 0), two(0, 1), two(2, 1), two(3, 0), two(3, 1)], [0, 1, 1, 1, 2]);
    }

    #[test]
    fn before_any_pace_is_known_one_worker_starts_to_measure_it() {
        assert_eq!([0, 5000].map(|ready| needed(&[("targetWait: 30s", ready)])), [0, 1]);
    }

    #[test]
    fn a_flow_keeps_workers_beyond_the_ratio_only_once_messages_have_had_to_wait_for_them() {
        // Ten workers, each of which finishes a job a second.
        let tolerated = |ready_at_first| {
            let (queue, mut meters, start) =
                (parse("messagesPerReplica: 100"), Meters::default(), Instant::now());
            let demands = (0..60).map(|second| {
                let (ready, done) = (if second < 20 { ready_at_first } else { 0 }, 10 * second);
                let depth = Depth { ready, unacked: 10, consumers: 10, published: done, acknowledged: done };
                meters.demand(&[(&queue, depth)], 10, start + Duration::from_secs(second))
            });
            demands.last().map(|demand| (demand.needed, demand.tolerated))
        };
        assert_eq!([0, 50].map(tolerated), [Some((1, 1)), Some((1, 16))]);
    }

    #[test]
    fn pods_that_are_still_starting_neither_slow_the_measured_pace_nor_call_for_more() {
        let (queue, mut meters, start) = (parse("targetWait: 10s"), Meters::default(), Instant::now());
        // Two of twenty pods have started, and each finishes a job a second.
        let mut after = |second: u64| {
            let depth = Depth {
                ready: 200 - 2 * second,
                unacked: 2,
                consumers: 2,
                published: 202,
                acknowledged: 2 * second,
            };
            meters.demand(&[(&queue, depth)], 20, start + Duration::from_secs(second)).needed
        };
        assert_eq!([0, 1, 2, 3, 4].map(&mut after), [1, 20, 20, 20, 20]);
    }
}
