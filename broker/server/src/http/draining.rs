//! Pausing consumers under a lease, so that their workers can be stopped between jobs.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use leveret_api::{Consumer, ConsumerQuery, Pause, Resume};
use leveret_queue::{ConsumerId, NodeId};

use super::answer::{done, json};
use super::remote::{self, Call};
use super::{Answer, Problem, Request, connections};

/// A pause must end by itself soon after whoever asked for it has died.
const MAX_LEASE_MS: u64 = 3_600_000;

pub async fn list(request: Request) -> Answer {
    let ConsumerQuery { vhost, queues } = request.body()?;
    let queues = queues.iter().filter_map(|name| request.view.topology.queue(&vhost, name));
    let call = Call::Consumers(queues.map(|queue| queue.id).collect());
    let mut consumers = Vec::new();
    for connection in connections::gather(&request, call).await {
        let infos = connection.info.channels.iter().flat_map(|channel| &channel.consumers);
        consumers.extend(infos.map(|info| Consumer {
            id: format!("{}-{}", info.id.node, info.id.number),
            queue: info.queue.to_string(),
            peer_host: connection.peer_host(),
            connection_name: connection.client_name(),
            ack_required: !info.no_ack,
            unacked: info.unacked,
            paused: info.paused,
        }));
    }
    json(&consumers)
}

pub async fn pause(request: Request) -> Answer {
    let Pause { ids, lease_ms } = request.body()?;
    if !(1..=MAX_LEASE_MS).contains(&lease_ms) {
        return Err(Problem::bad_request(format!("lease_ms is {lease_ms}; it takes 1 to {MAX_LEASE_MS}")));
    }
    spread(&request, &ids, |consumers| Call::Pause { consumers, lease: Duration::from_millis(lease_ms) })
        .await
}

pub async fn resume(request: Request) -> Answer {
    spread(&request, &request.body::<Resume>()?.ids, |consumers| Call::Resume { consumers }).await
}

/// A node that does not answer is passed over: the list tells what took hold, and a lease ends by itself.
async fn spread(request: &Request, ids: &[String], call: impl Fn(Vec<ConsumerId>) -> Call) -> Answer {
    let mut by_node = BTreeMap::<_, Vec<_>>::new();
    for id in ids.iter().filter_map(|id| parse(id)) {
        by_node.entry(id.node).or_default().push(id);
    }
    let members = request.broker.node.members().into_iter().filter(|member| member.reachable);
    let calls: Vec<_> =
        members.filter_map(|member| Some((member.id, call(by_node.remove(&member.id)?)))).collect();
    join_all(calls.iter().map(|(node, call)| remote::order(&request.broker, *node, call))).await;
    done()
}

fn parse(id: &str) -> Option<ConsumerId> {
    let (node, number) = id.split_once('-')?;
    Some(ConsumerId { node: NodeId(u64::from_str_radix(node, 16).ok()?), number: number.parse().ok()? })
}
