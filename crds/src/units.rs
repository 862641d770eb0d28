//! Durations and sizes, as people write them.

use std::borrow::Cow;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A duration such as `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span(kube::core::Duration);

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration.into())
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        span.0.into()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 32,
            "x-kubernetes-validations": [{
                "rule": "self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')",
                "message": "write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week",
            }],
        })
    }
}

/// A number of bytes such as `10Gi`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Quantity", into = "Quantity")]
pub struct Size {
    written: Quantity,
    bytes: u64,
}

impl Size {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl TryFrom<Quantity> for Size {
    type Error = String;

    fn try_from(written: Quantity) -> Result<Self, String> {
        match parse_size::parse_size(&written.0) {
            Ok(bytes) => Ok(Self { written, bytes }),
            Err(error) => Err(format!("{:?} is not a size: {error}", written.0)),
        }
    }
}

impl From<Size> for Quantity {
    fn from(size: Size) -> Self {
        size.written
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    // Narrower than a Kubernetes quantity, in which `500m` is half a byte.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "maxLength": 32,
            "x-kubernetes-validations": [{
                "rule": "type(self) == int ? self > 0 : \
                         self.matches('^([1-9][0-9]{0,17}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$') \
                         && !self.matches('^[0.]+[kKMGT]')",
                "message": "write a size in bytes, or in Ki, Mi, Gi, Ti, k, M, G or T, such as 512Mi",
            }],
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn sizes_mean_what_they_mean_to_kubernetes() {
        for (written, bytes) in [
            (json!(10_000_000_000_u64), 10_000_000_000),
            (json!("4096"), 4096),
            (json!("2k"), 2000),
            (json!("1M"), 1_000_000),
            (json!("1.5Gi"), 3 << 29),
        ] {
            assert_eq!(from_value::<Size>(written).unwrap().bytes(), bytes);
        }
    }

    #[test]
    fn durations_keep_their_milliseconds() {
        for (written, millis) in [("7ms", 7), ("1.001s", 1001), ("1h30m", 5_400_000), ("0s", 0)] {
            assert_eq!(Duration::from(from_value::<Span>(json!(written)).unwrap()).as_millis(), millis);
        }
    }
}
