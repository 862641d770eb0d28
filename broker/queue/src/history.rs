//! The `x-death` headers: what a dead letter says of its past, and when that past is a cycle.

use crate::{DeadLetter, Letter};
use leveret_amqp::{FieldTable, FieldValue, Properties, TableRef};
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
    /// The first is the message's own; the others come from its `CC` header.
    pub routing_keys: Vec<Vec<u8>>,
    /// The queues that it has died in since a client last had a say, newest first.
    unattended: Vec<Vec<u8>>,
}

impl Obituary {
    pub fn write(letter: &Letter, queue: &str, target: &DeadLetter) -> Self {
        let message = letter.batch.get(letter.index);
        let mut properties = Properties::parse(message.properties).expect("a publish is validated");
        let mut headers = FieldTable::from(properties.headers.unwrap_or_default());
        let mut keys = vec![message.routing_key.to_vec()];
        if let Some(FieldValue::Array(copies)) = headers.get(b"CC") {
            keys.extend(copies.iter().filter_map(|key| Some(key.as_bytes()?.to_vec())));
        }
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
        }
        let headers = headers.to_bytes();
        properties.headers =
            Some(TableRef::parse(&headers).expect("x-death nests less deeply than the limit"));
        properties.expiration = None;
        Self { properties: properties.to_bytes(), routing_keys: keys, unattended }
    }

    /// Whether going to this queue would close a loop that no client takes part in.
    pub fn would_cycle(&self, queue: &str) -> bool {
        self.unattended.iter().any(|visited| visited == queue.as_bytes())
    }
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
