use std::net::SocketAddr;
use std::time::Instant;

use leveret_cluster::Node;
use tokio_util::sync::CancellationToken;

use crate::alarms::Alarms;
use crate::{access, amqp, http};

/// What the listeners of one process share.
pub struct Broker {
    pub node: Node,
    pub name: String,
    pub access: access::Access,
    pub connections: amqp::Connections,
    pub traffic: amqp::Traffic,
    pub limits: amqp::Limits,
    pub management: http::State,
    pub alarms: Alarms,
    /// The bound addresses, under RabbitMQ's names for the protocols.
    pub listeners: Vec<(&'static str, SocketAddr)>,
    pub sync_seconds: prometheus::Histogram,
    pub stopping: CancellationToken,
    pub started: Instant,
}
