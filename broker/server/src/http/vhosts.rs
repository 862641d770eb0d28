//! Vhosts.

use leveret_api::RefusalKind;
use leveret_catalog::{Asker, Command, Effect, Name, Vhost};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{done, stored};
use super::request::Role;
use super::users::Tags;
use super::{Answer, Problem, Request, listing, overview, queues};
use crate::access::full_rights;

/// The body of a PUT, and an entry of a definitions file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Description {
    description: Option<String>,
    tags: Option<Tags>,
    #[serde(alias = "defaultqueuetype")]
    default_queue_type: Option<String>,
    protected_from_deletion: Option<bool>,
    tracing: bool,
    /// Definitions files have the same fields in here.
    metadata: Option<Box<Description>>,
}

impl Description {
    pub fn of(self, name: Name, existing: Option<&Vhost>) -> Result<Vhost, Problem> {
        if self.tracing {
            return Err(Problem::bad_request("tracing is not supported"));
        }
        let inner = *self.metadata.unwrap_or_default();
        let default_kind = match self.default_queue_type.or(inner.default_queue_type).as_deref() {
            None => existing.and_then(|vhost| vhost.default_kind),
            // RabbitMQ exports the word "undefined" for none.
            Some("" | "undefined") => None,
            Some(kind) => Some(kind.parse()?),
        };
        let protected = self.protected_from_deletion.or(inner.protected_from_deletion);
        Ok(Vhost {
            name,
            description: self.description.or(inner.description).unwrap_or_default(),
            tags: self.tags.or(inner.tags).map(Vec::from).unwrap_or_default(),
            default_kind,
            protected: protected.unwrap_or(existing.is_some_and(|vhost| vhost.protected)),
        })
    }
}

pub fn definition(vhost: &Vhost) -> Value {
    let metadata = json!({
        "description": vhost.description,
        "tags": vhost.tags,
        "default_queue_type": vhost.default_kind.map_or("undefined", |kind| kind.name()),
        "protected_from_deletion": vhost.protected,
    });
    let mut object = metadata.clone();
    object["name"] = (*vhost.name).into();
    object["metadata"] = metadata;
    object
}

pub async fn list(request: Request) -> Answer {
    let names =
        request.view.topology.vhosts().filter(|name| request.is(Role::Monitoring) || request.sees(name));
    let rows = names.map(|name| row(&request, name)).collect();
    listing::answer(&request, rows).await
}

pub async fn show(request: Request) -> Answer {
    listing::one(&request, row(&request, &request.path("vhost")))
}

pub async fn put(request: Request) -> Answer {
    let name = request.path("name");
    let existing = request.view.topology.vhost(&name).map(AsRef::as_ref);
    let vhost = request.body::<Description>()?.of(name.clone(), existing)?;
    let outcome = request.administer(Command::DescribeVhost(vhost)).await?;
    if outcome.effect == Effect::Created {
        request.administer(full_rights(name, request.user.name.clone())).await?;
    }
    stored(outcome)
}

pub async fn delete(request: Request) -> Answer {
    let (name, if_no_queues) = (request.path("vhost"), request.flag("if-unused")?);
    if record(&request, &name).protected {
        let reason = format!("vhost '{name}' is protected from deletion; lift the protection first");
        return Err(Problem::new(RefusalKind::PreconditionFailed, reason));
    }
    if if_no_queues {
        delete_unused_queues(&request, &name).await?;
    }
    request.administer(Command::DeleteVhost { name, if_no_queues }).await?;
    done()
}

pub async fn protect(request: Request) -> Answer {
    set_protection(&request, true).await
}

pub async fn unprotect(request: Request) -> Answer {
    set_protection(&request, false).await
}

async fn set_protection(request: &Request, protected: bool) -> Answer {
    let vhost = Vhost { protected, ..record(request, &request.path("vhost")).clone() };
    request.administer(Command::DescribeVhost(vhost)).await?;
    done()
}

/// Looks at all first, so that a refusal costs no queue. Each deletion still checks for itself.
async fn delete_unused_queues(request: &Request, vhost: &str) -> Result<(), Problem> {
    let all: Vec<_> = request.view.topology.queues_in(vhost).collect();
    for queue in &all {
        queues::check_unused(request, queue).await?;
    }
    // The queue of an exchange with delays goes with its exchange.
    for queue in all.into_iter().filter(|queue| queue.delays_for().is_none()) {
        queues::remove(request, Asker::Broker, queue, None, queues::UNUSED).await?;
    }
    Ok(())
}

fn record<'a>(request: &'a Request, name: &str) -> &'a Vhost {
    request.view.topology.vhost(name).expect("the vhost was found in this view")
}

fn row(request: &Request, name: &Name) -> Value {
    let mut object = definition(record(request, name));
    let sum = overview::QueueSum::over(request, [name].into_iter());
    for (field, value) in sum.depths() {
        object[field] = value;
    }
    object["message_stats"] = sum.message_stats();
    object["tracing"] = false.into();
    let members = request.broker.node.members().into_iter();
    object["cluster_state"] =
        members.map(|member| (member.name, if member.reachable { "running" } else { "nodedown" })).collect();
    object
}
