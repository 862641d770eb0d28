//! What an administrator does to a stopped node's folder when a majority is gone for good.

use leveret_log::{Log, Recovered};
use leveret_queue::Timestamp;
use rand::Rng;

use crate::consensus::Journal;
use crate::error::{Failure, Result};
use crate::estate::{Estate, Worth};
use crate::image::{self, Order};
use crate::machine::{Machine, State};
use crate::node::{Card, REGISTRY};
use crate::registry::Registry;
use crate::store::Store;

/// What going on alone means. Queues are named with their vhosts.
#[derive(Debug, Default)]
pub struct Survival {
    pub given_up_nodes: Vec<String>,
    /// The last time that the node heard from a majority.
    pub last_heard: Timestamp,
    /// Nothing was confirmed without this node.
    pub whole: Vec<String>,
    /// This node's replica may have been behind.
    pub perhaps_behind: Vec<String>,
    /// This node has no replica, or a blank one.
    pub elsewhere: Vec<String>,
}

/// The registry's replica, with every entry applied.
struct OwnRegistry {
    store: Store,
    state: State,
    journal: Journal,
}

impl OwnRegistry {
    fn take(found: &mut Vec<Recovered>) -> Result<Self> {
        let own = found.extract_if(.., |found| found.group.id() == REGISTRY).next();
        let Some(Recovered { group, snapshot: Some(snapshot), records, .. }) = own else {
            return Err(Failure::NoRegistry);
        };
        let mut store = Store::new(group);
        let (mut state, Order::Raft(mut journal)) = image::load(&mut store, &snapshot)? else {
            return Err(Failure::NoRegistry);
        };
        records.iter().try_for_each(|record| journal.replay(&mut store, record))?;
        journal.apply_all(&mut store, &mut state)?;
        Ok(Self { store, state, journal })
    }
}

/// Makes the node a cluster of one, if `is_meant`. The caller then flushes the log.
pub fn survive_alone(log: &Log, mut found: Vec<Recovered>, is_meant: bool) -> Result<Survival> {
    let (card, mut card_log) = Card::take(log, &mut found)?;
    let OwnRegistry { mut store, mut state, journal } = OwnRegistry::take(&mut found)?;
    let (Some(card), Machine::Registry(registry)) = (card, &mut state.machine) else {
        return Err(Failure::NoRegistry);
    };
    // The card may have a new id, under which the node has not been taken in.
    let node = journal.seat.node();
    let estate = Estate::of(vec![node], found.iter())?;
    let survival = Survival { last_heard: state.sessions.time, ..weigh(registry, &estate) };
    let seat = registry.survive(node, &estate).map_err(|_| Failure::NoRegistry)?;
    if is_meant {
        let journal = journal.go_alone(&mut store, &mut state, seat)?;
        Card { node, departure: None, ..card }.save(&mut card_log);
        image::save(&mut store, &mut state, Order::Raft(&journal), None);
    }
    Ok(survival)
}

/// Has the node join its cluster as a new member, with the queues that cannot go on without its copy.
pub fn rejoin(log: &Log, mut found: Vec<Recovered>, dice: &mut impl Rng) -> Result<()> {
    let (card, mut card_log) = Card::take(log, &mut found)?;
    let card = card.filter(|card| card.cluster.is_some()).ok_or(Failure::NoRegistry)?;
    let machine = OwnRegistry::take(&mut found)?.state.machine;
    if card.departure.is_none()
        && matches!(machine, Machine::Registry(registry) if registry.members.len() == 1)
    {
        return Err(Failure::Alone);
    }
    card.reborn(dice).save(&mut card_log);
    Ok(())
}

fn weigh(registry: &Registry, estate: &Estate) -> Survival {
    let others = registry.members.iter().filter(|(node, _)| !estate.owners.contains(node));
    let given_up_nodes = others.map(|(_, member)| member.profile.name.clone()).collect();
    let mut survival = Survival { given_up_nodes, ..Survival::default() };
    for queue in registry.catalog.queues() {
        let list = match registry.worth(estate, queue) {
            Worth::Indispensable => &mut survival.whole,
            Worth::Shared => &mut survival.perhaps_behind,
            Worth::Blank => &mut survival.elsewhere,
        };
        list.push(queue.object().to_string());
    }
    survival
}
