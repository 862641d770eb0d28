//! What a user may do in a vhost, and with the routing keys of a topic exchange.

use leveret_catalog::{Command, Effect, Name, Permissions, TopicPermissions};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{done, stored};
use super::{Answer, Problem, Request, listing, users};

/// The body of a PUT, and an entry of a definitions file.
#[derive(Deserialize)]
pub struct TopicRights {
    exchange: Name,
    write: String,
    read: String,
}

impl TopicRights {
    pub fn grant(self, vhost: Name, user: Name) -> Result<Command, Problem> {
        Ok(Command::PutTopicPermissions(TopicPermissions::new(
            vhost,
            user,
            self.exchange,
            &self.write,
            &self.read,
        )?))
    }
}

pub fn grant(rights: leveret_api::Permissions, vhost: Name, user: Name) -> Result<Command, Problem> {
    let (configure, write, read) =
        (rights.configure.try_into()?, rights.write.try_into()?, rights.read.try_into()?);
    Ok(Command::PutPermissions(Permissions { vhost, user, configure, write, read }))
}

/// Those of the vhost and the user that the path names, if it does.
pub fn rows(request: &Request) -> Vec<Value> {
    let all = request.view.topology.permissions();
    all.filter(|granted| is_selected(request, &granted.vhost, &granted.user))
        .map(|granted| json!(granted))
        .collect()
}

pub fn topic_rows(request: &Request) -> Vec<Value> {
    let all = request.view.topology.topic_permissions();
    let row = |granted: &TopicPermissions| {
        let TopicPermissions { vhost, user, exchange, .. } = granted;
        json!({"vhost": vhost, "user": user, "exchange": exchange, "write": granted.write(), "read": granted.read()})
    };
    all.filter(|granted| is_selected(request, &granted.vhost, &granted.user))
        .map(|granted| row(granted))
        .collect()
}

pub async fn list(request: Request) -> Answer {
    check_user(&request)?;
    listing::answer(&request, rows(&request)).await
}

pub async fn list_topics(request: Request) -> Answer {
    check_user(&request)?;
    listing::answer(&request, topic_rows(&request)).await
}

pub async fn show(request: Request) -> Answer {
    let granted = request.view.topology.permissions_of(&request.path("vhost"), &request.path("user"));
    listing::one(&request, json!(granted.ok_or_else(|| none(&request))?))
}

pub async fn show_topics(request: Request) -> Answer {
    let rows = topic_rows(&request);
    if rows.is_empty() { Err(none(&request)) } else { listing::answer(&request, rows).await }
}

pub async fn put(request: Request) -> Answer {
    stored(request.administer(grant(request.body()?, request.path("vhost"), request.path("user"))?).await?)
}

pub async fn put_topic(request: Request) -> Answer {
    let command = request.body::<TopicRights>()?.grant(request.path("vhost"), request.path("user"))?;
    stored(request.administer(command).await?)
}

pub async fn delete(request: Request) -> Answer {
    revoke(&request, Command::DeletePermissions { vhost: request.path("vhost"), user: request.path("user") })
        .await
}

pub async fn delete_topics(request: Request) -> Answer {
    let (vhost, user, exchange) =
        (request.path("vhost"), request.path("user"), request.optional("exchange").cloned());
    revoke(&request, Command::DeleteTopicPermissions { vhost, user, exchange }).await
}

async fn revoke(request: &Request, command: Command) -> Answer {
    if request.administer(command).await?.effect == Effect::Unchanged { Err(none(request)) } else { done() }
}

fn is_selected(request: &Request, vhost: &str, user: &str) -> bool {
    request.selects("vhost", vhost) && request.selects("user", user)
}

fn check_user(request: &Request) -> Result<(), Problem> {
    request.optional("user").map_or(Ok(()), |name| users::find(request, name).map(drop))
}

fn none(request: &Request) -> Problem {
    let (user, vhost) = (request.path("user"), request.path("vhost"));
    Problem::not_found(format!("user '{user}' has no such permissions in vhost '{vhost}'"))
}
