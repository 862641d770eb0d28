//! One run of a drawn load.

use std::thread;

use anyhow::Result;
use leveret_perf::{Load, Target, Trial};

use crate::deployment::{Broker, Deployment, Extras};
use crate::draw::{Draw, Setting};
use crate::figure::{Figure, Goal, Unit};
use crate::{Options, rows};

const BACKLOG_BYTES: u64 = 256 << 20;
const MOST_BACKLOG_MESSAGES: u64 = 100_000;

pub fn rate(broker: &Broker, options: &Options, draw: &Draw) -> Result<Vec<Figure>> {
    let is_rabbitmq = matches!(broker, Broker::RabbitMq(_));
    let queue_type = if is_rabbitmq && draw.waits_for_fsync { "quorum" } else { draw.queue_type };
    let load = rows::load(&format!("{} --queue-type {queue_type}", draw.flags))?;
    let nodes = if matches!(draw.setting, Setting::ThreeNodes | Setting::ClientsElsewhere) { 3 } else { 1 };
    let extras = Extras { tls: draw.tls, ..Extras::default() };
    let rate = Deployment::with_extras(broker, &options.data, nodes, extras, |deployment| {
        let target = &deployment.target;
        let only = |node: usize| Target { addresses: vec![target.addresses[node].clone()], ..target.clone() };
        Ok(match draw.setting {
            Setting::OneNode | Setting::ThreeNodes => Trial::declare(target, &load)?.run()?.per_second(),
            Setting::ClientsElsewhere => {
                Trial::declare(&only(0), &load)?.through(only(1)).run()?.per_second()
            }
            Setting::ColdBacklog => drain_cold(deployment, load)?,
        })
    })?;
    Ok(vec![Figure::new("", Unit::PerSecond, rate, Goal::Ratio(4.0))])
}

fn drain_cold(deployment: &Deployment, load: Load) -> Result<f64> {
    let count = (BACKLOG_BYTES / u64::from(load.size + 64)).min(MOST_BACKLOG_MESSAGES) / load.copies();
    let backlog = Trial::declare(&deployment.target, &Load { messages: Some(count.max(1)), ..load })?;
    let meanwhile = Trial::declare(&deployment.target, &rows::load("--persistent --rate 2000")?)?;
    let published = backlog.fill()?;
    deployment.chill()?;
    thread::scope(|scope| {
        let traffic = scope.spawn(|| meanwhile.run());
        // Deliveries begin while the consumers still subscribe, so that time counts too.
        let start = std::time::Instant::now();
        let rate = backlog.drain(&published)?.completed as f64 / start.elapsed().as_secs_f64();
        traffic.join().expect("the load generator panicked").map(|_| rate)
    })
}
