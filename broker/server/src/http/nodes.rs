//! The members of the cluster.

use leveret_api::{ClusterInfo, FormatVersion, RefusalKind};
use leveret_cluster::Member;
use serde_json::{Value, json};

use super::answer::{done, json};
use super::remote::{self, Call, Report};
use super::{Answer, Problem, RABBITMQ_VERSION, Request, listing};

pub async fn reports(request: &Request) -> Vec<(Member, Option<Report>)> {
    remote::ask_all(&request.broker, &Call::Report).await
}

pub async fn list(request: Request) -> Answer {
    let rows = reports(&request).await.iter().map(|(member, report)| row(&request, member, report)).collect();
    listing::answer(&request, rows).await
}

pub async fn show(request: Request) -> Answer {
    let (member, report) = find(&request).await?;
    listing::one(&request, row(&request, &member, &report))
}

/// RabbitMQ's breakdown is of Erlang's memory, and this is its answer when it has none.
pub async fn memory(request: Request) -> Answer {
    check_member(&request)?;
    json(&json!({"memory": "not_available"}))
}

pub async fn cluster(request: Request) -> Answer {
    let node = &request.broker.node;
    let member = |(member, report): (Member, Option<Report>)| leveret_api::Member {
        id: member.id.to_string(),
        holdings: node.holdings(member.id) as u64,
        name: member.name,
        zone: member.zone,
        reachable: member.reachable,
        voter: member.voter,
        retiring: member.retiring,
        report: report.map(|report| report.summary),
    };
    let members = reports(&request).await.into_iter().map(member).collect();
    let (id, format_version) = (node.cluster_id(), node.format());
    json(&ClusterInfo { id, node: request.broker.name.clone(), format_version, members })
}

pub async fn retire(request: Request) -> Answer {
    check_member(&request)?;
    request.broker.node.retire(&request.path("node")).await?;
    done()
}

pub async fn raise_format(request: Request) -> Answer {
    let FormatVersion { version } = request.body()?;
    request.broker.node.raise_format(version).await?;
    done()
}

/// There is nothing to start: each leader returns by itself to the node that placement gave it.
pub async fn rebalance(_: Request) -> Answer {
    done()
}

pub async fn may_stop(request: Request) -> Answer {
    check_member(&request)?;
    let verdict = request.broker.node.may_stop(&request.path("node")).await;
    verdict.map_err(|reason| Problem::new(RefusalKind::QuorumCritical, reason))?;
    done()
}

/// While an empty node takes over a name, the one that answers is meant.
pub async fn find(request: &Request) -> Result<(Member, Option<Report>), Problem> {
    let named =
        reports(request).await.into_iter().filter(|(member, _)| request.selects("node", &member.name));
    named.max_by_key(|(_, report)| report.is_some()).ok_or_else(|| missing(request))
}

fn check_member(request: &Request) -> Result<(), Problem> {
    let members = request.broker.node.members();
    members
        .iter()
        .any(|member| request.selects("node", &member.name))
        .then_some(())
        .ok_or_else(|| missing(request))
}

fn missing(request: &Request) -> Problem {
    Problem::not_found(format!("no node '{}' in this cluster", request.path("node")))
}

fn row(request: &Request, member: &Member, report: &Option<Report>) -> Value {
    let mut object = report.as_ref().map_or(Value::Null, |report| {
        json!({
            "product_version": report.summary.version,
            "rabbitmq_version": RABBITMQ_VERSION,
            "ready": report.summary.ready,
            "uptime": report.uptime.as_millis() as u64,
            "os_pid": report.pid.to_string(),
            "processors": report.processors,
            "mem_used": report.resident_bytes,
            "mem_limit": report.memory_limit_bytes,
            "mem_alarm": report.summary.memory_alarm,
            "disk_used": report.summary.disk_used_bytes,
            "disk_free": report.summary.disk_free_bytes,
            "disk_free_limit": report.summary.disk_limit_bytes,
            "disk_free_alarm": report.summary.disk_alarm,
            "fd_used": report.open_descriptors,
            // Typed clients read 32 bits, and a container's limit can be higher.
            "fd_total": report.max_descriptors.min(i32::MAX as u64),
            "connections": report.counts.connections,
            "rates_mode": "basic",
            "partitions": [],
            "enabled_plugins": [],
            "applications": [],
        })
    });
    let known_here = [
        ("name", member.name.as_str().into()),
        ("type", "disc".into()),
        ("running", report.is_some().into()),
        ("being_drained", member.retiring.into()),
        ("voter", member.voter.into()),
        ("zone", member.zone.as_deref().into()),
        ("queues", request.broker.node.holdings(member.id).into()),
    ];
    known_here.into_iter().for_each(|(field, value): (_, Value)| object[field] = value);
    object
}
