//! A request that has passed the gate.

use std::sync::Arc;

use axum::http::HeaderMap;
use bytes::Bytes;
use leveret_catalog::{Asker, Command, Name, Outcome, User};
use leveret_cluster::View;
use serde::de::DeserializeOwned;

use super::Problem;
use crate::broker::Broker;

/// What a route asks of its caller's tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Management,
    Policymaker,
    Monitoring,
    Administrator,
}

impl Role {
    pub fn tag(self) -> &'static str {
        match self {
            Self::Management => "management",
            Self::Policymaker => "policymaker",
            Self::Monitoring => "monitoring",
            Self::Administrator => User::ADMINISTRATOR,
        }
    }

    /// An administrator has every role, and each role includes `Management`.
    pub fn is_held_by(self, user: &User) -> bool {
        let has = |role: Self| user.tags.iter().any(|tag| tag == role.tag());
        has(self)
            || has(Self::Administrator)
            || self == Self::Management && (has(Self::Policymaker) || has(Self::Monitoring))
    }
}

pub struct Request {
    pub broker: Arc<Broker>,
    /// As it was when the request came.
    pub view: Arc<View>,
    pub user: Arc<User>,
    pub headers: HeaderMap,
    pub(super) parameters: Vec<(&'static str, Name)>,
    pub(super) query: Vec<(String, String)>,
    pub(super) body: Bytes,
}

impl Request {
    /// The decoded segment that stands for `{name}`, if the route has one.
    pub fn optional(&self, name: &str) -> Option<&Name> {
        self.parameters.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn path(&self, name: &str) -> Name {
        self.optional(name).expect("the route has this parameter").clone()
    }

    /// Whether the route has no `{name}`, or has this value for it.
    pub fn selects(&self, name: &str, value: &str) -> bool {
        self.optional(name).is_none_or(|wanted| **wanted == *value)
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// A mistyped `if-empty` must not read as false.
    pub fn flag(&self, name: &str) -> Result<bool, Problem> {
        match self.query(name).map(str::to_ascii_lowercase).as_deref() {
            None | Some("false") => Ok(false),
            Some("true") => Ok(true),
            Some(other) => Err(Problem::bad_request(format!("{name} is '{other}'; it takes true or false"))),
        }
    }

    /// A whole number from 1 to `max`, if the query has the name.
    pub fn number(&self, name: &str, max: usize) -> Result<Option<usize>, Problem> {
        let Some(text) = self.query(name) else { return Ok(None) };
        match text.parse() {
            Ok(number) if number > max => Err(Problem::bad_request(format!("{name} may be {max} at most"))),
            Ok(number @ 1..) => Ok(Some(number)),
            _ => Err(Problem::bad_request(format!("{name} is '{text}'; it takes a whole number from 1"))),
        }
    }

    /// No body reads as an empty object.
    pub fn body<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let bytes: &[u8] = if self.body.is_empty() { b"{}" } else { &self.body };
        serde_json::from_slice(bytes)
            .map_err(|error| Problem::bad_request(format!("invalid body: {}", unquoted(&error))))
    }

    pub fn is(&self, role: Role) -> bool {
        role.is_held_by(&self.user)
    }

    /// Whether the caller may look into the vhost.
    pub fn sees(&self, vhost: &str) -> bool {
        self.user.is_administrator() || self.view.topology.permissions_of(vhost, &self.user.name).is_some()
    }

    pub fn check_vhost(&self, vhost: &str) -> Result<(), Problem> {
        self.view.topology.check_vhost(vhost)?;
        if self.sees(vhost) {
            return Ok(());
        }
        Err(Problem::not_authorized(format!(
            "access to vhost '{vhost}' refused for user '{}'",
            self.user.name
        )))
    }

    /// Whether a list on this route includes what lies in the vhost.
    pub fn covers(&self, vhost: &str) -> bool {
        self.selects("vhost", vhost) && self.sees(vhost)
    }

    pub fn vhosts(&self) -> impl Iterator<Item = &Name> {
        self.view.topology.vhosts().filter(|vhost| self.covers(vhost))
    }

    /// The caller as an AMQP client: held to its permissions, administrator or not.
    pub fn asker(&self) -> Asker<'_> {
        Asker::Client { user: &self.user.name, connection: self.broker.node.connection_id() }
    }

    /// Runs a command that AMQP also has.
    pub async fn change(&self, command: Command) -> Result<Outcome, Problem> {
        let result = self.broker.node.request(self.asker(), command).await;
        result.map_err(|error| Problem::from(error).without_conflict())
    }

    /// Runs a command for which the route's role is enough.
    pub async fn administer(&self, command: Command) -> Result<Outcome, Problem> {
        Ok(self.broker.node.request(Asker::Broker, command).await?)
    }

    /// Runs them all, and gives the first refusal.
    pub async fn administer_all(&self, commands: Vec<Command>) -> Result<(), Problem> {
        Ok(self.broker.node.request_all(commands).await?)
    }
}

/// The parser quotes a value of the wrong type, which may be a password in the wrong place.
fn unquoted(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let parts = text.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "));
    let Some((found, expected)) = parts else { return text };
    format!(
        "invalid type: {}, expected {expected}",
        found.split(['"', '`']).next().unwrap_or_default().trim_end()
    )
}
