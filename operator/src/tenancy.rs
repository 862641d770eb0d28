//! A tenant is a resource in another namespace than its Cluster. It may use only the vhosts granted to it.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use kube::runtime::reflector::ObjectRef;
use leveret_crds::Grant;

use crate::change::namespace;
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{Step, Verdict};

pub fn check(resource: &impl Reconciler, context: &Context) -> Step<()> {
    if !resource.is_tenant() {
        return Ok(());
    }
    let (granted, cluster, here) =
        (granted_vhosts(resource, context), resource.cluster(), namespace(resource));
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

pub fn granted_vhosts(resource: &impl Reconciler, context: &Context) -> Vec<String> {
    let (caches, key) = (&context.caches, resource.cluster());
    let here = caches.namespaces.as_ref().and_then(|all| all.store.get(&ObjectRef::new(namespace(resource))));
    match (caches.clusters.get(&key.namespace, &key.name).as_deref(), here) {
        (Some(kube::core::DeserializeGuard(Ok(cluster))), Some(here)) => {
            granted(&cluster.spec.access, here.labels())
        }
        _ => Vec::new(),
    }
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
