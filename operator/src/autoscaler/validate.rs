//! Two scalers with one target would undo each other's work.

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use leveret_crds::Autoscaler;

use crate::change::name;
use crate::seniority;
use crate::verdict::{Step, Verdict};

/// The other scalers are those of the Autoscaler's namespace.
pub fn sole_scaler(
    autoscaler: &Autoscaler,
    mut autoscalers: Vec<Autoscaler>,
    pod_autoscalers: &[HorizontalPodAutoscaler],
) -> Step<()> {
    let target = &autoscaler.spec.target_ref;
    let stand_down = |other: String| {
        let message =
            format!("{other} already scales {} {}: delete one of the two", target.kind, target.name);
        Err(Verdict::stalled("TargetTaken", message))
    };
    let has_target = |other: &&HorizontalPodAutoscaler| {
        let theirs = other.spec.as_ref().map(|spec| &spec.scale_target_ref);
        theirs.is_some_and(|theirs| theirs.kind == target.kind && theirs.name == target.name)
    };
    if let Some(other) = pod_autoscalers.iter().find(has_target) {
        return stand_down(format!("HorizontalPodAutoscaler {}", name(other)));
    }
    autoscalers.retain(|other| other.spec.target_ref == *target);
    seniority::elder(autoscaler, autoscalers)
        .map_or(Ok(()), |elder| stand_down(format!("the older Autoscaler {}", name(&elder))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::resource;

    fn autoscaler(name: &str, target: &str) -> Autoscaler {
        let spec = "clusterRef: {name: shop}, queues: [], maxReplicas: 5";
        resource(name, &format!("{spec}, targetRef: {{kind: Deployment, name: {target}}}"))
    }

    #[test]
    fn an_autoscaler_stands_down_for_an_hpa_of_the_same_target() {
        let hpa = |kind| {
            resource("cpu", &format!("maxReplicas: 3, scaleTargetRef: {{kind: {kind}, name: billing}}"))
        };
        let ours = autoscaler("a", "billing");
        assert_eq!(sole_scaler(&ours, vec![], &[hpa("StatefulSet")]), Ok(()));
        let verdict = sole_scaler(&ours, vec![], &[hpa("Deployment")]).unwrap_err();
        assert!(verdict.message.starts_with("HorizontalPodAutoscaler cpu already scales Deployment billing"));
    }

    #[test]
    fn of_two_autoscalers_with_one_target_only_the_older_acts() {
        let all = vec![autoscaler("a", "billing"), autoscaler("b", "billing"), autoscaler("c", "mail")];
        let acts: Vec<_> = all.iter().map(|one| sole_scaler(one, all.clone(), &[]).is_ok()).collect();
        assert_eq!(acts, [true, false, true]);
    }
}
