//! Reads and writes a Cluster's children.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ListParams;
use leveret_crds::Cluster;

use super::build::{self, CLUSTER_SECRET_KEY, Inputs, Names};
use super::pods::BrokerPod;
use super::volumes::{self, Claim};
use crate::change::name;
use crate::child;
use crate::context::Context;
use crate::controller::Reconciler;
use crate::credentials::{self, Credentials};
use crate::verdict::{Step, Verdict};

/// Each is kept from its Secret, or new.
pub struct Secrets {
    pub admin: Credentials,
    pub default_user: Credentials,
    cluster_secret: String,
}

impl Secrets {
    pub async fn look_up(cluster: &Cluster, context: &Context) -> Step<Self> {
        let names = Names::of(cluster);
        let secret = async |name: String| child::look_up::<Secret>(cluster, &name, context).await;
        let (admin, default_user, peers) = tokio::try_join!(
            secret(names.admin_secret()),
            secret(names.default_user_secret()),
            secret(names.cluster_secret()),
        )?;
        Ok(Self {
            admin: Credentials::kept_or_new(admin.as_ref(), "admin")?,
            default_user: Credentials::kept_or_new(default_user.as_ref(), "default_user")?,
            cluster_secret: credentials::kept_or_random(peers.as_ref(), CLUSTER_SECRET_KEY)?,
        })
    }
}

#[derive(Default)]
pub struct Existing {
    pub stateful_set: Option<StatefulSet>,
    /// By ordinal.
    pub pods: Vec<BrokerPod>,
    pub claims: Vec<Claim>,
}

impl Existing {
    /// Ends the pass if any name is taken by an object that is not the Cluster's.
    pub async fn look_up(cluster: &Cluster, context: &Context) -> Step<Self> {
        let names = Names::of(cluster);
        let (headless, peers) = (names.headless_service(), names.peers());
        let (stateful_set, ..) = tokio::try_join!(
            child::look_up::<StatefulSet>(cluster, names.cluster, context),
            child::look_up::<Service>(cluster, names.cluster, context),
            child::look_up::<Service>(cluster, &headless, context),
            child::look_up::<ConfigMap>(cluster, &peers, context),
            child::look_up::<PodDisruptionBudget>(cluster, names.cluster, context),
        )?;
        let labelled = ListParams::default().labels(&names.selector());
        let pods = context.api::<Pod>(cluster).list(&labelled).await?.into_iter();
        let mut pods: Vec<_> = pods.filter_map(|pod| BrokerPod::of(pod, stateful_set.as_ref()?)).collect();
        pods.sort_by_key(|pod| pod.ordinal);
        let claims = context.api::<PersistentVolumeClaim>(cluster).list(&labelled).await?.into_iter();
        let claims =
            claims.filter_map(|claim| Some(Claim { ordinal: names.claim_ordinal(name(&claim))?, claim }));
        Ok(Self { stateful_set, pods, claims: claims.collect() })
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

    /// The size in the StatefulSet's template, which cannot change.
    pub fn claim_size(&self) -> Option<Quantity> {
        let templates = self.stateful_set.as_ref()?.spec.as_ref()?.volume_claim_templates.as_ref()?;
        volumes::requested(templates.first()?).cloned()
    }
}

pub async fn apply_secrets(cluster: &Cluster, secrets: &Secrets, context: &Context) -> Step<()> {
    let (names, Secrets { admin, default_user, cluster_secret }) = (Names::of(cluster), secrets);
    let metadata = |name| build::metadata(cluster, name);
    let built = [
        credentials::secret(
            metadata(names.admin_secret()),
            &[("username", &admin.username), ("password", &admin.password)],
        ),
        credentials::secret(metadata(names.cluster_secret()), &[(CLUSTER_SECRET_KEY, cluster_secret)]),
        default_user.for_clients(metadata(names.default_user_secret()), &cluster.cluster(), "/"),
    ];
    futures::future::try_join_all(built.map(|secret| child::apply(secret, context))).await?;
    Ok(())
}

/// Returns the StatefulSet as it now is.
pub async fn apply(cluster: &Cluster, inputs: &Inputs, context: &Context) -> Step<StatefulSet> {
    let stateful_set = build::stateful_set(cluster, inputs)?;
    check_certificate(cluster, context).await?;
    tokio::try_join!(
        child::apply(build::client_service(cluster), context),
        child::apply(build::headless_service(cluster), context),
        child::apply(build::peers(cluster, inputs.replicas), context),
        child::apply(build::disruption_budget(cluster), context),
    )?;
    expose(cluster, context).await?;
    Ok(child::apply(stateful_set, context).await?)
}

async fn expose(cluster: &Cluster, context: &Context) -> Step<()> {
    let name = Names::of(cluster).external_service();
    match build::external_service(cluster) {
        Some(service) => {
            child::look_up::<Service>(cluster, &name, context).await?;
            child::apply(service, context).await?;
        }
        // Another's Service may then have the name.
        None => {
            let found = context.api::<Service>(cluster).get_opt(&name).await?;
            if let Some(own) = found.filter(|service| child::check_ownership(cluster, service).is_ok()) {
                child::delete(&own, &context.kube).await?;
            }
        }
    }
    Ok(())
}

/// Without it a pod would hang unstarted, and the rollout would have taken a broker for nothing.
async fn check_certificate(cluster: &Cluster, context: &Context) -> Step<()> {
    let Some(tls) = &cluster.spec.tls else { return Ok(()) };
    let secret = context.api::<Secret>(cluster).get_opt(&tls.secret_name).await?;
    let data = secret.and_then(|secret| secret.data).unwrap_or_default();
    if tls.keys().iter().all(|key| data.contains_key(*key)) {
        return Ok(());
    }
    let message = format!("there is no Secret {} with the keys {}", tls.secret_name, tls.keys().join(", "));
    Err(Verdict::waiting("CertificateNotFound", message).retry())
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
