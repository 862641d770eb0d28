//! An edit that would discard waiting messages needs consent.

use std::time::Duration;

use kube::{Resource, ResourceExt};
use leveret_api::{Error, RefusalKind};
use leveret_crds::ACCEPT_DISCARD_ANNOTATION;

use crate::verdict::Verdict;

/// The edit goes through by itself once the messages have been consumed.
const OFFER_AGAIN_AFTER: Duration = Duration::from_secs(15);

/// Tied to one generation, so that an annotation left behind consents to no later edit.
fn consent(resource: &impl Resource) -> String {
    resource.meta().generation.unwrap_or_default().to_string()
}

pub fn is_accepted(resource: &impl Resource) -> bool {
    resource.annotations().get(ACCEPT_DISCARD_ANNOTATION) == Some(&consent(resource))
}

/// The verdict on a put that failed, for this cause or any other.
pub fn explain<K: Resource<DynamicType = ()>>(resource: &K, error: Error) -> Verdict {
    match error {
        Error::Refused(refusal) if refusal.error == RefusalKind::WouldDiscard => {
            let message = format!(
                "{}: let them be consumed, or annotate this {} with {ACCEPT_DISCARD_ANNOTATION}={}",
                refusal.reason,
                K::kind(&()),
                consent(resource),
            );
            Verdict::stalled("WouldDiscard", message).again_in(OFFER_AGAIN_AFTER)
        }
        error => error.into(),
    }
}
