//! Who a data folder is. A node is known by this, never by its name or address.

use std::collections::BTreeSet;

use leveret_log::{GroupId, GroupLog, Log, Position, Recovered};
use leveret_queue::{NodeId, QueueId};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::Node;
use crate::error::{Failure, Result};
use crate::format;
use crate::registry::{ClusterId, Departure};
use crate::seat::NODE_BITS;
use crate::store::encode;

/// Between the ids of logged queues, which count up, and of exclusive ones, which have the top bit.
pub const IDENTITY: GroupId = GroupId(u64::MAX >> 1);

#[derive(Serialize, Deserialize)]
pub struct Card {
    /// The cluster's, as far as the node has heard. It stays first in every version.
    pub format: u32,
    pub node: NodeId,
    pub boot: u64,
    pub cluster: Option<ClusterId>,
    pub departure: Option<Departure>,
    /// The ids that the folder had before.
    pub formerly: Vec<NodeId>,
    /// Replicas that a repair has cut short. They must not displace those of other nodes.
    pub doubted: BTreeSet<QueueId>,
}

impl Card {
    pub fn new(dice: &mut impl Rng) -> Self {
        let node = NodeId(dice.random_range(1..1 << NODE_BITS));
        Self {
            format: 0,
            node,
            boot: 1,
            cluster: None,
            departure: None,
            formerly: Vec::new(),
            doubted: BTreeSet::new(),
        }
    }

    /// Takes the card, and the group that stores it, out of `found`.
    pub fn take(log: &Log, found: &mut Vec<Recovered>) -> Result<(Option<Self>, GroupLog)> {
        let own = found.extract_if(.., |found| found.group.id() == IDENTITY).next();
        let Some(own) = own else { return Ok((None, log.group(IDENTITY))) };
        let Some(bytes) = own.snapshot else { return Ok((None, own.group)) };
        format::check_known(postcard::take_from_bytes(&bytes)?.0)?;
        Ok((Some(postcard::from_bytes(&bytes)?), own.group))
    }

    /// The card of a node that joins the same cluster as a new member. It has every shared replica refilled,
    /// and takes over the queues of which this folder has the only copy.
    pub fn reborn(mut self, dice: &mut impl Rng) -> Self {
        self.formerly.push(self.node);
        Self { node: Self::new(dice).node, departure: None, ..self }
    }

    pub fn save(&self, log: &mut GroupLog) -> Position {
        log.snapshot(encode(self).into())
    }
}

pub struct Identity {
    pub card: Card,
    /// Whether the card's cluster is on disk.
    pub is_settled: bool,
    log: GroupLog,
}

impl Identity {
    /// Counts the start, and takes out of `found` what the node has no more use for.
    pub fn boot(log: &Log, found: &mut Vec<Recovered>, dice: &mut impl Rng) -> Result<Self> {
        let (card, log) = Card::take(log, found)?;
        let card = match card {
            Some(Card { departure: Some(Departure::Replaced), .. }) => return Err(Failure::Replaced),
            Some(card @ Card { departure: None, .. }) => Card { boot: card.boot + 1, ..card },
            _ => Card::new(dice),
        };
        // Without a cluster, all that can be here is a founding cut short, or what a retired node has handed on.
        // A repair that has lost the cluster's id is told from those by the ids that the folder had.
        let is_new = card.cluster.is_none() && card.formerly.is_empty();
        let is_void = |found: &mut Recovered| is_new || found.group.id() > IDENTITY;
        for void in found.extract_if(.., is_void) {
            void.group.destroy();
        }
        let mut identity = Self { is_settled: card.cluster.is_some(), card, log };
        identity.save();
        Ok(identity)
    }

    pub fn belong_to(&mut self, cluster: ClusterId) -> Position {
        self.card.cluster = Some(cluster);
        self.save()
    }

    pub fn save(&mut self) -> Position {
        self.card.save(&mut self.log)
    }
}

impl Node {
    /// Empty until the node has founded or found its cluster.
    pub fn cluster_id(&self) -> String {
        self.cluster().map(|cluster| cluster.to_string()).unwrap_or_default()
    }

    /// The version that all nodes write and speak.
    pub fn format(&self) -> u32 {
        self.identity.lock().card.format
    }

    /// The card is written at once, so that an older release refuses the folder before it reads any more.
    pub(crate) fn note_format(&self, format: u32) {
        let mut identity = self.identity.lock();
        if format > identity.card.format {
            identity.card.format = format;
            identity.save();
            drop(identity);
            format::check_known(format).unwrap_or_else(|failure| self.fail(failure));
        }
    }

    pub(crate) fn cluster(&self) -> Option<ClusterId> {
        let identity = self.identity.lock();
        identity.card.cluster.filter(|_| identity.is_settled)
    }
}
