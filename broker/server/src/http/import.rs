//! Importing a definitions file. It is tried on a copy of the catalog first, so a bad one changes nothing.

use leveret_api::{Arguments, DestinationType, RefusalKind};
use leveret_catalog::{Command, Name};
use serde::Deserialize;
use serde_json::Value;

use super::answer::done;
use super::limits::{self, Holder};
use super::{
    Answer, Problem, Request, bindings, exchanges, parameters, permissions, policies, queues, table,
};
use super::{users, vhosts};

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    users: Vec<Named<User>>,
    vhosts: Vec<Named<vhosts::Description>>,
    permissions: Vec<Granted<leveret_api::Permissions>>,
    topic_permissions: Vec<Granted<permissions::TopicRights>>,
    global_parameters: Vec<Named<Parameter>>,
    parameters: Vec<Named<Parameter>>,
    policies: Vec<Named<leveret_api::Policy>>,
    exchanges: Vec<Named<exchanges::Declaration>>,
    queues: Vec<Named<queues::Declaration>>,
    bindings: Vec<Binding>,
}

#[derive(Deserialize)]
struct Named<T> {
    vhost: Option<Name>,
    name: Name,
    #[serde(flatten)]
    rest: T,
}

#[derive(Deserialize)]
struct Granted<T> {
    vhost: Name,
    user: Name,
    #[serde(flatten)]
    rights: T,
}

#[derive(Deserialize)]
struct User {
    #[serde(default, deserialize_with = "table::lenient")]
    limits: Arguments,
    #[serde(flatten)]
    account: users::Account,
}

#[derive(Deserialize)]
struct Parameter {
    #[serde(default)]
    component: String,
    value: Value,
}

#[derive(Deserialize)]
struct Binding {
    vhost: Option<Name>,
    source: Name,
    destination: Name,
    destination_type: DestinationType,
    #[serde(flatten)]
    rest: bindings::Declaration,
}

pub async fn import(request: Request) -> Answer {
    // A large file takes long enough to hold up the connections that share a thread with it.
    let planned =
        tokio::task::spawn_blocking(move || plan(&request).map(|commands| (request, commands))).await;
    let (request, commands) =
        planned.map_err(|error| Problem::new(RefusalKind::Internal, error.to_string()))??;
    request.administer_all(commands).await.map_err(|Problem(mut refusal)| {
        refusal.reason.push_str("; other parts of the file were imported, and it is safe to import it again");
        Problem(refusal).without_conflict()
    })?;
    done()
}

fn plan(request: &Request) -> Result<Vec<Command>, Problem> {
    if request.body.is_empty() {
        return Err(Problem::bad_request("the body must be a definitions file"));
    }
    let (mut file, mut commands) = (request.body::<File>()?, Vec::new());
    if request.optional("vhost").is_none() {
        add_access(request, &mut file, &mut commands)?;
    }
    add_topology(request, file, &mut commands)?;
    let (mut trial, mut changes) = (request.view.topology.catalog().clone(), Vec::new());
    for command in &commands {
        let refused = |refusal: leveret_catalog::Refusal| format!("nothing was imported: {}", refusal.text);
        let command = request.broker.node.complete(command.clone());
        trial.apply(&command, &mut changes).map_err(|refusal| Problem::bad_request(refused(refusal)))?;
        changes.clear();
    }
    Ok(commands)
}

/// What lies outside any one vhost.
fn add_access(request: &Request, file: &mut File, commands: &mut Vec<Command>) -> Result<(), Problem> {
    let topology = &request.view.topology;
    for Named { name, rest, .. } in
        file.users.drain(..).filter(|user| !request.broker.access.is_configured(&user.name))
    {
        commands.push(Command::PutUser(rest.account.of(name.clone(), topology)?));
        commands.extend(limits::replace(Holder::User, &name, &rest.limits)?);
    }
    for Named { name, rest, .. } in file.vhosts.drain(..) {
        let existing = topology.vhost(&name).map(AsRef::as_ref);
        commands.push(Command::DescribeVhost(rest.of(name, existing)?));
    }
    for Granted { vhost, user, rights } in file.permissions.drain(..) {
        commands.push(permissions::grant(rights, vhost, user)?);
    }
    for Granted { vhost, user, rights } in file.topic_permissions.drain(..) {
        commands.push(rights.grant(vhost, user)?);
    }
    let globals =
        file.global_parameters.drain(..).filter(|parameter| !parameters::is_internal(&parameter.name));
    commands.extend(globals.map(|Named { name, rest, .. }| Command::SetGlobalParameter {
        name,
        json: Some(rest.value.to_string()),
    }));
    Ok(())
}

/// Queues and exchanges that exist stay as they are.
fn add_topology(request: &Request, file: File, commands: &mut Vec<Command>) -> Result<(), Problem> {
    let topology = &request.view.topology;
    let place = |vhost: Option<Name>, name: &str| {
        let vhost = request.optional("vhost").cloned().or(vhost);
        vhost.ok_or_else(|| {
            Problem::bad_request(format!("'{name}' names no vhost: import into /api/definitions/VHOST"))
        })
    };
    for Named { vhost, name, rest } in file.parameters {
        commands.extend(parameters::commands(&rest.component, place(vhost, &name)?, name, rest.value)?);
    }
    for Named { vhost, name, rest } in file.policies {
        commands.push(policies::command(rest, place(vhost, &name)?, name, false)?);
    }
    for Named { vhost, name, rest } in file.exchanges {
        let vhost = place(vhost, &name)?;
        if !exchanges::is_built_in(&name) && topology.exchange(&vhost, &name).is_none() {
            commands.push(Command::DeclareExchange(rest.of(vhost, name)));
        }
    }
    for Named { vhost, name, rest } in file.queues {
        let mut declare = rest.of(place(vhost, &name)?, name);
        declare.server_named = declare.name.starts_with("amq.gen-") && declare.name.len() <= u8::MAX.into();
        if topology.queue(&declare.vhost, &declare.name).is_none() {
            commands.push(Command::DeclareQueue(declare));
        }
    }
    for binding in file.bindings.into_iter().filter(|binding| !binding.source.is_empty()) {
        let vhost = place(binding.vhost, &binding.source)?;
        let destination = bindings::destination(binding.destination_type, binding.destination);
        commands.push(Command::Bind(binding.rest.of(vhost, binding.source, destination)));
    }
    Ok(())
}
