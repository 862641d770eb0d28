//! One run of a drawn load.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use leveret_perf::{Load, Trial};

use crate::deployment::{Broker, Deployment, Extras};
use crate::draw::{Draw, Setting};
use crate::figure::{Figure, Goal, Unit};
use crate::{Options, limit, rows};

const RATIO: f64 = 4.0;
const BACKLOG_BYTES: u64 = 256 << 20;
const MOST_BACKLOG_MESSAGES: u64 = 100_000;

pub fn rate(broker: &Broker, options: &Options, draw: &Draw) -> Result<Vec<Figure>> {
    let is_rabbitmq = matches!(broker, Broker::RabbitMq(_));
    let queue_type = if is_rabbitmq && draw.waits_for_fsync { "quorum" } else { draw.queue_type };
    let load = rows::load(&format!("{} --queue-type {queue_type}", draw.flags))?;
    let goal = match draw.setting {
        Setting::ColdBacklog => Goal::Ratio(RATIO),
        _ => Goal::RatioOrLimit(RATIO, limit::per_second(options.probes()?, draw, &load)),
    };
    let extras = Extras { tls: draw.tls, ..Extras::default() };
    let rate = Deployment::with_extras(broker, &options.data, draw.setting.nodes(), extras, |deployment| {
        let trial = match draw.setting {
            Setting::ColdBacklog => return drain_cold(deployment, load),
            Setting::ClientsElsewhere => {
                let trial = Trial::declare(&deployment.only(0), &load)?;
                // RabbitMQ refuses a stream's consumer on a node whose replica has not started yet.
                thread::sleep(Duration::from_secs(1));
                trial.through(deployment.only(1))
            }
            Setting::OneNode | Setting::ThreeNodes => Trial::declare(&deployment.target, &load)?,
        };
        Ok(trial.run()?.per_second())
    })?;
    Ok(vec![Figure::new("", Unit::PerSecond, rate, goal)])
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
        let start = Instant::now();
        let rate = backlog.drain(&published)?.completed as f64 / start.elapsed().as_secs_f64();
        traffic.join().expect("the load generator panicked").map(|_| rate)
    })
}
