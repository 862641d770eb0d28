//! An exchange's arguments, checked and read into [`Rules`].

use leveret_amqp::FieldTable;

use crate::arguments::Arguments;
use crate::queue_arguments::exchange_argument;
use crate::terms::check_table;
use crate::{Applied, ExchangeKind, HashOn, Name, Object, Refusal, Rules};

pub(crate) const ALTERNATE: &str = "alternate-exchange";
pub(crate) const DELAYED_TYPE: &str = "x-delayed-type";

pub(crate) fn rules(
    object: Object<'_>,
    kind: ExchangeKind,
    table: &FieldTable,
    policies: &Applied,
) -> Result<Rules, Refusal> {
    check_table(object, table)?;
    let by_policy = exchange_argument(object, &policies.definition, ALTERNATE)?;
    let alternate = exchange_argument(object, table, ALTERNATE)?.or(by_policy).map(Name::from);
    let arguments = Arguments { object, table };
    let delayed_type = (kind == ExchangeKind::Delayed).then(|| delayed_type(&arguments)).transpose()?;
    let hashes = delayed_type.unwrap_or(kind) == ExchangeKind::ConsistentHash;
    let hash_on = if hashes { hash_on(&arguments)? } else { HashOn::default() };
    Ok(Rules { alternate, hash_on, delayed_type })
}

fn delayed_type(arguments: &Arguments<'_>) -> Result<ExchangeKind, Refusal> {
    match arguments.bytes(DELAYED_TYPE)?.and_then(|name| str::from_utf8(name).ok()?.parse().ok()) {
        None | Some(ExchangeKind::Delayed) => arguments
            .invalid(DELAYED_TYPE, "Invalid argument, 'x-delayed-type' must be an existing exchange type"),
        Some(kind) => Ok(kind),
    }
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
