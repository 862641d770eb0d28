//! What a folder brings when its node starts anew: under another id, or as the only one left.

use std::collections::{BTreeMap, BTreeSet};

use leveret_log::Recovered;
use leveret_queue::{NodeId, QueueId};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::image::{self, Order};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Estate {
    /// The ids that the folder has had.
    pub owners: Vec<NodeId>,
    pub replicas: BTreeMap<QueueId, Worth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Worth {
    /// It was never filled, or was lost.
    Blank,
    /// The other replicas may have gone on without it.
    Shared,
    /// Nothing can have been confirmed without it.
    Indispensable,
}

impl Estate {
    pub fn of<'a>(owners: Vec<NodeId>, found: impl Iterator<Item = &'a Recovered>) -> Result<Self> {
        let mut replicas = BTreeMap::new();
        for Recovered { group, snapshot, records, .. } in found {
            let Some(snapshot) = snapshot else { continue };
            let worth = match image::order(snapshot)? {
                Order::Solo(_) => Worth::Indispensable,
                Order::Raft(journal) => journal.worth(records)?,
            };
            replicas.insert(QueueId(group.id().0), worth);
        }
        Ok(Self { owners, replicas })
    }

    /// What these replicas have lost may include that others came to vote.
    pub fn doubting(mut self, queues: &BTreeSet<QueueId>) -> Self {
        for (_, worth) in
            self.replicas.iter_mut().filter(|(id, it)| queues.contains(id) && **it != Worth::Blank)
        {
            *worth = Worth::Shared;
        }
        self
    }
}
