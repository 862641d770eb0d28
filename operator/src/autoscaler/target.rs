//! The workload that an Autoscaler scales. Only its `/scale` is ever written.

use std::fmt;
use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::autoscaling::v1 as autoscaling;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams};
use kube::core::GroupVersion;
use kube::{Api, Resource};
use leveret_crds::{Autoscaler, Cluster, TargetRef};
use serde_json::json;

use crate::change::namespace;
use crate::child::labelled_parent;
use crate::context::Context;
use crate::mirror::{MetadataCache, Namespaced};
use crate::report::OPERATOR;
use crate::verdict::{Step, Verdict};

/// Only Deployments and StatefulSets are watched. Any other kind's count is read again after this long.
const UNWATCHED_FOR: Duration = Duration::from_secs(5);

/// A target's count, as of one version of the target.
#[derive(Clone)]
pub struct Scale {
    pub replicas: i32,
    /// Of its pods, if its kind tells it.
    pub selector: Option<String>,
    version: Option<String>,
    read_at: Instant,
}

impl From<autoscaling::Scale> for Scale {
    fn from(scale: autoscaling::Scale) -> Self {
        Self {
            replicas: scale.spec.and_then(|spec| spec.replicas).unwrap_or(0),
            selector: scale.status.and_then(|status| status.selector).filter(|selector| !selector.is_empty()),
            version: scale.metadata.resource_version,
            read_at: Instant::now(),
        }
    }
}

pub struct Target {
    api: Api<DynamicObject>,
    reference: TargetRef,
    is_watched: bool,
    pub scale: Scale,
}

impl Target {
    /// Asks the API server only if the target may have changed since `known`, so a new depth costs no request.
    pub async fn find(autoscaler: &Autoscaler, known: Option<Self>, context: &Context) -> Step<Self> {
        let (reference, caches) = (autoscaler.spec.target_ref.clone(), &context.caches);
        let watched = cached::<Deployment>(&caches.deployments, autoscaler)?
            .or(cached::<StatefulSet>(&caches.stateful_sets, autoscaler)?);
        let is_current = |scale: &Scale| match &watched {
            Some((_, metadata)) => scale.version == metadata.resource_version,
            None => scale.read_at.elapsed() < UNWATCHED_FOR,
        };
        let api = match (known.filter(|known| known.reference == reference), &watched) {
            (Some(known), _) if is_current(&known.scale) => return Ok(known),
            (Some(known), _) => known.api,
            (None, Some((resource, _))) => {
                Api::namespaced_with(context.kube.clone(), namespace(autoscaler), resource)
            }
            (None, None) => Api::namespaced_with(
                context.kube.clone(),
                namespace(autoscaler),
                &discover(&reference, context).await?,
            ),
        };
        let scale = api.get_scale(&reference.name).await.map_err(|error| explain(error, &reference))?.into();
        Ok(Self { api, reference, is_watched: watched.is_some(), scale })
    }

    pub async fn write(&mut self, replicas: i32) -> Step<()> {
        let params = PatchParams { field_manager: Some(OPERATOR.to_owned()), ..PatchParams::default() };
        let patch = Patch::Merge(json!({"spec": {"replicas": replicas}}));
        let written = self.api.patch_scale(&self.reference.name, &params, &patch).await;
        self.scale = written.map_err(|error| explain(error, &self.reference))?.into();
        Ok(())
    }

    pub fn review_in(&self) -> Option<Duration> {
        (!self.is_watched).then_some(UNWATCHED_FOR)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.reference.kind, self.reference.name)
    }
}

/// None if the target is of another kind.
fn cached<K: Namespaced>(
    cache: &MetadataCache<K>,
    autoscaler: &Autoscaler,
) -> Step<Option<(ApiResource, ObjectMeta)>> {
    let reference @ TargetRef { api_version, kind, name } = &autoscaler.spec.target_ref;
    if *api_version != K::api_version(&()) || *kind != K::kind(&()) {
        return Ok(None);
    }
    let target = cache.get(namespace(autoscaler), name).ok_or_else(|| not_found(reference))?;
    if labelled_parent::<Cluster>(target.meta()).is_some() {
        return Err(Verdict::stalled(
            "Invalid",
            format!("{kind} {name} runs the brokers: name the workers in targetRef"),
        ));
    }
    Ok(Some((ApiResource::erase::<K>(&()), target.meta().clone())))
}

async fn discover(TargetRef { api_version, kind, .. }: &TargetRef, context: &Context) -> Step<ApiResource> {
    let unknown = || {
        Verdict::stalled(
            "UnknownKind",
            format!("Kubernetes has no namespaced kind {kind} in {api_version} that can be scaled"),
        )
    };
    let gvk = api_version.parse::<GroupVersion>().map_err(|_| unknown())?.with_kind(kind);
    match kube::discovery::pinned_kind(&context.kube, &gvk).await {
        Ok((resource, can))
            if can.scope == kube::discovery::Scope::Namespaced
                && can.subresources.iter().any(|(sub, _)| sub.plural == "scale") =>
        {
            Ok(resource)
        }
        Err(error @ (kube::Error::HyperError(_) | kube::Error::Service(_))) => Err(error.into()),
        _ => Err(unknown().again_in(UNWATCHED_FOR)),
    }
}

fn explain(error: kube::Error, reference: &TargetRef) -> Verdict {
    match error {
        kube::Error::Api(status) if status.is_not_found() => not_found(reference).again_in(UNWATCHED_FOR),
        kube::Error::Api(status) if status.is_forbidden() => {
            let message = format!("list this kind in the chart's scaleTargets: {}", status.message);
            Verdict::stalled("Forbidden", message).again_in(UNWATCHED_FOR)
        }
        error => error.into(),
    }
}

fn not_found(TargetRef { kind, name, .. }: &TargetRef) -> Verdict {
    Verdict::waiting("TargetNotFound", format!("this namespace has no {kind} {name}"))
}
