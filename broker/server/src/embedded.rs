//! A broker with no ports, on a node that the caller runs. The fuzz targets are its clients.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::response::Response;
use leveret_cluster::Node;
use prometheus::{Histogram, HistogramOpts};

use crate::amqp::handshake::{self, Arrival};
use crate::amqp::wire::{Socket, Wire};
use crate::options::Options;
use crate::{Broker, access, alarms, amqp, http};

/// Where its clients seem to come from, so that `guest` is let in.
const LOCAL: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

#[derive(Clone)]
pub struct Embedded(Arc<Broker>);

impl Embedded {
    /// Waits until the node is ready.
    pub async fn start(node: Node, options: &Options) -> anyhow::Result<Self> {
        node.ready().await;
        let memory_limit_bytes = options.memory_limit.map_or_else(alarms::available_memory_bytes, Ok)?;
        let sync_seconds = Histogram::with_opts(HistogramOpts::new("unused", "Nothing is measured"))?;
        let name = options.cluster.node_name.clone().unwrap_or_default();
        let broker = Arc::new(Broker::new(node, name, options, memory_limit_bytes, sync_seconds)?);
        access::establish_administrator(&broker).await?;
        amqp::register(&broker);
        http::register(&broker);
        Ok(Self(broker))
    }

    /// Serves one AMQP connection to its end.
    pub async fn attend(self, socket: impl Socket + 'static) {
        let arrival = Arrival { peer: LOCAL, local: LOCAL, tls: false, subject: None };
        let mut wire = Wire::new(socket);
        if let Ok(Some(client)) = handshake::run(&self.0, &mut wire, &arrival).await {
            amqp::connection::run(self.0, wire, Arc::new(client)).await;
        }
    }

    /// Answers one request to the HTTP API.
    pub async fn answer(&self, mut request: Request) -> Response {
        request.extensions_mut().insert(ConnectInfo(LOCAL));
        http::gate::handle(State(self.0.clone()), request).await
    }
}
