//! Which nodes hold each queue. Members spread over zones, and then members and leaders over nodes.

use std::sync::Arc;

use leveret_catalog::{Change, Command, Outcome, Queue};
use leveret_queue::{NodeId, QueueId};
use serde::{Deserialize, Serialize};

use super::{NO_OUTCOME, Registry, Stage, Step};
use crate::group::Charter;

const DEFAULT_GROUP_SIZE: usize = 3;

/// The queue's record has the nodes that are wanted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placement {
    founders: Vec<NodeId>,
    leaving: Vec<NodeId>,
    revision: u64,
}

impl Registry {
    pub fn charter_of(&self, queue: &Arc<Queue>) -> Charter {
        let Placement { founders, leaving, revision } = self.placement(queue);
        let (queue, wanted) = (Some(queue.clone()), queue.members.clone());
        Charter { queue, read_at: self.revision, founders, wanted, leaving, revision }
    }

    fn placement(&self, queue: &Queue) -> Placement {
        let unmoved = || Placement { founders: queue.members.clone(), leaving: Vec::new(), revision: 0 };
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
    fn fill(&self, queue: &Queue, mut chosen: Vec<NodeId>, origin: Option<NodeId>) -> Vec<NodeId> {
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
            let mut placement = self.placement(queue);
            let stage = |node: &NodeId| self.members.get(node).map(|member| member.stage);
            // It went with its disk, and must not come back empty.
            if queue.members.iter().chain(&placement.leaving).all(|node| stage(node).is_none()) {
                continue;
            }
            let (staying, going): (Vec<_>, Vec<_>) =
                queue.members.iter().partition(|node| stage(node) == Some(Stage::Active));
            self.count_load(&queue.members, -1);
            let members = self.fill(queue, staying.clone(), None);
            if members.is_empty() || going.is_empty() && members.len() == staying.len() {
                self.count_load(&queue.members, 1);
                continue;
            }
            self.count_load(&members, 1);
            placement.leaving.extend(going);
            placement.revision += 1;
            self.placements.insert(queue.id, placement);
            self.log(Command::PlaceQueue { id: queue.id, members }).expect("any queue can be placed");
        }
    }

    pub(super) fn placed(&mut self, queue: QueueId, revision: u64) -> Outcome {
        if let Some(placement) =
            self.placements.get_mut(&queue).filter(|placement| placement.revision == revision)
        {
            placement.leaving.clear();
            self.note(Step::Placed(queue));
        }
        NO_OUTCOME
    }
}
