//! A node's life as a member: it catches up, serves, and at last retires or is replaced.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use leveret_catalog::{Cause, Refusal};
use leveret_queue::NodeId;
use tokio::time::{Instant, sleep, timeout};

use super::requests::in_time;
use super::{Node, REGISTRY};
use crate::Error;
use crate::error::Failure;
use crate::group::{self, Charter};
use crate::registry::{Departure, RegistryOp, Stage};

const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);
/// How long a queue may show no leader before a new node stops waiting to be filled with it.
const LEADERLESS_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Member {
    pub id: NodeId,
    pub name: String,
    pub zone: Option<String>,
    pub address: String,
    pub reachable: bool,
    pub voter: bool,
    pub retiring: bool,
    /// Its lease has run out, and the others no longer wait for it.
    pub fenced: bool,
}

impl Node {
    pub(super) async fn take_part(self) {
        let estate = match self.estate() {
            Ok(estate) => estate,
            Err(failure) => return self.fail(failure),
        };
        if self.cluster().is_some() {
            // The replica from its former life is erased, so it must not be the last one.
            let may_start = || estate.owners.is_empty() || self.is_addressed.load(Relaxed);
            self.patiently("for a majority to take this node in anew", self.join(&estate, may_start)).await;
            let seed = self.directory.lock().seed(REGISTRY);
            group::spawn(&self, REGISTRY, self.registry.clone(), Charter::default(), seed);
        } else {
            self.enter().await;
        }
        let joining = self.join(&estate, || self.stage().is_some());
        self.patiently("to be taken in: is a node of the same name still running?", joining).await;
        let started = self.submit(RegistryOp::Started(self.id, self.applicant()));
        if self.patiently("for a majority of the cluster's nodes", started).await.is_err() {
            return;
        }
        self.start_queues();
        self.clear_up_parked();
        self.drop_transient_exchanges().await;
        let renewing = self.spawn(self.clone().keep_lease());
        self.spawn(self.clone().steward());
        self.spawn(self.clone().become_ready());
        self.until(|| {
            self.stage() == Some(Stage::Leaving) || self.has_departed() || self.is_leaving_off.load(Relaxed)
        })
        .await;
        renewing.abort();
        self.lease.give_up();
        let _ = self.submit(RegistryOp::Fence { node: self.id, renewals: None }).await;
    }

    /// They last as long as the cluster runs, which only a lone node can tell.
    async fn drop_transient_exchanges(&self) {
        if self.directory.lock().registry.members.len() == 1 {
            let view = self.view();
            let transient = view.topology.exchanges().filter(|exchange| !exchange.durable);
            let _ = self.request_all(transient.map(|exchange| exchange.deletion(false)).collect()).await;
        }
    }

    /// Says now and then what the node is waiting for.
    pub(super) async fn patiently<T>(&self, what: &str, wait: impl Future<Output = T>) -> T {
        let mut wait = std::pin::pin!(wait);
        loop {
            match timeout(COMPLAINT_INTERVAL, &mut wait).await {
                Ok(value) => return value,
                Err(_) if self.has_departed() => {}
                Err(_) => tracing::warn!("waiting {what}"),
            }
        }
    }

    pub(super) fn stage(&self) -> Option<Stage> {
        self.directory.lock().registry.members.get(&self.id).map(|member| member.stage)
    }

    async fn become_ready(self) {
        let is_formed = || self.directory.lock().registry.founding_size == 0;
        let is_admitted = || is_formed() && self.stage() >= Some(Stage::Active) && self.may_route();
        self.patiently("for all founding nodes to vote", self.until(is_admitted)).await;
        let (view, since) = (self.view(), Instant::now());
        for queue in view.topology.queues().filter(|queue| queue.members.contains(&self.id)) {
            let is_founder = self.directory.lock().registry.charter_of(queue).is_founder(self.id);
            let is_filled = || match self.view().queue(queue.id).map(|handle| handle.status()) {
                Some(Some(status)) => {
                    status.replicas.iter().any(|replica| replica.node == self.id && replica.voter)
                }
                Some(None) => since.elapsed() > LEADERLESS_PATIENCE,
                None => true,
            };
            // A founder needs no filling, but a queue that is here alone must have recovered.
            let is_awaited = !is_founder || queue.members.len() == 1;
            let is_wanted = || {
                let view = self.view();
                view.topology.queue_by_id(queue.id).is_some_and(|queue| queue.members.contains(&self.id))
            };
            while is_awaited && !is_filled() && is_wanted() {
                sleep((since.elapsed() / 16).clamp(Duration::from_millis(1), Duration::from_millis(20)))
                    .await;
            }
        }
        self.has_been_ready.store(true, Release);
        self.changed.notify_waiters();
    }

    /// Not so in a minority, where the node can confirm nothing.
    pub fn is_ready(&self) -> bool {
        self.has_been_ready.load(Acquire) && self.may_route() && !self.is_stopping()
    }

    pub async fn ready(&self) {
        self.until(|| self.is_ready()).await;
    }

    /// In order of name.
    pub fn members(&self) -> Vec<Member> {
        let members = self.directory.lock().registry.members.clone();
        let member = |(id, standing): (NodeId, crate::registry::Standing)| Member {
            id,
            name: standing.profile.name,
            zone: standing.profile.zone,
            address: standing.profile.address,
            reachable: self.down_since(id).is_none(),
            voter: matches!(standing.stage, Stage::Active | Stage::Retiring),
            retiring: standing.stage >= Stage::Retiring,
            fenced: standing.is_fenced,
        };
        let mut members: Vec<_> = members.into_iter().map(member).collect();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        members
    }

    /// The queues that still have a replica on the node.
    pub fn holdings(&self, node: NodeId) -> usize {
        self.directory.lock().registry.holdings(node)
    }

    /// Starts to move all that the node holds to others. It leaves [`Self::members`] when that is done.
    pub async fn retire(&self, name: &str) -> Result<(), Error> {
        let node = self.directory.lock().registry.named(name);
        let node = node.ok_or_else(|| Refusal::new(Cause::NotFound, format!("no node '{name}'")))?;
        in_time(self.submit(RegistryOp::Advance(node, Stage::Retiring))).await.map(drop)
    }

    pub(crate) fn departure_of(&self, node: NodeId) -> Option<Departure> {
        self.directory.lock().registry.departed.get(&node).copied()
    }

    pub(super) fn has_departed(&self) -> bool {
        self.identity.lock().card.departure.is_some()
    }

    /// Until the node has handed on all that it held. It serves no more, and its next start is a new node's.
    pub async fn retired(&self) {
        self.until(|| {
            self.stage() == Some(Stage::Leaving)
                || self.identity.lock().card.departure == Some(Departure::Retired)
        })
        .await;
    }

    pub(super) fn depart(&self, departure: Departure) {
        let mut identity = self.identity.lock();
        if identity.card.departure.replace(departure).is_some() {
            return;
        }
        let (node, saved) = (self.clone(), identity.save());
        drop(identity);
        self.changed.notify_waiters();
        self.spawn(async move {
            node.synced(saved).await;
            let has_served = node.directory.lock().is_started;
            match departure {
                Departure::Retired if has_served => {
                    tracing::info!("this node is retired, and may be stopped")
                }
                Departure::Retired => node.fail(Failure::Retired),
                Departure::Replaced => node.fail(Failure::Replaced),
            }
        });
    }
}
