//! How a node that is no member becomes one: it founds a cluster, or finds one and is taken in.

use std::time::Duration;

use leveret_queue::NodeId;
use tokio::time::timeout;

use super::{Node, REGISTRY};
use crate::consensus::Journal;
use crate::error::Failure;
use crate::estate::Estate;
use crate::group::{self, Charter, Seed};
use crate::image::{self, Order};
use crate::link::Message;
use crate::machine::{Machine, State};
use crate::registry::{Applicant, ClusterId, Profile, Registry, RegistryOp};
use crate::seat::Seat;

const JOIN_INTERVAL: Duration = Duration::from_millis(100);

enum Entrance {
    Found { size: usize },
    Join(ClusterId),
}

impl Node {
    pub(super) async fn enter(&self) {
        let mut entrance = None;
        let waiting = self.until(|| {
            entrance = self.entrance();
            entrance.is_some()
        });
        self.patiently(
            "for a peer that has the cluster, or for all peers to found one; the list must include this node",
            waiting,
        )
        .await;
        let (cluster, charter, seed) = match entrance.expect("it was waited for") {
            Entrance::Join(cluster) => (cluster, Charter::default(), Seed::Empty),
            Entrance::Found { size } => {
                let registry = Registry::found(self.id, self.applicant(), size);
                let charter = Charter { founders: vec![Seat::new(self.id, 0)], ..registry.charter() };
                let state = State { machine: Machine::Registry(Box::new(registry)), ..State::default() };
                (ClusterId(self.draw()), charter, Seed::Founding(Box::new(state)))
            }
        };
        let is_founder = !charter.founders.is_empty();
        group::spawn(self, REGISTRY, self.registry.clone(), charter, seed);
        // The registry goes to the log first, so that a crash cannot leave a founder without it.
        self.until(|| !is_founder || self.stage().is_some()).await;
        let saved = self.identity.lock().belong_to(cluster);
        self.synced(saved).await;
        self.identity.lock().is_settled = true;
        self.close_links();
        tracing::info!(%cluster, node = %self.id, "{}", if is_founder { "founded a cluster" } else { "joining a cluster" });
    }

    fn entrance(&self) -> Option<Entrance> {
        let (book, links) = (self.address_book.lock(), self.links.all());
        let listed: Vec<_> = book.nodes().collect();
        if !listed.is_empty() && !listed.contains(&Some(self.id)) {
            return None;
        }
        if let Some(cluster) = links.iter().find_map(|link| link.peer.cluster) {
            return Some(Entrance::Join(cluster));
        }
        let is_empty_peer = |node: &Option<NodeId>| {
            links.iter().any(|link| Some(link.peer.node) == *node)
                && listed.iter().filter(|other| *other == node).count() == 1
        };
        let is_first = listed.first().is_none_or(|first| *first == Some(self.id));
        let is_new = self.identity.lock().card.formerly.is_empty();
        let may_found =
            is_new && book.cluster.is_none() && is_first && listed.iter().skip(1).all(is_empty_peer);
        may_found.then_some(Entrance::Found { size: listed.len().max(1) })
    }

    /// Empty unless the node has a new id, under which it has not been taken in yet.
    pub(super) fn estate(&self) -> Result<Estate, Failure> {
        let identity = self.identity.lock();
        let (owners, doubted) = (identity.card.formerly.clone(), identity.card.doubted.clone());
        drop(identity);
        let parked = &self.directory.lock().parked;
        let snapshot = parked.get(&REGISTRY).and_then(|found| found.snapshot.as_ref());
        let is_member = |order: Order<Journal>| matches!(order, Order::Raft(it) if it.seat.node() == self.id && it.last > 0);
        if owners.is_empty() || snapshot.map(|bytes| image::order(bytes)).transpose()?.is_some_and(is_member)
        {
            return Ok(Estate::default());
        }
        Ok(Estate::of(owners, parked.values())?.doubting(&doubted))
    }

    pub(super) async fn join(&self, estate: &Estate, is_done: impl Fn() -> bool) {
        while timeout(JOIN_INTERVAL, self.until(&is_done)).await.is_err() {
            self.links.broadcast(&Message::Join(self.applicant(), estate.clone()));
        }
    }

    pub(super) fn take_in(&self, node: NodeId, applicant: Applicant, estate: Estate) {
        let registry = self.directory.lock().registry.clone();
        let is_name_free = registry
            .named(&applicant.profile.name)
            .is_none_or(|old| registry.members[&old].is_fenced && self.down_since(old).is_some());
        if is_name_free && self.leads_registry() {
            drop(self.submit(RegistryOp::Join(node, applicant, estate)));
        }
    }

    pub(super) fn applicant(&self) -> Applicant {
        let address = self.address_book.lock().address_of(self.id).unwrap_or(&self.profile.address).clone();
        let (profile, newest_format) = (Profile { address, ..self.profile.clone() }, crate::newest_format());
        Applicant { profile, newest_format }
    }
}
