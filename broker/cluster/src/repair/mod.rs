//! Works through a damaged log group by group, while the node is stopped.
//!
//! A `replica` that the damage has missed is written anew as it is. One that it has hit is given up if
//! peers can refill it. The only copy of a `queue`, or of the `registry`, is rebuilt from what is left.
//! A node that may have lost votes in groups that it cannot name comes back as a new member.

mod queue;
mod registry;
mod replica;
mod report;

use std::collections::BTreeMap;

use leveret_catalog::QueueKind;
use leveret_log::{GroupId, GroupLog, Remains, Salvage};
use leveret_queue::{NodeId, QueueId, Timestamp};
use rand::{Rng, RngExt};

pub(crate) use replica::set_aside;
pub use report::{Fate, NodeFate, Report};

use crate::error::Result;
use crate::group::Charter;
use crate::node::{Card, IDENTITY, REGISTRY};
use crate::registry::{ClusterId, Registry};
use replica::{Replica, Sharing};

/// More starts than a gap can hide, since each has a segment of its own.
const HIDDEN_BOOTS: u64 = 1024;

struct Repair<'a, R> {
    salvage: &'a mut Salvage,
    dice: &'a mut R,
    /// With all of its journal applied, as far as that can be read.
    registry: Option<Registry>,
    node: NodeId,
    is_clustered: bool,
    is_reborn: bool,
    holds_only_copies: bool,
    /// The highest revision of the registry that any queue was configured by.
    revision: u64,
    /// The queues with something to keep, which a lone node's catalog may have forgotten.
    orphans: BTreeMap<QueueId, QueueKind>,
    /// The replicas of a new member that may lack more than they seem to.
    doubted: Vec<QueueId>,
    queues: Vec<(String, Fate)>,
}

/// Writes every group anew. The caller then commits the salvage, or abandons it. `lists_peers` matters
/// only when nothing in the log tells whether the node has any.
pub fn repair(
    salvage: &mut Salvage,
    groups: Vec<Remains>,
    lists_peers: bool,
    dice: &mut impl Rng,
) -> Result<Report> {
    let (mut cards, mut replicas) = (Vec::new(), BTreeMap::new());
    let mut is_card_hit = salvage.may_hide_groups;
    for remains in groups {
        match remains.found.group.id() {
            IDENTITY => (is_card_hit, cards) = (remains.gap_after.is_some(), vec![remains.found]),
            // Exclusive queues end with their node's process.
            id if id > IDENTITY => drop(remains.found.group.destroy()),
            id => drop(replicas.insert(id, Replica::new(remains))),
        }
    }
    let (card, card_log) = Card::take(&salvage.log, &mut cards)?;
    let hidden = salvage.may_hide_groups.then(|| Replica::hidden(salvage.log.group(REGISTRY)));
    let mut own = replicas.remove(&REGISTRY).or(hidden);
    let (known, trace) = own.as_mut().map(registry::read).transpose()?.unwrap_or_default();
    let is_registry_hit =
        own.as_mut().map_or(Ok(false), |own| own.carry_over(salvage).map(|it| !it || own.has_gap()))?;

    let (mut seat, mut is_clustered) = (trace.seat, trace.sharing != Sharing::Alone);
    match &known {
        Some(known) => is_clustered |= known.registry.members.len() > 1,
        None => {
            is_clustered |= lists_peers && (card.is_some() || replicas.is_empty());
            for replica in replicas.values_mut() {
                let trace = replica.trace()?;
                (seat, is_clustered) = (seat.or(trace.seat), is_clustered || trace.sharing != Sharing::Alone);
            }
        }
    }
    let is_refounded = !is_clustered && is_registry_hit && known.is_none();
    let mut card = card.filter(|_| !is_refounded).unwrap_or_else(|| Card::new(dice));
    if let Some(seat) = seat.filter(|seat| is_card_hit && !is_refounded && seat.node() != card.node) {
        card.formerly.push(std::mem::replace(&mut card.node, seat.node()));
    }
    let is_reborn = is_clustered && (is_card_hit || is_registry_hit || salvage.may_hide_groups);
    let mut repair = Repair {
        salvage,
        dice,
        registry: known.as_ref().map(|known| known.registry.clone()),
        node: card.node,
        is_clustered,
        is_reborn,
        holds_only_copies: false,
        revision: 0,
        orphans: BTreeMap::new(),
        doubted: Vec::new(),
        queues: Vec::new(),
    };
    repair.add_hidden_queues(&mut replicas);
    for (id, replica) in replicas {
        repair.queue(QueueId(id.0), replica)?;
        repair.salvage.finish_group()?;
    }

    let last_boot = known.as_ref().map_or(0, |known| known.last_boot);
    let is_blank = is_refounded && repair.orphans.is_empty();
    let node = match own {
        // With nothing to keep, it can still found a cluster or join one, like any empty node.
        Some(own) if is_blank => {
            own.keep_if(false);
            NodeFate::CatalogCut { since: Timestamp(0), recovered: Vec::new() }
        }
        Some(own) if is_registry_hit && !is_clustered => repair.rebuild_registry(own, known, &trace)?,
        Some(own) if is_reborn => {
            // Its replica is of use only to a survivor, and only with the id of its cluster.
            own.keep_if(card.cluster.is_some());
            NodeFate::Reborn { has_majority: trace.sharing != Sharing::Pair }
        }
        _ if is_reborn => NodeFate::Reborn { has_majority: true },
        _ => NodeFate::Unchanged,
    };
    let is_in_doubt = !is_blank && (is_card_hit || node != NodeFate::Unchanged);
    let may_hide_only_copies = repair.salvage.may_hide_groups && (repair.holds_only_copies || !is_clustered);
    repair.save_card(card, card_log, is_in_doubt.then_some(last_boot));
    Ok(Report {
        flaws: repair.salvage.flaws.clone(),
        queues: repair.queues,
        node,
        may_hide_queues: repair.salvage.may_hide_groups,
        may_hide_only_copies,
    })
}

impl<R: Rng> Repair<'_, R> {
    fn charter(&self, id: QueueId) -> Option<Charter> {
        let registry = self.registry.as_ref()?;
        Some(registry.charter_of(registry.catalog.queue_by_id(id)?))
    }

    /// All that a queue ever wrote may lie in a gap.
    fn add_hidden_queues(&self, replicas: &mut BTreeMap<GroupId, Replica>) {
        let Some(registry) = self.registry.as_ref().filter(|_| self.salvage.may_hide_groups) else { return };
        for queue in registry.catalog.queues().filter(|queue| queue.members.contains(&self.node)) {
            let id = GroupId(queue.id.0);
            replicas.entry(id).or_insert_with(|| Replica::hidden(self.salvage.log.group(id)));
        }
    }

    /// `last_boot` is what the registry knows, if the card cannot be trusted.
    fn save_card(&mut self, mut card: Card, mut log: GroupLog, last_boot: Option<u64>) {
        if let Some(last_boot) = last_boot.filter(|_| card.departure.is_none()) {
            let boot = card.boot.max(last_boot) + HIDDEN_BOOTS;
            if self.is_reborn {
                card = card.reborn(self.dice);
                card.doubted.extend(&self.doubted);
                // It then claims nothing of its old self, so that a classic queue of which no trace is left
                // stays unavailable, and does not come back empty.
                if self.salvage.may_hide_groups && !self.holds_only_copies {
                    card.formerly = vec![card.node];
                }
            } else {
                card.cluster.get_or_insert(ClusterId(self.dice.random()));
            }
            card.boot = boot;
        }
        card.save(&mut log);
    }
}
