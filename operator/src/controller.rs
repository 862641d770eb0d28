//! Runs the reconciler of one kind: a pass for each resource that a change concerns.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Weak};

use futures::{StreamExt, stream};
use kube::core::DeserializeGuard;
use kube::core::object::HasStatus;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::{Resource, ResourceExt};
use leveret_crds::{PAUSED_ANNOTATION, Progress};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Semaphore;

use crate::cache::Caches;
use crate::change::{Change, ClusterKey, name, namespace};
use crate::context::Context;
use crate::mirror::{Cache, Namespaced};
use crate::verdict::{Step, Verdict};
use crate::{finalizer, report, tenancy};

const PASSES_AT_ONCE_PER_CLUSTER: usize = 16;

pub trait Reconciler:
    Namespaced + HasStatus<Status: Clone + Default + PartialEq + Serialize + Send + Sync>
{
    const FOLLOWS_DEPTHS: bool = false;

    fn cache(caches: &Caches) -> &Cache<Self>;

    fn cluster(&self) -> ClusterKey;

    fn progress(status: &mut Self::Status) -> &mut Progress;

    /// What other resources must hear when this one changes.
    fn news(&self) -> Option<Change>;

    /// The changes that call for a pass, besides its own and its Cluster's.
    fn interests(&self) -> Vec<Change>;

    /// The vhosts that a tenant needs for this resource.
    fn vhosts(&self) -> Vec<&str>;

    /// One pass, over a copy of the resource. What it leaves in the copy's status is reported.
    fn reconcile(&mut self, context: &Context) -> impl Future<Output = Step<Verdict>> + Send;

    /// Runs in place of a pass while the resource is paused, or while its namespace has no access.
    fn stand_by(&self, _context: &Context) -> impl Future<Output = Step<()>> + Send {
        async { Ok(()) }
    }

    /// Takes back what a tenant holds beyond its grants. It runs before every pass, paused or not.
    fn confine(&self, _context: &Context) -> impl Future<Output = Step<()>> + Send {
        async { Ok(()) }
    }

    /// Whether its deletion reaches the broker even while it is paused, or its namespace has no access.
    fn must_clean_up(&self) -> bool {
        false
    }

    /// Drops what the operator holds for resources that no longer exist.
    fn forget_deleted(_context: &Context) {}

    fn is_tenant(&self) -> bool {
        self.cluster().namespace != namespace(self)
    }

    fn is_paused(&self) -> bool {
        self.annotations().get(PAUSED_ANNOTATION).is_some_and(|value| value != "false")
    }

    fn status_or_default(&mut self) -> &mut Self::Status {
        self.status_mut().get_or_insert_default()
    }
}

pub async fn run<K: Reconciler>(context: Arc<Context>) {
    let listener = context.clone();
    let triggers = context.changes.listen(K::FOLLOWS_DEPTHS);
    let triggers = triggers.flat_map(move |change| stream::iter(concerned::<K>(&change, &listener)));
    let lanes = Lanes::default();
    Controller::for_stream(stream::pending(), K::cache(&context.caches).store.clone())
        .reconcile_on(triggers)
        .run(
            |resource, context| {
                let lane = resource.0.as_ref().ok().map(|resource| lanes.of(resource.cluster()));
                pass(resource, lane, context)
            },
            |_, never, _| match *never {},
            context.clone(),
        )
        .for_each(async |result| match result {
            Ok(_) => {}
            Err(controller::Error::ObjectNotFound(_)) => K::forget_deleted(&context),
            Err(error) => tracing::error!(%error, "a controller failed"),
        })
        .await;
}

fn concerned<K: Reconciler>(change: &Change, context: &Context) -> Vec<ObjectRef<DeserializeGuard<K>>> {
    let cache = K::cache(&context.caches);
    match change {
        Change::Resource { kind, namespace, name } => {
            (*kind == K::kind(&())).then(|| ObjectRef::new(name).within(namespace)).into_iter().collect()
        }
        Change::Everything => {
            K::forget_deleted(context);
            cache.store.state().iter().map(|resource| ObjectRef::from_obj(&**resource)).collect()
        }
        _ => cache.interested_in(change),
    }
}

async fn pass<K: Reconciler>(
    queued: Arc<DeserializeGuard<K>>,
    lane: Option<Arc<Semaphore>>,
    context: Arc<Context>,
) -> Result<Action, Infallible> {
    let _turn = match lane {
        Some(lane) => lane.acquire_owned().await.ok(),
        None => None,
    };
    // The resource may have changed while it waited for its turn.
    let Some(guard) = K::cache(&context.caches).get(namespace(&*queued), name(&*queued)) else {
        return Ok(Action::await_change());
    };
    let timer = context.metrics.time_pass::<K>();
    // Boxed only now, so that thousands of passes that wait for their turn are small.
    let verdict = match &guard.0 {
        Ok(before) => Box::pin(readable(before, &context)).await,
        Err(invalid) => Box::pin(unreadable(&guard, &invalid.error, &context)).await,
    };
    let verdict = verdict.unwrap_or_else(|error| {
        tracing::warn!(%error, "cannot write the resource");
        Verdict::from(error).retry()
    });
    timer.observe_duration();
    context.metrics.count_pass::<K>(verdict.state);
    Ok(verdict.again_in.map_or_else(Action::await_change, Action::requeue))
}

async fn readable<K: Reconciler>(before: &K, context: &Context) -> kube::Result<Verdict> {
    let mut resource = before.clone();
    let is_confined = resource.confine(context).await.is_ok();
    let (Ok(verdict) | Err(verdict)) = admit(&mut resource, context).await;
    let verdict = if is_confined { verdict } else { verdict.retry() };
    if resource.meta().deletion_timestamp.is_none() || finalizer::is_on(&resource) {
        report::verdict(before, &mut resource, &verdict, context).await?;
    }
    Ok(verdict)
}

async fn admit<K: Reconciler>(resource: &mut K, context: &Context) -> Step<Verdict> {
    let admitted =
        if resource.is_paused() { Err(Verdict::paused()) } else { tenancy::check(resource, context) };
    let Err(verdict) = admitted else { return resource.reconcile(context).await };
    if resource.meta().deletion_timestamp.is_some() {
        if resource.must_clean_up() {
            return resource.reconcile(context).await;
        }
        // It may not touch the broker, and must not hang its namespace.
        finalizer::remove(resource, &context.kube).await?;
    }
    Ok(if resource.stand_by(context).await.is_ok() { verdict } else { verdict.retry() })
}

async fn unreadable<K: Reconciler>(
    resource: &DeserializeGuard<K>,
    error: &str,
    context: &Context,
) -> kube::Result<Verdict> {
    let verdict = Verdict::stalled("Unreadable", format!("the operator cannot read this resource: {error}"));
    if resource.meta().deletion_timestamp.is_some() {
        finalizer::remove(&mut resource.clone(), &context.kube).await?;
    } else {
        report::unreadable(resource, &verdict, context).await?;
    }
    Ok(verdict)
}

/// Limits passes for each Cluster rather than for each kind, so that a slow broker delays no other.
#[derive(Default)]
struct Lanes(Mutex<HashMap<ClusterKey, Weak<Semaphore>>>);

impl Lanes {
    fn of(&self, cluster: ClusterKey) -> Arc<Semaphore> {
        let mut lanes = self.0.lock();
        lanes.get(&cluster).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lane = Arc::new(Semaphore::new(PASSES_AT_ONCE_PER_CLUSTER));
            lanes.retain(|_, lane| lane.strong_count() > 0);
            lanes.insert(cluster, Arc::downgrade(&lane));
            lane
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_with_every_turn_taken_delays_no_other() {
        let key = |name: &str| ClusterKey { namespace: "store".into(), name: name.into() };
        let lanes = Lanes::default();
        let _stuck = lanes.of(key("dead")).try_acquire_many_owned(PASSES_AT_ONCE_PER_CLUSTER as u32).unwrap();
        assert!(lanes.of(key("dead")).try_acquire().is_err());
        assert!(lanes.of(key("shop")).try_acquire().is_ok());
    }
}
