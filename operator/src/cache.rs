//! Local copies of what the operator reads from Kubernetes, kept current by watches.

use std::fmt::Debug;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{Secret, Service};
use kube::core::{DeserializeGuard, PartialObjectMeta};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use leveret_crds::{Autoscaler, Binding, Cluster, Exchange, Queue};
use serde::de::DeserializeOwned;

use crate::change::{Change, Changes, name, namespace};
use crate::cluster;
use crate::controller::Reconciler;

const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct Caches {
    pub clusters: Cache<Cluster>,
    pub exchanges: Cache<Exchange>,
    pub queues: Cache<Queue>,
    pub bindings: Cache<Binding>,
    pub autoscalers: Cache<Autoscaler>,
    pub deployments: MetadataCache<Deployment>,
    pub stateful_sets: MetadataCache<StatefulSet>,
    pub pod_autoscalers: Cache<HorizontalPodAutoscaler>,
}

impl Caches {
    pub fn start(client: &Client, changes: &Changes) -> Self {
        let all = watcher::Config::default;
        // Of Secrets and Services, only the metadata of a Cluster's own is ever watched.
        let children = || all().labels(&cluster::children_selector());
        MetadataCache::<Secret>::start(client, changes, children(), parent);
        MetadataCache::<Service>::start(client, changes, children(), parent);
        Self {
            clusters: Cache::start(client, changes, all(), own),
            exchanges: Cache::start(client, changes, all(), own),
            queues: Cache::start(client, changes, all(), own),
            bindings: Cache::start(client, changes, all(), own),
            autoscalers: Cache::start(client, changes, all(), own),
            deployments: MetadataCache::start(client, changes, all(), workloads),
            stateful_sets: MetadataCache::start(client, changes, all(), |set| {
                [parent(set), workloads(set)].concat()
            }),
            pod_autoscalers: Cache::start(client, changes, all(), workloads),
        }
    }

    pub async fn filled(&self) -> anyhow::Result<()> {
        tokio::try_join!(
            self.clusters.store.wait_until_ready(),
            self.exchanges.store.wait_until_ready(),
            self.queues.store.wait_until_ready(),
            self.bindings.store.wait_until_ready(),
            self.autoscalers.store.wait_until_ready(),
            self.deployments.store.wait_until_ready(),
            self.stateful_sets.store.wait_until_ready(),
            self.pod_autoscalers.store.wait_until_ready(),
        )?;
        Ok(())
    }
}

fn own<K: Reconciler>(resource: &DeserializeGuard<K>) -> Vec<Change> {
    let itself = Change::resource::<K>(namespace(resource), name(resource));
    // An unreadable resource cannot say whom it concerns.
    let others = resource.0.as_ref().map_or(Some(Change::Everything), K::news);
    [itself].into_iter().chain(others).collect()
}

fn parent<K: Resource>(child: &K) -> Vec<Change> {
    let parent = cluster::labelled_parent(child.meta());
    parent.map(|name| Change::resource::<Cluster>(namespace(child), name)).into_iter().collect()
}

fn workloads<K: Resource>(workload: &K) -> Vec<Change> {
    vec![Change::Workloads { namespace: namespace(workload).to_owned() }]
}

pub trait Watchable:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Watchable
    for K
{
}

/// Each object is guarded, so that one which the type cannot read does not stop its kind.
pub type Cache<K> = Mirror<DeserializeGuard<K>>;
/// The API server sends nothing but each object's metadata.
pub type MetadataCache<K> = Mirror<PartialObjectMeta<K>>;

pub struct Mirror<K: Watchable> {
    pub store: Store<K>,
}

impl<K: Watchable> Mirror<K> {
    fn start(
        client: &Client,
        changes: &Changes,
        config: watcher::Config,
        news: fn(&K) -> Vec<Change>,
    ) -> Self {
        let (store, writer) = reflector::store();
        let events = watcher(Api::all(client.clone()), config).default_backoff().modify(slim).reflect(writer);
        let changes = changes.clone();
        tokio::spawn(events.for_each(move |event| {
            match event {
                Ok(watcher::Event::Apply(object) | watcher::Event::Delete(object)) => {
                    news(&object).into_iter().for_each(|change| changes.announce(change));
                }
                Ok(watcher::Event::InitDone) => changes.announce(Change::Everything),
                Ok(watcher::Event::Init | watcher::Event::InitApply(_)) => {}
                Err(error) => {
                    tracing::warn!(kind = %K::kind(&()), %error, "cannot watch, and will try again")
                }
            }
            std::future::ready(())
        }));
        Self { store }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }
}

impl<K: Watchable> Cache<K> {
    /// The readable objects that satisfy `wanted` and are not being deleted.
    pub fn living(&self, wanted: impl Fn(&K) -> bool) -> Vec<K> {
        let matches = |object: &K| object.meta().deletion_timestamp.is_none() && wanted(object);
        let found = self.store.state_filter(|guard| guard.0.as_ref().is_ok_and(matches));
        found.iter().filter_map(|guard| guard.0.clone().ok()).collect()
    }
}

/// Drops the two parts of an object that are large and never read.
fn slim<K: Resource>(object: &mut K) {
    object.meta_mut().managed_fields = None;
    object.annotations_mut().remove(LAST_APPLIED_ANNOTATION);
}
