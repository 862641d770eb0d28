//! Resources for unit tests, written as users write them.

use serde::de::DeserializeOwned;

pub fn parse<T: DeserializeOwned>(yaml: &str) -> T {
    serde_json::from_value(serde_saphyr::from_str(yaml).unwrap()).unwrap()
}

/// A resource named `name` in the namespace `store`.
pub fn resource<K: DeserializeOwned>(name: &str, spec: &str) -> K {
    parse(&format!(
        "{{metadata: {{name: {name}, namespace: store, uid: uid-1, generation: 7}}, spec: {{{spec}}}}}"
    ))
}

pub fn shop() -> crate::change::ClusterKey {
    crate::change::ClusterKey { namespace: "store".into(), name: "shop".into() }
}
