//! Few names, so that requests meet each other, and the arguments and values that mean something to a broker.

use arbitrary::{Result, Unstructured};
use leveret_amqp::{FieldTable, FieldValue};

pub const QUEUES: &[&str] = &["a", "b", "c", "", "amq.rabbitmq.reply-to", "amq.delayed.x"];
pub const EXCHANGES: &[&str] = &["", "x", "y", "amq.fanout", "amq.topic", "amq.headers"];
pub const KEYS: &[&str] = &["a", "b", "c", "", "#", "a.*.#", "1", "0", "a.b.c", "amq.rabbitmq.reply-to.a"];
pub const EXCHANGE_TYPES: &[&str] = &[
    "direct",
    "topic",
    "fanout",
    "headers",
    "x-delayed-message",
    "x-consistent-hash",
    "x-modulus-hash",
    "x-random",
    "x-local-random",
];
pub const NUMBERS: &[i64] = &[1, 0, 2, 3, 10, 255, 1000, 65_536, -1, u32::MAX as i64, i64::MAX, i64::MIN];

/// A key, with the texts that it takes. One that has none takes a number.
pub type Term = (&'static str, &'static [&'static str]);

pub const QUEUE_ARGUMENTS: &[Term] = &[
    ("x-queue-type", &["quorum", "stream", "classic"]),
    ("x-dead-letter-exchange", EXCHANGES),
    ("x-dead-letter-routing-key", KEYS),
    ("x-message-ttl", &[]),
    ("x-max-length", &[]),
    ("x-max-length-bytes", &[]),
    ("x-overflow", &["drop-head", "reject-publish", "reject-publish-dlx"]),
    ("x-max-priority", &[]),
    ("x-expires", &[]),
    ("x-delivery-limit", &[]),
    ("x-single-active-consumer", FLAG),
    ("x-consumer-timeout", &[]),
    ("x-deduplication-window", &[]),
    ("x-deduplication-max-ids", &[]),
    ("x-delayed-retry-type", &["all", "failed", "returned", "disabled"]),
    ("x-delayed-retry-min", &[]),
    ("x-delayed-retry-max", &[]),
    ("x-delayed-retry-backoff", &["linear", "exponential"]),
    ("x-ordering-header", &["k"]),
    ("x-max-age", &["1s", "7D", "0s", "18446744073709551615Y"]),
    ("x-quorum-initial-group-size", &[]),
];
pub const EXCHANGE_ARGUMENTS: &[Term] = &[
    ("x-delayed-type", EXCHANGE_TYPES),
    ("alternate-exchange", EXCHANGES),
    ("hash-header", &["k"]),
    ("hash-property", &["message_id", "timestamp"]),
];
pub const BINDING_ARGUMENTS: &[Term] =
    &[("x-match", &["all", "any", "all-with-x", "any-with-x"]), ("k", KEYS)];
pub const CONSUMER_ARGUMENTS: &[Term] = &[
    ("x-stream-offset", &["first", "last", "next", "1s", "99999999999999999D"]),
    ("x-stream-offset", &[]),
    ("x-priority", &[]),
    ("x-consumer-timeout", &[]),
    ("x-stream-filter", KEYS),
    ("x-stream-match-unfiltered", FLAG),
];
pub const HEADERS: &[Term] = &[
    ("k", KEYS),
    ("x-delay", &[]),
    ("CC", KEYS),
    ("BCC", KEYS),
    ("x-stream-filter-value", KEYS),
    ("x-death", &[]),
    ("x-delivery-count", &[]),
    ("x-stream-offset", &[]),
];
const FLAG: &[&str] = &["true"];
const DEATH: &[Term] =
    &[("queue", QUEUES), ("reason", &["expired", "rejected"]), ("count", &[]), ("time", &[])];

/// The earlier are the likelier.
pub fn pick<T: Copy>(input: &mut Unstructured, choices: &[T]) -> Result<T> {
    let share = usize::from(input.arbitrary::<u8>()?);
    Ok(choices[(share * share * choices.len()) >> 16])
}

pub fn name(input: &mut Unstructured, names: &[&'static str]) -> Result<&'static [u8]> {
    match input.arbitrary::<u8>()? {
        255 => Ok(&[b'n'; 255]),
        254 => Ok(b"\xff\0\n"),
        _ => Ok(pick(input, names)?.as_bytes()),
    }
}

pub fn table(input: &mut Unstructured, terms: &[Term]) -> Result<FieldTable> {
    let count = input.int_in_range(0..=terms.len().min(4))?;
    (0..count).map(|_| pick(input, terms).and_then(|(key, texts)| Ok((key, value(input, texts)?)))).collect()
}

fn value(input: &mut Unstructured, texts: &[&'static str]) -> Result<FieldValue> {
    Ok(match input.arbitrary::<u8>()? {
        255 => FieldValue::Void,
        254 => FieldValue::Double(input.arbitrary()?),
        253 => FieldValue::Timestamp(pick(input, NUMBERS)? as u64),
        252 => FieldValue::Long(input.arbitrary()?),
        251 => FieldValue::String(vec![b'v'; 3900]),
        246.. => FieldValue::Array(vec![FieldValue::String(name(input, KEYS)?.to_vec())]),
        243.. => {
            let entry = |&(key, texts): &Term| Ok((key, plain_value(input, texts)?));
            FieldValue::Array(vec![FieldValue::Table(DEATH.iter().map(entry).collect::<Result<_>>()?)])
        }
        _ => plain_value(input, texts)?,
    })
}

fn plain_value(input: &mut Unstructured, texts: &[&'static str]) -> Result<FieldValue> {
    Ok(match texts {
        [] => FieldValue::Long(pick(input, NUMBERS)?),
        ["true"] => FieldValue::Bool(true),
        _ => pick(input, texts)?.into(),
    })
}
