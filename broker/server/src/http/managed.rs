//! Topology that belongs to an owner.

use leveret_api::{Applied, Claim, Difference, ManagedExchange, ManagedQueue, Refusal, RefusalKind};
use leveret_catalog::{Asker, Change, Command, Deletion, Effect, ManageExchange, ManageQueue, Name, Outcome};
use leveret_queue::{Condition, Reply};

use super::answer::{done, json};
use super::table::value_to_json;
use super::{Answer, Problem, Request, bindings, exchanges, queues};

pub async fn put_queue(request: Request) -> Answer {
    let ManagedQueue { claim, kind, durable, mut arguments, accept_discard } = request.body()?;
    let [vhost, name, owner] = names(claim);
    arguments.insert("x-queue-type".to_owned(), kind.into());
    let declaration = queues::Declaration { kind: None, durable, auto_delete: false, arguments };
    let command =
        Command::ManageQueue(ManageQueue { owner, queue: declaration.of(vhost.clone(), name.clone()) });
    if !accept_discard {
        check_nothing_is_discarded(&request, &vhost, &name, &command).await?;
    }
    let outcome = request.administer(command).await?;
    applied(
        outcome,
        request.broker.node.view().topology.queue(&vhost, &name).map(|queue| queue.differences()),
    )
}

pub async fn put_exchange(request: Request) -> Answer {
    let ManagedExchange { claim, kind, durable, internal, arguments } = request.body()?;
    let [vhost, name, owner] = names(claim);
    let declaration =
        exchanges::Declaration { kind: Some(kind), durable, auto_delete: false, internal, arguments };
    let exchange = declaration.of(vhost.clone(), name.clone());
    let outcome = request.administer(Command::ManageExchange(ManageExchange { owner, exchange })).await?;
    let view = request.broker.node.view();
    applied(outcome, view.topology.exchange(&vhost, &name).map(|exchange| exchange.differences()))
}

pub async fn release_queue(request: Request) -> Answer {
    let [vhost, name, owner] = names(request.body()?);
    run(&request, Command::ReleaseQueue { vhost, name, owner }).await
}

pub async fn release_exchange(request: Request) -> Answer {
    let [vhost, name, owner] = names(request.body()?);
    run(&request, Command::ReleaseExchange { vhost, name, owner }).await
}

pub async fn delete_queue(request: Request) -> Answer {
    let leveret_api::Deletion { claim, if_unused } = request.body()?;
    let [vhost, name, owner] = names(claim);
    if let Some(queue) = request.view.topology.queue(&vhost, &name) {
        let condition = if if_unused { queues::UNUSED } else { Condition::default() };
        queues::remove(&request, Asker::Broker, queue, Some(owner), condition).await?;
    }
    done()
}

pub async fn delete_exchange(request: Request) -> Answer {
    let leveret_api::Deletion { claim, if_unused } = request.body()?;
    let [vhost, name, owner] = names(claim);
    let deletion = Deletion { vhost, name, id: None, owner: Some(owner) };
    run(&request, Command::DeleteExchange { deletion, if_unused }).await
}

pub async fn bind(request: Request) -> Answer {
    run(&request, Command::Bind(bindings::from_api(request.body()?))).await
}

pub async fn unbind(request: Request) -> Answer {
    run(&request, Command::Unbind(bindings::from_api(request.body()?))).await
}

pub fn differences(differences: Vec<leveret_catalog::Difference>) -> Vec<Difference> {
    let convert = |difference: leveret_catalog::Difference| Difference {
        setting: difference.setting,
        managed: value_to_json(&difference.managed),
        declared: difference.declared.as_ref().map(value_to_json).unwrap_or_default(),
    };
    differences.into_iter().map(convert).collect()
}

/// Tries the command on a copy of the topology, and asks the queue what the settings would cost.
async fn check_nothing_is_discarded(
    request: &Request,
    vhost: &str,
    name: &str,
    command: &Command,
) -> Result<(), Problem> {
    let topology = &request.view.topology;
    let Some(queue) = topology.queue(vhost, name).filter(|queue| queue.exclusive.is_none()) else {
        return Ok(());
    };
    let mut changes = Vec::new();
    topology.catalog().clone().apply(&request.broker.node.complete(command.clone()), &mut changes)?;
    let settings = changes.into_iter().find_map(|change| match change {
        Change::QueueConfigured(edited) if edited.settings != queue.settings => Some(edited.settings.clone()),
        _ => None,
    });
    let Some(settings) = settings else { return Ok(()) };
    match queues::ask(request, queue, leveret_queue::Command::WouldDiscard(Box::new(settings))).await? {
        Reply::Count(count @ 1..) => {
            let reason =
                format!("these settings would discard {count} waiting messages of {}", queue.object());
            Err(Problem(Refusal { error: RefusalKind::WouldDiscard, reason, messages: Some(count) }))
        }
        _ => Ok(()),
    }
}

fn names(claim: Claim) -> [Name; 3] {
    [claim.vhost, claim.name, claim.owner].map(Name::from)
}

async fn run(request: &Request, command: Command) -> Answer {
    request.administer(command).await?;
    done()
}

fn applied(outcome: Outcome, found: Option<Vec<leveret_catalog::Difference>>) -> Answer {
    let outcome = match outcome.effect {
        Effect::Created => leveret_api::Outcome::Created,
        Effect::Adopted => leveret_api::Outcome::Adopted,
        Effect::Updated | Effect::Deleted => leveret_api::Outcome::Updated,
        Effect::Unchanged => leveret_api::Outcome::Unchanged,
    };
    json(&Applied { outcome, differences: differences(found.unwrap_or_default()) })
}
