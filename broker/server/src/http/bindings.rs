//! Bindings, which RabbitMQ's API tells apart by their ends and a `properties_key`.

use std::borrow::Cow;

use aws_lc_rs::digest::{SHA256, digest};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use leveret_amqp::FieldTable;
use leveret_api::{Arguments, DestinationType};
use leveret_catalog::{Binding, Command, Destination, Name, Object, Queue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Deserialize;
use serde_json::Value;

use super::answer::done;
use super::listing::{self, Row};
use super::{Answer, Problem, Request, table};

const ESCAPED_IN_KEY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-').remove(b' ');
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-').remove(b'~');

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Declaration {
    routing_key: String,
    #[serde(deserialize_with = "table::lenient")]
    arguments: Arguments,
}

impl Declaration {
    pub fn of(self, vhost: Name, source: Name, destination: Destination) -> Binding {
        let arguments = table::from_json(&self.arguments);
        Binding { vhost, source, destination, routing_key: self.routing_key.into_bytes(), arguments }
    }
}

pub fn destination(kind: DestinationType, name: Name) -> Destination {
    match kind {
        DestinationType::Queue => Destination::Queue(name),
        DestinationType::Exchange => Destination::Exchange(name),
    }
}

pub fn from_api(binding: leveret_api::Binding) -> Binding {
    let destination = destination(binding.destination_type, binding.destination.into());
    let declaration = Declaration { routing_key: binding.routing_key, arguments: binding.arguments };
    declaration.of(binding.vhost.into(), binding.source.into(), destination)
}

pub fn to_api(binding: &Binding) -> leveret_api::Binding {
    let (destination_type, destination) = match &binding.destination {
        Destination::Queue(name) => (DestinationType::Queue, name.to_string()),
        Destination::Exchange(name) => (DestinationType::Exchange, name.to_string()),
    };
    leveret_api::Binding {
        vhost: binding.vhost.to_string(),
        source: binding.source.to_string(),
        destination,
        destination_type,
        routing_key: table::text(&binding.routing_key),
        arguments: table::to_json(&binding.arguments),
    }
}

pub fn definition(binding: &Binding) -> Value {
    serde_json::json!(to_api(binding))
}

impl Row for Cow<'_, Binding> {
    fn name(&self) -> &str {
        &self.source
    }

    fn render(&self) -> Value {
        let mut object = definition(self);
        object["properties_key"] = properties_key(self).into();
        object
    }
}

pub async fn list(request: Request) -> Answer {
    listing::answer(&request, selected(&request)?).await
}

pub async fn show(request: Request) -> Answer {
    listing::one(&request, find(&request)?.render())
}

pub async fn create(request: Request) -> Answer {
    let destination = destination_in_path(&request).expect("the route names a destination");
    let binding =
        request.body::<Declaration>()?.of(request.path("vhost"), request.path("exchange"), destination);
    let (Destination::Queue(name) | Destination::Exchange(name)) = &binding.destination;
    let segment = |text: &str| percent_encode(text.as_bytes(), ESCAPED_IN_PATH).to_string();
    let location = format!("{}/{}", segment(name), segment(&properties_key(&binding)));
    request.change(Command::Bind(binding)).await?;
    Ok((StatusCode::CREATED, [(LOCATION, location)]).into_response())
}

pub async fn delete(request: Request) -> Answer {
    request.change(Command::Unbind(find(&request)?.into_owned())).await?;
    done()
}

fn find(request: &Request) -> Result<Cow<'_, Binding>, Problem> {
    let (key, mut bindings) = (request.path("key"), selected(request)?);
    // Some clients give the routing key as it is, without the escapes.
    let is_plainly =
        |binding: &Cow<Binding>| binding.arguments.is_empty() && binding.routing_key == key.as_bytes();
    let exact = bindings.iter().position(|binding| properties_key(binding) == *key);
    let found = exact.or_else(|| bindings.iter().position(is_plainly));
    let missing =
        || Problem::not_found(format!("no binding with the properties key '{key}' joins these two"));
    found.map(|index| bindings.swap_remove(index)).ok_or_else(missing)
}

/// Those between the ends that the path names, with the default exchange's implicit ones first.
fn selected(request: &Request) -> Result<Vec<Cow<'_, Binding>>, Problem> {
    let topology = &request.view.topology;
    let (source, destination) = (request.optional("exchange"), destination_in_path(request));
    let mut bindings = Vec::new();
    for vhost in request.vhosts() {
        for name in source.into_iter().chain(request.optional("destination")) {
            topology.exchange(vhost, name).ok_or_else(|| Object::exchange(vhost, name).not_found())?;
        }
        let from_default = request.selects("exchange", "");
        match (&destination, source) {
            (Some(Destination::Queue(name)), _) => {
                let queue =
                    topology.queue(vhost, name).ok_or_else(|| Object::queue(vhost, name).not_found())?;
                bindings.extend(from_default.then(|| implicit(queue)));
            }
            (None, _) if from_default => {
                bindings.extend(topology.queues_in(vhost).map(|queue| implicit(queue)))
            }
            _ => {}
        }
        let explicit: Vec<_> = match (&destination, source) {
            (Some(destination), _) => topology.bindings_to(vhost, destination.clone()).collect(),
            (None, Some(source)) => topology.bindings_from(vhost, source).collect(),
            (None, None) => topology.bindings_in(vhost).collect(),
        };
        let explicit = explicit.into_iter().filter(|binding| request.selects("exchange", &binding.source));
        bindings.extend(explicit.map(|binding| Cow::Borrowed(&**binding)));
    }
    Ok(bindings)
}

fn destination_in_path(request: &Request) -> Option<Destination> {
    let queue = request.optional("queue").cloned().map(Destination::Queue);
    queue.or_else(|| request.optional("destination").cloned().map(Destination::Exchange))
}

fn implicit<'a>(queue: &Queue) -> Cow<'a, Binding> {
    Cow::Owned(Binding {
        vhost: queue.vhost.clone(),
        source: Name::default(),
        destination: Destination::Queue(queue.name.clone()),
        routing_key: queue.name.as_bytes().to_vec(),
        arguments: FieldTable::new(),
    })
}

/// The escaped routing key, then `~` and a digest if there are arguments. With neither it is `~`.
fn properties_key(binding: &Binding) -> String {
    let key = percent_encode(&binding.routing_key, ESCAPED_IN_KEY).to_string().replace(' ', "+");
    if binding.arguments.is_empty() {
        return if key.is_empty() { "~".to_owned() } else { key };
    }
    let mut arguments = binding.arguments.clone();
    arguments.sort();
    format!("{key}~{}", BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, &arguments.to_bytes()).as_ref()[..9]))
}
