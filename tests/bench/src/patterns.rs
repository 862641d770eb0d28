//! What Leveret's own features cost, beside a plain queue under the same load. RabbitMQ has none of them.

use anyhow::{Context, Result};
use leveret_perf::{Report, Trial};

use crate::deployment::{Broker, Deployment};
use crate::figure::{Figure, Goal, Unit};
use crate::footprint::with_peak_memory;
use crate::{Options, rows, throughput};

const PLAIN: &str = "--persistent --queue-type quorum";

/// Rates with this spread, and with ten times as much.
pub fn cost(broker: &Broker, options: &Options, pattern: &str, spread: u32) -> Result<Vec<Figure>> {
    let rate = |label, flags: String, goal| -> Result<Figure> {
        let rates = throughput::runs(broker, options, 1, &format!("{PLAIN} {flags}"))?;
        Ok(Figure::median(label, Unit::PerSecond, rates.iter().map(Report::per_second).collect(), goal))
    };
    let plain = rate("switched off", String::new(), Goal::None)?;
    let half = Goal::AtLeast(plain.value / 2.0);
    let usual = rate("usual size", format!("--pattern {pattern} --spread {spread}"), half)?;
    Ok(vec![
        plain,
        usual,
        rate("ten times the size", format!("--pattern {pattern} --spread {}", spread * 10), half)?,
    ])
}

/// Twice the backlog is published before the first message is due, and comes due at 25,000 a second.
pub fn many_delayed(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let count = options.backlog * 2;
    let (least, spread) = (count / 200 + 1, count / 25 + 1);
    let load = rows::load(&format!(
        "{PLAIN} --size 256 --messages {count} --max-backlog-mib 1000000 --pattern delay --least-delay {least} --spread {spread}"
    ))?;
    Deployment::with(broker, &options.data, 1, |deployment| {
        let trial = Trial::declare(&deployment.target, &load)?;
        let (report, memory) = with_peak_memory(deployment, || trial.run())?;
        let lateness = report.latency.context("the run measured no lateness")?;
        Ok(vec![
            Figure::size("peak memory", memory, Goal::AtMost(64.0)),
            Figure::time("lateness, p99", lateness.p99, Goal::None),
            Figure::time("lateness, most", lateness.max, Goal::AtMost(0.1)),
        ])
    })
}
