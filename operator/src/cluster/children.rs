//! Reads and writes a Cluster's children.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Secret, Service};
use kube::api::{ObjectMeta, Patch, PatchParams};
use leveret_crds::Cluster;
use serde::Serialize;

use super::build::Names;
use crate::change::name;
use crate::context::Context;
use crate::finalizer::Namespaced;
use crate::report::OPERATOR;

/// Whatever bears the children's names, read afresh: a stale copy of a Secret would get a second password.
#[derive(Default)]
pub struct Existing {
    pub admin: Option<Secret>,
    pub default_user: Option<Secret>,
    client_service: Option<Service>,
    headless_service: Option<Service>,
    stateful_set: Option<StatefulSet>,
}

impl Existing {
    pub async fn look_up(cluster: &Cluster, context: &Context) -> kube::Result<Self> {
        let names = Names::of(cluster);
        let (secrets, services) = (context.api(cluster), context.api(cluster));
        Ok(Self {
            admin: secrets.get_opt(&names.admin_secret()).await?,
            default_user: secrets.get_opt(&names.default_user_secret()).await?,
            client_service: services.get_opt(names.cluster).await?,
            headless_service: services.get_opt(&names.headless_service()).await?,
            stateful_set: context.api(cluster).get_opt(names.cluster).await?,
        })
    }

    /// Each object's kind and metadata.
    pub fn metadata(&self) -> Vec<(&'static str, &ObjectMeta)> {
        let secrets = self.admin.iter().chain(&self.default_user).map(|secret| ("Secret", &secret.metadata));
        let services = self.client_service.iter().chain(&self.headless_service);
        let services = services.map(|service| ("Service", &service.metadata));
        secrets
            .chain(services)
            .chain(self.stateful_set.iter().map(|set| ("StatefulSet", &set.metadata)))
            .collect()
    }

    /// Only a new Cluster takes the operator's default, so upgrading the operator restarts no broker.
    pub fn image_for(&self, cluster: &Cluster, default: &str) -> String {
        let running = || {
            let pod = self.stateful_set.as_ref()?.spec.as_ref()?.template.spec.as_ref()?;
            pod.containers.first()?.image.as_deref()
        };
        let recorded = cluster.status.as_ref().and_then(|status| status.image.as_deref());
        cluster.spec.image.as_deref().or(recorded).or_else(running).unwrap_or(default).to_owned()
    }
}

/// Returns the child as it now is.
pub async fn apply<K: Namespaced + Serialize>(
    cluster: &Cluster,
    child: K,
    context: &Context,
) -> kube::Result<K> {
    let params = PatchParams::apply(OPERATOR).force();
    context.api::<K>(cluster).patch(name(&child), &params, &Patch::Apply(&child)).await
}

#[cfg(test)]
mod tests {
    use leveret_crds::ClusterStatus;

    use super::*;
    use crate::fixture::{parse, resource};

    #[test]
    fn a_cluster_keeps_its_image_until_its_spec_names_another() {
        let mut cluster: Cluster = resource("shop", "");
        assert_eq!(Existing::default().image_for(&cluster, "new"), "new");

        let set = parse("spec: {selector: {}, template: {spec: {containers: [{name: broker, image: old}]}}}");
        let running = Existing { stateful_set: Some(set), ..Existing::default() };
        assert_eq!(running.image_for(&cluster, "new"), "old");

        cluster.status = Some(ClusterStatus { image: Some("old".into()), ..ClusterStatus::default() });
        assert_eq!(Existing::default().image_for(&cluster, "new"), "old");

        cluster.spec.image = Some("chosen".into());
        assert_eq!(running.image_for(&cluster, "new"), "chosen");
    }
}
