//! The brokers' claims. A StatefulSet's template cannot grow, so each claim is grown by itself.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube::runtime::events::EventType;
use leveret_crds::{Cluster, Size};
use serde_json::json;

use crate::change::name;
use crate::child::LOOK_AGAIN_AFTER;
use crate::context::Context;
use crate::report;
use crate::verdict::{Step, Verdict};

pub struct Claim {
    pub ordinal: i32,
    pub claim: PersistentVolumeClaim,
}

impl Claim {
    pub fn is_bound(&self) -> bool {
        let phase = self.claim.status.as_ref().and_then(|status| status.phase.as_deref());
        phase == Some("Bound") && self.claim.metadata.deletion_timestamp.is_none()
    }
}

pub fn requested(claim: &PersistentVolumeClaim) -> Option<&Quantity> {
    claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")
}

/// Returns a warning if Kubernetes refuses. That stalls nothing, for the size cannot be taken back.
pub async fn grow(cluster: &Cluster, claims: &[Claim], context: &Context) -> Step<Option<Verdict>> {
    let wanted = &cluster.spec.storage.size;
    let is_small = |claim: &PersistentVolumeClaim| {
        requested(claim)
            .and_then(|size| Size::try_from(size.clone()).ok())
            .is_some_and(|size| size.bytes() < wanted.bytes())
    };
    for Claim { claim, .. } in claims.iter().filter(|one| one.is_bound() && is_small(&one.claim)) {
        let patch = json!({"metadata": {"uid": claim.uid()}, "spec": {"resources": {"requests": {"storage": wanted}}}});
        let api = context.api::<PersistentVolumeClaim>(cluster);
        match api.patch(name(claim), &PatchParams::default(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.is_forbidden() || status.is_invalid() => {
                return Ok(Some(
                    Verdict::warning("VolumeCannotGrow", status.message).again_in(LOOK_AGAIN_AFTER),
                ));
            }
            patched => drop(patched?),
        }
        let note = format!("claim {} now asks for {}", name(claim), Quantity::from(wanted.clone()).0);
        report::event(cluster, EventType::Normal, "VolumeGrown", &note, context).await;
    }
    Ok(None)
}
