//! The limits of vhosts and of users.

use leveret_api::Arguments;
use leveret_catalog::{Command, Limit, Name, Topology};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::done;
use super::request::Role;
use super::{Answer, Problem, Request, listing};

#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Vhost,
    User,
}

impl Holder {
    fn limits(self) -> impl Iterator<Item = Limit> {
        Limit::ALL.into_iter().filter(move |limit| limit.is_of_vhost() == (self == Self::Vhost))
    }

    fn limit(self, name: &str) -> Result<Limit, Problem> {
        self.limits().find(|limit| limit.name() == name).ok_or_else(|| {
            let known: Vec<_> = self.limits().map(Limit::name).collect();
            Problem::bad_request(format!("unknown limit '{name}'; use {}", known.join(", ")))
        })
    }
}

pub fn of(topology: &Topology, holder: Holder, name: &str) -> Arguments {
    let set = holder
        .limits()
        .filter_map(|limit| Some((limit.name().to_owned(), topology.limit(limit, name)?.into())));
    set.collect()
}

/// Sets these limits and lifts the others.
pub fn replace(holder: Holder, name: &Name, values: &Arguments) -> Result<Vec<Command>, Problem> {
    values.keys().try_for_each(|key| holder.limit(key).map(drop))?;
    holder.limits().map(|limit| set(limit, name.clone(), values.get(limit.name()))).collect()
}

pub async fn list_of_vhosts(request: Request) -> Answer {
    let rows = rows(&request, Holder::Vhost, "vhost", request.vhosts().collect());
    listing::answer(&request, rows).await
}

pub async fn list_of_users(request: Request) -> Answer {
    let names =
        request.view.topology.users().map(|user| &user.name).filter(|name| request.selects("user", name));
    let names = names.filter(|name| request.is(Role::Monitoring) || **name == request.user.name).collect();
    listing::answer(&request, rows(&request, Holder::User, "user", names)).await
}

pub async fn put(request: Request) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        value: Value,
    }
    change(&request, Some(request.body::<Body>()?.value)).await
}

pub async fn delete(request: Request) -> Answer {
    change(&request, None).await
}

async fn change(request: &Request, value: Option<Value>) -> Answer {
    let (holder, name) = match request.optional("vhost") {
        Some(vhost) => (Holder::Vhost, vhost.clone()),
        None => (Holder::User, request.path("user")),
    };
    request.administer(set(holder.limit(&request.path("limit"))?, name, value.as_ref())?).await?;
    done()
}

/// A negative number means no limit.
fn set(limit: Limit, of: Name, value: Option<&Value>) -> Result<Command, Problem> {
    let invalid = || Problem::bad_request(format!("{} takes a whole number", limit.name()));
    let number = value.map(|value| value.as_i64().ok_or_else(invalid)).transpose()?;
    Ok(Command::SetLimit { limit, of, value: number.and_then(|number| number.try_into().ok()) })
}

fn rows(request: &Request, holder: Holder, field: &str, names: Vec<&Name>) -> Vec<Value> {
    let limits = names.into_iter().map(|name| (name, of(&request.view.topology, holder, name)));
    limits
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| json!({field: name, "value": value}))
        .collect()
}
