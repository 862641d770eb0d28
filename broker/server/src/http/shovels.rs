//! Shovels: their definitions as parameters, which only administrators see, and how they fare.

use std::collections::BTreeMap;

use leveret_catalog::{Command, Name, SecretJson, Shovel, ShovelKey};
use leveret_link::shovel::{Definition, Destination, Source};
use serde_json::{Value, json};

use super::remote::{self, Call};
use super::request::Role;
use super::{Answer, Problem, Request, listing};
use crate::shovels::{self, Status};

pub const COMPONENT: &str = "shovel";

/// A null value deletes it.
pub fn command(vhost: Name, name: Name, value: Value) -> Result<Command, Problem> {
    if !value.is_null() {
        Definition::parse(&value)
            .map_err(|error| Problem::bad_request(format!("shovel '{name}': {error:#}")))?;
    }
    let definition = (!value.is_null()).then(|| SecretJson(value.to_string().into()));
    Ok(Command::SetShovel { key: (vhost, name), definition })
}

pub fn parameters(request: &Request) -> impl Iterator<Item = Value> {
    let is_shown = request.is(Role::Administrator) && request.selects("component", COMPONENT);
    selected(request).filter(move |_| is_shown).map(|((vhost, name), shovel)| {
        let value: Value = serde_json::from_str(&shovel.definition.0).unwrap_or_default();
        json!({"vhost": vhost, "component": COMPONENT, "name": name, "value": value})
    })
}

pub async fn list(request: Request) -> Answer {
    listing::answer(&request, rows(&request).await).await
}

pub async fn show(request: Request) -> Answer {
    let missing = || Problem::not_found(format!("no shovel '{}'", request.path("name")));
    listing::one(&request, rows(&request).await.pop().ok_or_else(missing)?)
}

fn selected(request: &Request) -> impl Iterator<Item = (&ShovelKey, &Shovel)> {
    request
        .view
        .topology
        .shovels()
        .filter(|((vhost, name), _)| request.covers(vhost) && request.selects("name", name))
}

async fn rows(request: &Request) -> Vec<Value> {
    let only = request.optional("vhost").cloned().zip(request.optional("name").cloned());
    let mut statuses = BTreeMap::new();
    for (member, answer) in remote::ask_all::<Vec<Status>>(&request.broker, &Call::Shovels(only)).await {
        let entry = |status: Status| ((status.key.clone(), Some(member.id)), (member.name.clone(), status));
        statuses.extend(answer.into_iter().flatten().map(entry));
    }
    let row = |(key, shovel): (&ShovelKey, &Shovel)| {
        let mut row = shovels::parse(&shovel.definition).map_or(json!({}), describe);
        (row["vhost"], row["name"], row["type"]) = (json!(key.0), json!(key.1), json!("dynamic"));
        row["state"] = "starting".into();
        if let Some((node, status)) = statuses.remove(&(key.clone(), shovel.node)) {
            (row["node"], row["state"]) = (node.into(), status.state.into());
            (row["forwarded"], row["pending"]) = (status.forwarded.into(), status.pending.into());
            (row["refused"], row["reason"]) = (status.refused.into(), status.reason.into());
        }
        row.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        row
    };
    selected(request).map(row).collect()
}

fn describe(Definition { source_uris, destination_uris, route }: Definition) -> Value {
    let mut row = json!({
        "src_protocol": "amqp091",
        "src_uri": source_uris[0].to_string(),
        "dest_protocol": "amqp091",
        "dest_uri": destination_uris[0].to_string(),
    });
    match route.source {
        Source::Queue(queue) => row["src_queue"] = queue.name.into(),
        Source::Exchange { name, key } => {
            (row["src_exchange"], row["src_exchange_key"]) = (name.into(), key.into())
        }
    }
    match route.destination {
        Destination::Queue(queue) => row["dest_queue"] = queue.name.into(),
        Destination::Exchange { name, key } => {
            (row["dest_exchange"], row["dest_exchange_key"]) = (name.into(), key.into())
        }
        Destination::Enclosed => {}
    }
    row
}
