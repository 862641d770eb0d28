//! The Cluster: its Kubernetes children, the link to its brokers, and its default user.

mod build;
mod children;
mod readiness;
mod validate;

use k8s_openapi::api::apps::v1::StatefulSet;
use leveret_api::{Permissions, User};
use leveret_crds::{Cluster, ClusterStatus, Progress};

use self::build::{Children, Credentials, Inputs, Names};
pub use self::build::{children_selector, labelled_parent};
use self::children::Existing;
use crate::cache::{Cache, Caches};
use crate::change::{Change, ClusterKey, name, namespace};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::link::Access;
use crate::verdict::{Step, Verdict};

impl Reconciler for Cluster {
    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.clusters
    }

    fn cluster(&self) -> ClusterKey {
        ClusterKey { namespace: namespace(self).to_owned(), name: name(self).to_owned() }
    }

    fn progress(status: &mut ClusterStatus) -> &mut Progress {
        &mut status.progress
    }

    fn news(&self) -> Option<Change> {
        Some(Change::Cluster(self.cluster()))
    }

    fn is_concerned(&self, change: &Change) -> bool {
        matches!(change, Change::Cluster(cluster) if *cluster == self.cluster())
    }

    async fn reconcile(&mut self, context: &Context) -> Step<Verdict> {
        // There is no finalizer: Kubernetes collects the children, and the claims stay.
        if self.metadata.deletion_timestamp.is_some() {
            return Ok(Verdict::waiting("Deleting", "the Cluster is being deleted"));
        }
        let existing = Existing::look_up(self, context).await?;
        validate::spec(self)?;
        validate::ownership(self, &existing.metadata())?;
        let inputs = Inputs {
            image: existing.image_for(self, &context.broker_image),
            admin: Credentials::kept_or_new(existing.admin.as_ref(), "admin")?,
            default_user: Credentials::kept_or_new(existing.default_user.as_ref(), "default_user")?,
        };
        let stateful_set = apply(self, build::children(self, &inputs), inputs.admin, context).await?;

        let (selector, observed) =
            (Names::of(self).selector(), stateful_set.status.clone().unwrap_or_default());
        let status = self.status_or_default();
        status.image = Some(inputs.image);
        status.selector = Some(selector);
        status.replicas = observed.replicas;
        status.ready_replicas = observed.ready_replicas.unwrap_or(0);

        let ready = readiness::of(&stateful_set)?;
        let broker =
            context.links.client(&self.cluster()).map_err(|cause| Verdict::waiting("Connecting", cause))?;
        put_default_user(&broker, inputs.default_user).await?;
        Ok(ready)
    }

    fn forget_deleted(context: &Context) {
        context.links.retain(|cluster| context.cluster_exists(cluster));
    }
}

async fn apply(
    cluster: &Cluster,
    built: Children,
    admin: Credentials,
    context: &Context,
) -> Step<StatefulSet> {
    for secret in built.secrets {
        children::apply(cluster, secret, context).await?;
    }
    for service in built.services {
        children::apply(cluster, service, context).await?;
    }
    // Before the StatefulSet, so that an edit which it refuses leaves topology and scaling at work.
    let Credentials { username, password } = admin;
    let access = Access { address: Names::of(cluster).api_address(), username, password };
    context.links.maintain(&cluster.cluster(), access)?;
    Ok(children::apply(cluster, built.stateful_set, context).await?)
}

/// Every new watch brings a pass, so a broker that comes back empty gets its user again.
async fn put_default_user(broker: &leveret_api::Client, user: Credentials) -> Step<()> {
    let all = || ".*".to_owned();
    broker.put_vhost("/").await?;
    broker.put_user(&user.username, &User { password: user.password, tags: String::new() }).await?;
    Ok(broker
        .put_permissions("/", &user.username, &Permissions { configure: all(), write: all(), read: all() })
        .await?)
}
