//! Listing, declaring and deleting exchanges.

use std::sync::Arc;

use leveret_api::Arguments;
use leveret_catalog::{Command, DeclareExchange, Exchange, Name, Object};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{done, stored};
use super::listing::{self, Row};
use super::queue_row::add_governance;
use super::{Answer, Problem, Request, table};

/// The body of a PUT, and an entry of a definitions file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Declaration {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
    #[serde(deserialize_with = "table::lenient")]
    pub arguments: Arguments,
}

impl Declaration {
    pub fn of(self, vhost: Name, name: Name) -> DeclareExchange {
        let Self { kind, durable, auto_delete, internal, arguments } = self;
        let (kind, arguments) = (kind.unwrap_or_else(|| "direct".to_owned()), table::from_json(&arguments));
        DeclareExchange { vhost, name, kind, durable, auto_delete, internal, arguments, members: Vec::new() }
    }
}

pub fn definition(exchange: &Exchange) -> Value {
    json!({
        "vhost": exchange.vhost,
        "name": exchange.name,
        "type": exchange.kind.name(),
        "durable": exchange.durable,
        "auto_delete": exchange.auto_delete,
        "internal": exchange.internal,
        "arguments": table::to_json(exchange.terms.in_force()),
    })
}

impl Row for &Arc<Exchange> {
    fn name(&self) -> &str {
        &self.name
    }

    fn render(&self) -> Value {
        let mut object = definition(self);
        add_governance(&mut object, &self.terms, &self.policies);
        object
    }
}

pub async fn list(request: Request) -> Answer {
    let exchanges = request.vhosts().flat_map(|vhost| request.view.topology.exchanges_in(vhost)).collect();
    listing::answer(&request, exchanges).await
}

pub async fn show(request: Request) -> Answer {
    listing::one(&request, find(&request)?.render())
}

pub async fn put(request: Request) -> Answer {
    let declare = request.body::<Declaration>()?.of(request.path("vhost"), request.path("exchange"));
    stored(request.change(Command::DeclareExchange(declare)).await?)
}

pub async fn delete(request: Request) -> Answer {
    request.change(find(&request)?.deletion(request.flag("if-unused")?)).await?;
    done()
}

fn find(request: &Request) -> Result<&Arc<Exchange>, Problem> {
    let (vhost, name) = (request.path("vhost"), request.path("exchange"));
    request
        .view
        .topology
        .exchange(&vhost, &name)
        .ok_or_else(|| Object::exchange(&vhost, &name).not_found().into())
}

/// Every vhost has these from the start.
pub fn is_built_in(name: &str) -> bool {
    name.is_empty() || name.starts_with("amq.")
}
