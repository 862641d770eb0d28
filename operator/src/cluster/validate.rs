//! What must hold before anything is written for a Cluster.

use std::time::Duration;

use kube::api::ObjectMeta;
use leveret_crds::{Cluster, MAX_REPLICAS};

use super::labelled_parent;
use crate::change::name;
use crate::verdict::{Step, Verdict};

/// Objects of other tools are not watched, so nothing announces that they have gone.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(15);

/// The API server checks this too, unless its definitions are of another release than the operator.
pub fn spec(cluster: &Cluster) -> Step<()> {
    let replicas = cluster.spec.replicas;
    if replicas > MAX_REPLICAS {
        let message =
            format!("replicas is {replicas}, and this release supports no more than {MAX_REPLICAS}");
        return Err(Verdict::stalled("Invalid", message));
    }
    Ok(())
}

pub fn ownership(cluster: &Cluster, existing: &[(&str, &ObjectMeta)]) -> Step<()> {
    for (kind, child) in existing {
        let child_name = child.name.as_deref().unwrap_or_default();
        let labelled = labelled_parent(child) == Some(name(cluster));
        let controller = child.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
        match controller {
            Some(owner) if Some(&owner.uid) == cluster.metadata.uid.as_ref() => {}
            // Orphaned on purpose, or restored from a backup.
            None if labelled => {}
            Some(owner) if labelled && owner.name == name(cluster) => {
                let message =
                    format!("{kind} {child_name} of an earlier Cluster of this name is still being deleted");
                return Err(Verdict::waiting("EarlierCluster", message));
            }
            _ => {
                let message = format!(
                    "{kind} {child_name} exists and does not belong to this Cluster: delete it, or give the Cluster another name"
                );
                return Err(Verdict::stalled("NameTaken", message).again_in(LOOK_AGAIN_AFTER));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{parse, resource};

    const LABELS: &str =
        "labels: {app.kubernetes.io/managed-by: leveret-operator, leveret.dev/cluster: shop}";

    fn owned_by(uid: &str) -> String {
        format!(
            "ownerReferences: [{{apiVersion: v1, kind: Cluster, name: shop, uid: {uid}, controller: true}}]"
        )
    }

    fn judge(metadata: &str) -> Step<()> {
        ownership(&resource("shop", ""), &[("Service", &parse(&format!("{{name: shop, {metadata}}}")))])
    }

    #[test]
    fn own_and_orphaned_children_may_be_written() {
        assert_eq!(judge(&owned_by("uid-1")), Ok(()));
        assert_eq!(judge(LABELS), Ok(()));
    }

    #[test]
    fn an_object_of_another_tool_stalls_the_cluster_and_is_named() {
        for metadata in ["labels: {leveret.dev/cluster: shop}".to_owned(), owned_by("uid-2")] {
            let verdict = judge(&metadata).unwrap_err();
            assert_eq!(verdict.reason, "NameTaken");
            assert!(verdict.message.starts_with("Service shop exists"));
        }
    }

    #[test]
    fn the_children_of_an_earlier_cluster_are_waited_out() {
        assert_eq!(judge(&format!("{LABELS}, {}", owned_by("uid-2"))).unwrap_err().reason, "EarlierCluster");
    }

    #[test]
    fn more_replicas_than_are_supported_stall_the_cluster() {
        assert!(spec(&resource("shop", &format!("replicas: {MAX_REPLICAS}"))).is_ok());
        assert!(spec(&resource("shop", &format!("replicas: {}", MAX_REPLICAS + 2))).is_err());
    }
}
