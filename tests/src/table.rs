//! Tests write and read lapin's field tables as JSON.

use lapin::types::{AMQPValue, FieldTable};
use serde_json::{Value, json};

/// The table for a JSON object.
pub fn table(object: Value) -> FieldTable {
    let Value::Object(entries) = object else { panic!("{object} is no object") };
    let mut table = FieldTable::default();
    for (key, value) in entries {
        table.insert(key.into(), to_field(value));
    }
    table
}

pub(crate) fn to_json(table: &FieldTable) -> Value {
    table.into_iter().map(|(key, value)| (key.as_str(), from_field(value))).collect()
}

fn to_field(value: Value) -> AMQPValue {
    match value {
        Value::Null => AMQPValue::Void,
        Value::Bool(flag) => AMQPValue::Boolean(flag),
        Value::Number(number) => AMQPValue::LongLongInt(number.as_i64().expect("a whole number")),
        Value::String(text) => AMQPValue::LongString(text.into()),
        Value::Array(items) => {
            AMQPValue::FieldArray(items.into_iter().map(to_field).collect::<Vec<_>>().into())
        }
        object @ Value::Object(_) => AMQPValue::FieldTable(table(object)),
    }
}

fn from_field(value: &AMQPValue) -> Value {
    match value {
        AMQPValue::Void => Value::Null,
        AMQPValue::Boolean(flag) => json!(flag),
        AMQPValue::LongInt(number) => json!(number),
        AMQPValue::LongLongInt(number) => json!(number),
        AMQPValue::Timestamp(seconds) => json!({"timestamp": seconds}),
        AMQPValue::LongString(text) => json!(text.to_string()),
        AMQPValue::FieldArray(items) => items.into_iter().map(from_field).collect(),
        AMQPValue::FieldTable(table) => to_json(table),
        other => json!(format!("{other:?}")),
    }
}
