//! RabbitMQ's health checks. A failed one answers 503, with its reason and details.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use leveret_api::MemberReport;
use leveret_queue::NodeId;
use serde_json::{Value, json};

use super::answer::json;
use super::{Answer, Problem, Request, nodes};
use crate::broker::Broker;

pub fn is_in_service(broker: &Broker) -> bool {
    broker.node.is_ready() && !broker.stopping.is_cancelled()
}

pub async fn in_service(request: Request) -> Answer {
    verdict(is_in_service(&request.broker), "the node is not ready", Value::Null)
}

pub async fn node_in_service(request: Request) -> Answer {
    let (_, report) = nodes::find(&request).await?;
    verdict(report.is_some_and(|report| report.summary.ready), "the node is not ready", Value::Null)
}

pub async fn below_connection_limit(request: Request) -> Answer {
    let (connections, limit) =
        (request.broker.traffic.connections(), request.broker.limits.max_connections as u64);
    let details = json!({"connections": connections, "limit": limit});
    verdict(connections < limit, "the node has as many connections as it may", details)
}

pub async fn ready_for_clients(request: Request) -> Answer {
    if is_in_service(&request.broker) {
        below_connection_limit(request).await
    } else {
        in_service(request).await
    }
}

pub async fn alarms(request: Request) -> Answer {
    let reports = nodes::reports(&request).await.into_iter();
    let found = reports.filter_map(|(member, report)| {
        let MemberReport { disk_alarm, memory_alarm, .. } = report?.summary;
        Some(alarms_of(&member.name, disk_alarm, memory_alarm))
    });
    no_alarms(found.flatten().collect())
}

pub async fn local_alarms(request: Request) -> Answer {
    let Broker { name, alarms, .. } = &*request.broker;
    no_alarms(alarms_of(name, alarms.disk_alarm(), alarms.memory_alarm()))
}

pub async fn port_listener(request: Request) -> Answer {
    let port = request.path("port");
    let port: u16 = port.parse().map_err(|_| Problem::bad_request(format!("'{port}' is no port number")))?;
    let ports: Vec<_> = request.broker.listeners.iter().map(|(_, address)| address.port()).collect();
    verdict(ports.contains(&port), "No active listener", json!({"missing": port, "ports": ports}))
}

pub async fn protocol_listener(request: Request) -> Answer {
    let protocols: Vec<_> = request.broker.listeners.iter().map(|(protocol, _)| *protocol).collect();
    let wanted = request.path("protocols").to_ascii_lowercase();
    let is_served = |name: &str| {
        protocols.contains(&match name {
            "amqp091" | "amqp0-9-1" => "amqp",
            "amqps" | "amqp/tls" => "amqp/ssl",
            "prometheus" => "http/prometheus",
            other => other,
        })
    };
    let missing: Vec<_> = wanted.split(',').filter(|name| !is_served(name)).collect();
    verdict(missing.is_empty(), "No active listener", json!({"missing": missing, "protocols": protocols}))
}

pub async fn quorum_critical(request: Request) -> Answer {
    let Broker { node, name, .. } = &*request.broker;
    let Err(reason) = node.may_stop(name).await else { return verdict(true, "", Value::Null) };
    let others: Vec<NodeId> = node
        .members()
        .iter()
        .filter(|member| member.reachable && member.id != node.id())
        .map(|member| member.id)
        .collect();
    let endangered =
        request.vhosts().flat_map(|vhost| request.view.topology.queues_in(vhost)).filter(|queue| {
            let left = queue.members.iter().filter(|member| others.contains(member)).count();
            queue.members.len() > 1 && queue.members.contains(&node.id()) && left <= queue.members.len() / 2
        });
    let queues = endangered.map(|queue| {
        let readable = queue.object().to_string();
        json!({"name": queue.name, "virtual_host": queue.vhost, "type": queue.kind.name(), "readable_name": readable})
    });
    // The reason can name a queue of any vhost.
    let reason =
        if request.user.is_administrator() { &reason } else { "stopping this node would cost a quorum" };
    verdict(false, reason, json!({"queues": Value::from_iter(queues)}))
}

fn alarms_of(node: &str, disk: bool, memory: bool) -> Vec<Value> {
    let raised = [("disk", disk), ("memory", memory)].into_iter().filter(|(_, is_raised)| *is_raised);
    raised.map(|(resource, _)| json!({"node": node, "resource": resource})).collect()
}

fn no_alarms(alarms: Vec<Value>) -> Answer {
    verdict(alarms.is_empty(), "There are alarms in effect", json!({"alarms": alarms}))
}

fn verdict(passed: bool, reason: &str, mut details: Value) -> Answer {
    if passed {
        return json(&json!({"status": "ok"}));
    }
    details["status"] = "failed".into();
    details["reason"] = reason.into();
    Ok((StatusCode::SERVICE_UNAVAILABLE, json(&details)).into_response())
}
