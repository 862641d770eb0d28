//! Topology that belongs to an owner.

use leveret_api::{Applied, Claim, Difference, ManagedExchange, ManagedQueue};
use leveret_catalog::{Asker, Command, Deletion, Effect, ManageExchange, ManageQueue, Name, Outcome};
use leveret_queue::Condition;

use super::answer::{done, json};
use super::table::value_to_json;
use super::{Answer, Request, bindings, discards, exchanges, queues};

pub async fn put_queue(request: Request) -> Answer {
    let ManagedQueue { claim, kind, durable, mut arguments, accept_discard } = request.body()?;
    let [vhost, name, owner] = names(claim);
    arguments.insert("x-queue-type".to_owned(), kind.into());
    let declaration = queues::Declaration { kind: None, durable, auto_delete: false, arguments };
    let command =
        Command::ManageQueue(ManageQueue { owner, queue: declaration.of(vhost.clone(), name.clone()) });
    if !accept_discard {
        discards::forbid(&request, &command).await?;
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
    let topology = &request.view.topology;
    let delays = topology.exchange(&vhost, &name).and_then(|it| topology.queue(&vhost, &it.delay_queue()?));
    if let Some(queue) = delays.filter(|_| if_unused) {
        queues::check_unused(&request, queue).await?;
    }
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
