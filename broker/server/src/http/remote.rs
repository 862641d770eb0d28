//! What a node alone knows or can do, asked of any node by any other.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{FutureExt, join_all, ready};
use leveret_api::MemberReport;
use leveret_cluster::{Member, Service};
use leveret_queue::{ConsumerId, NodeId, QueueId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::VERSION;
use crate::amqp::{ConnectionInfo, Counter, Counts};
use crate::broker::Broker;
use crate::metrics::descriptors;

/// Variants travel by position, so a new one goes last.
#[derive(Serialize, Deserialize)]
pub enum Call {
    /// Answered by a [`Report`].
    Report,
    /// Answered by `Vec<ConnectionInfo>`.
    Connections,
    /// The same, cut down to the consumers of these queues.
    Consumers(BTreeSet<QueueId>),
    Close {
        connections: Vec<String>,
        reason: String,
    },
    Pause {
        consumers: Vec<ConsumerId>,
        lease: Duration,
    },
    Resume {
        consumers: Vec<ConsumerId>,
    },
    /// Answered by `Vec<shovels::Status>`, of all or of one.
    Shovels(Option<leveret_catalog::ShovelKey>),
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub summary: MemberReport,
    pub uptime: Duration,
    pub pid: u32,
    pub processors: usize,
    pub resident_bytes: u64,
    pub memory_limit_bytes: u64,
    pub open_descriptors: u64,
    pub max_descriptors: u64,
    pub listeners: Vec<(String, SocketAddr)>,
    pub counts: Counts,
    /// The total and the rate of each of `NODE_STATS`.
    pub stats: Vec<(u64, f64)>,
    /// Totals under RabbitMQ's names.
    pub churn: Vec<(String, u64)>,
}

pub fn register(broker: &Arc<Broker>) {
    let weak = Arc::downgrade(broker);
    broker.node.serve(Service::Management, move |request| {
        let call = weak.upgrade().zip(postcard::from_bytes(&request).ok());
        ready(call.map(|(broker, call)| answer(&broker, call)).unwrap_or_default()).boxed()
    });
}

/// Every member in order of name, with its answer if it gave one.
pub async fn ask_all<T: DeserializeOwned>(broker: &Broker, call: &Call) -> Vec<(Member, Option<T>)> {
    let request = &encode(call);
    let ask = |member: Member| async move {
        let answer = broker.node.call(member.id, Service::Management, request.clone()).await;
        (member, answer.ok().and_then(|bytes| postcard::from_bytes(&bytes).ok()))
    };
    join_all(broker.node.members().into_iter().map(ask)).await
}

/// For the calls that have no answer.
pub async fn order(broker: &Broker, node: NodeId, call: &Call) -> Result<(), leveret_cluster::Error> {
    broker.node.call(node, Service::Management, encode(call)).await.map(drop)
}

fn answer(broker: &Broker, call: Call) -> Bytes {
    let connections = &broker.connections;
    match call {
        Call::Report => return encode(&report(broker)),
        Call::Shovels(key) => return encode(&broker.shovels.statuses(&broker.node.view().topology, key)),
        Call::Connections => return encode(&connections.list()),
        Call::Consumers(queues) => return encode(&consuming(connections.list(), &queues)),
        Call::Close { connections: names, reason } => {
            names.iter().for_each(|name| _ = connections.close(name, &reason))
        }
        Call::Pause { consumers, lease } => {
            consumers.into_iter().for_each(|id| _ = connections.pause(id, lease))
        }
        Call::Resume { consumers } => consumers.into_iter().for_each(|id| _ = connections.resume(id)),
    }
    Bytes::new()
}

fn consuming(mut connections: Vec<ConnectionInfo>, queues: &BTreeSet<QueueId>) -> Vec<ConnectionInfo> {
    connections.retain_mut(|connection| {
        connection.channels.retain_mut(|channel| {
            channel.consumers.retain(|consumer| queues.contains(&consumer.queue_id));
            !channel.consumers.is_empty()
        });
        !connection.channels.is_empty()
    });
    connections
}

fn report(broker: &Broker) -> Report {
    let (alarms, traffic, rates) = (&broker.alarms, &broker.traffic, &broker.management);
    let (open_descriptors, max_descriptors) = descriptors();
    let churn = [
        ("connection_created", traffic.get(Counter::ConnectionsOpened)),
        ("connection_closed", traffic.get(Counter::ConnectionsClosed)),
        ("channel_created", traffic.get(Counter::ChannelsOpened)),
        ("channel_closed", traffic.get(Counter::ChannelsClosed)),
        ("queue_declared", traffic.get(Counter::QueuesDeclared)),
        ("queue_created", rates.queues_created.load(Relaxed)),
        ("queue_deleted", rates.queues_deleted.load(Relaxed)),
    ];
    Report {
        summary: MemberReport {
            version: VERSION.to_owned(),
            format_version: leveret_cluster::newest_format(),
            ready: super::health::is_in_service(broker),
            disk_used_bytes: broker.node.log().stats().live_bytes,
            disk_free_bytes: alarms.disk_free_bytes(),
            disk_limit_bytes: alarms.disk_limit_bytes(),
            disk_alarm: alarms.disk_alarm(),
            memory_alarm: alarms.memory_alarm(),
        },
        uptime: broker.started.elapsed(),
        pid: std::process::id(),
        processors: std::thread::available_parallelism().map_or(1, usize::from),
        resident_bytes: alarms.resident_bytes(),
        memory_limit_bytes: alarms.memory_limit_bytes(),
        open_descriptors,
        max_descriptors,
        listeners: broker
            .listeners
            .iter()
            .map(|(protocol, address)| (protocol.to_string(), *address))
            .collect(),
        counts: broker.connections.counts(),
        stats: rates.of_node(traffic),
        churn: churn.into_iter().map(|(name, total)| (name.to_owned(), total)).collect(),
    }
}

fn encode(value: &impl Serialize) -> Bytes {
    postcard::to_stdvec(value).expect("what came from the wire can be encoded").into()
}
