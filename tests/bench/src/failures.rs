//! What three nodes cost at rest, and what the loss of one costs the clients of the others.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use leveret_perf::Trial;
use rustix::process::Signal;

use crate::deployment::{Broker, Deployment};
use crate::figure::{Figure, Goal, Unit};
use crate::footprint::with_peak_memory;
use crate::throughput::RUNS;
use crate::{Options, rows};

/// Each node leads one of the queues.
const STEADY: &str = "--queue-type quorum --persistent --queues 3 --rate 3000 --seconds 5";
const IDLE_SAMPLE: Duration = Duration::from_secs(10);

/// The longest that any message took from its publish to its delivery, which follows its confirm.
pub fn failover(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let pause = |signal| {
        Deployment::with(broker, &options.data, 3, |deployment| {
            let trial = Trial::declare(&deployment.only(0), &rows::load(STEADY)?)?;
            let report = thread::scope(|scope| {
                let run = scope.spawn(|| trial.run());
                thread::sleep(Duration::from_secs(1));
                deployment.signal(2, signal)?;
                run.join().expect("the load generator panicked")
            })?;
            Ok(report.latency.context("the run measured no latency")?.max.as_secs_f64())
        })
    };
    let figure = |label, signal, goal| {
        let runs = (0..RUNS).map(|_| pause(signal)).collect::<Result<_>>()?;
        Ok(Figure::median(label, Unit::Seconds, runs, goal))
    };
    [
        figure("longest pause after kill -9", Signal::KILL, Goal::AtMost(0.25)),
        figure("after a node falls silent", Signal::STOP, Goal::AtMost(3.0)),
        figure("after SIGTERM", Signal::TERM, Goal::None),
    ]
    .into_iter()
    .collect()
}

/// A node comes back empty beside a backlog, under traffic. The backlog is then drained without its old leader.
pub fn refill(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let backlog =
        rows::load(&format!("--size 256 --persistent --queue-type quorum --messages {}", options.backlog))?;
    Deployment::with(broker, &options.data, 3, |deployment| {
        let waiting = Trial::declare(&deployment.target, &backlog)?.through(deployment.only(1));
        let published = waiting.fill()?;
        let steady = Trial::declare(&deployment.only(0), &rows::load(STEADY)?)?;
        deployment.replace_disk(2)?;
        let (start, newcomer) = (Instant::now(), deployment.only(2));
        let (time, peak) = with_peak_memory(deployment, || {
            thread::scope(|scope| {
                let ready = scope.spawn(|| {
                    while newcomer.connect_idle(0).is_err() && start.elapsed() < newcomer.patience {
                        thread::sleep(Duration::from_millis(50));
                    }
                    start.elapsed()
                });
                while !ready.is_finished() {
                    steady.run()?;
                }
                Ok(ready.join().expect("waiting does not panic"))
            })
        })?;
        deployment.signal(0, Signal::KILL)?;
        waiting.through(newcomer).drain(&published)?;
        Ok(vec![
            Figure::time("until a wiped node has the backlog again", time, Goal::None),
            Figure::size("peak memory of all three nodes meanwhile", peak, Goal::None),
        ])
    })
}

pub fn idle_queues(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let load = rows::load(&format!("--queue-type quorum --queues {}", options.queues))?;
    Deployment::with(broker, &options.data, 3, |deployment| {
        Trial::declare(&deployment.target, &load)?;
        options.settle();
        let before = deployment.processor_times()?;
        thread::sleep(IDLE_SAMPLE);
        let used =
            deployment.processor_times()?.into_iter().zip(before).map(|(after, before)| after - before);
        let percent = 100.0 * used.max().unwrap_or_default().div_duration_f64(IDLE_SAMPLE);
        Ok(vec![
            Figure::new("share of a core on the busiest node", Unit::Percent, percent, Goal::AtMost(5.0)),
            Figure::size("memory of each node", deployment.memory_bytes()? / 3, Goal::None),
        ])
    })
}
