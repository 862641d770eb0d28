//! Three runs of a load on one deployment, the first of them on an empty data folder.

use anyhow::{Context, Result, ensure};
use leveret_perf::{Report, Trial};

use crate::deployment::{Broker, Deployment};
use crate::figure::{Figure, Goal, Unit};
use crate::{Options, rows};

pub const RUNS: usize = 3;
const LATENCY_RATE: f64 = 10_000.0;

pub fn rate(
    broker: &Broker,
    options: &Options,
    nodes: usize,
    load: &str,
    target: f64,
) -> Result<Vec<Figure>> {
    let rates = runs(broker, options, nodes, load)?.iter().map(Report::per_second).collect();
    Ok(vec![Figure::median("", Unit::PerSecond, rates, Goal::Ratio(target))])
}

pub fn latency(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let p99 = |report: Report| {
        // A broker that holds its publisher back would otherwise look quick.
        let rate = report.per_second();
        ensure!(rate > 0.95 * LATENCY_RATE, "the broker kept up with only {rate:.0} messages a second");
        Ok(report.latency.context("the run measured no latency")?.p99.as_secs_f64())
    };
    let reports = runs(broker, options, 1, &format!("--rate {LATENCY_RATE}"))?;
    let p99s = reports.into_iter().map(p99).collect::<Result<_>>()?;
    Ok(vec![Figure::median("p99 at 10,000/s, 1 KiB", Unit::Seconds, p99s, Goal::Ratio(1.0))])
}

pub fn runs(broker: &Broker, options: &Options, nodes: usize, load: &str) -> Result<Vec<Report>> {
    Deployment::with(broker, &options.data, nodes, |deployment| {
        let trial = Trial::declare(&deployment.target, &rows::load(load)?)?;
        (0..RUNS).map(|_| trial.run()).collect()
    })
}
