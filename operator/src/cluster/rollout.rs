//! Which pod to restart next with the StatefulSet's latest template. It does no I/O.

use super::pods::BrokerPod;
use crate::verdict::Verdict;

#[derive(Debug)]
pub enum Rollout<'a> {
    /// Every pod is ready, and of the latest template.
    Done,
    Wait(Verdict),
    /// It serves no one, so nothing is gained by waiting. This is how a reverted image recovers.
    Replace(&'a BrokerPod),
    /// If the brokers can spare it.
    Restart(&'a BrokerPod),
}

pub fn next<'a>(pods: &'a [BrokerPod], replicas: i32, revision: &str) -> Rollout<'a> {
    let pods: Vec<_> = pods.iter().filter(|pod| pod.ordinal < replicas).collect();
    let outdated = || pods.iter().rev().filter(|pod| pod.revision != revision && !pod.is_stopping);
    // While the latest template fails, an outdated pod is better off as it is. But if it is younger than the
    // pod that fails, its template came later and has been reverted.
    let failing = || pods.iter().filter(|pod| pod.revision == revision && pod.trouble.is_some());
    let is_reverted = |pod: &BrokerPod| {
        failing().all(|other| other.pod.metadata.creation_timestamp < pod.pod.metadata.creation_timestamp)
    };
    let is_suspect = failing().next().is_some();
    if let Some(broken) =
        outdated().find(|pod| !pod.is_ready && (!is_suspect || (pod.trouble.is_some() && is_reverted(pod))))
    {
        return Rollout::Replace(broken);
    }
    let is_updating = outdated().next().is_some();
    let ready = pods.iter().filter(|pod| pod.is_ready).count();
    if let Some((pod, trouble)) =
        pods.iter().filter(|pod| !pod.is_stopping).find_map(|pod| Some((pod, pod.trouble.as_ref()?)))
    {
        let message = format!("pod {} does not start: {trouble}", pod.name());
        return Rollout::Wait(match is_updating {
            // A pod is unschedulable for a moment while its volume is made.
            _ if trouble.starts_with("Unschedulable") => Verdict::waiting("Unschedulable", message),
            true => Verdict::stalled(
                "RolloutStuck",
                format!("the other brokers keep their settings, for {message}"),
            ),
            false => Verdict::stalled("BrokerFailing", message),
        });
    }
    if ready < replicas as usize {
        let reason = if is_updating { "Updating" } else { "Starting" };
        return Rollout::Wait(Verdict::waiting(reason, format!("{ready} of {replicas} brokers are ready")));
    }
    outdated().next().map_or(Rollout::Done, |pod| Rollout::Restart(pod))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::parse;

    /// Each pod is `old` or `new`, and then may be `starting`, `failing` or `stopping`. A `young` one was made last.
    fn decide(pods: &[&str]) -> String {
        let pod = |(ordinal, words): (i32, &&str)| BrokerPod {
            ordinal,
            revision: words[..3].to_owned(),
            is_ready: words.len() == 3,
            is_stopping: words.ends_with("stopping"),
            trouble: words.ends_with("failing").then(|| "ErrImagePull".to_owned()),
            pod: parse(&format!(
                "metadata: {{creationTimestamp: '2026-01-01T00:00:0{}Z'}}",
                u8::from(words.contains("young"))
            )),
            ..BrokerPod::default()
        };
        match next(&(0..).zip(pods).map(pod).collect::<Vec<_>>(), 3, "new") {
            Rollout::Done => "done".to_owned(),
            Rollout::Wait(verdict) => verdict.reason.to_owned(),
            Rollout::Replace(pod) => format!("replace {}", pod.ordinal),
            Rollout::Restart(pod) => format!("restart {}", pod.ordinal),
        }
    }

    #[test]
    fn one_pod_restarts_at_a_time_and_only_while_all_others_are_ready() {
        assert_eq!(decide(&["old", "old", "old"]), "restart 2");
        assert_eq!(decide(&["old", "old", "old stopping"]), "Updating");
        assert_eq!(decide(&["old", "old"]), "Updating");
        assert_eq!(decide(&["old", "old", "new starting"]), "Updating");
        assert_eq!(decide(&["old", "old", "new"]), "restart 1");
        assert_eq!(decide(&["new", "new", "new"]), "done");
    }

    #[test]
    fn a_bad_image_stalls_at_the_first_pod_and_reverting_replaces_that_pod() {
        assert_eq!(decide(&["old", "old", "new failing"]), "RolloutStuck");
        assert_eq!(decide(&["old", "old starting", "new failing"]), "RolloutStuck");
        assert_eq!(decide(&["new", "new", "old failing"]), "replace 2");
    }

    #[test]
    fn a_pod_that_crashes_is_not_moved_to_a_failing_template_unless_that_reverts_its_own() {
        assert_eq!(decide(&["old", "old failing", "new failing"]), "RolloutStuck");
        assert_eq!(decide(&["old", "old failing", "new young failing"]), "RolloutStuck");
        assert_eq!(decide(&["new", "new failing", "old young failing"]), "replace 2");
    }

    #[test]
    fn brokers_that_never_started_are_all_replaced_although_none_gets_ready_alone() {
        assert_eq!(decide(&["old failing", "old failing", "new starting"]), "replace 1");
    }
}
