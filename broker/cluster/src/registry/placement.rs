//! Which nodes hold each queue. Members spread over zones, and then members and leaders over nodes.

use std::sync::Arc;

use leveret_catalog::{Cause, Change, Command, Outcome, Queue, Refusal};
use leveret_queue::{NodeId, QueueId};
use serde::{Deserialize, Serialize};

use super::{NO_OUTCOME, Registry, Stage, Step};
use crate::estate::{Estate, Worth};
use crate::group::Charter;
use crate::seat::{Seat, Seats};

const DEFAULT_GROUP_SIZE: usize = 3;

/// The queue's record has the nodes that are wanted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Placement {
    founders: Vec<Seat>,
    leaving: Vec<NodeId>,
    /// They have lost their replicas, and may not have been filled yet.
    refilling: Vec<NodeId>,
    seats: Seats,
    revision: u64,
}

impl Placement {
    fn holders<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = NodeId> {
        queue.members.iter().chain(&self.leaving).copied()
    }
}

impl Registry {
    pub fn charter_of(&self, queue: &Arc<Queue>) -> Charter {
        let Placement { founders, leaving, refilling, seats, revision } = self.placement(queue);
        let is_moving = !leaving.is_empty() || !refilling.is_empty();
        let (queue, wanted) = (Some(queue.clone()), queue.members.clone());
        Charter { queue, read_at: self.revision, founders, wanted, leaving, is_moving, seats, revision }
    }

    fn placement(&self, queue: &Queue) -> Placement {
        let unmoved = || {
            let founders = queue.members.iter().map(|node| Seat::new(*node, 0)).collect();
            Placement { founders, ..Placement::default() }
        };
        self.placements.get(&queue.id).cloned().unwrap_or_else(unmoved)
    }

    /// The queues that have a replica on the node, or are about to.
    pub fn holdings(&self, node: NodeId) -> usize {
        let leaving = self.placements.values().filter(|placement| placement.leaving.contains(&node)).count();
        leaving + self.members.get(&node).map_or(0, |member| member.held as usize)
    }

    /// The command, with the members of the queue that it would create.
    pub(super) fn with_members(&self, mut command: Command, origin: NodeId) -> Command {
        if command.members_mut().is_some() {
            let mut changes = Vec::new();
            let _ = self.catalog.clone().apply(&command, &mut changes);
            let created = changes
                .iter()
                .find_map(|it| if let Change::QueueCreated(queue) = it { Some(queue) } else { None });
            if let Some((members, queue)) = command.members_mut().zip(created) {
                let is_active = self.members.get(&origin).is_some_and(|member| member.stage == Stage::Active);
                let start = Vec::from_iter((is_active && !queue.kind.is_replicated()).then_some(origin));
                *members = self.fill(queue, start, Some(origin));
            }
        }
        command
    }

    /// Adds nodes until the queue has its size, and puts the best leader first.
    pub(super) fn fill(&self, queue: &Queue, mut chosen: Vec<NodeId>, origin: Option<NodeId>) -> Vec<NodeId> {
        let size =
            if queue.kind.is_replicated() { queue.group_size().unwrap_or(DEFAULT_GROUP_SIZE) } else { 1 };
        while chosen.len() < size {
            let free = self
                .members
                .iter()
                .filter(|(node, member)| member.stage == Stage::Active && !chosen.contains(node));
            let best = free.min_by_key(|(node, member)| {
                let zone = &member.profile.zone;
                let neighbours = chosen
                    .iter()
                    .filter(|other| zone.is_some() && self.members[*other].profile.zone == *zone);
                (neighbours.count(), member.is_fenced, member.held, Some(**node) != origin)
            });
            let Some((node, _)) = best else { break };
            chosen.push(*node);
        }
        // A group that is founded on nodes that are down could not elect a leader.
        if origin.is_some()
            && 2 * chosen.iter().filter(|node| self.members[*node].is_fenced).count() >= chosen.len()
        {
            chosen = self.without_fenced(chosen);
        }
        chosen.sort_by_key(|node| {
            (self.members[node].is_fenced, self.members[node].led, Some(*node) != origin)
        });
        chosen
    }

    fn without_fenced(&self, chosen: Vec<NodeId>) -> Vec<NodeId> {
        let is_spare = |node: &&NodeId| {
            let member = &self.members[*node];
            member.stage == Stage::Active && !member.is_fenced && !chosen.contains(node)
        };
        let mut spares = self.members.keys().filter(is_spare).copied();
        let replaced =
            |node: &NodeId| if self.members[node].is_fenced { spares.next().unwrap_or(*node) } else { *node };
        chosen.iter().map(replaced).collect()
    }

    pub(super) fn count_load(&mut self, members: &[NodeId], step: i64) {
        for (rank, node) in members.iter().enumerate() {
            if let Some(member) = self.members.get_mut(node) {
                member.held += step;
                member.led += if rank == 0 { step } else { 0 };
            }
        }
    }

    /// Moves queues off the nodes that are going, and grows those that are short of members.
    pub(super) fn place_all(&mut self) {
        for queue in self.catalog.clone().queues() {
            // It went with its disk, and must not come back empty.
            if self.placement(queue).holders(queue).all(|node| !self.members.contains_key(&node)) {
                continue;
            }
            self.place(queue, |registry| {
                let staying = queue.members.iter().copied().filter(|node| registry.is_staying(*node));
                let members = registry.fill(queue, staying.collect(), None);
                Some(members).filter(|members| !members.is_empty() && !has_exactly(queue, members))
            });
        }
    }

    pub(super) fn is_staying(&self, node: NodeId) -> bool {
        self.members.get(&node).is_some_and(|member| member.stage <= Stage::Active)
    }

    /// Gives the queue the members that `choose` returns, if any. It sees each node's load without this queue.
    pub(super) fn place(&mut self, queue: &Queue, choose: impl FnOnce(&Self) -> Option<Vec<NodeId>>) {
        self.count_load(&queue.members, -1);
        let chosen = choose(self);
        self.count_load(chosen.as_ref().unwrap_or(&queue.members), 1);
        let Some(members) = chosen else { return };
        if !has_exactly(queue, &members) {
            let mut placement = self.placement(queue);
            placement.revision += 1;
            placement.leaving.extend(&queue.members);
            // A node that was leaving still has its replica, and keeps its seat.
            for node in members.iter().filter(|node| !placement.leaving.contains(node)) {
                placement.seats.give(*node, placement.revision);
            }
            placement.leaving.retain(|node| !members.contains(node));
            self.placements.insert(queue.id, placement);
        }
        self.log(Command::PlaceQueue { id: queue.id, members }).expect("any queue can be placed");
    }

    /// What the estate has of the queue. A founder that has written nothing has it empty.
    pub fn worth(&self, estate: &Estate, queue: &Arc<Queue>) -> Worth {
        let charter = self.charter_of(queue);
        let Some(owner) = charter.holders().find(|node| estate.owners.contains(node)) else {
            return Worth::Blank;
        };
        match estate.replicas.get(&queue.id) {
            Some(worth) => *worth,
            None if !charter.is_founder(owner) => Worth::Blank,
            None if charter.founders.len() == 1 => Worth::Indispensable,
            None => Worth::Shared,
        }
    }

    /// Founds anew on `heir` each queue that cannot go on without the estate's replica.
    pub(super) fn bequeath(&mut self, estate: &Estate, heir: NodeId) {
        for queue in self.catalog.clone().queues() {
            let charter = self.charter_of(queue);
            let is_alive = |node| !estate.owners.contains(&node) && self.members.contains_key(&node);
            let is_needed = match self.worth(estate, queue) {
                Worth::Blank => false,
                Worth::Shared => !charter.holders().any(is_alive),
                Worth::Indispensable => true,
            };
            if is_needed {
                self.place(queue, |_| Some(vec![heir]));
                let mut placement = Placement { revision: charter.revision + 1, ..Placement::default() };
                placement.founders.push(placement.seats.give(heir, placement.revision));
                self.placements.insert(queue.id, placement);
                self.note(Step::Placed(queue.id));
            }
        }
    }

    /// Whether the queue's other replicas are a majority that runs and lacks nothing.
    pub fn can_spare(&self, queue: &Queue, node: NodeId) -> bool {
        let placement = self.placement(queue);
        let is_sound = |other: &NodeId| {
            let is_running = self.members.get(other).is_some_and(|member| !member.is_fenced);
            *other != node && is_running && !placement.refilling.contains(other)
        };
        2 * placement.holders(queue).filter(is_sound).count() > queue.members.len()
    }

    /// Only here is it decided who gives up a replica, so two that are damaged at once cannot both.
    pub(super) fn reseat(&mut self, id: QueueId, seat: Seat, is_lost: bool) -> Result<(), Refusal> {
        let Some(queue) = self.catalog.queue_by_id(id) else { return Ok(()) };
        let (mut placement, node) = (self.placement(queue), seat.node());
        if placement.seats.of(node) != seat || !placement.holders(queue).any(|holder| holder == node) {
            return Ok(());
        }
        if !is_lost && !self.can_spare(queue, node) {
            return Err(Refusal::new(Cause::InUse, "too few other replicas are sound"));
        }
        placement.revision += 1;
        placement.seats.give(node, placement.revision);
        placement.refilling.push(node);
        self.placements.insert(id, placement);
        self.note(Step::Placed(id));
        Ok(())
    }

    pub(super) fn placed(&mut self, id: QueueId, revision: u64) -> Outcome {
        let placement = self.placements.get_mut(&id).filter(|placement| placement.revision == revision);
        if let Some((placement, queue)) = placement.zip(self.catalog.queue_by_id(id)) {
            placement.leaving.clear();
            placement.refilling.clear();
            placement.seats.retain(|node| queue.members.contains(&node));
            self.note(Step::Placed(id));
        }
        NO_OUTCOME
    }
}

fn has_exactly(queue: &Queue, members: &[NodeId]) -> bool {
    members.len() == queue.members.len() && members.iter().all(|node| queue.members.contains(node))
}
