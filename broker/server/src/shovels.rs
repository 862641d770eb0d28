//! Runs the shovels that the catalog gives this node, and claims those whose node is gone.
//!
//! A node runs shovels only under its lease, and another claims them only once it has been fenced. So
//! each runs once, and stays where it is for as long as its node lives.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use leveret_catalog::{Asker, Command, SecretJson, ShovelKey, Topology};
use leveret_link::shovel::{Bookmark, Definition, End, Shovel};
use leveret_link::{Endpoint, Part, Report, Uri};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::amqp;
use crate::broker::Broker;

const INTERVAL: Duration = Duration::from_millis(200);
const CATALOG_PATIENCE: Duration = Duration::from_secs(1);
/// After a crash, a shovel repeats what it moved from a stream in about this time.
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Shovels {
    running: Mutex<BTreeMap<ShovelKey, Running>>,
    closing: CancellationToken,
}

struct Running {
    definition: SecretJson,
    report: Arc<Report>,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

/// The counts are since it started on this node.
#[derive(Serialize, Deserialize)]
pub struct Status {
    pub key: ShovelKey,
    pub state: String,
    pub reason: Option<String>,
    pub forwarded: u64,
    pub pending: u64,
    pub refused: u64,
}

impl Shovels {
    /// One that was edited has none until it runs as it is now defined.
    pub fn statuses(&self, topology: &Topology, only: Option<ShovelKey>) -> Vec<Status> {
        let status = |(key, Running { report, .. }): (&ShovelKey, &Running)| {
            let (part, reason) = report.trouble().unzip();
            let state = match part {
                Some(Part::Source | Part::Destination) => "reconnecting",
                Some(Part::Flow | Part::Messages) => "blocked",
                None if report.has_started.load(Relaxed) => "running",
                None => "starting",
            };
            let [forwarded, pending, refused] =
                [&report.forwarded, &report.pending, &report.refused].map(|count| count.load(Relaxed));
            Status { key: key.clone(), state: state.to_owned(), reason, forwarded, pending, refused }
        };
        let (all, bound) = (self.running.lock(), only.as_ref().map_or(Bound::Unbounded, Bound::Included));
        let chosen = all.range::<ShovelKey, _>((bound, bound));
        let is_current = |(key, running): &(&ShovelKey, &Running)| {
            !running.stop.is_cancelled()
                && topology.shovel(key).is_some_and(|it| it.definition == running.definition)
        };
        chosen.filter(is_current).map(status).collect()
    }

    /// Comes before the broker closes its connections, so that the shovels can settle what is under way.
    pub async fn close(&self) {
        self.closing.cancel();
        let running = std::mem::take(&mut *self.running.lock());
        futures::future::join_all(running.into_values().map(|running| running.task)).await;
    }
}

pub fn parse(SecretJson(text): &SecretJson) -> anyhow::Result<Definition> {
    Definition::parse(&serde_json::from_str(text)?)
}

pub async fn supervise(broker: Arc<Broker>) {
    while broker.shovels.closing.run_until_cancelled(sleep(INTERVAL)).await.is_some() {
        let view = broker.node.view();
        follow(&broker, &view.topology);
        let claims = claims(&broker, &view.topology);
        if !claims.is_empty() {
            let _ = timeout(CATALOG_PATIENCE, broker.node.request_all(claims)).await;
        }
    }
}

fn follow(broker: &Arc<Broker>, topology: &Topology) {
    let (me, may_run) = (Some(broker.node.id()), broker.node.may_route());
    let mut running = broker.shovels.running.lock();
    // One that is replaced ends before its successor starts.
    running.retain(|key, one| {
        let wanted = topology.shovel(key).filter(|shovel| may_run && shovel.node == me);
        if wanted.is_none_or(|shovel| shovel.definition != one.definition) {
            one.stop.cancel();
        }
        !(one.task.is_finished() && one.stop.is_cancelled())
    });
    for (key, shovel) in topology.shovels().filter(|(_, shovel)| may_run && shovel.node == me) {
        running.entry(key.clone()).or_insert_with(|| start(broker, key, shovel));
    }
}

/// Of the nodes that are left, the one with the highest hash takes a shovel, which spreads them.
fn claims(broker: &Broker, topology: &Topology) -> Vec<Command> {
    let me = broker.node.id();
    if topology.shovels().all(|(_, shovel)| shovel.node == Some(me)) || !broker.node.is_ready() {
        return Vec::new();
    }
    let mut members = broker.node.members();
    members.retain(|member| member.id == me || !member.fenced);
    let orphans =
        topology.shovels().filter(|(_, shovel)| members.iter().all(|one| Some(one.id) != shovel.node));
    let claim = |(key, shovel): (&ShovelKey, &leveret_catalog::Shovel)| {
        let heir = members.iter().filter(|member| member.reachable).max_by_key(|member| {
            let mut hasher = DefaultHasher::new();
            (key, &member.name).hash(&mut hasher);
            (member.voter && !member.retiring, hasher.finish())
        })?;
        (heir.id == me).then(|| Command::ClaimShovel { key: key.clone(), from: shovel.node, to: me })
    };
    orphans.filter_map(claim).collect()
}

fn start(broker: &Arc<Broker>, key: &ShovelKey, shovel: &leveret_catalog::Shovel) -> Running {
    let (definition, bookmark) = (&shovel.definition, shovel.bookmark);
    let name = format!("shovel {:?} in vhost {:?}", key.1, key.0);
    let (report, stop) = (Arc::new(Report::new(name.clone())), broker.shovels.closing.child_token());
    let work = {
        let (broker, key, text, report, stop) =
            (broker.clone(), key.clone(), definition.clone(), report.clone(), stop.clone());
        async move {
            // Only a definition from a later release can fail here.
            let Definition { source_uris, destination_uris, route } = match parse(&text) {
                Ok(definition) => definition,
                Err(error) => return tracing::error!("{name} cannot start: {error:#}"),
            };
            let endpoint = |uri: Uri| match uri.is_local() {
                true => amqp::local_endpoint(broker.clone(), uri.vhost.into()),
                false => Endpoint::Remote(Box::new(uri)),
            };
            let [sources, destinations] =
                [source_uris, destination_uris].map(|uris| uris.into_iter().map(endpoint).collect());
            tracing::info!("{name} starts");
            // One with an end counts afresh, and so must read afresh.
            *report.bookmark.lock() = bookmark
                .filter(|_| route.end == End::Never)
                .map(|(offset, checksum)| Bookmark { offset, checksum });
            let is_done = tokio::select! {
                is_done = Shovel::new(&name, sources, destinations, route, report.clone()).run(stop.clone()) => is_done,
                never = keep_saving_bookmark(&broker, &key, &text, &report) => match never {},
            };
            save_bookmark(&broker, &key, &text, &report).await;
            if is_done {
                tracing::info!("{name} has moved all that it was to move");
                stop.run_until_cancelled(remove(&broker, key, &text)).await;
                stop.cancel();
            }
        }
    };
    Running { definition: definition.clone(), report, stop, task: tokio::spawn(work) }
}

async fn keep_saving_bookmark(
    broker: &Broker,
    key: &ShovelKey,
    definition: &SecretJson,
    report: &Report,
) -> Infallible {
    loop {
        sleep(BOOKMARK_INTERVAL).await;
        save_bookmark(broker, key, definition, report).await;
    }
}

/// If it fails, the catalog keeps an earlier one, from which messages are repeated.
async fn save_bookmark(broker: &Broker, key: &ShovelKey, definition: &SecretJson, report: &Report) {
    let bookmark = report.bookmark.lock().map(|Bookmark { offset, checksum }| (offset, checksum));
    if broker.node.view().topology.shovel(key).is_some_and(|shovel| shovel.bookmark != bookmark) {
        let command = Command::MarkShovel { key: key.clone(), definition: definition.clone(), bookmark };
        let _ = timeout(CATALOG_PATIENCE, broker.node.request(Asker::Broker, command)).await;
    }
}

async fn remove(broker: &Broker, key: ShovelKey, definition: &SecretJson) {
    while broker.node.view().topology.shovel(&key).is_some_and(|shovel| shovel.definition == *definition) {
        let command = Command::SetShovel { key: key.clone(), definition: None };
        if broker.node.request(Asker::Broker, command).await.is_err() {
            sleep(INTERVAL).await;
        }
    }
}
