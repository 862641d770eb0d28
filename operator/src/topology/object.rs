//! The reconciler of whatever has a name on the broker, which several resources may describe.

use std::time::Duration;

use kube::runtime::events::EventType;
use leveret_api::{Client, Error, RefusalKind};
use leveret_crds::DeletionPolicy;

use super::deletion;
use crate::change::{Change, ObjectKey, Placed, full_name, name};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{State, Step, Verdict};
use crate::{finalizer, report, seniority, tenancy};

pub trait Object: Reconciler + Placed {
    /// Two resources with equal requests agree.
    type Request: PartialEq + Send;

    /// How long after its deletion an object in use may still become unused.
    const GRACE: Duration = Duration::ZERO;

    /// `spec.name`.
    fn given_name(&self) -> Option<&str>;

    /// The change that announces the object.
    fn topic(&self) -> Change;

    fn deletion_policy(&self) -> DeletionPolicy {
        DeletionPolicy::Delete
    }

    /// Validates the spec, and builds what it asks of the broker.
    fn build(&self) -> Step<Self::Request>;

    fn put(
        &mut self,
        request: Self::Request,
        broker: &Client,
        context: &Context,
    ) -> impl Future<Output = Step<Verdict>> + Send;

    /// Notes in the status what the watch shows of the object, whatever becomes of the pass.
    fn observe(&mut self, _context: &Context) {}

    /// Leaves the object on the broker with no owner.
    fn release(&self, _broker: &Client) -> impl Future<Output = Result<(), Error>> + Send {
        async { Ok(()) }
    }

    fn delete(&self, if_unused: bool, broker: &Client) -> impl Future<Output = Result<(), Error>> + Send;

    /// Whether the two describe the same object, given that they have the same topic.
    fn is_rival(&self, _other: &Self) -> bool {
        true
    }

    fn broker_name(&self) -> &str {
        self.given_name().unwrap_or(name(self))
    }

    fn key(&self) -> ObjectKey {
        ObjectKey::of(self, self.broker_name())
    }

    /// Such as `queue "billing"`.
    fn describe(&self) -> String {
        format!("{} {:?}", Self::kind(&()).to_lowercase(), self.broker_name())
    }

    fn applied(&self) -> Verdict {
        Verdict::ready("Applied", format!("{} is as this resource describes it", self.describe()))
    }
}

pub async fn reconcile<K: Object>(resource: &mut K, context: &Context) -> Step<Verdict> {
    let topic = resource.topic();
    // A resource that may not touch the object neither wins it nor keeps it alive.
    let rivals = K::cache(&context.caches).living_among(&topic, |other| {
        other.meta().uid != resource.meta().uid
            && other.topic() == topic
            && resource.is_rival(other)
            && tenancy::check(other, context).is_ok()
    });
    if deletion::age(resource).is_some() {
        let deleted = resource.clone();
        return deletion::finish(resource, clean_up(&deleted, rivals.first(), context), context).await;
    }
    resource.observe(context);
    let request = resource.build()?;
    if let Some(elder) = seniority::elder(resource, rivals) {
        return defer(resource, &request, &elder);
    }
    let broker = context.broker(&resource.cluster())?;
    finalizer::add(resource, &context.kube).await?;
    resource.put(request, &broker, context).await
}

/// The verdict on a resource whose object an older resource also describes.
fn defer<K: Object>(resource: &K, request: &K::Request, elder: &K) -> Step<Verdict> {
    let (object, elder_name) = (resource.describe(), format!("{} {}", K::kind(&()), full_name(elder)));
    if elder.build().ok().as_ref() != Some(request) {
        let message =
            format!("{elder_name} describes {object} otherwise, and comes first: remove or change one");
        return Err(Verdict::stalled("Conflict", message));
    }
    match report::state(elder) {
        State::Ready => Ok(Verdict::ready("Shared", format!("{object} is managed by {elder_name}"))),
        _ => Err(Verdict::waiting(
            "SharedNotReady",
            format!("{elder_name} manages {object}, and is not ready"),
        )),
    }
}

async fn clean_up<K: Object>(resource: &K, heir: Option<&K>, context: &Context) -> Step<()> {
    let outcome = match heir {
        Some(heir) => Ok(("Kept", format!("{} {} still describes it", K::kind(&()), full_name(heir)))),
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
        Err(error) if error.is(RefusalKind::NotOwner) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Carries out the deletion policy. Returns the reason for an Event, and the cause.
async fn dispose<K: Object>(resource: &K, broker: &Client) -> Result<(&'static str, String), Error> {
    let policy = resource.deletion_policy();
    let by_policy = format!("the deletion policy is {policy:?}");
    if policy == DeletionPolicy::Retain {
        return resource.release(broker).await.map(|()| ("Retained", by_policy));
    }
    let is_due = deletion::age(resource).is_some_and(|age| age >= K::GRACE);
    match resource.delete(policy == DeletionPolicy::DeleteIfUnused, broker).await {
        Err(Error::Refused(refusal))
            if matches!(
                refusal.error,
                RefusalKind::InUse | RefusalKind::PreconditionFailed | RefusalKind::WouldDiscard
            ) && is_due =>
        {
            resource.release(broker).await.map(|()| ("InUse", refusal.reason))
        }
        deleted => deleted.map(|()| ("Deleted", by_policy)),
    }
}

/// The part of [`Reconciler`] that every [`Object`] has in common.
macro_rules! reconciled_as_object {
    ($cache:ident) => {
        fn cache(caches: &crate::cache::Caches) -> &crate::mirror::Cache<Self> {
            &caches.$cache
        }

        fn cluster(&self) -> crate::change::ClusterKey {
            crate::change::ClusterKey::of(self)
        }

        fn news(&self) -> Option<Change> {
            Some(self.topic())
        }

        async fn reconcile(&mut self, context: &Context) -> Step<Verdict> {
            super::object::reconcile(self, context).await
        }
    };
}
pub(super) use reconciled_as_object;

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
        let (Ok(verdict) | Err(verdict)) = defer(&younger, &younger.build().unwrap(), elder);
        verdict
    }

    #[test]
    fn a_younger_resource_that_differs_names_the_older() {
        let verdict = younger_against(&queue("older", "maxLength: 6"));
        assert_eq!((verdict.state, verdict.reason), (State::Stalled, "Conflict"));
        assert!(verdict.message.contains("Queue store/older"));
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
