//! Local copies of what the operator reads from Kubernetes, kept current by watches.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod, Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::DeserializeGuard;
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource};
use leveret_crds::{Autoscaler, Binding, Cluster, Exchange, Policy, Queue, Shovel, User, Vhost};

use crate::change::{Change, Changes, name, namespace};
use crate::child;
use crate::controller::Reconciler;
use crate::mirror::{Cache, MetadataCache, Mirror, Namespaced, Topics};

/// The namespaces that the operator serves: one, or all.
#[derive(Clone)]
pub struct Scope {
    pub client: Client,
    pub namespace: Option<String>,
}

impl Scope {
    pub fn api<K: Namespaced>(&self) -> Api<K> {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }
}

pub struct Caches {
    pub clusters: Cache<Cluster>,
    pub vhosts: Cache<Vhost>,
    pub users: Cache<User>,
    pub policies: Cache<Policy>,
    pub shovels: Cache<Shovel>,
    pub exchanges: Cache<Exchange>,
    pub queues: Cache<Queue>,
    pub bindings: Cache<Binding>,
    pub autoscalers: Cache<Autoscaler>,
    pub deployments: MetadataCache<Deployment>,
    pub stateful_sets: MetadataCache<StatefulSet>,
    pub pod_autoscalers: Cache<HorizontalPodAutoscaler>,
    /// An operator for one namespace has no tenants, and no right to see other namespaces.
    pub namespaces: Option<MetadataCache<Namespace>>,
}

impl Caches {
    pub fn start(scope: &Scope, changes: &Changes) -> Self {
        let watches = Watches { scope, changes };
        // Of these, only the metadata of the operator's own is ever watched.
        let _: (MetadataCache<Secret>, MetadataCache<Service>, MetadataCache<ConfigMap>) =
            (watches.children(), watches.children(), watches.children());
        let _: (MetadataCache<Pod>, MetadataCache<PodDisruptionBudget>) =
            (watches.children(), watches.children());
        Self {
            clusters: watches.own(),
            vhosts: watches.own(),
            users: watches.own(),
            policies: watches.own(),
            shovels: watches.own(),
            exchanges: watches.own(),
            queues: watches.own(),
            bindings: watches.own(),
            autoscalers: watches.own(),
            deployments: watches.all(workloads),
            stateful_sets: watches.all(|set| [parent(set), workloads(set)].concat()),
            pod_autoscalers: Mirror::start(scope.api(), changes, Config::default(), workloads, workloads),
            namespaces: scope.namespace.is_none().then(|| {
                let news: Topics<_> = |changed| vec![Change::Namespace(name(changed).to_owned())];
                Mirror::start(Api::all(scope.client.clone()), changes, Config::default(), news, none)
            }),
        }
    }

    pub async fn filled(&self) -> anyhow::Result<()> {
        tokio::try_join!(
            self.clusters.store.wait_until_ready(),
            self.vhosts.store.wait_until_ready(),
            self.users.store.wait_until_ready(),
            self.policies.store.wait_until_ready(),
            self.shovels.store.wait_until_ready(),
            self.exchanges.store.wait_until_ready(),
            self.queues.store.wait_until_ready(),
            self.bindings.store.wait_until_ready(),
            self.autoscalers.store.wait_until_ready(),
            self.deployments.store.wait_until_ready(),
            self.stateful_sets.store.wait_until_ready(),
            self.pod_autoscalers.store.wait_until_ready(),
        )?;
        if let Some(namespaces) = &self.namespaces {
            namespaces.store.wait_until_ready().await?;
        }
        Ok(())
    }
}

struct Watches<'a> {
    scope: &'a Scope,
    changes: &'a Changes,
}

impl Watches<'_> {
    fn own<K: Reconciler>(&self) -> Cache<K> {
        Mirror::start(self.scope.api(), self.changes, Config::default(), own_news, own_interests)
    }

    fn all<K: Namespaced>(&self, news: Topics<K>) -> Mirror<K> {
        Mirror::start(self.scope.api(), self.changes, Config::default(), news, none)
    }

    fn children<K: Namespaced>(&self) -> Mirror<K> {
        Mirror::start(
            self.scope.api(),
            self.changes,
            Config::default().labels(&child::selector()),
            parent,
            none,
        )
    }
}

fn own_news<K: Reconciler>(resource: &DeserializeGuard<K>) -> Vec<Change> {
    let itself = Change::resource::<K>(namespace(resource), name(resource));
    // An unreadable resource cannot say whom it concerns.
    let others = resource.0.as_ref().map_or(Some(Change::Everything), K::news);
    [itself].into_iter().chain(others).collect()
}

fn own_interests<K: Reconciler>(resource: &DeserializeGuard<K>) -> Vec<Change> {
    let Ok(resource) = &resource.0 else { return Vec::new() };
    let mut interests = resource.interests();
    interests.push(Change::Cluster(resource.cluster()));
    interests.extend(resource.is_tenant().then(|| Change::Namespace(namespace(resource).to_owned())));
    interests
}

fn parent<K: Resource>(object: &K) -> Vec<Change> {
    let cluster = child::labelled_parent::<Cluster>(object.meta());
    let cluster = cluster.map(|name| Change::resource::<Cluster>(namespace(object), name));
    let user = object.meta().owner_references.iter().flatten().find(|owner| owner.kind == User::kind(&()));
    cluster
        .into_iter()
        .chain(user.map(|user| Change::resource::<User>(namespace(object), &user.name)))
        .collect()
}

fn workloads<K: Resource>(workload: &K) -> Vec<Change> {
    vec![Change::Workloads { namespace: namespace(workload).to_owned() }]
}

fn none<K>(_: &K) -> Vec<Change> {
    Vec::new()
}
