//! The reconciler of a queue or an exchange: an object with a name, settings and an owner.

use std::time::Duration;

use kube::core::object::HasStatus;
use kube::runtime::events::EventType;
use leveret_api::{Applied, Claim, Client, Deletion, Difference, Error, Outcome, RefusalKind};
use leveret_crds::{DeletionPolicy, ManagedStatus};

use super::deletion;
use crate::change::{ObjectKey, Placed, name, namespace};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{State, Step, Verdict};
use crate::{finalizer, report, seniority};

pub trait Managed: Reconciler + Placed + HasStatus<Status = ManagedStatus> {
    type Request: PartialEq + Send;

    /// How long after its deletion an object in use may still become unused.
    const GRACE: Duration;

    fn broker_name(&self) -> &str;

    fn deletion_policy(&self) -> DeletionPolicy;

    /// Validates the spec, and builds what it asks of the broker.
    fn build(&self, claim: Claim) -> Step<Self::Request>;

    fn put(&self, request: Self::Request, broker: &Client) -> impl Future<Output = Step<Applied>> + Send;

    fn release(claim: &Claim, broker: &Client) -> impl Future<Output = Result<(), Error>> + Send;

    fn delete(deletion: &Deletion, broker: &Client) -> impl Future<Output = Result<(), Error>> + Send;

    fn key(&self) -> ObjectKey {
        ObjectKey::of(self, self.broker_name())
    }

    fn claim(&self) -> Claim {
        let owner = format!("{}/{}", namespace(self), name(self));
        Claim { vhost: self.placement().vhost.clone(), name: self.broker_name().to_owned(), owner }
    }

    /// Such as `queue "billing"`.
    fn describe(&self) -> String {
        format!("{} {:?}", Self::kind(&()).to_lowercase(), self.broker_name())
    }
}

pub async fn reconcile<K: Managed>(resource: &mut K, context: &Context) -> Step<Verdict> {
    let key = resource.key();
    let rivals = K::cache(&context.caches)
        .living(|other| key.is(other, other.broker_name()) && name(other) != name(resource));
    if deletion::age(resource).is_some() {
        let deleted = resource.clone();
        return deletion::finish(resource, clean_up(&deleted, rivals.first(), context), context).await;
    }
    let request = resource.build(resource.claim())?;
    if let Some(elder) = seniority::elder(resource, rivals) {
        resource.status_or_default().differences.clear();
        return defer(resource, &request, &elder);
    }

    let broker = context.broker(&key.cluster)?;
    finalizer::add(resource, &context.kube).await?;
    let applied = resource.put(request, &broker).await?;

    let done = match applied.outcome {
        Outcome::Created => Some("Created"),
        Outcome::Adopted => Some("Adopted"),
        Outcome::Updated => Some("Updated"),
        Outcome::Unchanged => None,
    };
    if let Some(done) = done {
        let note = format!("{} {}", done.to_lowercase(), resource.describe());
        report::event(resource, EventType::Normal, done, &note, context).await;
    }
    let differences: Vec<_> = applied.differences.iter().map(describe).collect();
    let verdict = if differences.is_empty() {
        Verdict::ready("Applied", format!("{} is as this resource describes it", resource.describe()))
    } else {
        Verdict::ready(
            "ClientDiffers",
            format!("this resource overrules a client: {}", differences.join("; ")),
        )
    };
    resource.status_or_default().differences = differences;
    Ok(verdict)
}

/// The verdict on a resource whose object an older resource also describes.
fn defer<K: Managed>(resource: &K, request: &K::Request, elder: &K) -> Step<Verdict> {
    let (object, elder_name) = (resource.describe(), format!("{} {}", K::kind(&()), name(elder)));
    if elder.build(resource.claim()).ok().as_ref() != Some(request) {
        let message =
            format!("the older {elder_name} describes {object} otherwise, and wins: make them agree");
        return Err(Verdict::stalled("Conflict", message));
    }
    match report::state(elder) {
        State::Ready => {
            Ok(Verdict::ready("Shared", format!("{object} is managed by the older {elder_name}")))
        }
        _ => Err(Verdict::waiting("SharedNotReady", format!("the older {elder_name} is not ready"))),
    }
}

async fn clean_up<K: Managed>(resource: &K, heir: Option<&K>, context: &Context) -> Step<()> {
    let outcome = match heir {
        Some(heir) => Ok(("Kept", format!("{} {} still describes it", K::kind(&()), name(heir)))),
        None => dispose(resource, &context.broker(&resource.cluster())?).await,
    };
    match outcome {
        Ok((reason, why)) => {
            let kind = if reason == "InUse" { EventType::Warning } else { EventType::Normal };
            let verb = if reason == "Deleted" { "deleted" } else { "kept" };
            report::event(resource, kind, reason, &format!("{verb} {}: {why}", resource.describe()), context)
                .await;
            Ok(())
        }
        // This resource never came to manage the object, so it has no say in its end.
        Err(Error::Refused(refusal)) if refusal.error == RefusalKind::NotOwner => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Carries out the deletion policy. Returns the reason for an Event, and the cause.
async fn dispose<K: Managed>(resource: &K, broker: &Client) -> Result<(&'static str, String), Error> {
    let (claim, policy) = (resource.claim(), resource.deletion_policy());
    let by_policy = format!("deletionPolicy is {policy:?}");
    if policy == DeletionPolicy::Retain {
        return K::release(&claim, broker).await.map(|()| ("Retained", by_policy));
    }
    let deletion = Deletion { claim, if_unused: policy == DeletionPolicy::DeleteIfUnused };
    let is_due = deletion::age(resource).is_some_and(|age| age >= K::GRACE);
    match K::delete(&deletion, broker).await {
        Err(Error::Refused(refusal)) if refusal.error == RefusalKind::InUse && is_due => {
            K::release(&deletion.claim, broker).await.map(|()| ("InUse", refusal.reason))
        }
        deleted => deleted.map(|()| ("Deleted", by_policy)),
    }
}

fn describe(Difference { setting, managed, declared }: &Difference) -> String {
    let declared = if declared.is_null() { "none".to_owned() } else { declared.to_string() };
    format!("{setting} is {managed}, and the client declares {declared}")
}

#[cfg(test)]
mod tests {
    use leveret_crds::Queue;

    use super::*;
    use crate::fixture::{parse, resource};

    fn queue(name: &str, settings: &str) -> Queue {
        resource(name, &format!("clusterRef: {{name: shop}}, name: billing, {settings}"))
    }

    fn younger_against(elder: &Queue) -> Verdict {
        let younger = queue("younger", "maxLength: 5");
        let (Ok(verdict) | Err(verdict)) = defer(&younger, &younger.build(younger.claim()).unwrap(), elder);
        verdict
    }

    #[test]
    fn a_younger_resource_that_differs_names_the_older() {
        let verdict = younger_against(&queue("older", "maxLength: 6"));
        assert_eq!((verdict.state, verdict.reason), (State::Stalled, "Conflict"));
        assert!(verdict.message.contains("Queue older"));
    }

    #[test]
    fn a_younger_resource_that_agrees_is_ready_when_the_older_is() {
        let mut elder = queue("older", "maxLength: 5");
        assert_eq!(younger_against(&elder).state, State::Reconciling);
        elder.status = Some(parse(
            "conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}]",
        ));
        assert_eq!(younger_against(&elder).state, State::Ready);
    }
}
