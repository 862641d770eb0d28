//! A leader's housekeeping: heartbeats while anything is open, compaction, and handing over.

use std::time::Duration;

use leveret_queue::NodeId;
use raft::Progress;
use tokio::time::Instant;

use super::Consensus;
use crate::group::{ReplicaStatus, Turn};
use crate::machine::State;

const TICK: Duration = Duration::from_millis(100);
/// How long the preferred replica must have been in reach to get the lead back, and between attempts.
const SETTLING: Duration = Duration::from_secs(5);
const RETRY_HAND_OVER: Duration = Duration::from_secs(2);
/// Entries are kept for a replica up to this size, or the state's own if that is more. Beyond that it is
/// cheaper to send it the state.
const KEPT_FOR_ABSENT_BYTES: u64 = if cfg!(test) { 16 << 10 } else { 4 << 20 };
const KEPT_FOR_SLOW_BYTES: u64 = 1 << 30;
/// A replica this close to the commit index counts as caught up.
const CAUGHT_UP_ENTRIES: u64 = 64;

#[derive(Default)]
pub struct Leadership {
    tick_at: Option<Instant>,
    told_floor: u64,
    /// The last attempt, and its term.
    handed_over: Option<(u64, Instant)>,
    /// The last term in which this replica led.
    term: u64,
}

impl Consensus {
    fn followers(&self) -> impl Iterator<Item = (NodeId, &Progress)> {
        let raft = &self.raft.raft;
        raft.prs().iter().filter(|(id, _)| **id != raft.id).map(|(id, progress)| (NodeId(*id), progress))
    }

    pub(super) fn is_caught_up(&self, turn: &Turn, node: NodeId) -> bool {
        let raft = &self.raft.raft;
        let is_close = |progress: &Progress| {
            progress.matched >= self.journal().base
                && progress.matched + CAUGHT_UP_ENTRIES >= raft.raft_log.committed
        };
        turn.reaches(node) && raft.prs().get(node.0).is_some_and(is_close)
    }

    pub(super) fn lead(&mut self, turn: &mut Turn) {
        if !self.is_leader() {
            return;
        }
        if self.leadership.tick_at.take_if(|at| *at <= turn.now).is_some() {
            // A live link counts as an answer, so that a slow disk elsewhere deposes no one.
            for (id, progress) in self.raft.raft.mut_prs().iter_mut() {
                progress.recent_active = turn.reaches(NodeId(*id));
            }
            self.leadership.told_floor = self.floor;
            self.raft.tick();
            if !self.is_leader() {
                turn.announce_start();
            }
        }
        if self.is_serving() && self.takes_proposals() && !self.reconfigure(turn) {
            self.hand_over_if_due(turn);
        }
    }

    fn hand_over_if_due(&mut self, turn: &mut Turn) {
        let me = turn.node.id;
        let must_go = turn.node.is_stopping() || !turn.charter.wanted.contains(&me);
        let preferred = turn.charter.preferred().filter(|node| *node != me);
        if !must_go && preferred.is_none() {
            return;
        }
        let voters = &self.journal().membership.voters;
        let is_fit = |node: &NodeId| {
            *node != me
                && voters.contains(node)
                && self.is_caught_up(turn, *node)
                && !turn.node.links.is_stopping(*node)
        };
        // A hand-over that fails holds proposals back for a second, so the next must not follow at once.
        let tried_at = self.leadership.handed_over.filter(|(term, _)| *term == self.term()).map(|(_, at)| at);
        let due = match preferred.filter(|_| !must_go) {
            Some(node) => turn.node.links.up_since(node).max(tried_at).map(|since| since + SETTLING),
            None => tried_at.map(|at| at + RETRY_HAND_OVER),
        };
        if let Some(due) = due.filter(|due| *due > turn.now) {
            return turn.wake_at(due);
        }
        let lag = |node: &NodeId| {
            self.raft.raft.prs().get(node.0).map(|progress| self.last_index() - progress.matched)
        };
        let fit = turn.charter.wanted.iter().copied().filter(is_fit);
        if let Some(successor) = fit.filter(|node| must_go || Some(*node) == preferred).min_by_key(lag) {
            self.leadership.handed_over = Some((self.term(), turn.now));
            self.raft.transfer_leader(successor.0);
        }
    }

    pub(super) fn raise_floor(&mut self, turn: &Turn, state: &State) {
        if !self.is_leader() {
            return;
        }
        let journal = self.journal();
        let needs = self.followers().filter_map(|(node, progress)| {
            let allowance = if turn.reaches(node) { KEPT_FOR_SLOW_BYTES } else { KEPT_FOR_ABSENT_BYTES };
            let is_worthwhile = journal.weight_bytes < allowance.max(state.machine.weight_bytes());
            self.copies.index_for(node).or(is_worthwhile.then_some(progress.matched))
        });
        self.floor = needs.fold(journal.applied, u64::min).max(journal.base);
    }

    /// Keeps ticking until each follower in reach has everything, and knows that it is committed.
    pub(super) fn keep_awake(&mut self, turn: &mut Turn) {
        if !self.is_leader() {
            self.leadership.tick_at = None;
            return;
        }
        if self.leadership.term != self.term() {
            self.leadership.term = self.term();
            turn.node.count_election();
        }
        let log = &self.raft.raft.raft_log;
        let lacks = |progress: &Progress| {
            progress.matched < log.last_index()
                || progress.committed_index < log.committed
                || self.leadership.told_floor < self.floor
        };
        if !self.takes_proposals()
            || self.followers().any(|(node, progress)| lacks(progress) && turn.reaches(node))
            || !self.journal().membership.has_quorum(|node| turn.reaches(node))
        {
            turn.wake_at(*self.leadership.tick_at.get_or_insert(turn.now + TICK));
        }
    }

    pub fn replicas(&self) -> Vec<ReplicaStatus> {
        let (raft, membership) = (&self.raft.raft, &self.journal().membership);
        let status = |node: &NodeId| {
            let matched = raft.prs().get(node.0).map_or(0, |progress| progress.matched);
            let lag_entries = raft.raft_log.committed.saturating_sub(matched);
            ReplicaStatus { node: *node, voter: membership.voters.contains(node), lag_entries }
        };
        membership.voters.iter().chain(&membership.learners).map(status).collect()
    }
}

impl ReplicaStatus {
    /// Whether the group can count on this replica for its majority.
    pub fn is_current(&self) -> bool {
        self.voter && self.lag_entries <= CAUGHT_UP_ENTRIES
    }
}
