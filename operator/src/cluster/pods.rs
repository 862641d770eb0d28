//! The brokers' pods.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, Node, Pod};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::build::{NO_ZONE, ZONE_ANNOTATION, ZONE_LABEL};
use crate::change::name;
use crate::context::Context;
use crate::pod;

/// Reasons for waiting that every healthy start goes through.
const STARTING: &[&str] = &["ContainerCreating", "PodInitializing"];
/// A broker that fails within this time has failed to start.
pub const SHORT_RUN: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct BrokerPod {
    pub ordinal: i32,
    /// Of the StatefulSet's template.
    pub revision: String,
    pub is_ready: bool,
    pub is_running: bool,
    pub is_stopping: bool,
    /// What keeps it from starting, if that will not pass by itself.
    pub trouble: Option<String>,
    pub pod: Pod,
}

impl BrokerPod {
    /// None for a pod that only bears the labels.
    pub fn of(pod: Pod, set: &StatefulSet) -> Option<Self> {
        pod::controller(&pod).filter(|owner| Some(&owner.uid) == set.metadata.uid.as_ref())?;
        let is_stopping = pod.metadata.deletion_timestamp.is_some();
        let is_running = pod::containers(&pod).any(|(_, state)| state.running.is_some());
        Some(Self {
            ordinal: pod::ordinal(name(&pod))?,
            revision: pod.labels().get("controller-revision-hash")?.clone(),
            is_ready: pod::is_ready(&pod) && !is_stopping,
            trouble: trouble(&pod, Timestamp::now()),
            is_running,
            is_stopping,
            pod,
        })
    }

    pub fn name(&self) -> &str {
        name(&self.pod)
    }
}

fn trouble(pod: &Pod, now: Timestamp) -> Option<String> {
    let unscheduled = pod::condition(pod, "PodScheduled").filter(|scheduled| scheduled.status == "False");
    let failing = pod::containers(pod).find_map(|(container, state)| {
        let waiting = state
            .waiting
            .as_ref()
            .filter(|waiting| !STARTING.contains(&waiting.reason.as_deref().unwrap_or_default()));
        let crashed = state.terminated.as_ref().filter(|ended| ended.exit_code != 0);
        let last = container.last_state.as_ref().and_then(|last| last.terminated.as_ref());
        // In a crash loop it runs for a moment now and then, and is none the better for it.
        let started = state.running.as_ref().and_then(|run| run.started_at.as_ref());
        let is_young = started.is_some_and(|start| now.duration_since(start.0) < SHORT_RUN);
        let is_looping = is_young && !container.ready && last.is_some_and(crashed_at_start);
        let ended = crashed.or(last.filter(|_| waiting.is_some() || is_looping));
        let ended = ended.map(|ended| {
            format!("{}: {}", ended.reason.as_deref().unwrap_or("Error"), last_line(&ended.message))
        });
        ended.or(waiting.map(|waiting| {
            format!("{}: {}", waiting.reason.as_deref().unwrap_or_default(), last_line(&waiting.message))
        }))
    });
    failing.or(unscheduled.map(|condition| format!("Unschedulable: {}", last_line(&condition.message))))
}

fn crashed_at_start(run: &ContainerStateTerminated) -> bool {
    let times = run.started_at.as_ref().zip(run.finished_at.as_ref());
    run.exit_code != 0 && times.is_some_and(|(start, end)| end.0.duration_since(start.0) < SHORT_RUN)
}

fn last_line(message: &Option<String>) -> &str {
    message.as_deref().and_then(|message| message.trim_end().lines().last()).unwrap_or("no message")
}

/// A pod cannot read its node's labels, so its zone is copied into an annotation, which it can.
pub async fn tell_zones(pods: &[BrokerPod], context: &Context) -> kube::Result<()> {
    for BrokerPod { pod, .. } in
        pods.iter().filter(|one| !one.pod.annotations().contains_key(ZONE_ANNOTATION))
    {
        let Some(node) = pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) else { continue };
        let zone = match Api::<Node>::all(context.kube.clone()).get_metadata_opt(node).await {
            Err(kube::Error::Api(status)) if status.is_forbidden() => None,
            node => node?.and_then(|node| node.labels().get(ZONE_LABEL).cloned()),
        };
        let annotations = json!({ZONE_ANNOTATION: zone.as_deref().unwrap_or(NO_ZONE)});
        let patch = Patch::Merge(json!({"metadata": {"uid": pod.uid(), "annotations": annotations}}));
        context.api::<Pod>(pod).patch_metadata(name(pod), &PatchParams::default(), &patch).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::parse;

    #[test]
    fn trouble_is_told_in_the_brokers_own_last_words_where_there_are_any() {
        let now = "2026-01-02T00:01:00Z".parse().unwrap();
        let of = |container: &str| {
            trouble(&parse(&format!("status: {{containerStatuses: [{{{container}}}]}}")), now)
        };
        assert_eq!(of("state: {waiting: {reason: ContainerCreating}}"), None);
        assert_eq!(of("state: {running: {}}, lastState: {terminated: {exitCode: 1}}"), None);
        assert_eq!(
            of("state: {waiting: {reason: ErrImagePull, message: gone}}").unwrap(),
            "ErrImagePull: gone"
        );
        let crashing = "state: {waiting: {reason: CrashLoopBackOff}}, \
                        lastState: {terminated: {exitCode: 1, reason: Error, message: \"starting\\nbad key\\n\"}}";
        assert_eq!(of(crashing).unwrap(), "Error: bad key");

        let running_again = |ready, crashed_at, since| {
            of(&format!(
                "ready: {ready}, state: {{running: {{startedAt: '2026-01-02T00:00:{since}Z'}}}}, \
                 lastState: {{terminated: {{exitCode: 1, message: bad, \
                 startedAt: '2026-01-01T00:00:00Z', finishedAt: '2026-01-01T{crashed_at}Z'}}}}"
            ))
        };
        assert_eq!(running_again(false, "00:00:02", 59).unwrap(), "Error: bad");
        for (ready, crashed_at, since) in
            [(true, "00:00:02", 59), (false, "09:00:00", 59), (false, "00:00:02", 10)]
        {
            assert_eq!(running_again(ready, crashed_at, since), None);
        }
    }
}
