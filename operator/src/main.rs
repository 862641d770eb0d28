//! `leveret-operator`: keeps brokers, topology and workers as their resources describe them.
//!
//! `cache` watches Kubernetes and `link` watches each broker; both announce a `change`, and nothing
//! polls. `controller` turns changes into passes of the reconcilers in `cluster`, `topology` and
//! `autoscaler`. A pass looks up, validates, builds and applies, and ends in a `verdict`, which `report`
//! writes as conditions and Events.

mod autoscaler;
mod cache;
mod change;
mod child;
mod cluster;
mod context;
mod controller;
mod credentials;
mod finalizer;
#[cfg(test)]
mod fixture;
mod install;
mod leadership;
mod link;
mod metrics;
mod mirror;
mod pod;
mod report;
mod seniority;
mod tenancy;
mod topology;
mod verdict;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context as _;
use clap::{Args, Parser, Subcommand};
use futures::FutureExt;
use leveret_crds::{Autoscaler, Binding, Cluster, Exchange, Policy, Queue, Shovel, User, Vhost};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::cache::Scope;
use crate::context::Context;
use crate::leadership::Leadership;

/// Runs Leveret's brokers, topology and autoscalers on Kubernetes.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Serve only this namespace.
    #[arg(long, env = "LEVERET_WATCH_NAMESPACE", global = true)]
    watch_namespace: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Reconcile resources, until stopped.
    Run(Options),
    /// Print the CustomResourceDefinitions.
    Crds,
    /// Print the reference of their fields.
    Reference,
    /// Install or upgrade the CustomResourceDefinitions.
    ApplyCrds,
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
    /// The Lease, in the operator's namespace, by which replicas elect their leader.
    #[arg(long, env = "LEVERET_LEASE", default_value = report::OPERATOR)]
    lease: String,
    /// This replica's name in the Lease.
    #[arg(long, env = "HOSTNAME")]
    identity: String,
}

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let filter = EnvFilter::builder().with_default_directive(tracing::Level::INFO.into()).from_env_lossy();
    tracing_subscriber::fmt().with_env_filter(filter).with_ansi(std::io::stdout().is_terminal()).init();
    let Cli { command, watch_namespace } = Cli::parse();
    let scope = async || {
        anyhow::Ok(Scope { client: config().await?.try_into()?, namespace: watch_namespace.clone() })
    };
    match command {
        Command::Run(options) => run(options, &scope().await?).await?,
        Command::Crds => print!("{}", leveret_crds::definitions_yaml()),
        Command::Reference => print!("{}", leveret_crds::field_reference()),
        Command::ApplyCrds => install::apply_definitions(&scope().await?.client).await?,
        Command::RemoveFinalizers => install::remove_finalizers(&scope().await?).await?,
    }
    Ok(())
}

async fn config() -> anyhow::Result<kube::Config> {
    kube::Config::infer().await.context("cannot find Kubernetes: run in a pod, or set KUBECONFIG")
}

async fn run(options: Options, scope: &Scope) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = TcpListener::bind(options.metrics_listen)
        .await
        .with_context(|| format!("cannot listen on {}", options.metrics_listen))?;
    let context = Arc::new(Context::start(scope, options.broker_image));
    let leadership = Leadership::seek(config().await?, &options.lease, &options.identity).await?;
    // Every pass may be cut short at any point, so stopping needs no ceremony.
    tokio::select! {
        served = metrics::serve(listener, context.clone()) => served.context("cannot serve metrics")?,
        reconciled = reconcile(&context, &leadership) => reconciled?,
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    leadership.give_up().await;
    install::on_exit(scope).await
}

async fn reconcile(context: &Arc<Context>, leadership: &Leadership) -> anyhow::Result<()> {
    // With a cache still empty, a Cluster or a rival resource would seem not to exist.
    context.caches.filled().await?;
    context.metrics.set_ready();
    leadership.won().await;
    context.metrics.set_leader();
    tracing::info!("reconciling");
    let controllers = futures::future::select_all([
        controller::run::<Cluster>(context.clone()).boxed(),
        controller::run::<Vhost>(context.clone()).boxed(),
        controller::run::<User>(context.clone()).boxed(),
        controller::run::<Policy>(context.clone()).boxed(),
        controller::run::<Shovel>(context.clone()).boxed(),
        controller::run::<Exchange>(context.clone()).boxed(),
        controller::run::<Queue>(context.clone()).boxed(),
        controller::run::<Binding>(context.clone()).boxed(),
        controller::run::<Autoscaler>(context.clone()).boxed(),
        topology::refresh_counts(context.clone()).boxed(),
    ]);
    tokio::select! {
        _ = controllers => anyhow::bail!("a controller stopped"),
        cause = leadership.lost() => Err(cause),
    }
}
