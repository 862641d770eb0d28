//! What RabbitMQ has. Each type reads both an export's spelling and a manifest's.

use anyhow::{Result, bail};
use leveret_api::{Arguments, DestinationType};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Default)]
pub struct Source {
    pub cluster_name: Option<String>,
    pub cluster_namespace: Option<String>,
    pub cluster_spec: Option<Value>,
    /// Those of all manifests.
    pub namespaces: Vec<String>,
    pub vhosts: Vec<Entry<Vhost>>,
    pub users: Vec<Entry<User>>,
    pub permissions: Vec<Entry<Permission>>,
    pub policies: Vec<Entry<Policy>>,
    pub exchanges: Vec<Entry<Exchange>>,
    pub queues: Vec<Entry<Queue>>,
    pub bindings: Vec<Entry<Binding>>,
    pub shovels: Vec<super::shovels::Shovel>,
    pub scaled_objects: Vec<(Origin, Value)>,
    pub notes: Vec<String>,
    /// How many exports and manifests were understood.
    pub documents: usize,
}

/// The manifest that an object comes from, if any.
#[derive(Clone, Default)]
pub struct Origin {
    pub namespace: Option<String>,
    pub name: Option<String>,
}

#[derive(Deserialize)]
pub struct Entry<T> {
    #[serde(skip)]
    pub origin: Origin,
    #[serde(default)]
    pub vhost: String,
    #[serde(flatten)]
    pub item: T,
    /// The fields that nothing reads, which must be listed.
    #[serde(flatten)]
    pub rest: Arguments,
}

#[derive(Default, Deserialize)]
pub struct Vhost {
    pub name: String,
    pub description: Option<String>,
    #[serde(alias = "defaultQueueType")]
    pub default_queue_type: Option<String>,
    #[serde(default)]
    pub limits: Arguments,
}

#[derive(Deserialize)]
pub struct User {
    pub name: String,
    /// A list, or text with commas.
    #[serde(default)]
    pub tags: Value,
    pub password: Option<String>,
    pub password_hash: Option<String>,
    pub hashing_algorithm: Option<String>,
    #[serde(default)]
    pub limits: Arguments,
    /// A Secret that has the password.
    #[serde(skip)]
    pub secret: Option<String>,
}

#[derive(Deserialize)]
pub struct Permission {
    pub user: String,
    #[serde(default)]
    pub configure: String,
    #[serde(default)]
    pub write: String,
    #[serde(default)]
    pub read: String,
}

#[derive(Deserialize)]
pub struct Policy {
    pub name: String,
    #[serde(default)]
    pub pattern: String,
    #[serde(rename = "apply-to", alias = "applyTo")]
    pub apply_to: Option<String>,
    #[serde(default)]
    pub priority: i32,
    #[serde(default)]
    pub definition: Arguments,
    #[serde(skip)]
    pub is_operator: bool,
}

#[derive(Deserialize)]
pub struct Exchange {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub durable: Option<bool>,
    #[serde(default, alias = "autoDelete")]
    pub auto_delete: bool,
    #[serde(default)]
    pub internal: bool,
    #[serde(default)]
    pub arguments: Arguments,
}

#[derive(Deserialize)]
pub struct Queue {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub durable: Option<bool>,
    #[serde(default, alias = "autoDelete")]
    pub auto_delete: bool,
    #[serde(default)]
    pub arguments: Arguments,
}

#[derive(Deserialize)]
pub struct Binding {
    #[serde(default)]
    pub source: String,
    pub destination: String,
    #[serde(alias = "destinationType")]
    pub destination_type: DestinationType,
    #[serde(default, alias = "routingKey")]
    pub routing_key: String,
    #[serde(default)]
    pub arguments: Arguments,
}

impl Source {
    pub fn is_empty(&self) -> bool {
        self.documents == 0
    }

    /// Limits and the like are given apart from their vhost.
    pub fn vhost(&mut self, name: &str) -> &mut Entry<Vhost> {
        let index = self.vhosts.iter().rposition(|entry| entry.item.name == name).unwrap_or_else(|| {
            let item = Vhost { name: name.to_owned(), ..Vhost::default() };
            self.vhosts.push(Entry {
                origin: Origin::default(),
                vhost: String::new(),
                item,
                rest: Arguments::new(),
            });
            self.vhosts.len() - 1
        });
        &mut self.vhosts[index]
    }
}

impl<T: DeserializeOwned> Entry<T> {
    /// `vhost` is for an object that names none. Pass `""` for a kind that has none.
    pub fn read(object: Value, vhost: Option<&str>, origin: Origin) -> Result<Self> {
        let Value::Object(mut fields) = object else { bail!("it is not an object") };
        // Erlang writes an empty table as an empty list.
        fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
        let entry: Self = serde_json::from_value(fields.into())?;
        let vhost = match (entry.vhost.as_str(), vhost) {
            ("", None) => bail!("it names no vhost: give --vhost"),
            ("", Some(vhost)) | (vhost, _) => vhost.to_owned(),
        };
        Ok(Self { origin, vhost, ..entry })
    }
}

/// Whether a field says no more than its absence would.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
    }
}

/// Takes a field out, so that what is left at the end is what nothing has read.
pub fn take(object: &mut Value, pointer: &str) -> Option<Value> {
    object.pointer_mut(pointer).map(Value::take).filter(|value| !value.is_null())
}

pub fn take_text(object: &mut Value, pointer: &str) -> Option<String> {
    let text =
        take(object, pointer).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    text.filter(|text| !text.is_empty())
}

pub fn take_count(object: &mut Value, pointer: &str) -> Result<Option<u32>> {
    let Some(text) = take_text(object, pointer) else { return Ok(None) };
    let Ok(count) = text.parse() else { bail!("{} is {text:?}, and no whole number", &pointer[1..]) };
    Ok(Some(count))
}
