//! Joins a resource's typed fields and its `spec.arguments` into the one table that the broker takes.

use leveret_api::Arguments;
use serde_json::Value;

use crate::verdict::{Step, Verdict};

/// A typed field of a spec: its name there, its name as an argument, and its value if it is set.
pub type Field = (&'static str, &'static str, Option<Value>);

pub fn join(free: &Arguments, fields: impl IntoIterator<Item = Field>) -> Step<Arguments> {
    let mut unknown: Vec<_> = free.keys().filter(|key| !key.starts_with("x-")).collect();
    let mut joined = free.clone();
    for (field, argument, value) in fields {
        unknown.retain(|key| *key != argument);
        let Some(value) = value else { continue };
        if joined.insert(argument.to_owned(), value.clone()).is_some_and(|other| other != value) {
            let message =
                format!("spec.arguments sets {argument}, and spec.{field} says otherwise: keep spec.{field}");
            return Err(Verdict::stalled("Invalid", message));
        }
    }
    match unknown.first() {
        Some(key) => {
            Err(Verdict::stalled("Invalid", format!("{key:?} in spec.arguments must start with x-")))
        }
        None => Ok(joined),
    }
}
