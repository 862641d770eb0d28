//! What one node's connections need of another's.

use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use leveret_catalog::{Limit, Name};
use leveret_cluster::Service;
use leveret_queue::{Batch, NodeId};
use serde::{Deserialize, Serialize};

use super::quota::Quota;
use super::reply_to::Address;
use crate::broker::Broker;

/// Each is answered by a number.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Reply(Address, Batch),
    IsListening(Address),
    Usage(Quota),
    /// Of each rate, since the sender last said.
    Spent(Vec<((Limit, Name), u64)>),
}

/// Starts the work that serves all connections, whichever port they came to.
pub fn register(broker: &Arc<Broker>) {
    let weak = Arc::downgrade(broker);
    broker.node.serve(Service::DirectReply, move |request| {
        let answer = weak.upgrade().zip(postcard::from_bytes(&request).ok());
        let answer = answer.map_or(0, |(broker, request)| answer_to(&broker, request));
        std::future::ready(encode(&answer)).boxed()
    });
    tokio::spawn(super::registry::watch_over(broker.clone()));
    tokio::spawn(broker.stopping.clone().run_until_cancelled_owned(super::throttle::keep(broker.clone())));
}

fn answer_to(broker: &Broker, request: Request) -> u64 {
    let requesters = &broker.connections.requesters;
    match request {
        Request::Reply(address, batch) => {
            requesters.deliver(address, batch);
            0
        }
        Request::IsListening(address) => requesters.contains(address).into(),
        Request::Usage(quota) => quota.usage(&broker.connections),
        Request::Spent(spent) => {
            broker.connections.meters.hear(spent);
            0
        }
    }
}

pub fn tell(broker: &Broker, node: NodeId, request: &Request) {
    broker.node.tell(node, Service::DirectReply, encode(request));
}

/// A node that is out of reach counts as zero.
pub async fn ask(broker: &Broker, node: NodeId, request: &Request) -> u64 {
    let answer = broker.node.call(node, Service::DirectReply, encode(request)).await;
    answer.ok().and_then(|answer| postcard::from_bytes(&answer).ok()).unwrap_or(0)
}

fn encode(value: &impl Serialize) -> Bytes {
    postcard::to_stdvec(value).expect("plain data can be encoded").into()
}
