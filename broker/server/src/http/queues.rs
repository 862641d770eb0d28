//! Listing, declaring, purging and deleting queues.

use std::sync::Arc;
use std::time::Duration;

use leveret_api::{Arguments, RefusalKind};
use leveret_catalog::{Access, Asker, Command, DeclareQueue, Deletion, Name, Queue, QueueKind};
use leveret_cluster::{Error, QueueHandle};
use leveret_queue::{Condition, Counts, Refusal, Reply};
use serde::Deserialize;
use tokio::time::timeout;

use super::answer::{done, stored};
use super::listing::{self, Row};
use super::queue_row::{QueueRow, Setting};
use super::{Answer, Problem, Request, connections, table};

/// How long a queue may take to answer, through an election if need be.
pub const PATIENCE: Duration = Duration::from_secs(8);
/// The same for a look at its counts.
const GLANCE: Duration = Duration::from_secs(2);

/// The body of a PUT, and an entry of a definitions file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Declaration {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub durable: bool,
    pub auto_delete: bool,
    #[serde(deserialize_with = "table::lenient")]
    pub arguments: Arguments,
}

impl Declaration {
    pub fn of(mut self, vhost: Name, name: Name) -> DeclareQueue {
        // rabbit-hole writes the empty text for none.
        if let Some(kind) = self.kind.filter(|kind| !kind.is_empty()) {
            self.arguments.entry("x-queue-type").or_insert(kind.into());
        }
        let declare = DeclareQueue::durable(vhost, name, table::from_json(&self.arguments));
        DeclareQueue { durable: self.durable, auto_delete: self.auto_delete, ..declare }
    }
}

/// What else the body of a PUT can ask for.
#[derive(Deserialize)]
struct Wishes {
    exclusive: Option<bool>,
    node: Option<String>,
}

impl Wishes {
    fn check(self, request: &Request) -> Result<(), Problem> {
        if self.exclusive == Some(true) {
            return Err(Problem::bad_request("an exclusive queue needs a connection: declare it over AMQP"));
        }
        let is_member = |name: &str| request.broker.node.members().iter().any(|member| member.name == name);
        match self.node.filter(|name| !name.is_empty() && !is_member(name)) {
            Some(name) => Err(Problem::bad_request(format!("the cluster has no node '{name}'"))),
            None => Ok(()),
        }
    }
}

pub async fn list(request: Request) -> Answer {
    let (view, setting) = (&*request.view, Setting::of(&request.broker));
    let rows: Vec<_> = {
        let rates = request.broker.management.queues();
        let queues = request.vhosts().flat_map(|vhost| view.topology.queues_in(vhost));
        queues.map(|queue| setting.row(view, &rates, queue)).collect()
    };
    let erased = listing::erased(&rows);
    let selection = listing::select(&request, &erased)?;
    if request.flag("use_regex")? {
        selection.indices.iter().try_for_each(|&index| check_known(&request, &rows[index]))?;
    }
    selection.answer(&request, &erased).await
}

pub async fn show(request: Request) -> Answer {
    let queue = find(&request, Asker::Broker)?;
    let handle = handle(&request, queue);
    let glance = timeout(GLANCE, handle.ask(leveret_queue::Command::Inspect { is_use: false }));
    let (counts, consumers) = tokio::join!(glance, connections::consumers_of(&request, queue));
    let setting = Setting::of(&request.broker);
    let mut row = setting.row(&request.view, &request.broker.management.queues(), queue);
    match (counts, &mut row.status) {
        (Ok(Reply::Gone), _) => return Err(queue.object().not_found().into()),
        (Ok(Reply::Counts(counts)), Some(status)) => status.counts = counts,
        // A queue that has only just been made answers before its status has spread.
        (Ok(Reply::Counts(_)), unknown) => *unknown = timeout(GLANCE, first_status(handle)).await.ok(),
        _ => {}
    }
    check_known(&request, &row)?;
    let mut object = row.render();
    object["consumer_details"] = consumers.into();
    listing::one(&request, object)
}

pub async fn put(request: Request) -> Answer {
    request.body::<Wishes>()?.check(&request)?;
    let declare = request.body::<Declaration>()?.of(request.path("vhost"), request.path("queue"));
    stored(request.change(Command::DeclareQueue(declare)).await?)
}

pub async fn delete(request: Request) -> Answer {
    let queue = find(&request, Asker::Broker)?;
    let (no_consumers, no_ready) = (request.flag("if-unused")?, request.flag("if-empty")?);
    let condition = Condition { no_consumers, no_ready, no_pending: false };
    remove(&request, request.asker(), queue, None, condition).await.map_err(Problem::without_conflict)?;
    done()
}

pub async fn purge(request: Request) -> Answer {
    ask(&request, find_to_drain(&request)?, leveret_queue::Command::Purge).await?;
    done()
}

/// No consumer, and no message in any state.
pub const UNUSED: Condition = Condition { no_consumers: true, no_ready: true, no_pending: true };

pub async fn check_unused(request: &Request, queue: &Queue) -> Result<(), Problem> {
    match ask(request, queue, leveret_queue::Command::Inspect { is_use: false }).await? {
        Reply::Counts(counts) if counts != Counts::default() => Err(in_use(queue, "in use", counts)),
        _ => Ok(()),
    }
}

pub async fn remove(
    request: &Request,
    asker: Asker<'_>,
    queue: &Queue,
    owner: Option<Name>,
    condition: Condition,
) -> Result<(), Problem> {
    let deletion =
        Deletion { vhost: queue.vhost.clone(), name: queue.name.clone(), id: Some(queue.id), owner };
    match request.broker.node.delete_queue(asker, deletion, condition).await {
        Err(Error::Queue(Refusal::InUse(counts))) => Err(in_use(queue, "in use", counts)),
        Err(Error::Queue(Refusal::NotEmpty(counts))) => Err(in_use(queue, "not empty", counts)),
        result => Ok(result.map(drop)?),
    }
}

fn in_use(queue: &Queue, state: &str, counts: Counts) -> Problem {
    let Counts { consumers, ready, unacked, .. } = counts;
    let (object, waiting) = (queue.object(), counts.delayed + counts.dead_letters);
    let reason = format!(
        "{object} {state}: consumers {consumers}, ready {ready}, unacked {unacked}, delayed or dead letters {waiting}"
    );
    Problem::new(RefusalKind::InUse, reason)
}

/// The queue in the path, if the caller may see its messages.
pub fn find_to_read(request: &Request) -> Result<&Arc<Queue>, Problem> {
    let queue = find(request, request.asker())?;
    request.view.topology.permit(&request.user.name, Access::Read, queue.object())?;
    Ok(queue)
}

/// The queue in the path, if the caller may take messages out of it.
pub fn find_to_drain(request: &Request) -> Result<&Arc<Queue>, Problem> {
    let queue = find_to_read(request)?;
    if queue.kind == QueueKind::Stream {
        return Err(Problem::bad_request(format!(
            "{} is a stream, which only consumers read",
            queue.object()
        )));
    }
    Ok(queue)
}

pub fn handle<'a>(request: &'a Request, queue: &Queue) -> &'a QueueHandle {
    request.view.queue(queue.id).expect("each queue of a view has a handle")
}

pub async fn ask(
    request: &Request,
    queue: &Queue,
    command: leveret_queue::Command,
) -> Result<Reply, Problem> {
    check_reply(queue, timeout(PATIENCE, handle(request, queue).ask(command)).await.ok())
}

pub fn check_reply(queue: &Queue, reply: Option<Reply>) -> Result<Reply, Problem> {
    match reply {
        Some(Reply::Gone) => Err(queue.object().not_found().into()),
        None | Some(Reply::Unavailable) => Err(out_of_reach(queue)),
        Some(reply) => Ok(reply),
    }
}

fn find<'a>(request: &'a Request, asker: Asker<'_>) -> Result<&'a Arc<Queue>, Problem> {
    let found = request.view.topology.find_queue(asker, &request.path("vhost"), &request.path("queue"));
    found.map_err(|refusal| Problem::from(refusal).without_conflict())
}

/// KEDA reads a missing count as zero, and would stop the workers of a queue that is only out of reach.
fn check_known(request: &Request, row: &QueueRow<'_>) -> Result<(), Problem> {
    if row.status.is_some() || request.flag("allow_unknown")? || request.flag("disable_stats")? {
        return Ok(());
    }
    Err(out_of_reach(row.queue))
}

fn out_of_reach(queue: &Queue) -> Problem {
    Problem::unavailable(format!(
        "{} does not answer: its node, or most of its nodes, are down",
        queue.object()
    ))
}

async fn first_status(handle: &QueueHandle) -> leveret_cluster::QueueStatus {
    loop {
        match handle.status() {
            Some(status) => return status,
            None => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}
