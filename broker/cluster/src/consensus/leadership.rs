//! A leader's housekeeping: heartbeats while anything is open, compaction, and handing over.

use std::time::Duration;

use raft::Progress;
use tokio::time::Instant;

use super::Consensus;
use crate::group::{Charter, ReplicaStatus, Turn};
use crate::machine::State;
use crate::seat::Seat;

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
    fn followers(&self) -> impl Iterator<Item = (Seat, &Progress)> {
        let raft = &self.raft.raft;
        raft.prs().iter().filter(|(id, _)| **id != raft.id).map(|(id, progress)| (Seat(*id), progress))
    }

    pub(super) fn is_caught_up(&self, turn: &Turn, seat: Seat) -> bool {
        let raft = &self.raft.raft;
        let is_close = |progress: &Progress| {
            progress.matched >= self.journal().base
                && progress.matched + CAUGHT_UP_ENTRIES >= raft.raft_log.committed
        };
        turn.reaches_seat(seat) && raft.prs().get(seat.0).is_some_and(is_close)
    }

    pub(super) fn lead(&mut self, turn: &mut Turn) {
        if !self.is_leader() {
            return;
        }
        if self.leadership.tick_at.take_if(|at| *at <= turn.now).is_some() {
            // A live link counts as an answer, so that a slow disk elsewhere deposes no one.
            for (id, progress) in self.raft.raft.mut_prs().iter_mut() {
                progress.recent_active = turn.reaches_seat(Seat(*id));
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
        let is_fit = |seat: &Seat| {
            seat.node() != me
                && voters.contains(seat)
                && self.is_caught_up(turn, *seat)
                && !turn.node.links.is_stopping(seat.node())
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
        let lag = |seat: &Seat| {
            self.raft.raft.prs().get(seat.0).map(|progress| self.last_index() - progress.matched)
        };
        let fit = turn.charter.wanted_seats().filter(is_fit);
        if let Some(successor) = fit.filter(|seat| must_go || Some(seat.node()) == preferred).min_by_key(lag)
        {
            self.leadership.handed_over = Some((self.term(), turn.now));
            self.raft.transfer_leader(successor.0);
        }
    }

    pub(super) fn raise_floor(&mut self, turn: &Turn, state: &State) {
        if !self.is_leader() {
            return;
        }
        let journal = self.journal();
        let needs = self.followers().filter_map(|(seat, progress)| {
            let allowance = if turn.reaches_seat(seat) { KEPT_FOR_SLOW_BYTES } else { KEPT_FOR_ABSENT_BYTES };
            let is_worthwhile = journal.weight_bytes < allowance.max(state.machine.weight_bytes());
            self.copies.index_for(seat).or(is_worthwhile.then_some(progress.matched))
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
            || self.followers().any(|(seat, progress)| lacks(progress) && turn.reaches_seat(seat))
            || !self.journal().membership.has_quorum(|seat| turn.reaches_seat(seat))
        {
            turn.wake_at(*self.leadership.tick_at.get_or_insert(turn.now + TICK));
        }
    }

    pub fn replicas(&self, charter: &Charter) -> Vec<ReplicaStatus> {
        let (raft, membership) = (&self.raft.raft, &self.journal().membership);
        let status = |seat: Seat| {
            let matched = raft.prs().get(seat.0).map_or(0, |progress| progress.matched);
            // A vacated seat counts towards the majority that is needed, and never towards the one there is.
            let lag_entries = match charter.is_vacated(seat) {
                true => raft.raft_log.committed.max(CAUGHT_UP_ENTRIES + 1),
                false => raft.raft_log.committed.saturating_sub(matched),
            };
            ReplicaStatus { node: seat.node(), voter: membership.voters.contains(&seat), lag_entries }
        };
        membership.seats().map(status).collect()
    }
}

impl ReplicaStatus {
    /// Whether the group can count on this replica for its majority.
    pub fn is_current(&self) -> bool {
        self.voter && self.lag_entries <= CAUGHT_UP_ENTRIES
    }
}
