//! Brings a group's replicas to where the registry wants them, one step at a time: a newcomer learns,
//! then votes, and only then does another go. A node that has left a group never comes back to it
//! under the same id.

use leveret_queue::NodeId;
use raft::eraftpb::{ConfChange, ConfChangeType, ConfState};
use serde::{Deserialize, Serialize};

use super::{Consensus, Entry};
use crate::group::{Charter, Turn};
use crate::store::Store;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Membership {
    pub voters: Vec<NodeId>,
    pub learners: Vec<NodeId>,
    /// Of the placement that the last change served. A leader that knows only an older one waits.
    revision: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Change {
    step: Step,
    node: NodeId,
    revision: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Step {
    Teach,
    Promote,
    Remove,
}

impl Membership {
    pub fn of(voters: Vec<NodeId>) -> Self {
        Self { voters, ..Self::default() }
    }

    pub fn to_raft(&self) -> ConfState {
        ConfState::from((self.voters.iter().map(|node| node.0), self.learners.iter().map(|node| node.0)))
    }

    pub fn has_quorum(&self, counts: impl Fn(NodeId) -> bool) -> bool {
        2 * self.voters.iter().filter(|node| counts(**node)).count() > self.voters.len()
    }

    fn has(&self, node: NodeId) -> bool {
        self.voters.contains(&node) || self.learners.contains(&node)
    }

    fn after(&self, Change { step, node, revision }: Change) -> Self {
        let without = |nodes: &[NodeId]| nodes.iter().copied().filter(|other| *other != node).collect();
        let mut next = Self { voters: without(&self.voters), learners: without(&self.learners), revision };
        match step {
            Step::Teach => next.learners.push(node),
            Step::Promote => next.voters.push(node),
            Step::Remove => {}
        }
        next
    }
}

impl Consensus {
    /// Whether the voters are exactly the wanted ones, with no change on its way.
    pub fn is_placed(&self, charter: &Charter) -> bool {
        let Membership { voters, learners, revision } = &self.journal().membership;
        *revision <= charter.revision
            && learners.is_empty()
            && voters.len() == charter.wanted.len()
            && charter.wanted.iter().all(|node| voters.contains(node))
            && !self.raft.raft.has_pending_conf()
    }

    /// Returns whether a change is on its way.
    pub(super) fn reconfigure(&mut self, turn: &Turn) -> bool {
        if self.raft.raft.has_pending_conf() {
            return true;
        }
        let Some(change) = self.next_change(turn) else { return false };
        self.propose(Entry { change: Some(change), ..Entry::default() }, Vec::new());
        true
    }

    fn next_change(&self, turn: &Turn) -> Option<Change> {
        let (now, Charter { wanted, revision, .. }) = (&self.journal().membership, turn.charter);
        if now.revision > *revision || self.is_placed(turn.charter) {
            return None;
        }
        let change = |step| move |node: &NodeId| Change { step, node: *node, revision: *revision };
        let unwanted = |node: &&NodeId| !wanted.contains(node);
        let dropped = now.learners.iter().filter(unwanted).map(change(Step::Remove));
        let taught =
            wanted.iter().filter(|node| !now.has(**node) && turn.reaches(**node)).map(change(Step::Teach));
        let promoted =
            now.learners.iter().filter(|node| self.is_caught_up(turn, **node)).map(change(Step::Promote));
        // A leader hands over, and its successor removes it.
        let all_vote = wanted.iter().all(|node| now.voters.contains(node));
        let removed = now.voters.iter().filter(unwanted).filter(|node| all_vote && **node != turn.node.id);
        let mut changes = dropped.chain(taught).chain(promoted).chain(removed.map(change(Step::Remove)));
        changes.find(|change| now.after(*change).has_quorum(|node| turn.reaches(node)))
    }

    pub(super) fn apply_change(&mut self, turn: &mut Turn, store: &mut Store, change: Change) {
        let change_type = match change.step {
            Step::Teach => ConfChangeType::AddLearnerNode,
            Step::Promote => ConfChangeType::AddNode,
            Step::Remove => ConfChangeType::RemoveNode,
        };
        let journal = self.raft.mut_store();
        journal.membership = journal.membership.after(change);
        // Otherwise a restart could forget the commit, and wait for the vote of a node that has left.
        self.written = journal.write_standing(store);
        // It may have won an election while its own removal was in its log.
        if self.is_leader() && !self.journal().membership.voters.contains(&turn.node.id) {
            self.raft.raft.become_follower(self.term(), raft::INVALID_ID);
            turn.announce_start();
        }
        let step = ConfChange { change_type, node_id: change.node.0, ..ConfChange::default() };
        self.raft.apply_conf_change(&step).expect("a change leaves at least one voter");
        // Raft waits for the end of any other copy, and would wait for ever.
        if let Step::Remove = change.step {
            self.copies.forget(change.node);
        }
    }
}
