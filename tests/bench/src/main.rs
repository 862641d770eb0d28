//! The benchmark behind `make bench`: the same rows against Leveret and RabbitMQ, in one run.
//!
//! `rows` lists what is measured, by the procedures in `throughput`, `footprint` and `management`. Each
//! row gets a new `deployment` of each broker in turn, set up by `leveret` or `rabbitmq`, and yields
//! `figure`s. The group `random` has a row for each `draw`, whose `limit` follows from `probes` of the machine.

mod certificate;
mod deployment;
mod draw;
mod failures;
mod figure;
mod footprint;
mod leveret;
mod limit;
mod links;
mod machine;
mod management;
mod patterns;
mod probes;
mod rabbitmq;
mod random;
mod rows;
mod throughput;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use deployment::Broker;
use figure::Figure;
use probes::Probes;
use rows::{Procedure, Row};

/// Measure Leveret against RabbitMQ, and print the figures as Markdown
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// Rows, or groups of them
    #[arg(value_name = "NAME", default_values = ["loads", "cluster", "footprint"], value_parser = PossibleValuesParser::new(rows::names()))]
    names: Vec<String>,
    /// Measure one broker alone
    #[arg(long, value_parser = ["leveret", "rabbitmq"])]
    only: Option<String>,
    /// Leave RabbitMQ out of the backlog rows, each of which takes it many minutes
    #[arg(long)]
    quick: bool,
    /// The number of messages in a backlog
    #[arg(long, default_value_t = 5_000_000, value_parser = clap::value_parser!(u64).range(1..1 << 32))]
    backlog: u64,
    /// The number of queues in the row many-queues
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    queues: u32,
    /// The first seed of the group random [default: any]
    #[arg(long)]
    seed: Option<u32>,
    /// The number of loads in the group random
    #[arg(long, default_value_t = 30)]
    draws: u32,
    /// How long a broker rests before its settled memory or disk is read
    #[arg(long, default_value_t = 10)]
    settle_seconds: u16,
    /// The program leveret-broker
    #[arg(long, env = "BENCH_LEVERET", required_unless_present = "only", required_if_eq("only", "leveret"))]
    leveret: Option<PathBuf>,
    /// A conda environment that holds rabbitmq-server
    #[arg(
        long,
        env = "BENCH_RABBITMQ",
        required_unless_present = "only",
        required_if_eq("only", "rabbitmq")
    )]
    rabbitmq: Option<PathBuf>,
    /// Where the brokers keep their data, on a real disk
    #[arg(long, env = "BENCH_DATA")]
    data: PathBuf,
    #[arg(skip)]
    probes: OnceLock<Probes>,
}

impl Options {
    /// Leveret, then RabbitMQ.
    fn brokers(&self, row: &Row) -> [Option<Broker>; 2] {
        let wanted = |name| self.only.as_ref().is_none_or(|only| only == name);
        let is_too_slow = self.quick && matches!(row.procedure, Procedure::Backlog { .. });
        [
            self.leveret.clone().filter(|_| wanted("leveret")).map(Broker::Leveret),
            self.rabbitmq
                .clone()
                .filter(|_| wanted("rabbitmq") && row.is_compared() && !is_too_slow)
                .map(Broker::RabbitMq),
        ]
    }

    fn probes(&self) -> Result<&Probes> {
        if let Some(probes) = self.probes.get() {
            return Ok(probes);
        }
        let probes = Probes::take(&self.data)?;
        println!("\n{}", probes.describe());
        Ok(self.probes.get_or_init(|| probes))
    }

    fn settle(&self) {
        std::thread::sleep(Duration::from_secs(self.settle_seconds.into()));
    }
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    machine::prepare(&options.data)?;
    println!("{}", machine::describe()?);
    let (mut heading, mut failed) = ("", Vec::new());
    let first = u64::from(options.seed.unwrap_or_else(rand::random));
    for row in &rows::select(&options.names, first..first + u64::from(options.draws)) {
        let [leveret, rabbitmq] = options.brokers(row).map(|broker| {
            let Some(broker) = broker else { return Vec::new() };
            measure(row, &broker, options).unwrap_or_else(|error| {
                let failure = format!("{} on {broker}", row.title());
                eprintln!("bench: {failure}: {error:#}");
                failed.push(failure);
                Vec::new()
            })
        });
        if heading != row.heading() {
            heading = row.heading();
            println!("\n| {heading} | Leveret | RabbitMQ | Ratio | Target | |\n|---|--:|--:|--:|--:|---|");
        }
        print!("{}", figure::table_rows(&row.title(), &leveret, &rabbitmq));
    }
    ensure!(failed.is_empty(), "these rows failed: {}", failed.join(", "));
    Ok(())
}

fn measure(row: &Row, broker: &Broker, options: &Options) -> Result<Vec<Figure>> {
    match row.procedure {
        Procedure::Rate { nodes, load, target } => throughput::rate(broker, options, nodes, load, target),
        Procedure::Random { seed } => random::rate(broker, options, &draw::Draw::of(seed)),
        Procedure::Latency => throughput::latency(broker, options),
        Procedure::Pattern { name, spread } => patterns::cost(broker, options, name, spread),
        Procedure::ManyDelayed => patterns::many_delayed(broker, options),
        Procedure::Shovel => links::shovel(broker, options),
        Procedure::Sidecar => links::sidecar(broker, options),
        Procedure::Failover => failures::failover(broker, options),
        Procedure::Refill => failures::refill(broker, options),
        Procedure::IdleQueues => failures::idle_queues(broker, options),
        Procedure::Idle => footprint::idle(broker, options),
        Procedure::Connections => footprint::connections(broker, options),
        Procedure::Queues => footprint::queues(broker, options),
        Procedure::ManyQueues => management::many_queues(broker, options),
        Procedure::Backlog { load, restart } => footprint::backlog(broker, options, load, restart),
    }
}
