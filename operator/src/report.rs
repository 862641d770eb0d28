//! The last step of a pass: conditions, status and Events.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::core::DeserializeGuard;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Resource, ResourceExt};
use leveret_crds::Progress;
use serde_json::json;

use crate::change::{name, namespace};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{State, Verdict};

/// The operator's name as a field manager, a reporter of Events and a manager of children.
pub const OPERATOR: &str = "leveret-operator";
/// The API server refuses a longer note in an Event.
const MAX_MESSAGE_BYTES: usize = 1024;

/// Writes the status if it changed, and an Event if the reason did.
pub async fn verdict<K: Reconciler>(
    before: &K,
    resource: &mut K,
    verdict: &Verdict,
    context: &Context,
) -> kube::Result<()> {
    let generation = resource.meta().generation;
    let progress = K::progress(resource.status_or_default());
    let is_news = match ready_condition(progress) {
        Some(ready) => ready.reason != verdict.reason,
        // A thousand new resources that simply work need no thousand Events.
        None => verdict.warns,
    };
    *progress = advance(progress, verdict, generation, Timestamp::now());
    if resource.status() == before.status() {
        return Ok(());
    }
    match status(resource, context).await {
        // A newer version of the resource is on its way to the cache, and brings its own pass.
        Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => return Ok(()),
        written => written?,
    }
    if is_news {
        let kind = if verdict.warns { EventType::Warning } else { EventType::Normal };
        event(resource, kind, verdict.reason, &verdict.message, context).await;
    }
    Ok(())
}

/// Writes the status, unless the resource has changed since it was read.
pub async fn status<K: Reconciler>(resource: &mut K, context: &Context) -> kube::Result<()> {
    let patch = Patch::Apply(json!({
        "apiVersion": K::api_version(&()),
        "kind": K::kind(&()),
        "metadata": {"resourceVersion": resource.resource_version()},
        "status": resource.status(),
    }));
    let params = PatchParams::apply(OPERATOR).force();
    let written = context.api::<K>(resource).patch_status(name(resource), &params, &patch).await?;
    resource.meta_mut().resource_version = written.resource_version();
    context.metrics.count_status_write::<K>();
    Ok(())
}

/// Sets the conditions of a resource whose present status is unknown.
pub async fn unreadable<K: Reconciler>(
    resource: &DeserializeGuard<K>,
    verdict: &Verdict,
    context: &Context,
) -> kube::Result<()> {
    // With a fixed time the second write changes nothing, and so brings no third.
    let since = resource.creation_timestamp().map(|time| time.0).unwrap_or_default();
    let progress = advance(&Progress::default(), verdict, resource.meta().generation, since);
    let (params, patch) = (PatchParams::default(), Patch::Merge(json!({"status": progress})));
    context.api::<DeserializeGuard<K>>(resource).patch_status(name(resource), &params, &patch).await.map(drop)
}

/// An Event is a courtesy: failing to write one, as in a namespace being deleted, fails no pass.
pub async fn event<K: Reconciler>(
    resource: &K,
    type_: EventType,
    reason: &str,
    note: &str,
    context: &Context,
) {
    tracing::info!(kind = %K::kind(&()), namespace = namespace(resource), name = name(resource), reason, note);
    let event = Event {
        type_,
        reason: reason.to_owned(),
        note: Some(clip(note)),
        action: "Reconcile".into(),
        secondary: None,
    };
    // A lasting recorder would fold Events of one reason into the first, and lose their notes.
    let recorder = Recorder::new(context.kube.clone(), OPERATOR.into());
    if let Err(error) = recorder.publish(&event, &resource.object_ref(&())).await {
        tracing::debug!(%error, "cannot write the Event");
    }
}

fn ready_condition(progress: &Progress) -> Option<&Condition> {
    progress.conditions.iter().find(|condition| condition.type_ == State::Ready.as_str())
}

/// The state that the latest reported pass ended in.
pub fn state<K: Reconciler>(resource: &K) -> State {
    let mut status = resource.status().cloned().unwrap_or_default();
    let conditions = &K::progress(&mut status).conditions;
    let holds = |state: &State| conditions.iter().any(|c| c.type_ == state.as_str() && c.status == "True");
    State::ALL.into_iter().find(holds).unwrap_or(State::Reconciling)
}

fn advance(before: &Progress, verdict: &Verdict, generation: Option<i64>, now: Timestamp) -> Progress {
    let condition = |state: State| {
        let status = if state == verdict.state { "True" } else { "False" };
        let unchanged =
            before.conditions.iter().find(|old| old.type_ == state.as_str() && old.status == status);
        Condition {
            type_: state.as_str().to_owned(),
            status: status.to_owned(),
            reason: verdict.reason.to_owned(),
            message: clip(&verdict.message),
            observed_generation: generation,
            last_transition_time: unchanged.map_or(Time(now), |old| old.last_transition_time.clone()),
        }
    };
    let shown = State::ALL.into_iter().filter(|&state| state != State::Paused || state == verdict.state);
    Progress { observed_generation: generation, conditions: shown.map(condition).collect() }
}

fn clip(message: &str) -> String {
    message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_same_verdict_again_leaves_nothing_to_write() {
        let verdict = Verdict::ready("Applied", "fine");
        let first = advance(&Progress::default(), &verdict, Some(1), at(10));
        assert_eq!(advance(&first, &verdict, Some(1), at(20)), first);
    }

    #[test]
    fn only_a_condition_that_flips_gets_a_new_time() {
        let waiting = advance(&Progress::default(), &Verdict::waiting("NotFound", ""), Some(1), at(10));
        let ready = advance(&waiting, &Verdict::ready("Applied", ""), Some(2), at(20));
        let seen: Vec<_> =
            ready.conditions.iter().map(|c| (&*c.type_, &*c.status, c.last_transition_time.0)).collect();
        assert_eq!(
            seen,
            [("Ready", "True", at(20)), ("Reconciling", "False", at(20)), ("Stalled", "False", at(10))]
        );
        assert_eq!(ready.observed_generation, Some(2));
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        assert_eq!(clip(&"語".repeat(1000)), "語".repeat(341));
    }
}
