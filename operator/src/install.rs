//! What Helm leaves undone: upgrading the definitions, and taking the finalizers along with the operator.
//! A finalizer that outlived the operator would hang its namespace.

use anyhow::Context as _;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ListParams, Patch, PatchParams};
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use leveret_crds::{Binding, Exchange, Policy, Queue, Shovel, User, Vhost};

use crate::cache::Scope;
use crate::change::{name, namespace};
use crate::finalizer;
use crate::mirror::Namespaced;
use crate::report::OPERATOR;

const WRITES_AT_ONCE: usize = 16;
/// Each round lists afresh, to catch what changed under the one before, or what a stopping operator put back.
const ROUNDS: usize = 3;
const ROUNDS_APART: std::time::Duration = std::time::Duration::from_secs(1);

pub async fn apply_definitions(client: &Client) -> anyhow::Result<()> {
    let params = PatchParams::apply(OPERATOR).force();
    for kind in leveret_crds::definitions() {
        let applied = Api::<CustomResourceDefinition>::all(client.clone())
            .patch(name(&kind), &params, &Patch::Apply(&kind))
            .await;
        applied.with_context(|| format!("cannot apply the definition of {}", name(&kind)))?;
    }
    Ok(())
}

/// Deleting the operator's namespace runs none of the chart's hooks: the signal is all the notice there is.
pub async fn on_exit(scope: &Scope) -> anyhow::Result<()> {
    let client = &scope.client;
    let own = client.default_namespace();
    let namespace = Api::<Namespace>::all(client.clone()).get_metadata(own).await;
    let namespace =
        namespace.with_context(|| format!("cannot tell whether namespace {own} is being deleted"))?;
    match namespace.metadata.deletion_timestamp {
        Some(_) => remove_finalizers(scope).await,
        None => Ok(()),
    }
}

pub async fn remove_finalizers(scope: &Scope) -> anyhow::Result<()> {
    let mut removed = Ok(());
    for round in 0..ROUNDS {
        if round > 0 {
            tokio::time::sleep(ROUNDS_APART).await;
        }
        let all = tokio::try_join!(
            of::<Vhost>(scope),
            of::<User>(scope),
            of::<Policy>(scope),
            of::<Shovel>(scope),
            of::<Exchange>(scope),
            of::<Queue>(scope),
            of::<Binding>(scope)
        );
        removed = all.map(drop);
    }
    removed.context("cannot remove the finalizers")
}

async fn of<K: Namespaced>(scope: &Scope) -> kube::Result<()> {
    let listed = match scope.api::<PartialObjectMeta<K>>().list(&ListParams::default()).await {
        // The kind itself has already been deleted.
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(()),
        listed => listed?,
    };
    let held = stream::iter(listed.items.into_iter().filter(finalizer::is_on)).map(Ok);
    held.try_for_each_concurrent(WRITES_AT_ONCE, async |mut resource| {
        tracing::info!(kind = %K::kind(&()), namespace = namespace(&resource), name = resource.name_any(), "letting go");
        finalizer::remove(&mut resource, &scope.client).await
    })
    .await
}
