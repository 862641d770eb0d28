//! Measures the operator in a Kubernetes cluster. Run it by `make bench-operator`.
//!
//! Each row has a file. They drive the cluster as the kind tests do, with the same code.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/kind"]
mod kind {
    pub mod broker;
    pub mod commands;
    pub mod namespace;
    pub mod operator;
    pub mod process;
}

mod drift;
mod thousand;
mod waking;

use std::time::Duration;

use clap::{Parser, ValueEnum};

use self::kind::namespace::Namespace;
use self::kind::{broker, commands, namespace, operator, process};

#[derive(Parser)]
struct Cli {
    /// The rows to measure. Without any, all.
    rows: Vec<Row>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    /// From a publish to the write of the target's scale
    Waking,
    /// From a deletion by hand until messages are routed again
    Drift,
    /// 1,000 Queues with their Bindings
    Thousand,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let Cli { rows, .. } = Cli::parse();
    println!("| Figure | Measured | Target |\n|---|---|---|");
    for row in if rows.is_empty() { Row::value_variants() } else { &rows } {
        let namespace = Namespace::new("bench").await;
        namespace.put("Cluster", "shop", "replicas: 3").await;
        namespace.put("Exchange", "orders", "").await;
        namespace.apply(&namespace::routed_queues(1)).await;
        namespace.all_ready().await;
        match row {
            Row::Waking => waking::measure(&namespace).await,
            Row::Drift => drift::measure(&namespace).await,
            Row::Thousand => thousand::measure(&namespace).await,
        }
        // Or its deletion would weigh on the next row.
        namespace.delete().await;
    }
}

fn report(figure: &str, measured: &str, target: &str) {
    println!("| {figure} | {measured} | {target} |");
}

fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    let (median, longest) = (times[times.len() / 2].as_millis(), times[times.len() - 1].as_millis());
    format!("median {median} ms, longest {longest} ms of {}", times.len())
}
