//! The workload that an Autoscaler scales. Only its `/scale` is ever written.

use std::fmt;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::autoscaling::v1 as autoscaling;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams};
use kube::{Api, Resource};
use leveret_crds::{Autoscaler, TargetKind};
use serde_json::json;

use crate::cache::MetadataCache;
use crate::change::namespace;
use crate::cluster::labelled_parent;
use crate::context::Context;
use crate::finalizer::Namespaced;
use crate::report::OPERATOR;
use crate::verdict::{Step, Verdict};

/// A target's count, as of one version of the target.
pub struct Scale {
    pub replicas: i32,
    version: Option<String>,
}

impl From<autoscaling::Scale> for Scale {
    fn from(scale: autoscaling::Scale) -> Self {
        Self {
            replicas: scale.spec.and_then(|spec| spec.replicas).unwrap_or(0),
            version: scale.metadata.resource_version,
        }
    }
}

pub struct Target {
    api: Api<DynamicObject>,
    kind: TargetKind,
    name: String,
    version: Option<String>,
}

impl Target {
    pub fn find(autoscaler: &Autoscaler, context: &Context) -> Step<Self> {
        let (kind, name) = (autoscaler.spec.target_ref.kind, autoscaler.spec.target_ref.name.clone());
        let found = match kind {
            TargetKind::Deployment => cached::<Deployment>(&context.caches.deployments, autoscaler),
            TargetKind::StatefulSet => cached::<StatefulSet>(&context.caches.stateful_sets, autoscaler),
        };
        let Some((resource, metadata)) = found else {
            return Err(Verdict::waiting(
                "TargetNotFound",
                format!("this namespace has no {} {name}", kind.as_str()),
            ));
        };
        if labelled_parent(&metadata).is_some() {
            let message = format!("{} {name} runs the brokers: name the workers in targetRef", kind.as_str());
            return Err(Verdict::stalled("Invalid", message));
        }
        let api = Api::namespaced_with(context.kube.clone(), namespace(autoscaler), &resource);
        Ok(Self { api, kind, name, version: metadata.resource_version })
    }

    /// Asks the API server only if the target has changed since `known`, so a new depth costs no request.
    pub async fn read(&self, known: Option<Scale>) -> kube::Result<Scale> {
        match known.filter(|known| known.version == self.version) {
            Some(known) => Ok(known),
            None => self.api.get_scale(&self.name).await.map(Scale::from),
        }
    }

    pub async fn write(&self, replicas: i32) -> kube::Result<Scale> {
        let params = PatchParams { field_manager: Some(OPERATOR.to_owned()), ..PatchParams::default() };
        let patch = Patch::Merge(json!({"spec": {"replicas": replicas}}));
        self.api.patch_scale(&self.name, &params, &patch).await.map(Scale::from)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind.as_str(), self.name)
    }
}

fn cached<K: Namespaced>(
    cache: &MetadataCache<K>,
    autoscaler: &Autoscaler,
) -> Option<(ApiResource, ObjectMeta)> {
    let target = cache.get(namespace(autoscaler), &autoscaler.spec.target_ref.name)?;
    Some((ApiResource::erase::<K>(&()), target.meta().clone()))
}
