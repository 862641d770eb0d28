//! A shovel between two brokers of one make, and the durable load through a sidecar.

use std::net::TcpListener;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use leveret_perf::{Target, Trial};

use crate::deployment::{Broker, Deployment, Extras, Process};
use crate::figure::{Figure, Goal, Unit};
use crate::management::curl;
use crate::throughput::RUNS;
use crate::{Options, machine, rows};

const BACKLOG: u64 = 150_000;
const POLL: Duration = Duration::from_millis(5);
const SHOVEL: &str = "/api/parameters/shovel/%2F/bench";

/// The new broker fetches a backlog from the old, as in a migration. The time runs from the first arrival.
pub fn shovel(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let load = rows::load(&format!("--persistent --messages {BACKLOG} --max-backlog-mib 1000"))?;
    let rates = Deployment::with(broker, &options.data, 1, |old| {
        Deployment::with_extras(broker, &options.data, 1, Extras::PLUGINS, |new| {
            let (http, _) = new.http_ports()?;
            let run = |_| {
                let trial = Trial::declare(&old.target, &load)?;
                let (published, queue) = (trial.fill()?, trial.queue_name(0));
                let trial = trial.through(new.target.clone());
                let source = format!(
                    r#""src-uri":"amqp://guest:guest@{}","src-queue":"{queue}""#,
                    old.target.addresses[0]
                );
                let body = format!(r#"{{"value":{{{source},"dest-uri":"amqp://","dest-queue":"{queue}"}}}}"#);
                curl(http, SHOVEL, &["--request", "PUT", "--json", &body])?;
                let (started, first) = await_depth(&trial, 1, |_| POLL)?;
                // Each look costs the broker a connection, so there are few.
                let pause = |depth: u64| {
                    started
                        .elapsed()
                        .mul_f64((BACKLOG - depth) as f64 / depth as f64 / 4.0)
                        .clamp(POLL, 100 * POLL)
                };
                let (ended, _) = await_depth(&trial, BACKLOG, pause)?;
                curl(http, SHOVEL, &["--request", "DELETE"])?;
                trial.drain(&published)?;
                Ok((BACKLOG - first) as f64 / (ended - started).as_secs_f64())
            };
            (0..RUNS).map(run).collect()
        })
    })?;
    Ok(vec![Figure::median("", Unit::PerSecond, rates, Goal::Ratio(2.0))])
}

fn await_depth(trial: &Trial, goal: u64, pause: impl Fn(u64) -> Duration) -> Result<(Instant, u64)> {
    let start = Instant::now();
    loop {
        // The shovel has yet to declare the queue.
        let depth = trial.depth().unwrap_or(0);
        if depth >= goal {
            return Ok((Instant::now(), depth));
        }
        ensure!(start.elapsed() < Duration::from_secs(120), "the shovel moved only {depth} messages");
        sleep(pause(depth.max(1)));
    }
}

/// Both the publisher and the consumer go through the sidecar.
pub fn sidecar(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let Broker::Leveret(program) = broker else { bail!("only Leveret has a sidecar") };
    let load = rows::load("--persistent")?;
    Deployment::with(broker, &options.data, 1, |cluster| {
        let rate = |label, target: &Target, goal| -> Result<Figure> {
            let trial = Trial::declare(target, &load)?;
            let rates = (0..RUNS).map(|_| Ok(trial.run()?.per_second())).collect::<Result<_>>()?;
            Ok(Figure::median(label, Unit::PerSecond, rates, goal))
        };
        let mut figures = vec![rate("direct", &cluster.target, Goal::None)?];
        for (mode, labels, goal) in [
            ("forwarded", ["idle memory", "through it"], Goal::AtLeast(figures[0].value / 2.0)),
            ("stored", ["idle memory, storing", "through it, storing"], Goal::None),
        ] {
            let (folder, address) =
                (tempfile::tempdir_in(&options.data)?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
            let mut command = Command::new(program);
            command.env_clear().args(["--upstream", &format!("amqp://{}", cluster.target.addresses[0])]);
            command.args(["--confirm-when", mode, "--amqp-listen", &address.to_string()]);
            command.args(["--metrics-listen", "127.0.0.1:0", "--data-dir"]).arg(folder.path());
            let process = Process::spawn(&mut command, &tempfile::tempfile()?)?;
            let target = Target { addresses: vec![address.to_string()], ..cluster.target.clone() };
            sleep(Duration::from_secs(1));
            let _application = target.connect_idle(0)?;
            sleep(Duration::from_secs(1));
            figures.push(Figure::size(
                labels[0],
                machine::anonymous_resident_bytes(process.0.id())?,
                Goal::AtMost(8.0),
            ));
            figures.push(rate(labels[1], &target, goal)?);
        }
        Ok(figures)
    })
}
