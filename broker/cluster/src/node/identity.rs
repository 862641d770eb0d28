//! Who a data folder is. A node is known by this, never by its name or address.

use leveret_log::{GroupId, GroupLog, Log, Position, Recovered};
use leveret_queue::NodeId;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::error::{Failure, Result};
use crate::registry::{ClusterId, Departure};
use crate::store::encode;

/// Between the ids of logged queues, which count up, and of exclusive ones, which have the top bit.
pub const IDENTITY: GroupId = GroupId(u64::MAX >> 1);

#[derive(Serialize, Deserialize)]
pub struct Card {
    pub node: NodeId,
    pub boot: u64,
    pub cluster: Option<ClusterId>,
    pub departure: Option<Departure>,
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
        let own = found.extract_if(.., |found| found.group.id() == IDENTITY).next();
        let (snapshot, log) =
            own.map_or_else(|| (None, log.group(IDENTITY)), |own| (own.snapshot, own.group));
        let card = match snapshot.map(|bytes| postcard::from_bytes::<Card>(&bytes)).transpose()? {
            Some(Card { departure: Some(Departure::Replaced), .. }) => return Err(Failure::Replaced),
            Some(card @ Card { departure: None, .. }) => Card { boot: card.boot + 1, ..card },
            _ => {
                Card { node: NodeId(dice.random_range(1..u64::MAX)), boot: 1, cluster: None, departure: None }
            }
        };
        // Without a cluster, all that can be here is a founding cut short, or what a retired node has handed on.
        let is_void = |found: &mut Recovered| card.cluster.is_none() || found.group.id() > IDENTITY;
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
        self.log.snapshot(encode(&self.card).into())
    }
}
