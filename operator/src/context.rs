//! What every reconciler can reach.

use kube::ResourceExt;

use crate::autoscaler::Memories;
use crate::cache::{Caches, Scope};
use crate::change::{Changes, ClusterKey};
use crate::link::Links;
use crate::metrics::Metrics;
use crate::verdict::{Step, Verdict};

pub struct Context {
    pub kube: kube::Client,
    pub broker_image: String,
    pub changes: Changes,
    pub caches: Caches,
    pub links: Links,
    pub memories: Memories,
    pub metrics: Metrics,
}

impl Context {
    pub fn start(scope: &Scope, broker_image: String) -> Self {
        let changes = Changes::new();
        Self {
            caches: Caches::start(scope, &changes),
            links: Links::new(changes.clone()),
            memories: Memories::default(),
            metrics: Metrics::new(),
            kube: scope.client.clone(),
            broker_image,
            changes,
        }
    }

    pub fn cluster_exists(&self, key: &ClusterKey) -> bool {
        let cluster = self.caches.clusters.get(&key.namespace, &key.name);
        cluster.is_some_and(|cluster| kube::Resource::meta(&*cluster).deletion_timestamp.is_none())
    }

    /// The client of a broker that is known to answer, so that a dead one costs no timeout.
    pub fn broker(&self, key: &ClusterKey) -> Step<leveret_api::Client> {
        if !self.cluster_exists(key) {
            return Err(Verdict::waiting("ClusterNotFound", format!("there is no {key}")));
        }
        self.links
            .client(key)
            .map_err(|_| Verdict::waiting("ClusterUnreachable", format!("{key} does not answer")))
    }

    /// The API of `K`, in the namespace of `resource`.
    pub fn api<K>(&self, resource: &impl ResourceExt) -> kube::Api<K>
    where
        K: kube::Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope>,
    {
        kube::Api::namespaced(self.kube.clone(), crate::change::namespace(resource))
    }
}
