//! A message's properties as JSON, and back.

use leveret_amqp::{Properties, TableRef};
use leveret_api::Arguments;
use serde_json::Value;

use super::{Problem, table};

/// Parsed JSON can take twenty times the room of its text.
const MAX_TEXT_BYTES: usize = 1 << 20;

fn texts<'a, 'b>(properties: &'b mut Properties<'a>) -> [(&'static str, &'b mut Option<&'a [u8]>); 10] {
    [
        ("content_type", &mut properties.content_type),
        ("content_encoding", &mut properties.content_encoding),
        ("correlation_id", &mut properties.correlation_id),
        ("reply_to", &mut properties.reply_to),
        ("expiration", &mut properties.expiration),
        ("message_id", &mut properties.message_id),
        ("type", &mut properties.kind),
        ("user_id", &mut properties.user_id),
        ("app_id", &mut properties.app_id),
        ("cluster_id", &mut properties.cluster_id),
    ]
}

/// The encoded properties.
pub fn from_text(json: &str) -> Result<Vec<u8>, Problem> {
    if json.len() > MAX_TEXT_BYTES {
        return Err(Problem::bad_request(format!("properties take at most {MAX_TEXT_BYTES} bytes of JSON")));
    }
    let object = table::lenient(&mut serde_json::Deserializer::from_str(json));
    from_json(&object.map_err(|error| Problem::bad_request(format!("invalid properties: {error}")))?)
}

fn from_json(object: &Arguments) -> Result<Vec<u8>, Problem> {
    let invalid = |name: &str, why: &str| Problem::bad_request(format!("the property '{name}' {why}"));
    let headers = table::lenient(object.get("headers").unwrap_or(&Value::Null));
    let headers = table::from_json(&headers.map_err(|_| invalid("headers", "takes an object"))?);
    headers.validate().map_err(|error| invalid("headers", &format!("is invalid: {error}")))?;
    let headers = headers.to_bytes();
    let mut properties = Properties::default();
    for (name, value) in object.iter().filter(|(_, value)| !value.is_null()) {
        let octet = || {
            let number = value.as_u64().and_then(|number| u8::try_from(number).ok());
            number.ok_or_else(|| invalid(name, "takes a number from 0 to 255"))
        };
        match name.as_str() {
            "headers" => {
                properties.headers = Some(TableRef::parse(&headers).expect("the table was validated"))
            }
            "delivery_mode" => properties.delivery_mode = Some(octet()?),
            "priority" => properties.priority = Some(octet()?),
            "timestamp" => {
                properties.timestamp = Some(value.as_u64().ok_or_else(|| invalid(name, "takes seconds"))?)
            }
            _ => {
                let place = texts(&mut properties).into_iter().find(|(known, _)| known == name);
                let (_, place) =
                    place.ok_or_else(|| invalid(name, "is unknown; other fields go under 'headers'"))?;
                let text = value.as_str().filter(|text| text.len() <= u8::MAX.into());
                *place =
                    Some(text.ok_or_else(|| invalid(name, "takes a text of 255 bytes at most"))?.as_bytes());
            }
        }
    }
    Ok(properties.to_bytes())
}

pub fn to_json(encoded: &[u8]) -> Value {
    let mut properties = Properties::parse(encoded).expect("stored properties were checked when published");
    let others: [(_, Value); 4] = [
        ("headers", properties.headers.map(|headers| table::to_json(&headers.into())).into()),
        ("delivery_mode", properties.delivery_mode.into()),
        ("priority", properties.priority.into()),
        ("timestamp", properties.timestamp.into()),
    ];
    let texts = texts(&mut properties).map(|(name, text)| (name, text.map(table::text).into()));
    others.into_iter().chain(texts).filter(|(_, value)| !value.is_null()).collect()
}
