use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use crate::api::Api;
use crate::input;

const TEXT_PROPERTIES: [&str; 9] = [
    "app_id",
    "content_encoding",
    "content_type",
    "correlation_id",
    "expiration",
    "message_id",
    "reply_to",
    "type",
    "user_id",
];
const NUMBER_PROPERTIES: [&str; 2] = ["priority", "timestamp"];

#[derive(clap::Args)]
pub struct Arguments {
    /// With the default exchange, the name of a queue
    routing_key: String,
    /// The body [default: standard input]
    body: Option<String>,
    /// The exchange [default: the default exchange]
    #[arg(long, short)]
    exchange: Option<String>,
    /// The exchange's vhost
    #[arg(long, default_value = "/")]
    vhost: String,
    /// A header: NAME=TEXT, or NAME:=JSON for any other type
    #[arg(long = "header", short = 'H', value_name = "NAME=TEXT", value_parser = header)]
    headers: Vec<(String, Value)>,
    /// A property, such as content_type=text/plain or priority=5
    #[arg(long = "property", short, value_name = "NAME=VALUE", value_parser = property)]
    properties: Vec<(String, Value)>,
    /// Do not mark the message as persistent
    #[arg(long)]
    transient: bool,
}

impl Arguments {
    pub fn run(self, api: &Api) -> Result<String> {
        let body = self.body.map_or_else(|| input::bytes(Path::new("-")), |text| Ok(text.into_bytes()))?;
        let mut properties = Value::Object(Map::from_iter(self.properties));
        properties["delivery_mode"] = json!(if self.transient { 1 } else { 2 });
        if !self.headers.is_empty() {
            properties["headers"] = Map::from_iter(self.headers).into();
        }
        let (exchange, key) = (self.exchange.filter(|name| !name.is_empty()), self.routing_key);
        let payload = BASE64_STANDARD.encode(body);
        let message = json!({"routing_key": key, "properties": properties, "payload": payload, "payload_encoding": "base64"});
        let path = ["exchanges", &self.vhost, exchange.as_deref().unwrap_or("amq.default"), "publish"];
        match (api.post(&path, message)?["routed"] == true, &exchange) {
            (true, _) => Ok("Published.\n".to_owned()),
            (false, Some(exchange)) => {
                bail!("no queue took the message: {exchange:?} routes {key:?} nowhere")
            }
            (false, None) => bail!("no queue took the message: vhost {:?} has no queue {key:?}", self.vhost),
        }
    }
}

fn header(text: &str) -> Result<(String, Value)> {
    let (name, value) = text.split_once('=').context("write it as NAME=TEXT or NAME:=JSON")?;
    Ok(match name.strip_suffix(':') {
        Some(name) => (name.to_owned(), serde_json::from_str(value).context("what follows := is not JSON")?),
        None => (name.to_owned(), value.into()),
    })
}

fn property(text: &str) -> Result<(String, Value)> {
    let (name, value) = text.split_once('=').context("write it as NAME=VALUE")?;
    if NUMBER_PROPERTIES.contains(&name) {
        let number: u64 = value.parse().with_context(|| format!("{name} is a whole number"))?;
        return Ok((name.to_owned(), number.into()));
    }
    let known = [&TEXT_PROPERTIES[..], &NUMBER_PROPERTIES].concat().join(", ");
    ensure!(TEXT_PROPERTIES.contains(&name), "the properties are {known}");
    Ok((name.to_owned(), value.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_text_unless_it_asks_for_json() {
        assert_eq!(header("zip=007").unwrap(), ("zip".into(), json!("007")));
        assert_eq!(header("rule=a:=b").unwrap(), ("rule".into(), json!("a:=b")));
        assert_eq!(header("tries:=7").unwrap(), ("tries".into(), json!(7)));
        assert!(header("tries:=seven").is_err());
    }

    #[test]
    fn a_property_has_its_own_type_and_a_misspelt_one_is_refused() {
        assert_eq!(property("priority=5").unwrap().1, json!(5));
        assert_eq!(property("expiration=5").unwrap().1, json!("5"));
        assert!(property("contenttype=a").unwrap_err().to_string().contains("content_type"));
    }
}
