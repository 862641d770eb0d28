//! Kubernetes objects that a resource owns: their metadata, whether they are its own, and writing them.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Client};
use serde::Serialize;

use crate::change::{name, namespace};
use crate::context::Context;
use crate::mirror::{Namespaced, Watchable};
use crate::report::OPERATOR;
use crate::verdict::{Step, Verdict};

const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
const MAX_LABEL_BYTES: usize = 63;
/// Objects of other tools are not watched, so nothing announces that they have come, changed or gone.
pub const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(15);

/// Selects the children of all resources.
pub fn selector() -> String {
    format!("{MANAGED_BY_LABEL}={OPERATOR}")
}

/// Such as `leveret.dev/cluster`.
pub fn parent_label<K: Watchable>() -> String {
    format!("leveret.dev/{}", K::kind(&()).to_lowercase())
}

/// The name of the `K` that an object's labels say it was made for.
pub fn labelled_parent<K: Watchable>(child: &ObjectMeta) -> Option<&str> {
    let labels =
        child.labels.as_ref().filter(|labels| labels.get(MANAGED_BY_LABEL).is_some_and(|by| by == OPERATOR));
    labels?.get(&parent_label::<K>()).map(String::as_str)
}

/// None of the parent's own labels are copied: they are other tools' business.
pub fn labels<K: Watchable>(parent: &K) -> BTreeMap<String, String> {
    let parent = Some(name(parent)).filter(|name| name.len() <= MAX_LABEL_BYTES);
    let parent = parent.map(|name| (parent_label::<K>(), name.to_owned()));
    [(MANAGED_BY_LABEL.to_owned(), OPERATOR.to_owned())].into_iter().chain(parent).collect()
}

pub fn metadata(parent: &impl Watchable, name: String) -> ObjectMeta {
    ObjectMeta {
        name: Some(name),
        namespace: Some(namespace(parent).to_owned()),
        labels: Some(labels(parent)),
        owner_references: parent.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..ObjectMeta::default()
    }
}

/// Reads afresh what bears a child's name, for a stale copy of a Secret would get a second password.
/// An object that is not the parent's ends the pass.
pub async fn look_up<K: Namespaced>(
    parent: &impl Watchable,
    name: &str,
    context: &Context,
) -> Step<Option<K>> {
    let found = context.api::<K>(parent).get_opt(name).await?;
    found.iter().try_for_each(|child| check_ownership(parent, child))?;
    Ok(found)
}

pub fn check_ownership<P: Watchable, K: Watchable>(parent: &P, child: &K) -> Step<()> {
    let (kind, object) = (P::kind(&()), format!("{} {}", K::kind(&()), name(child)));
    let is_labelled = labelled_parent::<P>(child.meta()) == Some(name(parent));
    match child.meta().owner_references.iter().flatten().find(|owner| owner.controller == Some(true)) {
        Some(owner) if Some(&owner.uid) == parent.meta().uid.as_ref() => Ok(()),
        // Orphaned on purpose, or restored from a backup.
        None if is_labelled => Ok(()),
        Some(owner) if is_labelled && owner.name == name(parent) => {
            let message = format!("{object} of an earlier {kind} of this name is still being deleted");
            Err(Verdict::waiting("Replacing", message))
        }
        _ => {
            let message = format!(
                "{object} exists and does not belong to this {kind}: delete it, or give the {kind} another name"
            );
            Err(Verdict::stalled("NameTaken", message).again_in(LOOK_AGAIN_AFTER))
        }
    }
}

/// Returns the child as it now is.
pub async fn apply<K: Namespaced + Serialize>(child: K, context: &Context) -> kube::Result<K> {
    let params = PatchParams::apply(OPERATOR).force();
    context.api::<K>(&child).patch(name(&child), &params, &Patch::Apply(&child)).await
}

/// Deletes this very object, and no successor of the same name.
pub async fn delete<K: Namespaced>(object: &K, client: &Client) -> kube::Result<()> {
    let preconditions = kube::api::Preconditions { uid: object.meta().uid.clone(), resource_version: None };
    let params = kube::api::DeleteParams::default().preconditions(preconditions);
    match Api::<K>::namespaced(client.clone(), namespace(object)).delete(name(object), &params).await {
        Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(()),
        deleted => deleted.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Service;
    use leveret_crds::Cluster;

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
        let service: Service = parse(&format!("metadata: {{name: shop, {metadata}}}"));
        check_ownership(&resource::<Cluster>("shop", ""), &service)
    }

    #[test]
    fn own_and_orphaned_children_may_be_written() {
        assert_eq!(judge(&owned_by("uid-1")), Ok(()));
        assert_eq!(judge(LABELS), Ok(()));
    }

    #[test]
    fn an_object_of_another_tool_stalls_the_parent_and_is_named() {
        for metadata in ["labels: {leveret.dev/cluster: shop}".to_owned(), owned_by("uid-2")] {
            let verdict = judge(&metadata).unwrap_err();
            assert_eq!(verdict.reason, "NameTaken");
            assert!(verdict.message.starts_with("Service shop exists"));
        }
    }

    #[tokio::test]
    async fn a_delete_spares_a_successor_of_the_same_name() {
        use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

        use axum::http::StatusCode;
        use serde_json::{Value, json};

        static IS_DELETED: AtomicBool = AtomicBool::new(false);
        let api_server = axum::Router::new().fallback(async |axum::Json(options): axum::Json<Value>| {
            let is_met = options["preconditions"]["uid"].as_str().is_none_or(|uid| uid == "successor");
            IS_DELETED.fetch_or(is_met, Relaxed);
            let code = if is_met { StatusCode::OK } else { StatusCode::CONFLICT };
            let reason = code.canonical_reason();
            (code, axum::Json(json!({"kind": "Status", "code": code.as_u16(), "reason": reason})))
        });
        let client = Client::new(api_server, "store");
        for (uid, is_deleted) in [("predecessor", false), ("successor", true)] {
            let seen: Service = parse(&format!("metadata: {{name: shop, namespace: store, uid: {uid}}}"));
            delete(&seen, &client).await.unwrap();
            assert_eq!(IS_DELETED.load(Relaxed), is_deleted);
        }
    }

    #[test]
    fn the_children_of_an_earlier_parent_are_waited_out() {
        assert_eq!(judge(&format!("{LABELS}, {}", owned_by("uid-2"))).unwrap_err().reason, "Replacing");
    }
}
