//! The HTTP API and the metrics of one node with many queues, through curl.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use leveret_perf::Trial;

use crate::deployment::{Broker, Deployment, Extras};
use crate::figure::{Figure, Goal, Unit};
use crate::throughput::RUNS;
use crate::{Options, rows};

const PAGE: &str = "/api/queues?page=1&page_size=100&sort=messages&sort_reverse=true";
const SCRAPE: &str = "/metrics/per-object";
const SCRAPE_INTERVAL: Duration = Duration::from_secs(1);

pub fn many_queues(broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, definitions(options.queues))?;
    Deployment::with_extras(broker, &options.data, 1, Extras::PLUGINS, |deployment| {
        let (http, metrics) = deployment.http_ports()?;
        let upload = format!("@{}", file.path().display());
        let import = curl(http, "/api/definitions", &["--json", &upload])?;
        options.settle();
        let repeat = |address, path| (0..RUNS).map(|_| curl(address, path, &[])).collect::<Result<_>>();
        let mut figures = vec![
            Figure::new("import, with a binding each", Unit::Seconds, import, Goal::Ratio(10.0)),
            Figure::size("settled memory", deployment.memory_bytes()?, Goal::None),
            Figure::median(
                "a sorted page of the list",
                Unit::Seconds,
                repeat(http, PAGE)?,
                Goal::AtMost(0.05),
            ),
            Figure::median("a per-queue scrape", Unit::Seconds, repeat(metrics, SCRAPE)?, Goal::AtMost(0.25)),
        ];
        let trial = Trial::declare(&deployment.target, &rows::load("--persistent")?)?;
        let run = || Ok(trial.run()?.per_second());
        // The first run fills an empty folder, and would make scraping look like a gain.
        run()?;
        let losses = (0..RUNS).map(|_| {
            let undisturbed = run()?;
            Ok(100.0 * (1.0 - while_scraping(metrics, run)? / undisturbed))
        });
        let label = "durable load lost to a scrape each second";
        figures.push(Figure::median(label, Unit::Percent, losses.collect::<Result<_>>()?, Goal::AtMost(5.0)));
        Ok(figures)
    })
}

fn definitions(queues: u32) -> String {
    let list = |entry: &dyn Fn(u32) -> String| (0..queues).map(entry).collect::<Vec<_>>().join(",");
    let queue = |index| {
        format!(r#"{{"vhost":"/","name":"q{index}","durable":true,"auto_delete":false,"arguments":{{}}}}"#)
    };
    let binding = |index| {
        let ends = format!(r#""source":"amq.topic","destination":"q{index}","destination_type":"queue""#);
        format!(r#"{{"vhost":"/",{ends},"routing_key":"key.{index}","arguments":{{}}}}"#)
    };
    format!(r#"{{"queues":[{}],"bindings":[{}]}}"#, list(&queue), list(&binding))
}

fn while_scraping(metrics: SocketAddr, work: impl Fn() -> Result<f64>) -> Result<f64> {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let scraper = scope.spawn(|| {
            while !is_done.load(Relaxed) {
                let next = Instant::now() + SCRAPE_INTERVAL;
                curl(metrics, SCRAPE, &[])?;
                thread::sleep(next.saturating_duration_since(Instant::now()));
            }
            anyhow::Ok(())
        });
        let result = work();
        is_done.store(true, Relaxed);
        scraper.join().expect("the scraper panicked").and(result)
    })
}

/// The seconds until the last byte of the answer.
pub fn curl(address: SocketAddr, path: &str, arguments: &[&str]) -> Result<f64> {
    let mut command = Command::new("curl");
    command.args(["--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", "3600"]);
    command.args(["--user", "guest:guest", "--output", "/dev/null", "--write-out", "%{time_total}"]);
    let output =
        command.args(arguments).arg(format!("http://{address}{path}")).output().context("cannot run curl")?;
    ensure!(output.status.success(), "{path}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(str::from_utf8(&output.stdout)?.parse()?)
}
