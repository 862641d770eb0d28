//! A node's session with a group. It numbers this node's commands, finds the leader, and sends again
//! what a new leader has not applied, so that clients notice no failover.

use std::collections::VecDeque;
use std::time::Duration;

use leveret_queue::{Command, NodeId, Reply};
use tokio::time::Instant;

use super::handle::{Replier, Request};
use super::holders::Holders;
use super::packet::{Attach, Feed, Proposal};
use super::{Packet, Turn};
use crate::consensus::MESSAGE_BYTES;
use crate::error::Failure;
use crate::machine::{Answer, Bundle, Epoch, Op, Sender};

const RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_millis(500);
const ATTACH_PATIENCE: Duration = Duration::from_secs(1);
/// A classic queue counts as unavailable once its node has been out of reach, or has not served it, this long.
const UNREACHABLE_AFTER: Duration = Duration::from_millis(500);
const UNSERVED_AFTER: Duration = Duration::from_secs(10);
const OPS_IN_BUNDLE: usize = 1024;

struct Pending {
    request: Request,
    awaits_disk: bool,
}

struct Attempt {
    number: u64,
    to: NodeId,
    made_at: Instant,
    is_attached: bool,
}

#[derive(Default)]
pub struct Front {
    /// Zero between sessions.
    epoch: Epoch,
    incarnation: Option<u64>,
    term: u64,
    /// The commands after `applied`: first those sent in this attempt, then those sent in earlier
    /// ones, up to `in_doubt`, then new ones.
    pending: VecDeque<Pending>,
    applied: u64,
    sent: usize,
    in_doubt: usize,
    /// Applied, and answered when durable.
    unstable: VecDeque<(u64, Replier, Answer)>,
    holders: Holders,
    /// A session ended early, so the queue may still list consumers that are gone.
    owes_session: bool,
    attempt: Option<Attempt>,
    hint: Option<NodeId>,
    searching_since: Option<Instant>,
    retry_at: Option<Instant>,
}

impl Front {
    pub fn request(&mut self, request: Request) {
        let mut awaits_disk = false;
        if let Op::Queue(command) = &request.op {
            let mailbox = if let Replier::Mailbox(to) = &request.replier { Some(&to.mailbox) } else { None };
            self.holders.note_command(command, mailbox);
            awaits_disk = match &request.batch {
                Some(batch) => batch.has_persistent(),
                None => {
                    !matches!(request.replier, Replier::Nobody)
                        && matches!(
                            command,
                            Command::Settle { .. }
                                | Command::Purge
                                | Command::Remove(_)
                                | Command::Redrive(_)
                        )
                }
            };
        }
        self.pending.push_back(Pending { request, awaits_disk });
    }

    /// The queue's settings have changed. A leader that has not heard yet must not judge later publishes.
    pub fn reconfigure(&mut self, turn: &Turn) {
        if self.incarnation.is_some() {
            self.pending.extend(turn.charter.configure().map(own));
        }
    }

    pub fn is_drained(&self) -> bool {
        self.pending.is_empty() && self.unstable.is_empty()
    }

    pub fn link_changed(&mut self, node: NodeId) {
        self.attempt.take_if(|attempt| attempt.to == node);
        self.retry_at = None;
    }

    pub fn redirected(&mut self, turn: &Turn, number: u64, leader: Option<NodeId>) {
        let Some(attempt) = self.attempt.take_if(|attempt| attempt.number == number) else { return };
        let is_news = leader.is_some() && (attempt.is_attached || self.hint != Some(attempt.to));
        self.hint = leader.or_else(|| {
            let others = turn.charter.holders().chain(turn.charter.holders());
            others.skip_while(|node| *node != attempt.to).skip(1).find(|node| turn.reaches(*node))
        });
        let searched = self.searching_since.map_or(Duration::ZERO, |since| turn.now - since);
        self.retry_at = (!is_news).then(|| turn.now + (searched / 8).clamp(RETRY, SLOWEST_RETRY));
    }

    /// Someone has been seen to lead.
    pub fn leader_seen(&mut self, leader: NodeId, term: u64) {
        if term > self.term {
            self.attempt.take_if(|attempt| attempt.to != leader);
            (self.term, self.hint, self.retry_at) = (term, Some(leader), None);
        }
    }

    pub fn advance(&mut self, turn: &mut Turn) {
        match &self.attempt {
            Some(Attempt { is_attached: true, number, to, .. }) => self.propose(turn, *to, *number),
            _ if self.is_drained() && self.holders.is_empty() && !self.owes_session => {
                self.searching_since = None
            }
            _ => self.search(turn),
        }
    }

    fn search(&mut self, turn: &mut Turn) {
        let since = *self.searching_since.get_or_insert(turn.now);
        if turn.charter.is_classic() && !self.is_drained() {
            let down =
                turn.charter.holders().map(|node| turn.node.down_since(node)).collect::<Option<Vec<_>>>();
            let limit = down
                .and_then(|down| down.into_iter().max())
                .map_or(since + UNSERVED_AFTER, |down| down + UNREACHABLE_AFTER);
            if limit <= turn.now {
                self.end_session(self.pending.len(), &Reply::Unavailable);
                self.searching_since = Some(turn.now);
            } else {
                turn.wake_at(limit);
            }
        }
        // A node that has no task for the group yet does not answer.
        if let Some(number) =
            self.attempt.as_ref().filter(|it| it.made_at + ATTACH_PATIENCE <= turn.now).map(|it| it.number)
        {
            self.redirected(turn, number, None);
        }
        let due = self.attempt.as_ref().map(|attempt| attempt.made_at + ATTACH_PATIENCE).or(self.retry_at);
        if let Some(due) = due.filter(|due| *due > turn.now) {
            return turn.wake_at(due);
        }
        let Some(to) = self.hint.into_iter().chain(turn.charter.holders()).find(|node| turn.reaches(*node))
        else {
            return;
        };
        if self.epoch == 0 {
            self.epoch = turn.node.next_number();
        }
        let number = turn.node.next_number();
        self.attempt = Some(Attempt { number, to, made_at: turn.now, is_attached: false });
        let attach =
            Attach { attempt: number, epoch: self.epoch, term: self.term, cursors: self.holders.cursors() };
        turn.send(to, Packet::Attach(Box::new(attach)));
        if to != turn.node.id {
            turn.wake_at(turn.now + ATTACH_PATIENCE);
        }
    }

    /// The node may have ignored an attempt, because it had no task for the group.
    pub fn peer_started(&mut self, node: NodeId) {
        self.attempt.take_if(|attempt| attempt.to == node && !attempt.is_attached);
    }

    fn propose(&mut self, turn: &mut Turn, to: NodeId, attempt: u64) {
        while self.sent < self.pending.len() {
            let first = self.applied + 1 + self.sent as u64;
            let sender =
                Some(Sender { node: turn.node.id, epoch: self.epoch, first, answered: self.applied });
            let ops = Vec::with_capacity(OPS_IN_BUNDLE.min(self.pending.len() - self.sent));
            let mut proposal =
                Proposal { bundle: Bundle { sender, ops }, batches: Vec::new(), awaits_disk: false };
            let mut bytes = 0;
            for Pending { request, awaits_disk } in self.pending.range(self.sent..).take(OPS_IN_BUNDLE) {
                proposal.bundle.ops.push(request.op.clone());
                proposal.batches.extend(request.batch.clone());
                proposal.awaits_disk |= awaits_disk;
                bytes += request.batch.as_ref().map_or(0, |batch| batch.bytes().len() as u64);
                if bytes >= MESSAGE_BYTES {
                    break;
                }
            }
            self.sent += proposal.bundle.ops.len();
            turn.send(to, Packet::Propose { attempt, proposal });
        }
        self.in_doubt = self.in_doubt.max(self.sent);
    }

    pub fn take_feed(&mut self, turn: &Turn, feed: Feed) {
        let Some(attempt) = self.attempt.as_mut().filter(|attempt| attempt.number == feed.attempt) else {
            return;
        };
        let peer = attempt.to;
        if !std::mem::replace(&mut attempt.is_attached, true) {
            (self.term, self.hint, self.sent, self.searching_since) = (feed.term, Some(attempt.to), 0, None);
            match self.incarnation.replace(feed.incarnation) {
                None => self.open_session(turn),
                Some(known) if known == feed.incarnation => {}
                Some(_) => return self.end_session(self.in_doubt, &Reply::Unavailable),
            }
        }
        let Some(count) =
            feed.applied.checked_sub(self.applied).filter(|count| *count <= self.in_doubt as u64)
        else {
            return turn
                .node
                .fail(Failure::Contradicted { peer, what: "answers to commands that are not open" });
        };
        let count = count as usize;
        let mut answers = feed.answers.into_iter().filter(|(number, _)| *number > self.applied).peekable();
        let mut after_parcels = Vec::new();
        for (number, Pending { request, awaits_disk }) in
            (self.applied + 1..).zip(self.pending.drain(..count))
        {
            let answer =
                answers.next_if(|(its, _)| *its == number).map_or(Answer::DONE, |(_, answer)| answer);
            match request.op {
                _ if awaits_disk => self.unstable.push_back((number, request.replier, answer)),
                Op::Queue(
                    Command::Get { .. }
                    | Command::GetAtMost { .. }
                    | Command::Cancel(_)
                    | Command::Adjust { .. },
                ) => after_parcels.push((request, answer)),
                _ => conclude(&mut self.holders, request, answer),
            }
        }
        (self.applied, self.sent, self.in_doubt) =
            (feed.applied, self.sent.saturating_sub(count), self.in_doubt - count);
        self.pending
            .extend(feed.notices.into_iter().filter_map(|notice| self.holders.take_notice(notice)).map(own));
        after_parcels.into_iter().for_each(|(request, answer)| conclude(&mut self.holders, request, answer));
        while let Some((_, replier, answer)) =
            self.unstable.pop_front_if(|(number, ..)| *number <= feed.stable)
        {
            replier.answer(answer);
        }
    }

    fn open_session(&mut self, turn: &Turn) {
        self.owes_session = false;
        let commands: Vec<_> =
            turn.charter.configure().into_iter().chain(self.holders.resubscribe_all()).collect();
        commands.into_iter().rev().for_each(|command| self.pending.push_front(own(command)));
    }

    /// Answers the first `count` pending commands, and leaves the rest for a new session.
    fn end_session(&mut self, count: usize, reply: &Reply) {
        self.unstable.drain(..).for_each(|(_, replier, _)| replier.answer(Answer::Queue(reply.clone())));
        for Pending { request, .. } in self.pending.drain(..count) {
            conclude(&mut self.holders, request, Answer::Queue(reply.clone()));
        }
        self.owes_session |= self.incarnation.take().is_some();
        (self.epoch, self.applied, self.sent, self.in_doubt, self.attempt) = (0, 0, 0, 0, None);
    }

    pub fn close(&mut self, reply: &Reply) {
        self.end_session(self.pending.len(), reply);
        self.holders.cancel_all();
    }

    pub fn rest(&mut self) {
        self.pending.shrink_to_fit();
        self.unstable.shrink_to_fit();
    }
}

fn own(command: Command) -> Pending {
    Pending {
        request: Request { op: Op::Queue(command), batch: None, replier: Replier::Nobody },
        awaits_disk: false,
    }
}

fn conclude(holders: &mut Holders, request: Request, answer: Answer) {
    request.replier.answer(match (&request.op, answer) {
        (Op::Queue(command), Answer::Queue(reply)) => Answer::Queue(holders.note_reply(command, reply)),
        (_, answer) => answer,
    });
}
