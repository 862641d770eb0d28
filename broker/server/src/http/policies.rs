//! Policies, and with `OPERATOR` operator policies.

use leveret_catalog::{Command, Name, Outcome, Policy};
use serde_json::{Value, json};

use super::answer::{done, stored};
use super::{Answer, Problem, Request, discards, listing, table};

pub fn command(
    policy: leveret_api::Policy,
    vhost: Name,
    name: Name,
    operator: bool,
) -> Result<Command, Problem> {
    Ok(Command::PutPolicy(Policy {
        vhost,
        name,
        operator,
        pattern: policy.pattern.try_into()?,
        apply_to: policy.apply_to.as_deref().filter(|kind| !kind.is_empty()).unwrap_or("all").parse()?,
        priority: policy.priority.into(),
        definition: table::from_json(&policy.definition),
    }))
}

pub fn rows(request: &Request, operator: bool) -> Vec<Value> {
    let all = request.view.topology.policies();
    all.filter(|policy| policy.operator == operator && request.covers(&policy.vhost))
        .map(|policy| row(policy))
        .collect()
}

pub async fn list<const OPERATOR: bool>(request: Request) -> Answer {
    listing::answer(&request, rows(&request, OPERATOR)).await
}

pub async fn show<const OPERATOR: bool>(request: Request) -> Answer {
    listing::one(&request, row(find(&request, OPERATOR)?))
}

pub async fn put<const OPERATOR: bool>(request: Request) -> Answer {
    let command = command(request.body()?, request.path("vhost"), request.path("name"), OPERATOR)?;
    stored(change(&request, command).await?)
}

pub async fn delete<const OPERATOR: bool>(request: Request) -> Answer {
    let Policy { vhost, name, .. } = find(&request, OPERATOR)?.clone();
    change(&request, Command::DeletePolicy { vhost, name, operator: OPERATOR }).await?;
    done()
}

/// A deletion can cost messages too, since a stricter policy may then apply.
async fn change(request: &Request, command: Command) -> Result<Outcome, Problem> {
    if request.flag("keep_messages")? {
        discards::forbid(request, &command).await?;
    }
    request.administer(command).await
}

fn find(request: &Request, operator: bool) -> Result<&Policy, Problem> {
    let (vhost, name) = (request.path("vhost"), request.path("name"));
    let policy = request.view.topology.policy(&vhost, &name, operator).map(AsRef::as_ref);
    policy.ok_or_else(|| Problem::not_found(format!("no policy '{name}' in vhost '{vhost}'")))
}

fn row(policy: &Policy) -> Value {
    json!({
        "vhost": policy.vhost,
        "name": policy.name,
        "pattern": policy.pattern.as_str(),
        "apply-to": policy.apply_to.name(),
        "priority": policy.priority,
        "definition": table::to_json(&policy.definition),
    })
}
