//! The process as a sidecar: its flags, its two ports and its orderly stop. `outbox` is its disk.

mod outbox;
mod probes;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use leveret_link::{Report, Uri};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use self::outbox::Outbox;
use self::probes::Probes;
use crate::broker::Broker;
use crate::life;
use crate::options::Options;

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct SidecarOptions {
    /// Be a sidecar that leads to this broker. Prefer the variable, since the URI holds a password
    // Parsed later, because clap would quote a bad one.
    #[arg(long, env = "LEVERET_UPSTREAM", hide_env_values = true, value_name = "URI",
          conflicts_with_all = ["cluster_listen", "tls_dir", "admin_credentials_dir"])]
    upstream: Option<String>,
    /// The authorities to trust for amqps, in place of the public ones
    #[arg(long, env = "LEVERET_UPSTREAM_CA_FILE", requires = "upstream", value_name = "FILE")]
    upstream_ca_file: Option<PathBuf>,
    /// What a confirm means [default: forwarded]
    #[arg(long, env = "LEVERET_CONFIRM_WHEN", requires = "upstream")]
    confirm_when: Option<ConfirmWhen>,
    /// How long it goes on forwarding after SIGTERM
    #[arg(long, env = "LEVERET_DRAIN_SECONDS", default_value_t = 25, value_name = "SECONDS")]
    drain_seconds: u32,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ConfirmWhen {
    /// The upstream has the message
    Forwarded,
    /// It is synced to --data-dir, and is forwarded later
    Stored,
}

pub struct Sidecar {
    upstream: Uri,
    pub stores: bool,
    budget_bytes: usize,
    probes: Arc<Probes>,
}

impl Sidecar {
    /// `None` for a broker.
    pub fn new(options: &Options, memory_limit_bytes: u64) -> Result<Option<Self>> {
        let Some(upstream) = &options.sidecar.upstream else { return Ok(None) };
        let mut upstream: Uri = upstream.parse().context("--upstream")?;
        ensure!(!upstream.is_local(), "--upstream names no host");
        if let Some(file) = &options.sidecar.upstream_ca_file {
            leveret_link::authorities(file)?;
            upstream.tls.as_mut().context("--upstream-ca-file needs an amqps URI")?.authorities =
                Some(file.clone());
        }
        ensure!(
            options.amqp_listen.ip().to_canonical().is_loopback(),
            "a sidecar asks for no password, so --amqp-listen must be a loopback address"
        );
        let stores = options.sidecar.confirm_when == Some(ConfirmWhen::Stored);
        let probes = Arc::new(Probes::new(Report::new("the sidecar".to_owned())));
        if !stores && options.data_dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            let folder = options.data_dir.display();
            tracing::warn!(
                "messages that are stored in {folder} are forwarded only with --confirm-when stored"
            );
        }
        Ok(Some(Self { upstream, stores, budget_bytes: (memory_limit_bytes / 4) as usize, probes }))
    }

    pub fn serve_probes(&self, listener: TcpListener) -> impl Future<Output = ()> + use<> {
        self.probes.clone().serve(listener)
    }

    /// The broker is there if it stores, and then serves no one else.
    pub async fn serve(
        self,
        options: &Options,
        broker: Option<Broker>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let report = self.probes.report.clone();
        let outbox = match broker {
            Some(broker) => Some(Outbox::open(broker, &self.upstream, report.clone()).await?),
            None => None,
        };
        let listener = life::listen("amqp", options.amqp_listen, &mut Vec::new())?;
        tracing::info!(upstream = %self.upstream, "ready");
        let sidecar = Arc::new(leveret_link::sidecar::Sidecar {
            upstream: self.upstream,
            store: outbox.as_ref().map(Outbox::store),
            max_message_bytes: options.limits.max_message_bytes,
            max_channels: options.limits.max_channels,
            heartbeat_seconds: options.limits.heartbeat_seconds,
            // The outbox's report tells of the messages, and an idle session is not to contradict it.
            report: if self.stores { Arc::new(Report::new("a connection".to_owned())) } else { report },
            budget_bytes: self.budget_bytes,
            held_bytes: Default::default(),
            stopping: stop.clone(),
        });
        self.probes.open(outbox.as_ref().map(Outbox::queue));
        let mut sessions = JoinSet::new();
        loop {
            let has_room = sessions.len() < options.limits.max_connections && sidecar.has_room();
            tokio::select! {
                () = stop.cancelled() => break,
                () = sleep(ACCEPT_PAUSE), if !has_room => {}
                Some(_) = sessions.join_next() => {}
                accepted = listener.accept(), if has_room => match accepted {
                    Ok((socket, _)) => drop(sessions.spawn(sidecar.clone().attend(socket))),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept an AMQP connection");
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
        }
        drop(listener);
        tracing::info!("draining");
        let deadline = Instant::now() + Duration::from_secs(options.sidecar.drain_seconds.into());
        let _ = timeout_at(deadline, async { while sessions.join_next().await.is_some() {} }).await;
        if let Some(outbox) = outbox {
            outbox.drain(deadline).await;
        }
        let left = sidecar.report.pending.load(Relaxed);
        ensure!(left == 0, "stopped with {left} unconfirmed messages that the upstream may not have");
        Ok(())
    }
}
