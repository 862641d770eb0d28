//! When two resources want the same thing, the older has it.

use kube::Resource;

use crate::change::name;

/// The oldest of `rivals`, if it is older than `resource`.
pub fn elder<K: Resource>(resource: &K, rivals: Vec<K>) -> Option<K> {
    // Creation times are whole seconds, so the name settles a tie.
    let rank = |resource: &K| (resource.meta().creation_timestamp.clone(), name(resource).to_owned());
    rivals.into_iter().min_by_key(rank).filter(|oldest| rank(oldest) < rank(resource))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;
    use crate::fixture::parse;

    fn made(name: &str, second: u8) -> ConfigMap {
        parse(&format!("metadata: {{name: {name}, creationTimestamp: '2026-01-01T00:00:0{second}Z'}}"))
    }

    #[test]
    fn exactly_one_of_any_rivals_has_no_elder() {
        let rivals = vec![made("a", 2), made("c", 1), made("b", 1)];
        let elders: Vec<_> = rivals.iter().map(|rival| elder(rival, rivals.clone())).collect();
        assert_eq!(elders, [Some(made("b", 1)), Some(made("b", 1)), None]);
    }
}
