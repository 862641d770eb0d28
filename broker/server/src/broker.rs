use std::net::SocketAddr;
use std::time::Instant;

use leveret_cluster::Node;
use tokio_util::sync::CancellationToken;

use crate::alarms::Alarms;
use crate::options::Options;
use crate::{access, amqp, http};

/// What the listeners of one process share.
pub struct Broker {
    pub node: Node,
    pub name: String,
    pub access: access::Access,
    pub connections: amqp::Connections,
    pub traffic: amqp::Traffic,
    pub limits: amqp::Limits,
    pub room: amqp::Room,
    pub management: http::State,
    pub alarms: Alarms,
    pub shovels: crate::shovels::Shovels,
    /// The bound addresses, under RabbitMQ's names for the protocols.
    pub listeners: Vec<(&'static str, SocketAddr)>,
    pub sync_seconds: prometheus::Histogram,
    pub stopping: CancellationToken,
    pub started: Instant,
}

impl Broker {
    pub(crate) fn new(
        node: Node,
        name: String,
        options: &Options,
        memory_limit_bytes: u64,
        sync_seconds: prometheus::Histogram,
    ) -> anyhow::Result<Self> {
        let alarms = Alarms::start(node.clone(), memory_limit_bytes, options.disk_free_limit)?;
        let room = amqp::Room::new(memory_limit_bytes, options.data_dir.clone(), alarms.clone());
        let max_connections = options.limits.max_connections.min(room.most_connections);
        Ok(Self {
            node: node.clone(),
            name,
            access: access::Access::new(options.admin_credentials_dir.clone()),
            connections: amqp::Connections::default(),
            traffic: amqp::Traffic::default(),
            limits: amqp::Limits { max_connections, ..options.limits.clone() },
            management: http::State::default(),
            room,
            alarms,
            shovels: Default::default(),
            listeners: Vec::new(),
            sync_seconds,
            stopping: CancellationToken::new(),
            started: Instant::now(),
        })
    }
}
