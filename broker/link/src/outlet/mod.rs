//! The messages of one channel, from when they are handed in until the far side has confirmed them. No I/O.
//!
//! A message that is refused is held until [`Outlet::retry`]. A nack says that a queue is full or away, so
//! all others wait behind it. A return or a closed channel says that its address is wrong, so only those
//! with that address wait.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet, VecDeque};

use leveret_amqp::Content;
use leveret_amqp::method::{BasicReturn, ChannelOpen, ConfirmSelect};

use crate::Letter;
use crate::peer::Output;

/// Whoever feeds an outlet stops at this much, which one message may exceed.
pub const WINDOW_BYTES: usize = 16 << 20;
const OVERHEAD_BYTES: usize = 64;
pub const NACKED: &str = "a queue refused it, being full or out of reach";

struct Entry {
    id: u64,
    letter: Letter,
    is_returned: bool,
}

#[derive(Default)]
pub struct Outlet {
    /// The feeder hears of nacks, and the messages are then its concern.
    pub passes_nacks_on: bool,
    unsent: VecDeque<Entry>,
    /// The far side's tags count on from `answered`. The first is never `None`.
    sent: VecDeque<Option<Entry>>,
    answered: u64,
    held: BTreeMap<u64, Entry>,
    held_addresses: HashSet<(Vec<u8>, Vec<u8>)>,
    is_paused: bool,
    /// Up to this id, messages travel alone: that shows which one closes the channel, and none overtakes.
    careful_until: u64,
    confirmed: Vec<u64>,
    nacked: Vec<u64>,
    count: usize,
    bytes: usize,
}

/// What the feeder is to be told, in the form of an ack or a nack.
#[derive(Debug, PartialEq)]
pub struct Receipt {
    pub id: u64,
    pub multiple: bool,
    pub is_confirmed: bool,
}

pub fn weight(letter: &Letter) -> usize {
    letter.bytes().len() + OVERHEAD_BYTES
}

/// The answer need not be waited for.
pub fn open_channel(channel: u16, out: &mut Output) {
    out.send(channel, ChannelOpen {});
    out.send(channel, ConfirmSelect { no_wait: true });
}

impl Outlet {
    /// Ids rise.
    #[inline]
    pub fn push(&mut self, id: u64, letter: Letter) {
        (self.count, self.bytes) = (self.count + 1, self.bytes + weight(&letter));
        self.unsent.push_back(Entry { id, letter, is_returned: false });
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Whether all that was ever refused has since been confirmed.
    pub fn is_untroubled(&self) -> bool {
        !self.is_holding() && self.oldest().is_none_or(|id| id > self.careful_until)
    }

    /// Whether all that can be sent has been.
    pub fn is_flushed(&self) -> bool {
        self.unsent.is_empty() || self.is_paused
    }

    /// Whether nothing is under way.
    pub fn is_answered(&self) -> bool {
        self.sent.is_empty()
    }

    pub fn is_quiet(&self) -> bool {
        self.is_flushed() && self.is_answered()
    }

    pub fn transmit(&mut self, channel: u16, out: &mut Output) {
        while !self.is_paused && !out.is_full() {
            let is_alone = self.sent.is_empty();
            let follows_careful =
                matches!(self.sent.front(), Some(Some(first)) if first.id <= self.careful_until);
            let careful_until = self.careful_until;
            let may_go = |next: &mut Entry| is_alone || !follows_careful && next.id > careful_until;
            let Some(entry) = self.unsent.pop_front_if(may_go) else { return };
            if self.is_holding() && self.held_addresses.contains(&entry.letter.address()) {
                self.held.insert(entry.id, entry);
            } else {
                entry.letter.encode(channel, out);
                self.sent.push_back(Some(entry));
            }
        }
    }

    /// Takes an ack or a nack. Returns how many messages it refused, returned ones included.
    pub fn answer(&mut self, tag: u64, multiple: bool, is_ack: bool) -> u64 {
        let end =
            if tag == 0 && multiple { self.sent.len() } else { tag.saturating_sub(self.answered) as usize };
        let mut refused = 0;
        for place in if multiple { 0 } else { end.saturating_sub(1) }..end.min(self.sent.len()) {
            let Some(entry) = self.sent[place].take() else { continue };
            refused += u64::from(!is_ack || entry.is_returned);
            if entry.is_returned || !is_ack && !self.passes_nacks_on {
                self.is_paused |= !is_ack;
                self.hold(entry);
            } else {
                (self.count, self.bytes) = (self.count - 1, self.bytes - weight(&entry.letter));
                if is_ack { &mut self.confirmed } else { &mut self.nacked }.push(entry.id);
            }
        }
        while self.sent.pop_front_if(|entry| entry.is_none()).is_some() {
            self.answered += 1;
        }
        refused
    }

    /// A return has no tag, so its message is found by what it holds. A broker may edit the properties: then
    /// all that could be meant are kept, since a second copy does less harm than a loss.
    pub fn returned(&mut self, from: &BasicReturn, content: Content) {
        let mut alike = Vec::new();
        for entry in self.sent.iter_mut().flatten().filter(|entry| !entry.is_returned) {
            let (to, sent) = entry.letter.parts();
            if (to.exchange, to.routing_key, sent.body) == (from.exchange, from.routing_key, content.body) {
                if sent.properties == content.properties {
                    entry.is_returned = true;
                    return;
                }
                alike.push(entry);
            }
        }
        alike.into_iter().for_each(|entry| entry.is_returned = true);
    }

    /// The channel is gone, and what it had not answered goes first on the next.
    pub fn interrupted(&mut self) {
        for entry in self.sent.drain(..).rev().flatten() {
            self.unsent.push_front(Entry { is_returned: false, ..entry });
        }
        self.answered = 0;
    }

    /// The far side closed the channel over one of the messages. Returns whether it is known which.
    pub fn rejected(&mut self) -> bool {
        let culprit = if self.sent.len() == 1 { self.sent.pop_front().flatten() } else { None };
        let suspects = self.sent.iter().flatten().map(|entry| entry.id);
        self.careful_until = suspects.fold(self.careful_until, u64::max);
        self.interrupted();
        culprit.map(|entry| self.hold(entry)).is_some()
    }

    fn hold(&mut self, entry: Entry) {
        self.held_addresses.insert(entry.letter.address());
        self.held.insert(entry.id, Entry { is_returned: false, ..entry });
    }

    /// Puts what is held back in line, once nothing is under way. Until then it sends no more.
    pub fn retry(&mut self) -> bool {
        self.is_paused = !self.sent.is_empty();
        if self.is_paused {
            return false;
        }
        self.careful_until = self.held.keys().copied().fold(self.careful_until, u64::max);
        self.held_addresses.clear();
        self.unsent.extend(std::mem::take(&mut self.held).into_values());
        self.unsent.make_contiguous().sort_by_key(|entry| entry.id);
        true
    }

    /// Forgets all, because the feeder has it again. Answers that are still to come count for nothing.
    pub fn abandon(&mut self) {
        let answered = self.answered + self.sent.len() as u64;
        *self = Self { passes_nacks_on: self.passes_nacks_on, answered, ..Self::default() };
    }

    /// Tells what was answered since the last call, in few words. Returns how many were confirmed.
    pub fn receipts(&mut self, mut tell: impl FnMut(Receipt)) -> u64 {
        self.nacked.drain(..).for_each(|id| tell(Receipt { id, multiple: false, is_confirmed: false }));
        if self.confirmed.is_empty() {
            return 0;
        }
        let (oldest, count) = (self.oldest().unwrap_or(u64::MAX), self.confirmed.len() as u64);
        if let Some(&id) = self.confirmed.iter().filter(|&&id| id < oldest).max() {
            tell(Receipt { id, multiple: count > 1, is_confirmed: true });
        }
        let ahead = self.confirmed.drain(..).filter(|&id| id > oldest);
        ahead.for_each(|id| tell(Receipt { id, multiple: false, is_confirmed: true }));
        count
    }

    /// The lowest id that is still to be confirmed.
    pub fn oldest(&self) -> Option<u64> {
        let firsts =
            [self.sent.front().and_then(Option::as_ref), self.unsent.front(), self.held.values().next()];
        firsts.into_iter().flatten().map(|entry| entry.id).min()
    }
}
