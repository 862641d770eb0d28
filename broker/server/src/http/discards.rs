//! Refuses a change of settings that would cost waiting messages.

use futures::future::try_join_all;
use leveret_api::{Refusal, RefusalKind};
use leveret_catalog::{Change, Command};
use leveret_queue::Reply;

use super::{Problem, Request, queues};

/// Tries the command on a copy of the topology, and asks each queue that it edits what that would cost.
pub async fn forbid(request: &Request, command: &Command) -> Result<(), Problem> {
    let (topology, mut changes) = (&request.view.topology, Vec::new());
    topology.clone().apply(command, &mut changes)?;
    let asked = changes.iter().filter_map(|change| {
        let Change::QueueConfigured(edited) = change else { return None };
        let queue = topology.queue_by_id(edited.id).filter(|queue| queue.settings != edited.settings)?;
        let question = leveret_queue::Command::WouldDiscard(Box::new(edited.settings.clone()));
        Some(async move {
            match queues::ask(request, queue, question).await {
                Err(problem) if problem.0.error == RefusalKind::NotFound => Ok((queue, Reply::Gone)),
                asked => asked.map(|reply| (queue, reply)),
            }
        })
    });
    let costs: Vec<_> = (try_join_all(asked.collect::<Vec<_>>()).await?.into_iter())
        .filter_map(
            |(queue, reply)| if let Reply::Count(count @ 1..) = reply { Some((queue, count)) } else { None },
        )
        .collect();
    let Some((first, _)) = costs.first() else { return Ok(()) };
    let count = costs.iter().map(|(_, count)| count).sum();
    let others = if costs.len() > 1 { format!(" and {} more", costs.len() - 1) } else { String::new() };
    let reason =
        format!("these settings would discard {count} waiting messages of {}{others}", first.object());
    Err(Problem(Refusal { error: RefusalKind::WouldDiscard, reason, messages: Some(count) }))
}
