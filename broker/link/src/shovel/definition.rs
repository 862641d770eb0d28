//! A shovel as RabbitMQ's parameter of that component describes it.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use leveret_amqp::FieldTable;
use serde_json::{Map, Value};

use super::stream::OFFSET;
use crate::Uri;
use crate::backoff::LONGEST;

const MAX_URIS: usize = 16;
const DEFAULT_PREFETCH: u16 = 1000;
/// Each would alter the messages, so only its switched-off form is taken.
const ALTERATIONS: [&str; 7] = [
    "add-forward-headers",
    "dest-add-forward-headers",
    "add-timestamp-header",
    "dest-add-timestamp-header",
    "publish-properties",
    "dest-publish-properties",
    "dest-publish-fields",
];

pub struct Definition {
    pub source_uris: Vec<Uri>,
    pub destination_uris: Vec<Uri>,
    pub route: Route,
}

/// All but the brokers.
#[derive(Clone)]
pub struct Route {
    pub source: Source,
    pub destination: Destination,
    pub consumer_arguments: FieldTable,
    pub prefetch: u16,
    pub longest_pause: Duration,
    pub end: End,
}

#[derive(Clone)]
pub enum Source {
    Queue(Queue),
    /// Through a queue that lasts as long as the connection.
    Exchange {
        name: String,
        key: String,
    },
}

#[derive(Clone)]
pub enum Destination {
    Queue(Queue),
    /// What is not given stays as each message has it.
    Exchange {
        name: Option<String>,
        key: Option<String>,
    },
    /// Each body is a [`Letter`](crate::Letter), which names its own.
    Enclosed,
}

#[derive(Clone)]
pub struct Queue {
    pub name: String,
    /// With these it is declared if it is missing.
    pub arguments: Option<FieldTable>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Never,
    /// After as many messages as wait at the start.
    QueueLength,
    After(u64),
}

/// Each is taken out as it is read, so what is left is unknown. An error quotes no value.
struct Fields(Map<String, Value>);

impl Definition {
    pub fn parse(value: &Value) -> Result<Self> {
        let mut fields = Fields(value.as_object().context("the value must be an object")?.clone());
        fields.0.retain(|_, value| !value.is_null());
        for key in ["src-protocol", "dest-protocol"] {
            fields.choice(key, &["amqp091", "local"])?;
        }
        // The other two allow a loss, and are served by not losing anything.
        fields.choice("ack-mode", &["on-confirm", "on-publish", "no-ack"])?;
        for key in ALTERATIONS {
            let is_off = fields.0.remove(key).is_none_or(|value| value == false || is_empty(&value));
            ensure!(is_off, "{key} is not supported: messages are moved as they are");
        }
        let (source_uris, destination_uris) = (fields.uris("src-uri")?, fields.uris("dest-uri")?);
        let route = Route {
            source: fields.source()?,
            destination: fields.destination()?,
            consumer_arguments: fields.consumer_arguments()?,
            prefetch: fields.number(&["src-prefetch-count", "prefetch-count"])?.unwrap_or(DEFAULT_PREFETCH),
            longest_pause: match fields.number(&["reconnect-delay"])? {
                Some(0) => bail!("reconnect-delay takes 1 or more seconds: a shovel always reconnects"),
                seconds => seconds.map_or(LONGEST, |seconds| Duration::from_secs(seconds.into())),
            },
            end: fields.end()?,
        };
        if let Some(key) = fields.0.keys().next() {
            bail!("the key {key:?} is unknown");
        }
        let definition = Self { source_uris, destination_uris, route };
        ensure!(!definition.is_a_loop(), "the destination leads straight back to the source");
        Ok(definition)
    }

    fn is_a_loop(&self) -> bool {
        let comes_back = match (&self.route.source, &self.route.destination) {
            (_, Destination::Exchange { name: None, key: None }) => true,
            (Source::Queue(from), Destination::Queue(to)) => from.name == to.name,
            (Source::Queue(from), Destination::Exchange { name, key }) => {
                name.as_deref() == Some("") && key.as_ref() == Some(&from.name)
            }
            (Source::Exchange { name: from, key: bound }, Destination::Exchange { name, key }) => {
                name.as_ref().is_none_or(|to| to == from) && key.as_ref().is_none_or(|key| key == bound)
            }
            _ => false,
        };
        comes_back && self.source_uris[0].to_string() == self.destination_uris[0].to_string()
    }
}

impl Route {
    /// Empties a sidecar's outbox.
    pub fn from_outbox(name: &str) -> Self {
        Self {
            source: Source::Queue(Queue { name: name.to_owned(), arguments: None }),
            destination: Destination::Enclosed,
            consumer_arguments: FieldTable::new(),
            prefetch: 4 * DEFAULT_PREFETCH,
            longest_pause: LONGEST,
            end: End::Never,
        }
    }
}

impl Fields {
    fn source(&mut self) -> Result<Source> {
        match (self.queue("src")?, self.name("src-exchange")?, self.name("src-exchange-key")?) {
            (Some(queue), None, None) => Ok(Source::Queue(queue)),
            (None, Some(name), key) => Ok(Source::Exchange { name, key: key.unwrap_or_default() }),
            _ => bail!("give either src-queue, or src-exchange with its src-exchange-key"),
        }
    }

    fn destination(&mut self) -> Result<Destination> {
        match (self.queue("dest")?, self.name("dest-exchange")?, self.name("dest-exchange-key")?) {
            (Some(queue), None, None) => Ok(Destination::Queue(queue)),
            (None, name, key) => Ok(Destination::Exchange { name, key }),
            _ => bail!("give either dest-queue, or dest-exchange and dest-exchange-key"),
        }
    }

    fn queue(&mut self, side: &str) -> Result<Option<Queue>> {
        let key = format!("{side}-predeclared");
        let flag = self.0.remove(&key).map_or(Some(false), |value| value.as_bool());
        let is_predeclared = flag.with_context(|| format!("{key} takes true or false"))?;
        let arguments = Some(self.table(&format!("{side}-queue-args"))?).filter(|_| !is_predeclared);
        let name = self.name(&format!("{side}-queue"))?;
        ensure!(name.as_deref() != Some(""), "{side}-queue is empty");
        Ok(name.map(|name| Queue { name, arguments }))
    }

    /// A place that is counted from the present is a later one at each attempt to connect.
    fn consumer_arguments(&mut self) -> Result<FieldTable> {
        let start = self.0.get("src-consumer-args").and_then(|arguments| arguments.get(OFFSET));
        ensure!(
            start.is_none_or(|start| start == "first" || start.is_u64()),
            "{OFFSET} takes first or a number: from any other, a shovel could miss what comes while it is away"
        );
        self.table("src-consumer-args")
    }

    fn end(&mut self) -> Result<End> {
        match self.either(&["src-delete-after", "delete-after"]) {
            Some(value) if value == "queue-length" => Ok(End::QueueLength),
            Some(value) if value != "never" => value
                .as_u64()
                .map(End::After)
                .context("src-delete-after takes never, queue-length or a count"),
            _ => Ok(End::Never),
        }
    }

    fn uris(&mut self, key: &str) -> Result<Vec<Uri>> {
        let items = match self.0.remove(key).with_context(|| format!("{key} is missing"))? {
            Value::Array(items) => items,
            one => vec![one],
        };
        ensure!((1..=MAX_URIS).contains(&items.len()), "{key} takes 1 to {MAX_URIS} URIs");
        let parse = |item: &Value| item.as_str().context("it takes text")?.parse();
        items.iter().map(parse).collect::<Result<_>>().context(key.to_owned())
    }

    fn name(&mut self, key: &str) -> Result<Option<String>> {
        match self.0.remove(key) {
            None => Ok(None),
            Some(Value::String(name)) if name.len() <= u8::MAX.into() => Ok(Some(name)),
            Some(_) => bail!("{key} takes a text of 255 bytes at most"),
        }
    }

    fn choice(&mut self, key: &str, known: &[&str]) -> Result<()> {
        let is_known = self.0.remove(key).is_none_or(|value| known.iter().any(|one| value == *one));
        ensure!(is_known, "{key} takes one of {}", known.join(", "));
        Ok(())
    }

    fn number(&mut self, keys: &[&str]) -> Result<Option<u16>> {
        let number = |value: Value| u16::try_from(value.as_u64()?).ok();
        let invalid = || format!("{} takes a whole number up to {}", keys[0], u16::MAX);
        self.either(keys).map(|value| number(value).with_context(invalid)).transpose()
    }

    fn table(&mut self, key: &str) -> Result<FieldTable> {
        let table: FieldTable = match self.0.remove(key).filter(|value| !is_empty(value)) {
            None => FieldTable::new(),
            Some(Value::Object(object)) => object.iter().collect(),
            Some(_) => bail!("{key} takes an object"),
        };
        table.validate().context(key.to_owned()).map(|()| table)
    }

    /// The first of a key's names, old and new.
    fn either(&mut self, keys: &[&str]) -> Option<Value> {
        keys.iter().filter_map(|key| self.0.remove(*key)).reduce(|first, _| first)
    }
}

/// Erlang writes an empty table as an empty list.
fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}
