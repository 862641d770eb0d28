//! Lets a deleted resource go: after its clean-up if that is possible, and in bounded time if it is not.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::runtime::events::EventType;

use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{Step, Verdict};
use crate::{finalizer, report};

/// Long enough for a broker to restart. A namespace never waits for it, since its Cluster goes at once.
const PATIENCE: Duration = Duration::from_secs(120);
const TRY_EVERY: Duration = Duration::from_secs(1);

/// How long ago the resource was deleted, if it was.
pub fn age(resource: &impl Resource) -> Option<Duration> {
    let deleted = resource.meta().deletion_timestamp.as_ref()?;
    Some(Timestamp::now().duration_since(deleted.0).try_into().unwrap_or_default())
}

pub async fn finish<K: Reconciler>(
    resource: &mut K,
    clean_up: impl Future<Output = Step<()>>,
    context: &Context,
) -> Step<Verdict> {
    let can_clean_up = finalizer::is_on(resource) && context.cluster_exists(&resource.cluster());
    if can_clean_up && let Err(obstacle) = clean_up.await {
        if age(resource).is_some_and(|age| age < PATIENCE) {
            return Err(Verdict::waiting("Deleting", obstacle.message).again_in(TRY_EVERY));
        }
        let note = format!("left on the broker as it is, after {PATIENCE:?} of trying: {}", obstacle.message);
        report::event(resource, EventType::Warning, "Abandoned", &note, context).await;
    }
    finalizer::remove(resource, &context.kube).await?;
    Ok(Verdict::ready("Deleted", "the resource may go"))
}
