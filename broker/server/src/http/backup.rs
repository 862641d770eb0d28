//! All of a queue's messages, out and in again as they are stored, for `leveretctl backup` and `restore`.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use leveret_amqp::{DELAY_HEADER, FieldTable, Properties, TableRef, requested_delay};
use leveret_api::RefusalKind;
use leveret_catalog::{Object, Queue, QueueKind};
use leveret_queue::{Command, Counts, Glimpse, MAX_BROWSED, Message, Reply, Ticket, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answer::{done, json};
use super::{Answer, Problem, Request, browse, queues};
use crate::deposit::{Deposit, Failure};

const QUEUES_AT_ONCE: usize = 64;

/// Archives hold lists of these, so a change needs a new version there.
#[derive(Serialize, Deserialize)]
struct Record {
    exchange: Bytes,
    routing_key: Bytes,
    properties: Bytes,
    body: Bytes,
    ttl_ms: Option<u64>,
    dead_lettered: bool,
    blind_copies: Bytes,
    due: Option<u64>,
}

/// Those that hold delayed messages come first, since what they release goes on to the others.
pub async fn list(request: Request) -> Answer {
    let mut all: Vec<_> =
        request.view.topology.queues().filter(|queue| queue.exclusive.is_none()).cloned().collect();
    all.sort_by_key(|queue| queue.delays_for().is_none());
    let request = &request;
    let rows = stream::iter(all).map(|queue| async move {
        match queues::ask(request, &queue, Command::Inspect { is_use: false }).await {
            Ok(Reply::Counts(counts)) => Ok(Some(json!({
                "vhost": queue.vhost,
                "name": queue.name,
                "messages": held(&queue, counts),
            }))),
            Err(Problem(refusal)) if refusal.error != RefusalKind::NotFound => Err(Problem(refusal)),
            _ => Ok(None),
        }
    });
    let rows: Vec<Option<Value>> = rows.buffered(QUEUES_AT_ONCE).try_collect().await?;
    json(&Vec::from_iter(rows.into_iter().flatten()))
}

/// What a stream's readers have not acked is among what it retains.
fn held(queue: &Queue, Counts { ready, unacked, delayed, dead_letters, .. }: Counts) -> u64 {
    if queue.kind == QueueKind::Stream { ready } else { ready + unacked + delayed + dead_letters }
}

/// Messages come in the order of arrival. So taking no more than the queue held at first gets all the old ones,
/// and ends under any traffic.
pub async fn read(request: Request) -> Answer {
    let queue = find(&request)?;
    let (from, left) = match request.query("cursor") {
        Some(cursor) => {
            parse_cursor(cursor).ok_or_else(|| Problem::bad_request("the cursor is no answer's next"))?
        }
        None => match queues::ask(&request, queue, Command::Inspect { is_use: false }).await? {
            Reply::Counts(counts) => (0, held(queue, counts)),
            _ => return Err(Problem::unavailable(format!("{} gave no counts; try again", queue.object()))),
        },
    };
    let limit = left.min(MAX_BROWSED as u64) as usize;
    let page = browse::page(&request, queue, Ticket::in_inventory(from), limit).await?;
    let records = Vec::from_iter(page.messages.iter().map(|glimpse| record(queue, glimpse)));
    let left = left - records.len() as u64;
    json(&json!({
        "count": records.len(),
        "messages": BASE64_STANDARD.encode(postcard::to_stdvec(&records).expect("records are plain data")),
        "next": page.next.filter(|_| left > 0).map(|ticket| format!("{}:{left}", ticket.number())),
    }))
}

fn parse_cursor(cursor: &str) -> Option<(u64, u64)> {
    let (from, left) = cursor.split_once(':')?;
    from.parse().ok().zip(left.parse().ok())
}

fn record(queue: &Queue, Glimpse { batch, arrived, .. }: &Glimpse) -> Record {
    let (message, share) = (batch.get(0), |part| batch.bytes().slice_ref(part));
    let delay = || Properties::parse(message.properties).ok()?.headers.and_then(requested_delay);
    Record {
        exchange: share(message.exchange),
        routing_key: share(message.routing_key),
        properties: share(message.properties),
        body: share(message.body),
        ttl_ms: message.ttl.map(|ttl| ttl.as_millis() as u64),
        dead_lettered: message.dead_lettered,
        blind_copies: share(message.blind_copies),
        due: queue.delays_for().map(|_| arrived.after(delay().unwrap_or_default()).0),
    }
}

pub async fn write(request: Request) -> Answer {
    let queue = find(&request)?;
    let damaged = || Problem::bad_request("the body is not what a backup gave");
    let records: Vec<Record> = postcard::from_bytes(&request.body).map_err(|_| damaged())?;
    let (mut deposit, now) = (Deposit::default(), request.broker.node.now());
    for record in &records {
        let properties = Properties::parse(&record.properties).map_err(|_| damaged())?;
        let is_addressable = record.exchange.len().max(record.routing_key.len()) <= u8::MAX.into();
        TableRef::parse(&record.blind_copies).ok().filter(|_| is_addressable).ok_or_else(damaged)?;
        let hastened =
            record.due.filter(|_| queue.delays_for().is_some()).map(|due| due_at(properties, due, now));
        deposit.push(&Message {
            exchange: &record.exchange,
            routing_key: &record.routing_key,
            properties: hastened.as_deref().unwrap_or(&record.properties),
            body: &record.body,
            persistent: properties.is_persistent(),
            priority: properties.priority.unwrap_or(0),
            ttl: record.ttl_ms.map(Duration::from_millis),
            dead_lettered: record.dead_lettered,
            blind_copies: &record.blind_copies,
        });
    }
    if let Some(reason) = request.broker.alarms.blocked() {
        return Err(Problem::unavailable(format!("publishers are blocked: {reason}")));
    }
    let handle = queues::handle(&request, queue);
    match tokio::time::timeout(queues::PATIENCE * 6, deposit.make(&request.broker, handle)).await {
        Ok(Ok(())) => done(),
        Ok(Err(Failure::Full)) => Err(Problem::new(
            RefusalKind::WouldDiscard,
            format!("{} did not take all: it is full", queue.object()),
        )),
        _ => Err(Problem::unavailable(format!("{} did not take all: it is out of reach", queue.object()))),
    }
}

/// The properties, with what is left of the delay.
fn due_at(properties: Properties, due: u64, Timestamp(now): Timestamp) -> Vec<u8> {
    let mut headers = FieldTable::from(properties.headers.unwrap_or_default());
    headers.insert(DELAY_HEADER, due.saturating_sub(now).clamp(1, i64::MAX as u64) as i64);
    let headers = headers.to_bytes();
    Properties { headers: TableRef::parse(&headers).ok(), ..properties }.to_bytes()
}

/// An administrator needs no permission in the vhost for this, just as for its definitions.
fn find(request: &Request) -> Result<&Queue, Problem> {
    let (vhost, name) = (request.path("vhost"), request.path("queue"));
    let found = request.view.topology.queue(&vhost, &name).filter(|queue| queue.exclusive.is_none());
    Ok(found.ok_or_else(|| Object::queue(&vhost, &name).not_found())?)
}
