//! When two resources want the same thing, the older has it, and a tenant comes last.

use crate::change::full_name;
use crate::controller::Reconciler;

/// The first of `rivals`, if it comes before `resource`.
pub fn elder<K: Reconciler>(resource: &K, rivals: Vec<K>) -> Option<K> {
    // Creation times are whole seconds, so the name settles a tie.
    let rank = |resource: &K| {
        (resource.is_tenant(), resource.meta().creation_timestamp.clone(), full_name(resource))
    };
    rivals.into_iter().min_by_key(rank).filter(|oldest| rank(oldest) < rank(resource))
}

#[cfg(test)]
mod tests {
    use leveret_crds::Queue;

    use super::*;
    use crate::fixture::parse;

    fn made_in(namespace: &str, name: &str, second: u8) -> Queue {
        parse(&format!(
            "{{metadata: {{name: {name}, namespace: {namespace}, creationTimestamp: '2026-01-01T00:00:0{second}Z'}}, \
              spec: {{clusterRef: {{name: shop, namespace: store}}}}}}"
        ))
    }

    fn made(name: &str, second: u8) -> Queue {
        made_in("store", name, second)
    }

    #[test]
    fn the_clusters_own_namespace_comes_before_an_older_tenant() {
        assert_eq!(
            elder(&made_in("tenant", "a", 1), vec![made("a", 2)]).map(|one| full_name(&one)).unwrap(),
            "store/a"
        );
    }

    #[test]
    fn exactly_one_of_any_rivals_has_no_elder() {
        let rivals = vec![made("a", 2), made("c", 1), made("b", 1)];
        let elders: Vec<_> =
            rivals.iter().map(|rival| elder(rival, rivals.clone()).map(|one| full_name(&one))).collect();
        assert_eq!(elders, [Some("store/b".into()), Some("store/b".into()), None]);
    }
}
