//! A finalizer that outlived the operator would hang its namespace, so the operator takes them along.

use anyhow::Context as _;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use leveret_crds::{Binding, Exchange, Queue};

use crate::change::namespace;
use crate::finalizer::{self, Namespaced};

const WRITES_AT_ONCE: usize = 16;
/// Each attempt lists afresh, to catch resources that changed under the one before.
const ATTEMPTS: usize = 3;

/// Deleting the operator's namespace runs none of the chart's hooks: the signal is all the notice there is.
pub async fn on_exit(client: &Client) -> anyhow::Result<()> {
    let own = client.default_namespace();
    let namespace = Api::<Namespace>::all(client.clone()).get_metadata(own).await;
    let namespace =
        namespace.with_context(|| format!("cannot tell whether namespace {own} is being deleted"))?;
    match namespace.metadata.deletion_timestamp {
        Some(_) => remove_finalizers(client).await,
        None => Ok(()),
    }
}

pub async fn remove_finalizers(client: &Client) -> anyhow::Result<()> {
    let mut removed = Ok(());
    for _ in 0..ATTEMPTS {
        let all = tokio::try_join!(of::<Exchange>(client), of::<Queue>(client), of::<Binding>(client));
        removed = all.map(drop);
        if removed.is_ok() {
            break;
        }
    }
    removed.context("cannot remove the finalizers")
}

async fn of<K: Namespaced>(client: &Client) -> kube::Result<()> {
    let listed = match Api::<PartialObjectMeta<K>>::all(client.clone()).list(&ListParams::default()).await {
        // The kind itself has already been deleted.
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(()),
        listed => listed?,
    };
    let held = stream::iter(listed.items.into_iter().filter(finalizer::is_on)).map(Ok);
    held.try_for_each_concurrent(WRITES_AT_ONCE, async |mut resource| {
        tracing::info!(kind = %K::kind(&()), namespace = namespace(&resource), name = resource.name_any(), "letting go");
        finalizer::remove(&mut resource, client).await
    })
    .await
}
