//! `leveret-operator`: keeps brokers, topology and workers as their resources describe them.
//!
//! `cache` watches Kubernetes and `link` watches each broker; both announce a `change`, and nothing
//! polls. `controller` turns changes into passes of the reconcilers in `cluster`, `topology` and
//! `autoscaler`. A pass looks up, validates, builds and applies, and ends in a `verdict`, which `report`
//! writes as conditions and Events.

mod autoscaler;
mod cache;
mod change;
mod cluster;
mod context;
mod controller;
mod finalizer;
#[cfg(test)]
mod fixture;
mod link;
mod metrics;
mod report;
mod seniority;
mod topology;
mod uninstall;
mod verdict;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context as _;
use clap::{Args, Parser, Subcommand};
use futures::FutureExt;
use leveret_crds::{Autoscaler, Binding, Cluster, Exchange, Queue};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::context::Context;

/// Runs Leveret's brokers, topology and autoscalers on Kubernetes.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Reconcile the resources of every namespace.
    Run(Options),
    /// Print the CustomResourceDefinitions.
    Crds,
    /// Remove the operator's finalizers, so that resources can be deleted once it is gone.
    RemoveFinalizers,
}

#[derive(Args)]
struct Options {
    /// The image of new Clusters that name none.
    #[arg(long, env = "LEVERET_BROKER_IMAGE")]
    broker_image: String,
    /// Where to serve /metrics, /health/live and /health/ready.
    #[arg(long, env = "LEVERET_METRICS_LISTEN", default_value = "127.0.0.1:8080")]
    metrics_listen: SocketAddr,
}

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let filter = EnvFilter::builder().with_default_directive(tracing::Level::INFO.into()).from_env_lossy();
    tracing_subscriber::fmt().with_env_filter(filter).with_ansi(std::io::stdout().is_terminal()).init();
    match Cli::parse().command {
        Command::Run(options) => run(options).await?,
        Command::Crds => print!("{}", leveret_crds::definitions()),
        Command::RemoveFinalizers => uninstall::remove_finalizers(&connect().await?).await?,
    }
    Ok(())
}

async fn connect() -> anyhow::Result<kube::Client> {
    kube::Client::try_default().await.context("cannot find Kubernetes: run in a pod, or set KUBECONFIG")
}

async fn run(options: Options) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = TcpListener::bind(options.metrics_listen)
        .await
        .with_context(|| format!("cannot listen on {}", options.metrics_listen))?;
    let context = Arc::new(Context::start(connect().await?, options.broker_image));
    // Every pass may be cut short at any point, so stopping needs no ceremony.
    tokio::select! {
        served = metrics::serve(listener, context.clone()) => served.context("cannot serve metrics")?,
        reconciled = reconcile(&context) => reconciled?,
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    uninstall::on_exit(&context.kube).await
}

async fn reconcile(context: &Arc<Context>) -> anyhow::Result<()> {
    // With a cache still empty, a Cluster or a rival resource would seem not to exist.
    context.caches.filled().await?;
    context.metrics.set_ready();
    tracing::info!("reconciling");
    let controllers = [
        controller::run::<Cluster>(context.clone()).boxed(),
        controller::run::<Exchange>(context.clone()).boxed(),
        controller::run::<Queue>(context.clone()).boxed(),
        controller::run::<Binding>(context.clone()).boxed(),
        controller::run::<Autoscaler>(context.clone()).boxed(),
    ];
    futures::future::select_all(controllers).await;
    anyhow::bail!("a controller stopped")
}
