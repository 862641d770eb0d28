//! The watched objects of one kind, indexed by the changes that each must hear of.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use kube::core::{DeserializeGuard, PartialObjectMeta};
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;

use crate::change::{Change, Changes, name, namespace};

const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub trait Watchable:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Watchable
    for K
{
}

pub trait Namespaced: Watchable + Resource<Scope = NamespaceResourceScope> {}

impl<K: Watchable + Resource<Scope = NamespaceResourceScope>> Namespaced for K {}

/// Each object is guarded, so that one which the type cannot read does not stop its kind.
pub type Cache<K> = Mirror<DeserializeGuard<K>>;
/// The API server sends nothing but each object's metadata.
pub type MetadataCache<K> = Mirror<PartialObjectMeta<K>>;
pub type Topics<K> = fn(&K) -> Vec<Change>;

/// The namespaces and names of those interested in each change.
type Index = HashMap<Change, HashSet<(String, String)>>;

pub struct Mirror<K: Watchable> {
    pub store: Store<K>,
    index: Arc<RwLock<Index>>,
}

impl<K: Watchable> Mirror<K> {
    /// A change of an object announces its `news`, and the object hears of its `interests`.
    pub fn start(
        api: Api<K>,
        changes: &Changes,
        config: watcher::Config,
        news: Topics<K>,
        interests: Topics<K>,
    ) -> Self {
        let (store, mut writer) = reflector::store();
        let mirror = Self { store, index: Arc::default() };
        let (changes, index) = (changes.clone(), mirror.index.clone());
        let mut events = watcher::watcher(api, config).default_backoff().modify(slim).boxed();
        tokio::spawn(async move {
            while let Some(event) = events.next().await {
                match event {
                    Ok(event) => {
                        absorb(&event, &mut writer, &mut index.write(), interests);
                        match event {
                            Event::Apply(object) | Event::Delete(object) => {
                                news(&object).into_iter().for_each(|change| changes.announce(change));
                            }
                            Event::InitDone => changes.announce(Change::Everything),
                            Event::Init | Event::InitApply(_) => {}
                        }
                    }
                    Err(error) => {
                        tracing::warn!(kind = %K::kind(&()), %error, "cannot watch, and will try again")
                    }
                }
            }
        });
        mirror
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }

    pub fn interested_in(&self, change: &Change) -> Vec<ObjectRef<K>> {
        let index = self.index.read();
        let interested =
            index.get(change).into_iter().chain(change.widened().and_then(|wide| index.get(&wide)));
        interested.flatten().map(|(namespace, name)| ObjectRef::new(name).within(namespace)).collect()
    }
}

impl<K: Watchable> Cache<K> {
    /// The readable objects that satisfy `wanted` and are not being deleted.
    pub fn living(&self, wanted: impl Fn(&K) -> bool) -> Vec<K> {
        living(self.store.state(), wanted)
    }

    /// The same, among those interested in `change`.
    pub fn living_among(&self, change: &Change, wanted: impl Fn(&K) -> bool) -> Vec<K> {
        living(self.interested_in(change).iter().filter_map(|key| self.store.get(key)).collect(), wanted)
    }
}

fn living<K: Watchable>(guards: Vec<Arc<DeserializeGuard<K>>>, wanted: impl Fn(&K) -> bool) -> Vec<K> {
    let readable = guards.iter().filter_map(|guard| guard.0.as_ref().ok());
    readable.filter(|object| object.meta().deletion_timestamp.is_none() && wanted(object)).cloned().collect()
}

fn absorb<K: Watchable>(
    event: &Event<K>,
    writer: &mut reflector::store::Writer<K>,
    index: &mut Index,
    interests: Topics<K>,
) {
    let store = writer.as_reader();
    let key = |object: &K| (namespace(object).to_owned(), name(object).to_owned());
    if let Event::Apply(object) | Event::Delete(object) = event {
        for interest in store.get(&ObjectRef::from_obj(object)).map(|old| interests(&old)).unwrap_or_default()
        {
            if index.get_mut(&interest).is_some_and(|all| all.remove(&key(object)) && all.is_empty()) {
                index.remove(&interest);
            }
        }
    }
    writer.apply_watcher_event(event);
    if matches!(event, Event::InitDone) {
        index.clear();
    }
    let mut add = |object: &K| {
        for interest in interests(object) {
            index.entry(interest).or_default().insert(key(object));
        }
    };
    match event {
        Event::Apply(object) => add(object),
        Event::InitDone => store.state().iter().for_each(|object| add(object)),
        Event::Delete(_) | Event::Init | Event::InitApply(_) => {}
    }
}

/// Drops the two parts of an object that are large and never read.
fn slim<K: Resource>(object: &mut K) {
    object.meta_mut().managed_fields = None;
    object.annotations_mut().remove(LAST_APPLIED_ANNOTATION);
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;
    use crate::fixture::parse;

    #[test]
    fn the_index_follows_edits_deletions_and_fresh_lists() {
        let about = |topic: &str| {
            parse(&format!("{{metadata: {{name: a, namespace: store}}, data: {{{topic}: x}}}}"))
        };
        let interests: Topics<ConfigMap> =
            |map| map.data.iter().flatten().map(|(topic, _)| Change::Namespace(topic.clone())).collect();
        let (mut writer, mut index) = (reflector::store().1, Index::new());
        let mut after = |events: &[Event<ConfigMap>]| {
            events.iter().for_each(|event| absorb(event, &mut writer, &mut index, interests));
            index.keys().cloned().collect::<Vec<_>>()
        };
        let edit = [Event::Apply(about("old")), Event::Apply(about("new"))];
        assert_eq!(after(&edit), [Change::Namespace("new".into())]);
        let list = [Event::Init, Event::InitApply(about("listed")), Event::InitDone];
        assert_eq!(after(&list), [Change::Namespace("listed".into())]);
        assert_eq!(after(&[Event::Delete(about("listed"))]), []);
    }
}
