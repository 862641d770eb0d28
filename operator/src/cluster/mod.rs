//! The Cluster: its Kubernetes children, the link to its brokers, and the procedures that change them.
//!
//! `children` reads what exists and `build` makes what should. `resize`, `rollout` and `format` choose the next
//! step from what exists alone, so the operator may die between any two. `procedures` takes that step, and
//! begins a shrink only if there is `room`.

mod build;
mod children;
mod format;
mod pods;
mod procedures;
mod resize;
mod rollout;
mod room;
mod volumes;

use kube::runtime::events::EventType;
use leveret_api::{Client, ClusterInfo, Permissions, User, Vhost};
use leveret_crds::{Cluster, ClusterStatus, Progress};
use serde::de::IgnoredAny;

pub use self::build::{AMQP, host};
use self::build::{Inputs, Names};
use self::children::{Existing, Secrets};
use crate::cache::Caches;
use crate::change::{Change, ClusterKey, name, namespace};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::credentials::Credentials;
use crate::link::Access;
use crate::mirror::Cache;
use crate::report;
use crate::verdict::{Step, Verdict, with_causes};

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

    fn interests(&self) -> Vec<Change> {
        Vec::new()
    }

    fn vhosts(&self) -> Vec<&str> {
        Vec::new()
    }

    async fn reconcile(&mut self, context: &Context) -> Step<Verdict> {
        // There is no finalizer, so no guard can block this: Kubernetes collects the children, and the claims stay.
        if self.metadata.deletion_timestamp.is_some() {
            return Ok(Verdict::waiting("Deleting", "the Cluster is being deleted"));
        }
        let secrets = Secrets::look_up(self, context).await?;
        let existing = Existing::look_up(self, context).await?;
        children::apply_secrets(self, &secrets, context).await?;
        // Before the rest, so that an edit which is refused leaves topology and scaling at work.
        connect(self, &secrets, context)?;
        let brokers = ask(self, &secrets.default_user, context).await;
        let info = brokers.as_ref().ok().map(|(_, info)| info);
        record(self, &existing, info, context).await;

        let plan = resize::plan(&resize::Seen::of(self, &existing, info));
        let inputs = Inputs {
            image: existing.image_for(self, &context.broker_image),
            replicas: plan.replicas,
            claim_size: existing.claim_size(),
        };
        let set = children::apply(self, &inputs, context).await?;
        self.status_or_default().image = Some(inputs.image);
        pods::tell_zones(&existing.pods, context).await?;
        let refused_growth = volumes::grow(self, &existing.claims, context).await?;

        let verdict = procedures::advance(self, &set, &existing, plan, brokers, context).await?;
        Ok(refused_growth.unwrap_or(verdict))
    }

    /// Pausing a Cluster does not pause its topology or its Autoscalers, which need the link.
    async fn stand_by(&self, context: &Context) -> Step<()> {
        connect(self, &Secrets::look_up(self, context).await?, context)
    }

    fn forget_deleted(context: &Context) {
        context.links.retain(|cluster| context.cluster_exists(cluster));
    }
}

fn connect(cluster: &Cluster, secrets: &Secrets, context: &Context) -> Step<()> {
    let access = Access {
        address: Names::of(cluster).api_address(),
        admin: secrets.admin.clone(),
        default_username: secrets.default_user.username.clone(),
    };
    Ok(context.links.maintain(&cluster.cluster(), access)?)
}

/// What the brokers say of themselves, or why they say nothing.
async fn ask(
    cluster: &Cluster,
    user: &Credentials,
    context: &Context,
) -> Result<(Client, ClusterInfo), String> {
    let broker = context.links.client(&cluster.cluster())?;
    put_default_user(&broker, user).await.map_err(with_causes)?;
    let info = broker.cluster().await.map_err(with_causes)?;
    Ok((broker, info))
}

/// Every new watch brings a pass, so brokers that come back empty get their user again.
async fn put_default_user(broker: &Client, user: &Credentials) -> Result<(), leveret_api::Error> {
    let all = || ".*".to_owned();
    // A put would wipe the description that a Vhost resource gives it, and the two would take turns for ever.
    if broker.find::<IgnoredAny>(&["vhosts", "/"]).await?.is_none() {
        broker.put_vhost("/", &Vhost::default()).await?;
    }
    broker.put_user(&user.username, &User { password: user.password.clone(), tags: String::new() }).await?;
    broker
        .put_permissions("/", &user.username, &Permissions { configure: all(), write: all(), read: all() })
        .await
}

async fn record(cluster: &mut Cluster, existing: &Existing, info: Option<&ClusterInfo>, context: &Context) {
    let selector = Names::of(cluster).selector();
    let status = cluster.status_or_default();
    status.selector = Some(selector);
    status.replicas = existing.pods.len() as i32;
    status.ready_replicas = existing.pods.iter().filter(|pod| pod.is_ready).count() as i32;
    let Some(info) = info else { return };
    status.format_version = Some(info.format_version.into());
    status.available_format_version = format::available(info).map(Into::into);
    if status.cluster_id.replace(info.id.clone()).is_some_and(|before| before != info.id) {
        let note = "the brokers came back with empty disks: their messages are gone, and the topology is applied again";
        report::event(cluster, EventType::Warning, "Refounded", note, context).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::FakeBroker;

    #[tokio::test]
    async fn the_default_vhost_is_made_if_it_is_missing_and_otherwise_left_as_it_is() {
        let user = Credentials { username: "app".into(), password: "secret".into() };
        for (objects, is_put) in [(json!({}), true), (json!({"/api/vhosts/%2F": {"name": "/"}}), false)] {
            let broker = FakeBroker::holding(objects).await;
            put_default_user(&broker.client, &user).await.unwrap();
            assert_eq!(broker.writes().contains(&"PUT /api/vhosts/%2F".to_owned()), is_put);
        }
    }
}
