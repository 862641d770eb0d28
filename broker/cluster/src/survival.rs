//! What an administrator does to a stopped node's folder when a majority is gone for good.

use leveret_log::{Log, Recovered};
use leveret_queue::Timestamp;
use rand::Rng;

use crate::error::{Failure, Result};
use crate::image::{self, Order};
use crate::machine::Machine;
use crate::node::{Card, REGISTRY};
use crate::registry::Registry;
use crate::store::Store;

/// What going on alone means. Queues are named with their vhosts.
#[derive(Debug, Default)]
pub struct Survival {
    pub given_up_nodes: Vec<String>,
    /// The last time that the node heard from a majority.
    pub last_heard: Timestamp,
    /// Only this node held them.
    pub whole: Vec<String>,
    /// This node's replica may have been behind.
    pub perhaps_behind: Vec<String>,
    /// This node has no replica.
    pub elsewhere: Vec<String>,
}

/// Makes the node a cluster of one, if `is_meant`. The caller then flushes the log.
pub fn survive_alone(log: &Log, mut found: Vec<Recovered>, is_meant: bool) -> Result<Survival> {
    let (card, mut card_log) = Card::take(log, &mut found)?;
    let own = found.into_iter().find(|found| found.group.id() == REGISTRY);
    let (Some(card), Some(Recovered { group, snapshot: Some(snapshot), records, .. })) = (card, own) else {
        return Err(Failure::NoRegistry);
    };
    let store = &mut Store::new(group);
    let (mut state, Order::Raft(mut journal)) = image::load(store, &snapshot)? else {
        return Err(Failure::NoRegistry);
    };
    records.iter().try_for_each(|record| journal.replay(store, record))?;
    journal.apply_all(store, &mut state)?;
    let Machine::Registry(registry) = &mut state.machine else { return Err(Failure::NoRegistry) };
    let survival = Survival { last_heard: state.sessions.time, ..weigh(registry, &card) };
    let seat = registry.survive(card.node).map_err(|_| Failure::NoRegistry)?;
    if is_meant {
        let journal = journal.go_alone(store, &mut state, seat)?;
        Card { departure: None, ..card }.save(&mut card_log);
        image::save(store, &mut state, Order::Raft(&journal), None);
    }
    Ok(survival)
}

/// Has the node join its cluster as a new member, with the queues that no other member has a copy of.
pub fn rejoin(log: &Log, mut found: Vec<Recovered>, dice: &mut impl Rng) -> Result<()> {
    let (card, mut card_log) = Card::take(log, &mut found)?;
    card.filter(|card| card.cluster.is_some()).ok_or(Failure::NoRegistry)?.reborn(dice).save(&mut card_log);
    Ok(())
}

fn weigh(registry: &Registry, card: &Card) -> Survival {
    let others = registry.members.iter().filter(|(node, _)| **node != card.node);
    let given_up_nodes = others.map(|(_, member)| member.profile.name.clone()).collect();
    let mut survival = Survival { given_up_nodes, ..Survival::default() };
    for queue in registry.catalog.queues() {
        let holders: Vec<_> = registry.charter_of(queue).holders().collect();
        let list = match holders.contains(&card.node) {
            true if holders.len() == 1 => &mut survival.whole,
            true => &mut survival.perhaps_behind,
            false => &mut survival.elsewhere,
        };
        list.push(queue.object().to_string());
    }
    survival
}
