//! Brings a group's replicas to where the registry wants them, one step at a time: a newcomer learns,
//! then votes, and only then does another go.

use std::collections::BTreeSet;

use raft::eraftpb::{ConfChange, ConfChangeType, ConfState};
use serde::{Deserialize, Serialize};

use super::{Consensus, Entry};
use crate::group::{Charter, Turn};
use crate::seat::Seat;
use crate::store::Store;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Membership {
    pub voters: Vec<Seat>,
    pub learners: Vec<Seat>,
    /// Of the placement that the last change served. A leader that knows only an older one waits.
    revision: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Change {
    step: Step,
    seat: Seat,
    revision: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Step {
    Teach,
    Promote,
    Remove,
}

impl Membership {
    pub fn of(voters: Vec<Seat>) -> Self {
        Self { voters, ..Self::default() }
    }

    pub fn to_raft(&self) -> ConfState {
        ConfState::from((self.voters.iter().map(|seat| seat.0), self.learners.iter().map(|seat| seat.0)))
    }

    pub fn has_quorum(&self, counts: impl Fn(Seat) -> bool) -> bool {
        2 * self.voters.iter().filter(|seat| counts(**seat)).count() > self.voters.len()
    }

    pub fn seats(&self) -> impl Iterator<Item = Seat> {
        self.voters.iter().chain(&self.learners).copied()
    }

    /// Someone votes, and no seat is taken twice or is the one that Raft takes for none.
    pub fn is_possible(&self) -> bool {
        let mut taken = BTreeSet::from([Seat(raft::INVALID_ID)]);
        !self.voters.is_empty() && self.seats().all(|seat| taken.insert(seat))
    }

    fn has(&self, seat: Seat) -> bool {
        self.seats().any(|other| other == seat)
    }

    pub(super) fn after(&self, Change { step, seat, revision }: Change) -> Self {
        let without = |seats: &[Seat]| seats.iter().copied().filter(|other| *other != seat).collect();
        let mut next = Self { voters: without(&self.voters), learners: without(&self.learners), revision };
        match step {
            Step::Teach => next.learners.push(seat),
            Step::Promote => next.voters.push(seat),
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
            && charter.wanted_seats().all(|seat| voters.contains(&seat))
            && !self.raft.raft.has_pending_conf()
    }

    /// Whether those in reach are a majority without this replica.
    pub fn is_dispensable(&self, turn: &Turn) -> bool {
        let membership = &self.journal().membership;
        let remains = |seat| seat != self.seat() && turn.reaches_seat(seat);
        !membership.voters.contains(&self.seat()) || membership.has_quorum(remains)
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
        let (now, Charter { revision, .. }) = (&self.journal().membership, turn.charter);
        if now.revision > *revision || self.is_placed(turn.charter) {
            return None;
        }
        let wanted: Vec<_> = turn.charter.wanted_seats().collect();
        let change = |step| move |seat: &Seat| Change { step, seat: *seat, revision: *revision };
        let unwanted = |seat: &&Seat| !wanted.contains(seat);
        let dropped = now.learners.iter().filter(unwanted).map(change(Step::Remove));
        let taught = wanted
            .iter()
            .filter(|seat| !now.has(**seat) && turn.reaches_seat(**seat))
            .map(change(Step::Teach));
        let promoted =
            now.learners.iter().filter(|seat| self.is_caught_up(turn, **seat)).map(change(Step::Promote));
        // A leader hands over, and its successor removes it.
        let all_vote = wanted.iter().all(|seat| now.voters.contains(seat));
        let removed = now.voters.iter().filter(unwanted).filter(|seat| all_vote && **seat != self.seat());
        let mut changes = dropped.chain(taught).chain(promoted).chain(removed.map(change(Step::Remove)));
        changes.find(|change| now.after(*change).has_quorum(|seat| turn.reaches_seat(seat)))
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
        if self.is_leader() && !self.journal().membership.voters.contains(&self.seat()) {
            self.raft.raft.become_follower(self.term(), raft::INVALID_ID);
            turn.announce_start();
        }
        let step = ConfChange { change_type, node_id: change.seat.0, ..ConfChange::default() };
        self.raft.apply_conf_change(&step).expect("a change leaves at least one voter");
        // Raft waits for the end of any other copy, and would wait for ever.
        if let Step::Remove = change.step {
            self.copies.forget(|seat| seat == change.seat);
        }
    }
}
