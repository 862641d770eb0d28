//! JSON as field values, for tables that people write: in the HTTP API, and in definitions.

use serde_json::Value;

use crate::FieldValue;

impl From<&Value> for FieldValue {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Void,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => match number.as_i64() {
                Some(whole) => Self::Long(whole),
                None => Self::Double(number.as_f64().unwrap_or_default().to_bits()),
            },
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => Self::Array(items.iter().map(Self::from).collect()),
            Value::Object(object) => Self::Table(object.iter().collect()),
        }
    }
}
