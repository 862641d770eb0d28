//! An exchange's arguments, checked and read into [`Rules`].

use leveret_amqp::FieldTable;

use crate::arguments::Arguments;
use crate::queue_arguments::exchange_argument;
use crate::terms::check_table;
use crate::{Applied, ExchangeKind, HashOn, Name, Object, Refusal, Rules};

pub(crate) const ALTERNATE: &str = "alternate-exchange";

pub(crate) fn rules(
    object: Object<'_>,
    kind: ExchangeKind,
    table: &FieldTable,
    policies: &Applied,
) -> Result<Rules, Refusal> {
    check_table(object, table)?;
    let by_policy = exchange_argument(object, &policies.definition, ALTERNATE)?;
    let alternate = exchange_argument(object, table, ALTERNATE)?.or(by_policy).map(Name::from);
    let hashes = kind == ExchangeKind::ConsistentHash;
    let hash_on = if hashes { hash_on(&Arguments { object, table })? } else { HashOn::default() };
    Ok(Rules { alternate, hash_on })
}

fn hash_on(arguments: &Arguments<'_>) -> Result<HashOn, Refusal> {
    const PROPERTY: &str = "hash-property";
    match (arguments.bytes("hash-header")?, arguments.bytes(PROPERTY)?) {
        (None, None) => Ok(HashOn::RoutingKey),
        (Some(header), None) => Ok(HashOn::Header(header.to_vec())),
        (None, Some(b"message_id")) => Ok(HashOn::MessageId),
        (None, Some(b"correlation_id")) => Ok(HashOn::CorrelationId),
        (None, Some(b"timestamp")) => Ok(HashOn::Timestamp),
        (None, Some(_)) => {
            arguments.invalid(PROPERTY, "Unsupported property; use message_id, correlation_id or timestamp")
        }
        (Some(_), Some(_)) => {
            arguments.invalid(PROPERTY, "hash-header and hash-property are mutually exclusive")
        }
    }
}
