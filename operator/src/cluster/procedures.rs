//! Takes the next step of a resize or a rollout, and says where the Cluster stands.

use std::time::Duration;

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::runtime::events::EventType;
use leveret_api::{Client, ClusterInfo, RefusalKind};
use leveret_crds::Cluster;

use super::build::Names;
use super::children::Existing;
use super::format;
use super::pods::{BrokerPod, SHORT_RUN};
use super::resize::{Plan, Removal};
use super::rollout::{self, Rollout};
use super::room::{self, Holding};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{Step, Verdict};
use crate::{child, report};

/// The watch does not tell of membership, so a procedure under way asks.
const ASK_EVERY: Duration = Duration::from_secs(1);

/// Ok only if the Cluster is ready.
pub async fn advance(
    cluster: &mut Cluster,
    set: &StatefulSet,
    existing: &Existing,
    plan: Plan,
    brokers: Result<(Client, ClusterInfo), String>,
    context: &Context,
) -> Step<Verdict> {
    let observed = set.status.as_ref().filter(|status| status.observed_generation == set.metadata.generation);
    let Some(revision) = observed.and_then(|status| status.update_revision.as_ref()) else {
        return Err(Verdict::waiting("Updating", "Kubernetes has yet to take up the StatefulSet"));
    };
    let rollout = rollout::next(&existing.pods, plan.replicas, revision);
    // Ahead of a shrink, which may be waiting for this very pod.
    if let Rollout::Replace(pod) = rollout {
        let guard = brokers.as_ref().ok().filter(|(_, info)| pod.is_running && is_member(pod.name(), info));
        return Err(restart(cluster, pod, guard.map(|(broker, _)| broker), context).await?);
    }
    if let (Ok((broker, info)), Some(step)) = (&brokers, plan.step) {
        return Err(remove(cluster, step, existing, broker, info, context).await?.again_in(ASK_EVERY));
    }
    let (broker, info) = match (brokers, rollout) {
        (Err(_), Rollout::Wait(verdict)) => return Err(verdict.retry()),
        // A pod that outlasts its crash loop does not change by that.
        (_, Rollout::Wait(verdict)) => return Err(verdict.again_in(SHORT_RUN.unsigned_abs())),
        (Err(cause), _) => return Err(Verdict::waiting("Connecting", cause).retry()),
        (Ok((broker, _)), Rollout::Restart(pod)) => {
            return Err(restart(cluster, pod, Some(&broker), context).await?);
        }
        (Ok(brokers), _) => brokers,
    };
    let (wanted, voting) =
        (cluster.spec.replicas, info.members.iter().filter(|one| one.voter && one.reachable).count());
    if voting != wanted as usize || info.members.len() != voting {
        return Err(
            Verdict::waiting("Joining", format!("{voting} of {wanted} brokers vote")).again_in(ASK_EVERY)
        );
    }
    if let Some(version) = format::to_raise(cluster.spec.format_version, &info)? {
        broker.raise_format_version(version).await.map_err(|error| Verdict::from(error).retry())?;
        let note = format!("the format version is now {version}: images that do not know it no longer start");
        return Err(Verdict::waiting("FormatRaised", note).again_in(ASK_EVERY));
    }
    let offer = format::available(&info).map(|version| {
        format!(", and all know format version {version}: set spec.formatVersion once you will not roll back")
    });
    let message = format!("{wanted} of {wanted} brokers are ready{}", offer.unwrap_or_default());
    let is_heard = info.members.iter().all(|member| member.report.is_some());
    Ok(Verdict { again_in: (!is_heard).then_some(ASK_EVERY), ..Verdict::ready("Available", message) })
}

fn is_member(name: &str, info: &ClusterInfo) -> bool {
    info.members.iter().any(|member| member.name == name)
}

async fn restart(
    cluster: &Cluster,
    pod: &BrokerPod,
    guard: Option<&Client>,
    context: &Context,
) -> Step<Verdict> {
    let name = pod.name();
    if let Some(broker) = guard
        && let Some(objection) =
            broker.objection_to_stopping(name).await.map_err(|error| Verdict::from(error).retry())?
    {
        return Ok(Verdict::waiting(
            "RestartBlocked",
            format!("pod {name} may not restart yet: {objection}"),
        )
        .again_in(ASK_EVERY));
    }
    child::delete(&pod.pod, &context.kube).await?;
    let note = format!("restarting pod {name} with the latest settings");
    report::event(cluster, EventType::Normal, "Restarting", &note, context).await;
    Ok(Verdict::waiting("Updating", note))
}

async fn remove(
    cluster: &mut Cluster,
    step: Removal,
    existing: &Existing,
    broker: &Client,
    info: &ClusterInfo,
    context: &Context,
) -> Step<Verdict> {
    let (Removal::Begin(ordinal)
    | Removal::Retire(ordinal)
    | Removal::AwaitPod(ordinal)
    | Removal::DeleteClaim(ordinal)
    | Removal::End(ordinal)) = step;
    let name = Names::of(cluster).pod(ordinal);
    let doing = match step {
        Removal::Begin(_) => {
            if is_member(&name, info) {
                let queues: Vec<Holding> = broker.get(&["queues"]).await?;
                room::check(&name, cluster.spec.replicas, &info.members, &queues)?;
            }
            let status = cluster.status_or_default();
            (status.retiring, status.retiring_is_member) = (Some(ordinal), Some(is_member(&name, info)));
            "is about to retire"
        }
        Removal::Retire(_) => {
            cluster.status_or_default().retiring_is_member = Some(true);
            match broker.retire(&name).await {
                // It has left since the brokers were asked.
                Err(error) if error.is(RefusalKind::NotFound) => {}
                retired => retired.map_err(|error| Verdict::from(error).retry())?,
            }
            match info.members.iter().any(|member| member.name == name && !member.reachable) {
                true => "is down, and its classic queues can move only once it is back",
                false => "is handing its queues to the others",
            }
        }
        Removal::AwaitPod(_) => "is retired, and its pod is stopping",
        Removal::DeleteClaim(_) => {
            for claim in existing.claims.iter().filter(|claim| claim.ordinal == ordinal) {
                child::delete(&claim.claim, &context.kube).await?;
            }
            "is retired, and its emptied claim is being deleted"
        }
        Removal::End(_) => {
            let status = cluster.status_or_default();
            let has_handed_over = status.retiring_is_member.take() == Some(true);
            status.retiring = None;
            let has_left = !is_member(&name, info);
            if has_left && has_handed_over {
                let note = format!("{name} has left, with its data moved");
                report::event(cluster, EventType::Normal, "Retired", &note, context).await;
            } else if has_left && existing.claims.iter().any(|claim| claim.ordinal == ordinal) {
                let note = format!("{name} was no member and has handed nothing over, so its claim is kept");
                report::event(cluster, EventType::Warning, "ClaimKept", &note, context).await;
            }
            "is dealt with"
        }
    };
    Ok(Verdict::waiting("Shrinking", format!("{name} {doing}")))
}
