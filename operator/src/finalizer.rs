//! The finalizer that holds a resource until its object on the broker has been dealt with.

use kube::api::{Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;

use crate::change::{name, namespace};
use crate::mirror::Namespaced;

const FINALIZER: &str = "leveret.dev/topology";

pub fn is_on(resource: &impl Resource) -> bool {
    resource.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}

pub async fn add(resource: &mut impl Namespaced, client: &Client) -> kube::Result<()> {
    if is_on(resource) {
        return Ok(());
    }
    let finalizers = [resource.finalizers(), &[FINALIZER.to_owned()]].concat();
    write(resource, finalizers, client).await
}

pub async fn remove(resource: &mut impl Namespaced, client: &Client) -> kube::Result<()> {
    if !is_on(resource) {
        return Ok(());
    }
    let others = resource.finalizers().iter().filter(|finalizer| *finalizer != FINALIZER).cloned().collect();
    match write(resource, others, client).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        written => written,
    }
}

/// The resource version keeps the write from other tools' finalizers, and from a successor of the same name.
async fn write<K: Namespaced>(
    resource: &mut K,
    finalizers: Vec<String>,
    client: &Client,
) -> kube::Result<()> {
    let patch =
        json!({"metadata": {"resourceVersion": resource.resource_version(), "finalizers": finalizers}});
    let api = Api::<K>::namespaced(client.clone(), namespace(resource));
    let written = api.patch_metadata(name(resource), &PatchParams::default(), &Patch::Merge(patch)).await?;
    resource.meta_mut().resource_version = written.resource_version();
    resource.meta_mut().finalizers = Some(finalizers);
    Ok(())
}
