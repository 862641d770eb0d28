//! The `x-death` headers: what a dead letter says of its past, and when that past is a cycle.

use crate::{DeadLetter, Letter, Message};
use leveret_amqp::{DELAY_HEADER, FieldRef, FieldTable, FieldValue, Properties, TableRef, requested_delay};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Rejected,
    Expired,
    MaxLength,
    DeliveryLimit,
    /// No death: its delay is over.
    Delayed,
    /// No death: it goes back to the queue that it died in.
    Redriven,
}

impl Reason {
    fn name(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::MaxLength => "maxlen",
            Self::DeliveryLimit => "delivery_limit",
            Self::Delayed => "delayed",
            Self::Redriven => "redriven",
        }
    }
}

/// A dead letter as its targets get it.
#[derive(Debug)]
pub struct Obituary {
    pub properties: Vec<u8>,
    /// The exchange that it will seem to come from.
    exchange: Vec<u8>,
    /// A redriven message is not routed: it goes to the queue of this name.
    pub addressee: Option<Vec<u8>>,
    /// The first is the message's own; the others come from its `CC` and `BCC` headers.
    pub routing_keys: Vec<Vec<u8>>,
    /// The queues that it has died in since a client last had a say, newest first.
    unattended: Vec<Vec<u8>>,
}

/// The queue that a dead letter last died in.
pub fn died_in<'a>(message: &Message<'a>) -> Option<&'a [u8]> {
    last_death(message)?.get(b"queue")?.as_bytes()
}

fn last_death<'a>(message: &Message<'a>) -> Option<TableRef<'a>> {
    let deaths = message.parsed().headers.filter(|_| message.dead_lettered)?.get(b"x-death")?;
    let FieldRef::Table(death) = first_item(deaths)? else { return None };
    Some(death)
}

fn first_item(array: FieldRef<'_>) -> Option<FieldRef<'_>> {
    let FieldRef::Array(items) = array else { return None };
    items.iter().next()
}

impl Obituary {
    /// `None` for a letter that needs a dead-letter exchange, from a queue that no longer has one.
    pub fn write(letter: &Letter, queue: &str, target: Option<&DeadLetter>) -> Option<Self> {
        let message = letter.message();
        Some(match letter.reason {
            Reason::Redriven => Self::of_redrive(&message, queue),
            Reason::Delayed => Self::of_delay(&message, target?),
            _ => Self::of_death(letter, queue, target?),
        })
    }

    /// The message to enqueue.
    pub fn message<'a>(&'a self, letter: &'a Letter) -> Message<'a> {
        let (original, died) =
            (letter.message(), !matches!(letter.reason, Reason::Delayed | Reason::Redriven));
        Message {
            exchange: &self.exchange,
            routing_key: &self.routing_keys[0],
            properties: &self.properties,
            ttl: original.ttl.filter(|_| !died),
            dead_lettered: original.dead_lettered || died,
            // They go when the routing key is replaced.
            blind_copies: if self.routing_keys.len() > 1 { original.blind_copies } else { &[] },
            ..original
        }
    }

    /// It keeps its history, and gets back the exchange and the key that it had when it died.
    fn of_redrive(message: &Message, queue: &str) -> Self {
        let fact = |name: &[u8]| last_death(message)?.get(name);
        let exchange = fact(b"exchange").and_then(|name| name.as_bytes()).unwrap_or(message.exchange);
        let key = fact(b"routing-keys")
            .and_then(|keys| first_item(keys)?.as_bytes())
            .unwrap_or(message.routing_key);
        Self {
            properties: message.properties.to_vec(),
            exchange: exchange.to_vec(),
            addressee: Some(died_in(message).unwrap_or(queue.as_bytes()).to_vec()),
            routing_keys: vec![key.to_vec()],
            unattended: Vec::new(),
        }
    }

    /// Its `x-delay` turns negative, which tells consumers of the wait and exchanges not to repeat it.
    fn of_delay(message: &Message, target: &DeadLetter) -> Self {
        let properties = message.parsed();
        let waited = properties.headers.and_then(requested_delay).unwrap_or_default();
        let headers = properties.headers.unwrap_or_default();
        let mut routing_keys = keys_of(message, headers);
        routing_keys.extend(blind_keys_of(message));
        let headers = headers.with_replaced(DELAY_HEADER, &FieldValue::Long(-(waited.as_millis() as i64)));
        Self {
            properties: encode(properties, &headers),
            exchange: target.exchange.clone().into_bytes(),
            addressee: None,
            routing_keys,
            unattended: Vec::new(),
        }
    }

    fn of_death(letter: &Letter, queue: &str, target: &DeadLetter) -> Self {
        let message = letter.message();
        let properties = message.parsed();
        let mut headers = FieldTable::from(properties.headers.unwrap_or_default());
        let mut keys = keys_of(&message, properties.headers.unwrap_or_default());
        // A client's publish starts a new history, whatever its headers claim.
        let mut deaths = match headers.remove(b"x-death") {
            Some(FieldValue::Array(deaths)) if message.dead_lettered => deaths,
            _ => Vec::new(),
        };
        let facts = [
            ("reason", letter.reason.name().as_bytes()),
            ("queue", queue.as_bytes()),
            ("exchange", message.exchange),
        ];
        for (name, value) in facts {
            if deaths.is_empty() {
                headers.insert(format!("x-first-death-{name}"), text(value));
            }
            headers.insert(format!("x-last-death-{name}"), text(value));
        }
        let repeats =
            |death: &FieldValue| facts[..2].iter().all(|(name, value)| fact(death, name) == Some(value));
        let mut death = match deaths.iter().position(repeats).map(|position| deaths.remove(position)) {
            Some(FieldValue::Table(death)) => death,
            _ => first_death(letter, facts, &keys, properties.expiration),
        };
        let count = death.get(b"count").and_then(FieldValue::as_i64).unwrap_or(0);
        death.insert("count", FieldValue::Long(count.saturating_add(1)));
        deaths.insert(0, FieldValue::Table(death));
        let by_client =
            [Reason::Rejected, Reason::DeliveryLimit].map(|reason| Some(reason.name().as_bytes()));
        let unattended = deaths.iter().take_while(|death| !by_client.contains(&fact(death, "reason")));
        let unattended = unattended.filter_map(|death| Some(fact(death, "queue")?.to_vec())).collect();
        headers.insert("x-death", FieldValue::Array(deaths));
        if let Some(key) = &target.routing_key {
            headers.remove(b"CC");
            keys = vec![key.to_vec()];
        } else {
            keys.extend(blind_keys_of(&message));
        }
        Self {
            properties: encode(Properties { expiration: None, ..properties }, &headers.to_bytes()),
            exchange: target.exchange.clone().into_bytes(),
            addressee: None,
            routing_keys: keys,
            unattended,
        }
    }

    /// Whether going to this queue would close a loop that no client takes part in.
    pub fn would_cycle(&self, queue: &str) -> bool {
        self.unattended.iter().any(|visited| visited == queue.as_bytes())
    }
}

fn keys_of(message: &Message, headers: TableRef) -> Vec<Vec<u8>> {
    let mut keys = vec![message.routing_key.to_vec()];
    if let Some(FieldRef::Array(copies)) = headers.get(b"CC") {
        keys.extend(copies.iter().filter_map(|key| Some(key.as_bytes()?.to_vec())));
    }
    keys
}

fn blind_keys_of(message: &Message) -> Vec<Vec<u8>> {
    let Ok(Some(FieldRef::Array(keys))) =
        TableRef::parse(message.blind_copies).map(|table| table.get(b"BCC"))
    else {
        return Vec::new();
    };
    keys.iter().filter_map(|key| Some(key.as_bytes()?.to_vec())).collect()
}

fn encode(properties: Properties, headers: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::with_capacity(headers.len() + 64);
    let headers = TableRef::parse(headers).expect("x-death nests less deeply than the limit");
    Properties { headers: Some(headers), ..properties }.encode(&mut encoded);
    encoded
}

fn first_death(
    letter: &Letter,
    facts: [(&str, &[u8]); 3],
    keys: &[Vec<u8>],
    expiration: Option<&[u8]>,
) -> FieldTable {
    let mut death = FieldTable::new();
    death.insert("count", FieldValue::Long(0));
    for (name, value) in facts.into_iter().chain(expiration.map(|value| ("original-expiration", value))) {
        death.insert(name, text(value));
    }
    death.insert("time", FieldValue::Timestamp(letter.at.0 / 1000));
    death.insert("routing-keys", FieldValue::Array(keys.iter().map(|key| text(key)).collect()));
    death
}

fn text(bytes: &[u8]) -> FieldValue {
    FieldValue::String(bytes.to_vec())
}

fn fact<'a>(death: &'a FieldValue, name: &str) -> Option<&'a [u8]> {
    let FieldValue::Table(death) = death else { return None };
    death.get(name.as_bytes())?.as_bytes()
}
