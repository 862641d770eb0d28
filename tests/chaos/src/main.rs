//! Breaks clusters of real brokers at random, and checks that nothing confirmed is lost.
//!
//! Each `round` starts a `cluster`, whose every `node` has a namespace of its own in the `network`. The
//! `clients` send numbered messages down each `lane` while `faults` strike. Then all is healed, and each
//! lane's `ledger` compares what was delivered with what was confirmed.

mod clients;
mod cluster;
mod faults;
mod lane;
mod ledger;
mod network;
mod node;
mod round;
mod stamp;
mod wholeness;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use round::Round;

/// Run it through scripts/chaos, which gives it a network of its own.
#[derive(Parser)]
struct Options {
    /// The leveret-broker program
    #[arg(long)]
    broker: PathBuf,
    /// Holds the nodes' data and logs. Only rounds that failed are kept
    #[arg(long)]
    folder: PathBuf,
    #[arg(long, default_value_t = 4)]
    rounds: u64,
    /// How long faults strike in each round
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// Of the first round; each further one takes the next. It decides the faults, and an odd one means five nodes
    #[arg(long, default_value_t = rand::random::<u32>().into(), hide_default_value = true)]
    seed: u64,
    /// Messages a second, over all queues
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
}

fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(options.broker.is_file(), "there is no program {}", options.broker.display());
    let network = network::Network::build(cluster::PLACES)?;
    let round = |name: String, seed| Round {
        network: &network,
        broker: &options.broker,
        folder: options.folder.join(name),
        seed,
        rate: options.rate,
    };

    let control = round("control".to_owned(), 0);
    println!("control: {}", control.run_with_a_loss().context("the control round failed")?);
    fs::remove_dir_all(&control.folder)?;

    let mut failed = 0;
    for seed in (0..options.rounds).map(|step| options.seed.wrapping_add(step)) {
        let round = round(format!("seed-{seed}"), seed);
        match round.run(Duration::from_secs(options.seconds)) {
            Ok(summary) => {
                println!("seed {seed}: {summary}");
                fs::remove_dir_all(&round.folder)?;
            }
            Err(error) => {
                println!(
                    "seed {seed} FAILED: {error:#}\n  its logs and data are in {}",
                    round.folder.display()
                );
                failed += 1;
            }
        }
    }
    ensure!(failed == 0, "{failed} of {} rounds failed", options.rounds);
    Ok(())
}
