//! AMQP field tables as JSON, and back.

use leveret_amqp::{FieldTable, FieldValue};
use leveret_api::Arguments;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub fn from_json(object: &Arguments) -> FieldTable {
    object.iter().collect()
}

pub fn to_json(table: &FieldTable) -> Arguments {
    table.iter().map(|(key, value)| (text(key), value_to_json(value))).collect()
}

/// JSON has no bytes, so what is not UTF-8 shows as replacement characters.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Reads an object, for which RabbitMQ and its clients also write null and `[]`.
pub fn lenient<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arguments, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Object(object) => Ok(object),
        Value::Null => Ok(Arguments::new()),
        Value::Array(items) if items.is_empty() => Ok(Arguments::new()),
        _ => Err(serde::de::Error::custom("expected an object")),
    }
}

pub fn value_to_json(value: &FieldValue) -> Value {
    match value {
        FieldValue::Void => Value::Null,
        FieldValue::Bool(flag) => (*flag).into(),
        FieldValue::Timestamp(seconds) => (*seconds).into(),
        FieldValue::Decimal { scale, value } => (f64::from(*value) / 10_f64.powi((*scale).into())).into(),
        FieldValue::String(bytes) | FieldValue::Binary(bytes) => text(bytes).into(),
        FieldValue::Array(items) => items.iter().map(value_to_json).collect(),
        FieldValue::Table(table) => to_json(table).into(),
        number => number.as_i64().map_or_else(|| number.as_f64().into(), Value::from),
    }
}
