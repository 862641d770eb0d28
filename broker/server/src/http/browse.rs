//! Looking at waiting messages without taking them, deleting chosen ones, and redriving dead letters.

use leveret_catalog::{Access, Object, Queue};
use leveret_queue::{Command, Glimpse, MAX_BROWSED, Page, Reply, Ticket, died_in};
use serde::Deserialize;
use serde_json::json;

use super::answer::json;
use super::messages::{self, Encoding};
use super::{Answer, Problem, Request, queues, table};

const DEFAULT_LIMIT: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    tickets: Option<Vec<String>>,
    #[serde(default)]
    all: bool,
}

pub async fn list(request: Request) -> Answer {
    let queue = queues::find_to_read(&request)?;
    let from =
        request.query("from").map_or(Ok(Ticket::default()), str::parse).map_err(Problem::bad_request)?;
    let limit = request.number("limit", MAX_BROWSED)?.unwrap_or(DEFAULT_LIMIT);
    let truncate = request.number("truncate", u32::MAX as usize)?.map(|bytes| bytes as u64);
    let Page { messages, next } = page(&request, queue, from, limit).await?;
    let render = |Glimpse { ticket, batch, arrived, attempts }: &Glimpse| {
        let mut object = messages::describe(&batch.get(0), Encoding::String, truncate);
        object["ticket"] = ticket.to_string().into();
        object["arrived"] = arrived.0.into();
        object["due"] = ticket.due().map(|due| due.0).into();
        object["attempts"] = (*attempts).into();
        object["died_in"] = died_in(&batch.get(0)).map(table::text).into();
        object
    };
    let mut answer = json!({"next": next.map(|ticket| ticket.to_string())});
    answer["messages"] = messages.iter().map(render).collect();
    json(&answer)
}

pub async fn delete(request: Request) -> Answer {
    let queue = queues::find_to_drain(&request)?;
    let command = tickets(&request)?.map_or(Command::Purge, Command::Remove);
    json(&json!({"count": count(&request, queue, command).await?}))
}

/// Each step is whole by itself, so one that is cut short loses nothing and can be run again.
pub async fn redrive(request: Request) -> Answer {
    let queue = queues::find_to_drain(&request)?;
    // Sending to a queue by name is what the default exchange does.
    request.view.topology.permit(&request.user.name, Access::Write, Object::exchange(&queue.vhost, ""))?;
    let judge = |glimpse: &Glimpse| (glimpse.ticket, has_home(&request, queue, glimpse));
    let (mut moved, mut left) = (0, 0);
    let mut step = async |judged: Vec<(Ticket, bool)>| {
        let homed: Vec<_> =
            judged.iter().filter_map(|&(ticket, has_home)| has_home.then_some(ticket)).collect();
        left += judged.len() - homed.len();
        moved += count(&request, queue, Command::Redrive(homed)).await?;
        Ok::<_, Problem>(())
    };
    if let Some(tickets) = tickets(&request)? {
        let mut judged = Vec::new();
        for ticket in tickets {
            let found = page(&request, queue, ticket, 1).await?.messages;
            judged.extend(found.iter().filter(|glimpse| glimpse.ticket == ticket).map(judge));
        }
        step(judged).await?;
    } else {
        // Messages that fail again come back here, and must not go round for ever.
        let mut unseen = count(&request, queue, Command::Inspect { is_use: false }).await? as usize;
        let mut from = Some(Ticket::default());
        while let Some(start) = from.filter(|_| unseen > 0) {
            let Page { messages, next } = page(&request, queue, start, unseen.min(MAX_BROWSED)).await?;
            (from, unseen) = (next, unseen - messages.len());
            step(messages.iter().map(judge).collect()).await?;
        }
    }
    json(&json!({"count": moved, "left": left}))
}

fn has_home(request: &Request, queue: &Queue, glimpse: &Glimpse) -> bool {
    let name = died_in(&glimpse.batch.get(0)).and_then(|name| str::from_utf8(name).ok());
    name.is_some_and(|name| request.view.topology.queue(&queue.vhost, name).is_some())
}

/// `None` stands for all.
fn tickets(request: &Request) -> Result<Option<Vec<Ticket>>, Problem> {
    match request.body()? {
        Choice { tickets: None, all: true } => Ok(None),
        Choice { tickets: Some(tickets), all: false } if tickets.len() <= MAX_BROWSED => tickets
            .iter()
            .map(|text| text.parse())
            .collect::<Result<_, _>>()
            .map(Some)
            .map_err(Problem::bad_request),
        _ => Err(Problem::bad_request(format!(
            "give either \"tickets\", {MAX_BROWSED} at most, or \"all\": true"
        ))),
    }
}

pub async fn page(request: &Request, queue: &Queue, from: Ticket, limit: usize) -> Result<Page, Problem> {
    match queues::ask(request, queue, Command::Browse { from, limit: limit as u32 }).await? {
        Reply::Page(page) => Ok(*page),
        other => Err(unexpected(queue, &other)),
    }
}

/// How many messages the command took, or found waiting.
async fn count(request: &Request, queue: &Queue, command: Command) -> Result<u64, Problem> {
    match queues::ask(request, queue, command).await? {
        Reply::Count(count) => Ok(count),
        Reply::Counts(counts) => Ok(counts.ready + counts.delayed),
        other => Err(unexpected(queue, &other)),
    }
}

fn unexpected(queue: &Queue, reply: &Reply) -> Problem {
    Problem::unavailable(format!("{} answered {reply:?}; try again", queue.object()))
}
