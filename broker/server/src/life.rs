//! The process from start to stop: recover, find the cluster, serve, hand over, close.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, anyhow};
use leveret_cluster::{Dialer, Node};
use leveret_queue::Timestamp;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::options::Options;
use crate::peers::{self, Gate};
use crate::sidecar::Sidecar;
use crate::storage::{self, Storage};
use crate::{Broker, access, alarms, amqp, http, metrics, repair, scrub, tls};

/// Room for thousands of clients that reconnect at once.
const BACKLOG: u32 = 4096;

type Listeners = Vec<(&'static str, SocketAddr)>;

pub async fn run(options: Options) -> Result<()> {
    let (started, asked_to_stop) = (Instant::now(), catch_signals()?);
    let (mut listeners, serving) = (Listeners::new(), Arc::new(OnceLock::new()));
    let acceptor = tls::Acceptor::new(&options.tls)?;
    let memory_limit_bytes = options.memory_limit.map_or_else(alarms::available_memory_bytes, Ok)?;
    let gate = options.cluster.cluster_secret_file.clone().map(Gate::new).transpose()?.map(Arc::new);
    let listed = peers::listed(&options.cluster)?;
    let mut sidecar = Sidecar::new(&options, memory_limit_bytes)?;
    let probes = listen("metrics", options.metrics_listen, &mut listeners)?;
    match &sidecar {
        Some(sidecar) => tokio::spawn(sidecar.serve_probes(probes)),
        None => tokio::spawn(metrics::serve(serving.clone(), probes)),
    };
    if let Some(sidecar) = sidecar.take_if(|sidecar| !sidecar.stores) {
        return sidecar.serve(&options, None, &asked_to_stop).await;
    }
    let peer_listener = options
        .cluster
        .cluster_listen
        .map(|address| listen("cluster", address, &mut listeners))
        .transpose()?;

    let profile = peers::profile(&options.cluster).await;
    let name = profile.name.clone();
    let node_options = leveret_cluster::Options {
        profile,
        dialer: gate.clone().map(|gate| gate as Arc<dyn Dialer>),
        peers: listed.clone(),
        memory_limit_bytes,
        clock: Box::new(|| {
            Timestamp(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64))
        }),
        seed: rand::random(),
    };
    let opened = asked_to_stop.run_until_cancelled(storage::open(&options.data_dir, node_options)).await;
    let Some(Storage { node, sync_seconds, mut written }) = opened.transpose()? else { return Ok(()) };
    tokio::spawn(scrub::run(node.log().clone(), options.scrub));
    if let Some((gate, listener)) = gate.zip(peer_listener) {
        tokio::spawn(gate.serve(node.clone(), listener));
    }
    if let Some(file) = options.cluster.peers_file.clone() {
        tokio::spawn(peers::follow(node.clone(), file, listed));
    }
    let broker = Broker::new(node.clone(), name, &options, memory_limit_bytes, sync_seconds)?;
    let broker = Broker { listeners, started, ..broker };
    let serving = async {
        match sidecar {
            Some(sidecar) => sidecar.serve(&options, Some(broker), &asked_to_stop).await,
            None => serve(broker, &options, acceptor, &serving, &asked_to_stop).await,
        }
    };
    tokio::select! {
        served = serving => served?,
        failure = node.failure() => {
            if failure.is_damage() {
                repair::raise_suspicion(&options.data_dir, &failure);
            }
            return Err(failure.into());
        }
        ended = &mut written => return Err(ended?.err().map_or_else(|| anyhow!("the log closed"), anyhow::Error::from)),
    }
    node.stop().await;
    node.log().close();
    written.await??;
    tracing::info!("stopped");
    Ok(())
}

/// Serves clients from the moment that the node can until it is asked to stop.
async fn serve(
    broker: Broker,
    options: &Options,
    acceptor: Option<tls::Acceptor>,
    serving: &OnceLock<Arc<Broker>>,
    asked_to_stop: &CancellationToken,
) -> Result<()> {
    let (node, stopping, mut servers) = (broker.node.clone(), broker.stopping.clone(), JoinSet::new());
    let opening = async {
        node.ready().await;
        open_doors(broker, options, acceptor, &mut servers).await
    };
    if let Some(broker) = asked_to_stop.run_until_cancelled(opening).await.transpose()? {
        serving.get_or_init(|| broker);
        tracing::info!("ready");
    }
    tokio::spawn(stop_serving_once_retired(node.clone(), stopping.clone()));
    asked_to_stop.cancelled().await;
    tracing::info!("stopping");
    if let Some(broker) = serving.get() {
        broker.shovels.close().await;
    }
    node.hand_over().await;
    stopping.cancel();
    servers.join_all().await;
    Ok(())
}

async fn open_doors(
    mut broker: Broker,
    options: &Options,
    acceptor: Option<tls::Acceptor>,
    servers: &mut JoinSet<()>,
) -> Result<Arc<Broker>> {
    access::establish_administrator(&broker).await?;
    let mut open = |protocol, address: Option<_>| {
        address.map(|address| listen(protocol, address, &mut broker.listeners)).transpose()
    };
    let amqp = [
        (open("amqp", Some(options.amqp_listen))?, None),
        (open("amqps", options.amqps_listen)?, acceptor.clone()),
    ];
    let http =
        [(open("http", Some(options.http_listen))?, None), (open("https", options.https_listen)?, acceptor)];
    let broker = Arc::new(broker);
    amqp::register(&broker);
    http::register(&broker);
    tokio::spawn(access::keep_administrator(broker.clone()));
    tokio::spawn(crate::shovels::supervise(broker.clone()));
    for (listener, acceptor) in amqp {
        listener.map(|listener| servers.spawn(amqp::serve(broker.clone(), listener, acceptor)));
    }
    for (listener, acceptor) in http {
        listener.map(|listener| servers.spawn(http::serve(broker.clone(), listener, acceptor)));
    }
    Ok(broker)
}

/// The process stays, since a supervisor would start it again, and it would then join as a new node.
async fn stop_serving_once_retired(node: Node, stopping: CancellationToken) {
    node.retired().await;
    stopping.cancel();
}

pub(crate) fn listen(
    protocol: &'static str,
    address: SocketAddr,
    listeners: &mut Listeners,
) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let listener = bind()
        .with_context(|| format!("cannot listen on {address}: choose another with --{protocol}-listen"))?;
    let address = listener.local_addr()?;
    tracing::info!(%protocol, %address, "listening");
    let known_as = match protocol {
        "amqps" => "amqp/ssl",
        "metrics" => "http/prometheus",
        "cluster" => "clustering",
        other => other,
    };
    listeners.push((known_as, address));
    Ok(listener)
}

fn catch_signals() -> Result<CancellationToken> {
    let asked = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, asked) = (signal(kind)?, asked.clone());
        tokio::spawn(async move {
            signals.recv().await;
            asked.cancel();
        });
    }
    Ok(asked)
}
