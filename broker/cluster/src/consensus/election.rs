//! When a replica stands for election. It trusts its leader for as long as the link to it holds, and
//! stands at once when that ends. Raft's own election timer never runs.

use std::time::Duration;

use leveret_queue::NodeId;
use raft::StateRole;
use tokio::time::Instant;

use super::wire::Kind;
use super::{Consensus, RaftMessage};
use crate::group::Turn;

/// Between the first attempts of successive members, so that their votes do not split.
const STAGGER: Duration = Duration::from_millis(40);
const FIRST_RETRY: Duration = Duration::from_millis(40);
const MAX_DOUBLINGS: u32 = 5;
/// How long a starting replica leaves to the preferred one, or to a leader that it has yet to hear.
const GRACE: Duration = Duration::from_millis(400);
/// How long a leader has to show itself once another replica has stood against it.
const DOUBT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Election {
    stand_at: Option<Instant>,
    attempts: u32,
    doubt_ends: Option<Instant>,
    has_known_leader: bool,
}

impl Consensus {
    /// Notes what a message says about the leader, and returns whether Raft should see it.
    pub(super) fn heed(&mut self, turn: &Turn, from: NodeId, message: &RaftMessage) -> bool {
        match message.kind {
            Kind::Append | Kind::Heartbeat if message.term >= self.term() => self.election.doubt_ends = None,
            Kind::PreVote | Kind::Vote if self.leader() == Some(from) => self.drop_leader(),
            Kind::PreVote if self.is_leader() => self.raft.ping(),
            Kind::PreVote if self.leader().is_some() => {
                self.election.doubt_ends.get_or_insert(turn.now + DOUBT);
            }
            Kind::TimeoutNow => return self.can_stand(turn),
            _ => {}
        }
        if message.kind == Kind::Vote {
            // The candidate needs time for two rounds of fsync.
            self.election.attempts = self.election.attempts.max(2);
            self.election.stand_at = None;
        }
        true
    }

    /// Messages to and from the peer may have been lost: its link changed, or its replica has just started.
    pub fn peer_restarted(&mut self, peer: NodeId) {
        self.copies.forget(|seat| seat.node() == peer);
        if self.is_leader() {
            for seat in self.journal().membership.seats().filter(|it| it.node() == peer).collect::<Vec<_>>() {
                self.raft.report_snapshot(seat.0, raft::SnapshotStatus::Failure);
                self.raft.report_unreachable(seat.0);
            }
            self.raft.ping();
        } else if self.leader() == Some(peer) {
            self.drop_leader();
        } else if self.raft.raft.state != StateRole::Candidate {
            (self.election.stand_at, self.election.attempts) = (None, 0);
        }
    }

    /// Without a leader, Raft no longer ignores requests for votes.
    fn drop_leader(&mut self) {
        self.raft.raft.leader_id = raft::INVALID_ID;
        self.election = Election { has_known_leader: true, ..Election::default() };
    }

    fn can_stand(&self, turn: &Turn) -> bool {
        let raft = &self.raft.raft;
        // A sole voter wins on the spot, and Raft then expects all its writes to be durable.
        let is_settled = self.writes.is_empty() && raft.raft_log.applied == self.journal().applied;
        let may_wait = self.journal().membership.voters.len() > 1;
        raft.promotable()
            && (is_settled || may_wait && raft.raft_log.applied >= self.journal().base)
            && !(may_wait && turn.node.is_stopping())
    }

    pub(super) fn stand_if_due(&mut self, turn: &mut Turn) {
        match self.election.doubt_ends {
            Some(end) if end <= turn.now && !self.is_leader() => self.drop_leader(),
            Some(end) if end > turn.now => turn.wake_at(end),
            _ => self.election.doubt_ends = None,
        }
        if self.leader().is_some() {
            (self.election.stand_at, self.election.attempts) = (None, 0);
            self.election.has_known_leader = true;
            return;
        }
        if !self.can_stand(turn) || !self.journal().membership.has_quorum(|seat| turn.reaches_seat(seat)) {
            return;
        }
        if self.stand_at(turn) <= turn.now {
            self.raft.campaign().expect("standing cannot fail");
            (self.election.stand_at, self.election.attempts) = (None, self.election.attempts + 1);
        }
        if !self.is_leader() {
            let at = self.stand_at(turn);
            turn.wake_at(at);
        }
    }

    fn stand_at(&mut self, turn: &Turn) -> Instant {
        let (election, voters) = (&mut self.election, &self.raft.store().membership.voters);
        *election.stand_at.get_or_insert_with(|| {
            if let Some(doublings) = election.attempts.checked_sub(1) {
                let shortest = FIRST_RETRY * (1 << doublings.min(MAX_DOUBLINGS));
                return turn.now + turn.node.jitter(shortest);
            }
            let votes = |node: &NodeId| voters.contains(&turn.charter.seats.of(*node));
            let rivals = turn.charter.holders().filter(|node| votes(node) && turn.reaches(*node));
            let rank = rivals.take_while(|node| *node != turn.node.id).count() as u32;
            let grace = if election.has_known_leader || rank == 0 { Duration::ZERO } else { GRACE };
            turn.now + grace + STAGGER * rank
        })
    }
}
