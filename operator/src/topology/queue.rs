use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use leveret_api::{Arguments, Client, Deletion, Depth, Error, ManagedQueue, Outcome};
use leveret_crds::{DeletionPolicy, Overflow, Progress, Queue, QueueSpec, QueueStatus, QueueType, Span};
use serde_json::json;

use super::object::{Object, reconciled_as_object};
use super::{arguments, counts, dead_letters, discard, managed};
use crate::change::{Change, Placed};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::link::Reading;
use crate::verdict::{Step, Verdict};

impl Reconciler for Queue {
    reconciled_as_object!(queues);

    fn progress(status: &mut QueueStatus) -> &mut Progress {
        &mut status.progress
    }

    fn interests(&self) -> Vec<Change> {
        [self.topic()].into_iter().chain(dead_letters::target(self)).collect()
    }

    fn vhosts(&self) -> Vec<&str> {
        vec![self.vhost()]
    }
}

impl Object for Queue {
    type Request = ManagedQueue;

    fn given_name(&self) -> Option<&str> {
        self.spec.name.as_deref()
    }

    fn topic(&self) -> Change {
        Change::Queue(self.key())
    }

    fn deletion_policy(&self) -> DeletionPolicy {
        self.spec.deletion_policy
    }

    fn build(&self) -> Step<ManagedQueue> {
        Ok(ManagedQueue {
            claim: managed::unowned(self),
            kind: self.spec.kind.as_str().to_owned(),
            durable: self.spec.durable,
            arguments: queue_arguments(&self.spec)?,
            accept_discard: false,
        })
    }

    async fn put(&mut self, request: ManagedQueue, broker: &Client, context: &Context) -> Step<Verdict> {
        let request = ManagedQueue {
            claim: managed::claim(self),
            accept_discard: discard::is_accepted(self),
            ..request
        };
        let applied = broker.put_queue(&request).await.map_err(|error| discard::explain(self, error))?;
        let (verdict, differences) = managed::report(self, &applied, context).await;
        let status = self.status_or_default();
        status.differences = differences;
        // The watch has yet to tell of a new queue, and waiting for it would cost a second write.
        if applied.outcome == Outcome::Created {
            status.counts = counts::next(None, Reading::Known(Depth::default()), Timestamp::now());
        }
        Ok(dead_letters::warning(self, context).unwrap_or(verdict))
    }

    fn observe(&mut self, context: &Context) {
        let counts = counts::next(counts::shown(self), context.links.reading(&self.key()), Timestamp::now());
        self.status_or_default().counts = counts;
    }

    async fn release(&self, broker: &Client) -> Result<(), Error> {
        broker.release_queue(&managed::claim(self)).await
    }

    async fn delete(&self, if_unused: bool, broker: &Client) -> Result<(), Error> {
        broker.delete_queue(&Deletion { claim: managed::claim(self), if_unused }).await
    }
}

fn queue_arguments(spec: &QueueSpec) -> Step<Arguments> {
    let dead_letter = spec.dead_letter.as_ref();
    let retry = spec.retry.as_ref();
    let milliseconds = |span: Span| json!(Duration::from(span).as_millis());
    let seconds = |span: Span| json!(format!("{}s", Duration::from(span).as_millis().div_ceil(1000)));
    let fields = [
        ("type", "x-queue-type", Some(json!(spec.kind))),
        ("messageTTL", "x-message-ttl", spec.message_ttl.map(milliseconds)),
        ("retry", "x-delayed-retry-type", retry.map(|retry| json!(retry.after))),
        ("retry", "x-delayed-retry-min", retry.map(|retry| milliseconds(retry.min))),
        ("retry", "x-delayed-retry-max", retry.and_then(|retry| retry.max).map(milliseconds)),
        ("retry", "x-delayed-retry-backoff", retry.map(|retry| json!(retry.backoff))),
        ("deduplicationWindow", "x-deduplication-window", spec.deduplication_window.map(milliseconds)),
        ("orderingHeader", "x-ordering-header", spec.ordering_header.clone().map(Into::into)),
        ("maxAge", "x-max-age", spec.max_age.map(seconds)),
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
    let has_limit = arguments.contains_key("x-max-length") || arguments.contains_key("x-max-length-bytes");
    if has_limit && spec.kind != QueueType::Stream {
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
        queue.build()
    }

    #[test]
    fn a_bare_queue_is_a_durable_quorum_queue_that_leaves_every_argument_to_clients() {
        let expected = "{vhost: /, name: billing, owner: '', type: quorum, durable: true}";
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
    fn a_stream_gets_its_retention_and_no_overflow() {
        let arguments = request("type: stream, maxAge: 1500ms, maxLengthBytes: 1k").unwrap().arguments;
        assert_eq!(arguments, parse::<Arguments>("{x-max-age: 2s, x-max-length-bytes: 1000}"));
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
