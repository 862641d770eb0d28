//! A tenant is a resource in another namespace than its Cluster. It may use only the vhosts granted to it.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::core::{DeserializeGuard, Selector, SelectorExt};
use kube::runtime::reflector::ObjectRef;
use leveret_crds::{Cluster, Grant};

use crate::change::namespace;
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{Step, Verdict};

pub fn check(resource: &impl Reconciler, context: &Context) -> Step<()> {
    if !resource.is_tenant() {
        return Ok(());
    }
    let (granted, cluster, here) =
        (granted_vhosts(resource, context)?, resource.cluster(), namespace(resource));
    let lacking = match resource.vhosts().into_iter().find(|vhost| !granted.iter().any(|one| one == vhost)) {
        Some(vhost) => format!("vhost {vhost:?}"),
        None if granted.is_empty() => "any vhost".to_owned(),
        None => return Ok(()),
    };
    Err(forbidden(format!("{cluster} does not grant {lacking} to namespace {here} in its spec.access")))
}

/// Refuses a tenant what only the Cluster's own namespace may do.
pub fn reserve(resource: &impl Reconciler, is_wanted: bool, what: &str) -> Step<()> {
    if is_wanted && resource.is_tenant() {
        return Err(forbidden(format!("only the namespace of {} may {what}", resource.cluster())));
    }
    Ok(())
}

/// An error if the grants are unknown, which must not be taken for their withdrawal.
pub fn granted_vhosts(resource: &impl Reconciler, context: &Context) -> Step<Vec<String>> {
    let (caches, key) = (&context.caches, resource.cluster());
    let (Some(cluster), Some(namespaces)) =
        (caches.clusters.get(&key.namespace, &key.name), &caches.namespaces)
    else {
        return Ok(Vec::new());
    };
    let here = namespaces.store.get(&ObjectRef::new(namespace(resource)));
    granted_by(&cluster, here.as_ref().map(|here| here.labels()))
}

fn granted_by(
    cluster: &DeserializeGuard<Cluster>,
    labels: Option<&BTreeMap<String, String>>,
) -> Step<Vec<String>> {
    let unknown = |cause| Verdict::waiting("AccessUnknown", cause);
    let cluster = cluster.0.as_ref().map_err(|_| unknown("the operator cannot read the Cluster"))?;
    let labels = labels.ok_or_else(|| unknown("the operator has yet to see this namespace"))?;
    Ok(granted(&cluster.spec.access, labels))
}

fn granted(grants: &[Grant], labels: &BTreeMap<String, String>) -> Vec<String> {
    let matches = |grant: &&Grant| {
        Selector::try_from(grant.namespace_selector.clone()).is_ok_and(|selector| selector.matches(labels))
    };
    grants.iter().filter(matches).flat_map(|grant| grant.vhosts.clone()).collect()
}

fn forbidden(message: String) -> Verdict {
    Verdict::stalled("Forbidden", message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::parse;

    #[test]
    fn grants_that_cannot_be_known_are_awaited_and_not_taken_for_none() {
        let cluster = |spec: &str| -> DeserializeGuard<Cluster> {
            parse(&format!(
                "{{apiVersion: leveret.dev/v1, kind: Cluster, metadata: {{name: shop}}, spec: {spec}}}"
            ))
        };
        let labels = BTreeMap::new();
        assert_eq!(granted_by(&cluster("{}"), Some(&labels)), Ok(Vec::new()));
        assert_eq!(
            granted_by(&cluster("{replicas: many}"), Some(&labels)).unwrap_err().reason,
            "AccessUnknown"
        );
        assert_eq!(granted_by(&cluster("{}"), None).unwrap_err().reason, "AccessUnknown");
    }

    #[test]
    fn a_namespace_gets_the_vhosts_of_every_grant_that_selects_it_and_none_from_a_bad_selector() {
        let grants: Vec<Grant> = parse(
            "[{namespaceSelector: {matchLabels: {team: red}}, vhosts: [red]}, \
              {namespaceSelector: {}, vhosts: [commons]}, \
              {namespaceSelector: {matchExpressions: [{key: team, operator: Like}]}, vhosts: [odd]}]",
        );
        assert_eq!(granted(&grants, &parse("{team: red}")), ["red", "commons"]);
        assert_eq!(granted(&grants, &parse("{team: blue}")), ["commons"]);
    }
}
