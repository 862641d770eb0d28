//! What a policy may say, and who wins when an argument or an operator policy says otherwise. A
//! queue's key is its argument without the `x-`, and is checked and read by the same code.

use leveret_amqp::{FieldTable, FieldValue};

use crate::exchange_arguments::ALTERNATE;
use crate::pattern_arguments::RETRY_TYPE;
use crate::queue_arguments::{self, DEAD_LETTER_EXCHANGE, DEAD_LETTER_ROUTING_KEY, exchange_argument};
use crate::terms::check_table;
use crate::{Cause, Object, Policy, QueueKind, Refusal};

const OPERATOR_KEYS: &[&str] = &[
    "expires",
    "message-ttl",
    "max-length",
    "max-length-bytes",
    "max-in-memory-length",
    "max-in-memory-bytes",
    "delivery-limit",
    "queue-version",
    "overflow",
];

const OTHER_QUEUE_KEYS: &[&str] = &[
    "dead-letter-exchange",
    "dead-letter-routing-key",
    "dead-letter-strategy",
    "consumer-timeout",
    "delayed-retry-type",
    "delayed-retry-min",
    "delayed-retry-max",
    "delayed-retry-backoff",
    "queue-mode",
    "queue-leader-locator",
    "queue-master-locator",
    "max-age",
    "stream-max-segment-size-bytes",
    "stream-filter-size-bytes",
];

fn argument(key: &[u8]) -> Vec<u8> {
    [b"x-", key].concat()
}

pub(crate) fn check(policy: &Policy) -> Result<(), Refusal> {
    let object = Object::policy(&policy.vhost, &policy.name);
    let invalid =
        |why: String| Err(Refusal::new(Cause::Invalid, format!("Validation failed for {object}: {why}")));
    check_table(object, &policy.definition)?;
    if policy.definition.is_empty() {
        return invalid("no policy provided; its definition is empty".to_owned());
    }
    let others = OTHER_QUEUE_KEYS.iter().chain(&[ALTERNATE]).filter(|_| !policy.operator);
    let known = Vec::from_iter(OPERATOR_KEYS.iter().chain(others).copied());
    if let Some((key, _)) =
        policy.definition.iter().find(|(key, _)| !known.iter().any(|known| known.as_bytes() == *key))
    {
        let (key, known) = (String::from_utf8_lossy(key), known.join(", "));
        return invalid(format!("'{key}' is not recognised; the policy settings are {known}"));
    }
    // The exchange that a dead letter's routing key needs may come from the queue.
    let bare = FieldTable::from_iter([(DEAD_LETTER_EXCHANGE, "")]);
    for kind in [QueueKind::Quorum, QueueKind::Stream] {
        let definition = merged([Some(&policy.definition), None], Some(kind));
        let mut arguments = if kind == QueueKind::Quorum { bare.clone() } else { FieldTable::new() };
        definition.iter().for_each(|(key, value)| drop(arguments.insert(argument(key), value.clone())));
        queue_arguments::settings(object, kind, false, &arguments)?;
    }
    exchange_argument(object, &policy.definition, ALTERNATE).map(drop)
}

/// A policy's definition under an operator policy's, for a queue of this kind or for an exchange.
pub(crate) fn merged(definitions: [Option<&FieldTable>; 2], queue: Option<QueueKind>) -> FieldTable {
    let mut merged = FieldTable::new();
    for (key, value) in definitions.into_iter().flatten().flat_map(FieldTable::iter) {
        let applies = match queue {
            None => key == ALTERNATE.as_bytes(),
            Some(kind) => key != ALTERNATE.as_bytes() && queue_arguments::suits(&argument(key), kind),
        };
        if applies && !merged.get(key).is_some_and(|earlier| is_tighter(earlier, value)) {
            merged.insert(key, value.clone());
        }
    }
    merged
}

/// A queue's arguments with its policies worked in. Of two limits the lower holds. Otherwise the
/// argument does, except, as in RabbitMQ, on a stream and for a quorum queue's overflow.
pub(crate) fn overlay(arguments: &FieldTable, definition: &FieldTable, kind: QueueKind) -> FieldTable {
    let mut result = arguments.clone();
    // A retry's settings only make sense together.
    let has_retry = arguments.get(RETRY_TYPE.as_bytes()).is_some();
    for (key, value) in
        definition.iter().filter(|(key, _)| !(has_retry && key.starts_with(b"delayed-retry-")))
    {
        let overrules = kind == QueueKind::Stream || kind == QueueKind::Quorum && key == b"overflow";
        let key = argument(key);
        if overrules || arguments.get(&key).is_none_or(|declared| is_tighter(value, declared)) {
            result.insert(key, value.clone());
        }
    }
    if result.get(DEAD_LETTER_EXCHANGE.as_bytes()).is_none() {
        result.remove(DEAD_LETTER_ROUTING_KEY.as_bytes());
    }
    result
}

/// A negative limit means none.
fn is_tighter(this: &FieldValue, that: &FieldValue) -> bool {
    this.as_i64().zip(that.as_i64()).is_some_and(|(this, that)| this.cast_unsigned() < that.cast_unsigned())
}
