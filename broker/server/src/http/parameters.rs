//! Global parameters, and the runtime parameters under which RabbitMQ has shovels and a vhost's limits.

use leveret_catalog::{Command, Name, Topology};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{done, json, stored};
use super::limits::{self, Holder};
use super::{Answer, Problem, Request, listing, policies, shovels, table};
use crate::access::ADMINISTRATOR_PARAMETER;

const LIMITS_COMPONENT: &str = "vhost-limits";
const LIMITS_NAME: &str = "limits";
/// Only a definitions file shows operator policies as parameters.
pub const OPERATOR_POLICY_COMPONENT: &str = "operator_policy";
const CLUSTER_NAME: &str = "cluster_name";
pub const CLUSTER_TAGS: &str = "cluster_tags";

#[derive(Deserialize)]
struct Body {
    value: Value,
}

pub fn commands(component: &str, vhost: Name, name: Name, value: Value) -> Result<Vec<Command>, Problem> {
    let invalid = |error: serde_json::Error| Problem::bad_request(format!("parameter '{name}': {error}"));
    match component {
        LIMITS_COMPONENT if *name == *LIMITS_NAME => {
            limits::replace(Holder::Vhost, &vhost, &table::lenient(value).map_err(invalid)?)
        }
        shovels::COMPONENT => Ok(vec![shovels::command(vhost, name, value)?]),
        OPERATOR_POLICY_COMPONENT => {
            let policy = serde_json::from_value(value).map_err(invalid)?;
            Ok(vec![policies::command(policy, vhost, name, true)?])
        }
        _ => Err(Problem::bad_request(format!(
            "parameter '{name}' of component '{component}' is not supported; \
             there are only shovels, and '{LIMITS_NAME}' of '{LIMITS_COMPONENT}'"
        ))),
    }
}

pub fn rows(request: &Request) -> Vec<Value> {
    limit_rows(request).into_iter().chain(shovels::parameters(request)).collect()
}

fn limit_rows(request: &Request) -> Vec<Value> {
    if !request.selects("component", LIMITS_COMPONENT) || !request.selects("name", LIMITS_NAME) {
        return Vec::new();
    }
    let limits =
        request.vhosts().map(|vhost| (vhost, limits::of(&request.view.topology, Holder::Vhost, vhost)));
    let row = |(vhost, value)| json!({"vhost": vhost, "component": LIMITS_COMPONENT, "name": LIMITS_NAME, "value": value});
    limits.filter(|(_, value)| !value.is_empty()).map(row).collect()
}

pub async fn list(request: Request) -> Answer {
    listing::answer(&request, rows(&request)).await
}

pub async fn show(request: Request) -> Answer {
    listing::one(&request, rows(&request).pop().ok_or_else(|| missing(&request))?)
}

pub async fn put(request: Request) -> Answer {
    let (is_new, value) = (rows(&request).is_empty(), request.body::<Body>()?.value);
    let is_shovel = request.selects("component", shovels::COMPONENT);
    if is_shovel && value.is_null() {
        return Err(Problem::bad_request("the value must be an object"));
    }
    let mut answer = replace(&request, value).await?;
    if is_new && is_shovel {
        *answer.status_mut() = axum::http::StatusCode::CREATED;
    }
    Ok(answer)
}

pub async fn delete(request: Request) -> Answer {
    rows(&request).pop().ok_or_else(|| missing(&request))?;
    replace(&request, Value::Null).await
}

async fn replace(request: &Request, value: Value) -> Answer {
    let commands = commands(&request.path("component"), request.path("vhost"), request.path("name"), value)?;
    request.administer_all(commands).await?;
    done()
}

/// These belong to one cluster alone, and are neither shown nor taken over.
pub fn is_internal(name: &str) -> bool {
    [ADMINISTRATOR_PARAMETER, "internal_cluster_id", "imported_definition_hash"].contains(&name)
}

pub fn global(topology: &Topology, name: &str) -> Option<Value> {
    serde_json::from_str(topology.global_parameter(name).filter(|_| !is_internal(name))?).ok()
}

pub fn global_rows(topology: &Topology) -> Vec<Value> {
    topology.global_parameters().filter_map(|(name, _)| global_row(topology, name)).collect()
}

fn global_row(topology: &Topology, name: &str) -> Option<Value> {
    Some(json!({"name": name, "value": global(topology, name)?}))
}

pub async fn list_global(request: Request) -> Answer {
    listing::answer(&request, global_rows(&request.view.topology)).await
}

pub async fn show_global(request: Request) -> Answer {
    listing::one(
        &request,
        global_row(&request.view.topology, &request.path("name")).ok_or_else(|| missing(&request))?,
    )
}

pub async fn put_global(request: Request) -> Answer {
    set_global(&request, request.path("name"), Some(request.body::<Body>()?.value)).await
}

pub async fn delete_global(request: Request) -> Answer {
    global(&request.view.topology, &request.path("name")).ok_or_else(|| missing(&request))?;
    set_global(&request, request.path("name"), None).await
}

/// The name that someone gave the cluster, or else one from its id.
pub fn cluster_name(topology: &Topology, cluster_id: &str) -> String {
    match global(topology, CLUSTER_NAME) {
        Some(Value::String(name)) => name,
        _ => format!("leveret-{}", &cluster_id[..cluster_id.floor_char_boundary(8)]),
    }
}

pub async fn show_cluster_name(request: Request) -> Answer {
    json(&json!({"name": cluster_name(&request.view.topology, &request.broker.node.cluster_id())}))
}

pub async fn put_cluster_name(request: Request) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        name: String,
    }
    set_global(&request, CLUSTER_NAME.into(), Some(request.body::<Body>()?.name.into())).await?;
    done()
}

async fn set_global(request: &Request, name: Name, value: Option<Value>) -> Answer {
    if is_internal(&name) {
        return Err(Problem::bad_request(format!("the parameter name '{name}' is reserved")));
    }
    let json = value.map(|value| value.to_string());
    stored(request.administer(Command::SetGlobalParameter { name, json }).await?)
}

fn missing(request: &Request) -> Problem {
    Problem::not_found(format!("no parameter '{}'", request.path("name")))
}
