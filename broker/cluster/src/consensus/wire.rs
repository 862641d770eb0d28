//! Raft's messages as peers exchange them. There is no form for a proposal or a snapshot, so a peer can
//! send neither, and no outside bytes reach the protobuf parser.

use std::sync::Arc;

use leveret_log::GroupId;
use leveret_queue::Batch;
use raft::eraftpb::{Message, MessageType};
use serde::{Deserialize, Serialize};

use super::journal::Entry;
use super::stubs::stub;
use crate::link::shape::{Verdict, check_bundles, check_counters, require};
use crate::seat::Seat;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Append,
    AppendResponse,
    Heartbeat,
    HeartbeatResponse,
    PreVote,
    PreVoteResponse,
    Vote,
    VoteResponse,
    TimeoutNow,
}

const KINDS: [(Kind, MessageType); 9] = [
    (Kind::Append, MessageType::MsgAppend),
    (Kind::AppendResponse, MessageType::MsgAppendResponse),
    (Kind::Heartbeat, MessageType::MsgHeartbeat),
    (Kind::HeartbeatResponse, MessageType::MsgHeartbeatResponse),
    (Kind::PreVote, MessageType::MsgRequestPreVote),
    (Kind::PreVoteResponse, MessageType::MsgRequestPreVoteResponse),
    (Kind::Vote, MessageType::MsgRequestVote),
    (Kind::VoteResponse, MessageType::MsgRequestVoteResponse),
    (Kind::TimeoutNow, MessageType::MsgTimeoutNow),
];

#[derive(Debug, Serialize, Deserialize)]
pub struct RaftMessage {
    pub kind: Kind,
    pub from: Seat,
    pub to: Seat,
    pub term: u64,
    pub index: u64,
    log_term: u64,
    commit: u64,
    commit_term: u64,
    rejection: Option<u64>,
    /// The leader asked the sender to stand.
    is_transfer: bool,
    /// From a leader: no replica needs the entries up to here.
    pub floor: u64,
    /// They follow `index`, each with its term.
    pub entries: Vec<(u64, Arc<Entry>, Vec<Batch>)>,
}

impl RaftMessage {
    /// Without its entries.
    pub fn from_raft(message: &Message, floor: u64) -> Self {
        let kind = KINDS.iter().find(|(_, raft)| *raft == message.msg_type);
        Self {
            kind: kind.expect("only leaders propose, and no one reads through Raft").0,
            from: Seat(message.from),
            to: Seat(message.to),
            term: message.term,
            index: message.index,
            log_term: message.log_term,
            commit: message.commit,
            commit_term: message.commit_term,
            rejection: message.reject.then_some(message.reject_hint),
            is_transfer: message.context == raft::CAMPAIGN_TRANSFER,
            floor,
            entries: Vec::new(),
        }
    }

    pub fn check_shape(&self, group: GroupId) -> Verdict {
        check_counters([self.term, self.index, self.log_term, self.commit, self.rejection.unwrap_or(0)])?;
        // To Raft, term zero marks a message of its own, and is the term of every entry that it lacks.
        require(self.term > 0, "a message of no term")?;
        if self.kind != Kind::Append {
            return require(self.entries.is_empty(), "entries outside an append");
        }
        let terms = [1, self.log_term].into_iter().chain(self.entries.iter().map(|(term, ..)| *term));
        require(terms.chain([self.term]).is_sorted(), "entries whose terms are out of order")?;
        self.entries.iter().try_for_each(|(_, entry, batches)| check_bundles(group, &entry.bundles, batches))
    }

    /// Against the log of a replica in this term. Raft would panic, or count on entries that no one has.
    pub fn check_reach(&self, term: u64, last_index: u64) -> Verdict {
        let is_confirmation = self.term == term && self.rejection.is_none();
        match self.kind {
            Kind::Heartbeat if self.term >= term => {
                require(self.commit <= last_index, "a commit of unknown entries")
            }
            Kind::AppendResponse if is_confirmation => {
                require(self.index <= last_index, "a receipt for unknown entries")
            }
            _ => Ok(()),
        }
    }

    pub fn to_raft(&self) -> Message {
        let entries = (self.index + 1..).zip(&self.entries);
        Message {
            msg_type: KINDS[self.kind as usize].1,
            from: self.from.0,
            to: self.to.0,
            term: self.term,
            index: self.index,
            log_term: self.log_term,
            commit: self.commit,
            commit_term: self.commit_term,
            reject: self.rejection.is_some(),
            reject_hint: self.rejection.unwrap_or(0),
            context: if self.is_transfer { raft::CAMPAIGN_TRANSFER } else { &[] }.into(),
            entries: entries
                .map(|(index, (term, entry, _))| stub(index, *term, entry.change.is_some()))
                .collect(),
            ..Message::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(msg_type: MessageType, term: u64, index: u64) -> RaftMessage {
        RaftMessage::from_raft(
            &Message { msg_type, term, index, log_term: 2, commit: index, ..Message::default() },
            0,
        )
    }

    #[test]
    fn an_append_must_have_its_terms_in_order() {
        let is_taken = |term, terms: &[u64]| {
            let entries = terms.iter().map(|term| (*term, Arc::default(), Vec::new())).collect();
            RaftMessage { entries, ..message(MessageType::MsgAppend, term, 5) }
                .check_shape(GroupId(1))
                .is_ok()
        };
        assert!(is_taken(3, &[2, 3]));
        assert!(!is_taken(3, &[3, 2]) && !is_taken(3, &[4]) && !is_taken(0, &[]) && !is_taken(u64::MAX, &[]));
    }

    #[test]
    fn only_a_message_of_an_earlier_term_may_name_entries_that_the_log_lacks() {
        for kind in [MessageType::MsgHeartbeat, MessageType::MsgAppendResponse] {
            let verdicts = [(3, 10), (3, 11), (2, 11)]
                .map(|(term, index)| message(kind, term, index).check_reach(3, 10));
            assert_eq!(verdicts.map(|verdict| verdict.is_ok()), [true, false, true]);
        }
    }
}
