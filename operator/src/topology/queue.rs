use std::time::Duration;

use kube::ResourceExt;
use leveret_api::{Applied, Arguments, Claim, Client, Deletion, Error, ManagedQueue, RefusalKind};
use leveret_crds::{
    ACCEPT_DISCARD_ANNOTATION, DeletionPolicy, ManagedStatus, Overflow, Placement, Progress, Queue, QueueSpec,
};
use serde_json::json;

use super::arguments;
use super::managed::{self, Managed};
use crate::cache::{Cache, Caches};
use crate::change::{Change, ClusterKey, Placed, name};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{Step, Verdict};

/// An edit that would discard messages goes through by itself once they have been consumed.
const OFFER_AGAIN_AFTER: Duration = Duration::from_secs(15);

impl Placed for Queue {
    fn placement(&self) -> &Placement {
        &self.spec.placement
    }
}

impl Reconciler for Queue {
    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.queues
    }

    fn cluster(&self) -> ClusterKey {
        ClusterKey::of(self)
    }

    fn progress(status: &mut ManagedStatus) -> &mut Progress {
        &mut status.progress
    }

    fn news(&self) -> Option<Change> {
        Some(Change::Queue(self.key()))
    }

    fn is_concerned(&self, change: &Change) -> bool {
        match change {
            Change::Cluster(cluster) => cluster.holds(self),
            Change::Queue(queue) => queue.is(self, self.broker_name()),
            _ => false,
        }
    }

    async fn reconcile(&mut self, context: &Context) -> Step<Verdict> {
        managed::reconcile(self, context).await
    }
}

impl Managed for Queue {
    type Request = ManagedQueue;

    const GRACE: Duration = Duration::ZERO;

    fn broker_name(&self) -> &str {
        self.spec.name.as_deref().unwrap_or(name(self))
    }

    fn deletion_policy(&self) -> DeletionPolicy {
        self.spec.deletion_policy
    }

    fn build(&self, claim: Claim) -> Step<ManagedQueue> {
        Ok(ManagedQueue {
            claim,
            kind: self.spec.kind.as_str().to_owned(),
            durable: self.spec.durable,
            arguments: queue_arguments(&self.spec)?,
            accept_discard: false,
        })
    }

    async fn put(&self, request: ManagedQueue, broker: &Client) -> Step<Applied> {
        // Tied to one generation, so that an annotation left behind consents to no later edit.
        let generation = self.metadata.generation.unwrap_or_default().to_string();
        let accept_discard = self.annotations().get(ACCEPT_DISCARD_ANNOTATION) == Some(&generation);
        broker.put_queue(&ManagedQueue { accept_discard, ..request }).await.map_err(|error| match error {
            Error::Refused(refusal) if refusal.error == RefusalKind::WouldDiscard => {
                let message = format!(
                    "these settings would discard {} waiting messages: let them be consumed, or annotate this \
                     Queue with {ACCEPT_DISCARD_ANNOTATION}={generation}",
                    refusal.messages.map_or("some".to_owned(), |count| count.to_string()),
                );
                Verdict::stalled("WouldDiscard", message).again_in(OFFER_AGAIN_AFTER)
            }
            error => error.into(),
        })
    }

    async fn release(claim: &Claim, broker: &Client) -> Result<(), Error> {
        broker.release_queue(claim).await
    }

    async fn delete(deletion: &Deletion, broker: &Client) -> Result<(), Error> {
        broker.delete_queue(deletion).await
    }
}

fn queue_arguments(spec: &QueueSpec) -> Step<Arguments> {
    let dead_letter = spec.dead_letter.as_ref();
    let fields = [
        ("type", "x-queue-type", Some(json!(spec.kind))),
        ("messageTTL", "x-message-ttl", spec.message_ttl.map(|ttl| json!(Duration::from(ttl).as_millis()))),
        ("maxLength", "x-max-length", spec.max_length.map(Into::into)),
        (
            "maxLengthBytes",
            "x-max-length-bytes",
            spec.max_length_bytes.as_ref().map(|size| size.bytes().into()),
        ),
        ("overflow", "x-overflow", spec.overflow.map(|overflow| json!(overflow))),
        ("deadLetter", "x-dead-letter-exchange", dead_letter.map(|to| json!(to.exchange))),
        (
            "deadLetter",
            "x-dead-letter-routing-key",
            dead_letter.and_then(|to| to.routing_key.clone()).map(Into::into),
        ),
    ];
    let mut arguments = arguments::join(&spec.arguments, fields)?;
    // The request has a field for the type.
    arguments.remove("x-queue-type");
    // The protocol's own default drops the oldest message in silence.
    if arguments.contains_key("x-max-length") || arguments.contains_key("x-max-length-bytes") {
        arguments.entry("x-overflow").or_insert(json!(Overflow::RejectPublish));
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{parse, resource};

    fn request(settings: &str) -> Step<ManagedQueue> {
        let queue: Queue = resource("billing", &format!("clusterRef: {{name: shop}}, {settings}"));
        queue.build(queue.claim())
    }

    #[test]
    fn a_bare_queue_is_a_durable_quorum_queue_that_leaves_every_argument_to_clients() {
        let expected = "{vhost: /, name: billing, owner: store/billing, type: quorum, durable: true}";
        assert_eq!(request(""), Ok(parse(expected)));
    }

    #[test]
    fn typed_fields_become_arguments() {
        let settings = "messageTTL: 24h, maxLengthBytes: 1Mi, overflow: drop-head, \
                        deadLetter: {exchange: '', routingKey: failed}, arguments: {x-expires: 5000}";
        let expected = "{x-message-ttl: 86400000, x-max-length-bytes: 1048576, x-overflow: drop-head, \
                        x-dead-letter-exchange: '', x-dead-letter-routing-key: failed, x-expires: 5000}";
        assert_eq!(request(settings).unwrap().arguments, parse::<Arguments>(expected));
    }

    #[test]
    fn a_limit_refuses_publishes_unless_told_to_drop() {
        for limit in ["maxLength: 10", "maxLengthBytes: 1Ki", "arguments: {x-max-length: 10}"] {
            assert_eq!(request(limit).unwrap().arguments["x-overflow"], "reject-publish");
        }
    }

    #[test]
    fn an_argument_that_contradicts_a_field_names_both() {
        let message = request("arguments: {x-queue-type: classic}").unwrap_err().message;
        assert!(message.contains("x-queue-type") && message.contains("spec.type"), "{message}");
    }

    #[test]
    fn an_argument_without_the_prefix_is_refused() {
        assert!(request("arguments: {max-length: 5}").unwrap_err().message.contains("\"max-length\""));
    }
}
