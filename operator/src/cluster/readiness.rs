//! Whether a StatefulSet has become what it was told to be.

use k8s_openapi::api::apps::v1::StatefulSet;

use crate::change::name;
use crate::verdict::{Step, Verdict};

pub fn of(set: &StatefulSet) -> Step<Verdict> {
    let wanted = set.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let status = set.status.clone().unwrap_or_default();
    let ready = status.ready_replicas.unwrap_or(0);
    let count = format!("{ready} of {wanted} brokers are ready");
    if ready < wanted {
        return Err(Verdict::waiting(
            "Starting",
            format!("{count}: see the pods of StatefulSet {}", name(set)),
        ));
    }
    if status.observed_generation != set.metadata.generation || status.updated_replicas != Some(wanted) {
        return Err(Verdict::waiting("Updating", "brokers are restarting with new settings"));
    }
    Ok(Verdict::ready("Available", count))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::parse;

    fn reason(status: &str) -> &'static str {
        let set = format!(
            "{{metadata: {{generation: 2}}, spec: {{replicas: 1}}, status: {{replicas: 1, {status}}}}}"
        );
        let (Ok(verdict) | Err(verdict)) = of(&parse(&set));
        verdict.reason
    }

    #[test]
    fn a_cluster_is_ready_only_when_its_latest_pods_are() {
        assert_eq!(reason("observedGeneration: 2, updatedReplicas: 1"), "Starting");
        assert_eq!(reason("observedGeneration: 1, updatedReplicas: 1, readyReplicas: 1"), "Updating");
        assert_eq!(reason("observedGeneration: 2, readyReplicas: 1"), "Updating");
        assert_eq!(reason("observedGeneration: 2, updatedReplicas: 1, readyReplicas: 1"), "Available");
    }
}
