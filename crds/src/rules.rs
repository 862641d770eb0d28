//! The CEL rules that several fields share.

use serde_json::{Value, json};

/// The rule for a field that always has a value.
pub fn immutable(field: &str) -> Value {
    json!({"rule": "self == oldSelf", "message": format!("{field} cannot change: make a new resource")})
}

/// The rule, on the parent, for a field that may be absent.
pub fn immutable_optional(field: &str) -> Value {
    json!({
        "rule": format!("has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field})"),
        "message": format!("{field} cannot change: make a new resource"),
    })
}

pub fn unreserved_name() -> Value {
    json!({"rule": "!self.startsWith('amq.')", "message": "names that start with amq. belong to the broker"})
}

/// The rule for a name that the broker's API takes as part of a URL.
pub fn addressable_name() -> Value {
    json!({"rule": "self != '.' && self != '..'", "message": "the names . and .. cannot be used"})
}

/// The rule for a size that may only grow.
pub fn never_shrinks() -> Value {
    json!({
        "rule": "!quantity(string(self.size)).isLessThan(quantity(string(oldSelf.size)))",
        "message": "a volume cannot shrink",
    })
}

/// The rule for a size that is surely a slip below a mebibyte: `10` is ten bytes, and `512m` half of one.
pub fn is_roomy(unless: &str, size: &str, field: &str) -> Value {
    let size = format!("string({size})");
    json!({
        "rule": format!("{unless} || (isQuantity({size}) && !quantity({size}).isLessThan(quantity('1Mi')))"),
        "message": format!("write {field} with a unit of Mi, Gi, M or G, such as 2Gi"),
    })
}

/// The rules for the `limits` and `requests` of a container, which a definition would otherwise take as any text.
pub fn container_resources() -> Vec<Value> {
    let rules = |side: &str| {
        let lacks = |resource| format!("!has(self.{side}) || !('{resource}' in self.{side})");
        let cpu = json!({
            "rule": format!("{} || isQuantity(string(self.{side}['cpu']))", lacks("cpu")),
            "message": format!("write {side}.cpu like 2 or 500m"),
        });
        [is_roomy(&lacks("memory"), &format!("self.{side}['memory']"), &format!("{side}.memory")), cpu]
    };
    [rules("limits"), rules("requests")].concat()
}
