//! Memory, disk and start times of one node. Memory is anonymous resident memory.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use leveret_perf::Trial;

use crate::deployment::{Broker, Deployment};
use crate::figure::{Figure, Goal, Unit};
use crate::throughput::RUNS;
use crate::{Options, rows};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
const BACKLOG_MEMORY: Goal = Goal::AtMost(32.0);

pub fn idle(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let (mut starts, mut memory) = (Vec::new(), 0);
    for run in 1..=RUNS {
        Deployment::with(broker, &options.data, 1, |deployment| {
            starts.push(deployment.start_time.as_secs_f64());
            if run == RUNS {
                memory = settled_memory(deployment, options)?;
            }
            Ok(())
        })?;
    }
    Ok(vec![
        Figure::size("memory", memory, Goal::AtMost(8.0)),
        Figure::median("start on an empty folder", Unit::Seconds, starts, Goal::Ratio(20.0)),
    ])
}

pub fn connections(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    Deployment::with(broker, &options.data, 1, |deployment| {
        let sockets = (0..5000).map(|index| deployment.target.connect_idle(index));
        let sockets = sockets.collect::<Result<Vec<_>>>()?;
        let memory = settled_memory(deployment, options)?;
        for socket in sockets {
            socket.set_nonblocking(true)?;
            let is_quiet = socket.peek(&mut [0]).is_err_and(|e| e.kind() == std::io::ErrorKind::WouldBlock);
            ensure!(is_quiet, "the broker did not keep every connection open");
        }
        Ok(vec![Figure::size("memory with 5,000, a channel each", memory, Goal::AtMost(100.0))])
    })
}

pub fn queues(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    Deployment::with(broker, &options.data, 1, |deployment| {
        Trial::declare(&deployment.target, &rows::load("--queues 2000 --queue-type quorum")?)?;
        let memory = settled_memory(deployment, options)?;
        Ok(vec![Figure::size("memory with 2,000 quorum queues", memory, Goal::AtMost(48.0))])
    })
}

/// Fills the queues with confirmed messages, kills the broker, starts it again, and drains and checks them.
pub fn backlog(broker: &Broker, options: &Options, load: &str, restart: Goal) -> Result<Vec<Figure>> {
    let count = options.backlog;
    let load = rows::load(&format!("--size 256 --persistent --messages {count} {load}"))?;
    Deployment::with(broker, &options.data, 1, |deployment| {
        let trial = Trial::declare(&deployment.target, &load)?;
        let (published, filling) = with_peak_memory(deployment, || trial.fill())?;
        let (settled, full) = (settled_memory(deployment, options)?, deployment.disk_bytes()?);
        deployment.kill_and_restart(|| {
            let depth = trial.depth()?;
            ensure!(depth == count, "the queues hold {depth} of {count} confirmed messages");
            Ok(())
        })?;
        let (drain, draining) = with_peak_memory(deployment, || trial.drain(&published))?;
        options.settle();
        Ok(vec![
            Figure::size("peak memory while filling", filling, BACKLOG_MEMORY),
            Figure::size("settled memory", settled, BACKLOG_MEMORY),
            Figure::size("disk", full, Goal::None),
            Figure::time("start after kill -9", deployment.start_time, restart),
            Figure::new("drain", Unit::PerSecond, drain.per_second(), Goal::None),
            Figure::size("peak memory while draining", draining, Goal::None),
            Figure::size("disk after the drain", deployment.disk_bytes()?, Goal::None),
        ])
    })
}

fn settled_memory(deployment: &Deployment, options: &Options) -> Result<u64> {
    options.settle();
    deployment.memory_bytes()
}

pub fn with_peak_memory<T: Send>(
    deployment: &Deployment,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<(T, u64)> {
    thread::scope(|scope| {
        let (worker, mut peak) = (scope.spawn(work), deployment.memory_bytes()?);
        while !worker.is_finished() {
            thread::sleep(SAMPLE_INTERVAL);
            peak = peak.max(deployment.memory_bytes()?);
        }
        Ok((worker.join().expect("the load generator panicked")?, peak))
    })
}
