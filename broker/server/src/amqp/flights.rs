//! The batches that queues have not answered yet.

use std::ops::Range;
use std::time::Instant;

use foldhash::HashMap;
use leveret_queue::{Batch, Picks, Reply};

use super::link::ChannelKey;
use super::outbox::{PublishNumber, Receipts};

/// With this much unanswered, a connection's publishes stay in its socket.
const FULL_BYTES: usize = 8 << 20;
/// What a batch takes up on its way to each queue, besides the bytes that they share.
const BYTES_PER_QUEUE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    Refused,
}

pub struct Flight {
    pub departed: Instant,
    receipts: Receipts,
    unanswered: usize,
    refused: Picks,
    /// At least one of its queues still existed.
    arrived: bool,
    bytes: usize,
}

impl Flight {
    pub fn outcomes(self, mut each: impl FnMut(ChannelKey, Range<PublishNumber>, Outcome)) {
        let refused = if self.arrived { self.refused } else { Picks(u64::MAX) };
        if refused.is_empty() {
            return self
                .receipts
                .into_iter()
                .for_each(|(key, numbers)| each(key, numbers, Outcome::Accepted));
        }
        let messages =
            self.receipts.into_iter().flat_map(|(key, numbers)| numbers.map(move |one| (key, one)));
        for (index, (key, number)) in messages.enumerate() {
            each(
                key,
                number..number + 1,
                if refused.contains(index) { Outcome::Refused } else { Outcome::Accepted },
            );
        }
    }
}

#[derive(Default)]
pub struct Flights {
    by_token: HashMap<u64, Flight>,
    next_token: u64,
    bytes: usize,
}

impl Flights {
    pub fn is_empty(&self) -> bool {
        self.by_token.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn oldest_departure(&self) -> Option<Instant> {
        self.by_token.values().map(|flight| flight.departed).min()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= FULL_BYTES
    }

    pub fn depart(&mut self, batch: &Batch, queues: usize, receipts: Receipts, now: Instant) -> u64 {
        let bytes = batch.bytes().len() + queues * BYTES_PER_QUEUE;
        let flight =
            Flight { departed: now, receipts, unanswered: queues, refused: Picks(0), arrived: false, bytes };
        self.bytes += bytes;
        self.next_token += 1;
        self.by_token.insert(self.next_token, flight);
        self.next_token
    }

    /// Gives the flight once the last of its queues has answered.
    pub fn answer(&mut self, token: u64, reply: &Reply) -> Option<Flight> {
        let flight = self.by_token.get_mut(&token)?;
        flight.arrived |= *reply != Reply::Gone;
        flight.refused.0 |= match reply {
            Reply::Done | Reply::Gone => 0,
            Reply::Rejected(picks) => picks.0,
            _ => u64::MAX,
        };
        flight.unanswered -= 1;
        if flight.unanswered > 0 {
            return None;
        }
        self.bytes -= flight.bytes;
        self.by_token.remove(&token)
    }

    pub fn release_memory(&mut self) {
        self.by_token.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::*;
    use super::*;

    fn outcomes(replies: &[Reply]) -> Vec<Outcome> {
        let receipts = [(ChannelKey::default(), 1..3), (ChannelKey::default(), 7..8)].into_iter().collect();
        let mut flights = Flights::default();
        let token =
            flights.depart(&Batch::from_bytes(vec![3].into()), replies.len(), receipts, Instant::now());
        let mut outcomes = Vec::new();
        for flight in replies.iter().filter_map(|reply| flights.answer(token, reply)) {
            flight.outcomes(|_, numbers, outcome| outcomes.extend(numbers.map(|_| outcome)));
        }
        assert!(flights.is_empty() && flights.bytes == 0);
        outcomes
    }

    #[test]
    fn a_message_is_accepted_if_a_queue_stored_it_and_none_refused_it() {
        assert_eq!(outcomes(&[Reply::Done, Reply::Gone]), [Accepted; 3]);
        assert_eq!(outcomes(&[Reply::Gone, Reply::Gone]), [Refused; 3]);
        assert_eq!(outcomes(&[Reply::Done, Reply::Unavailable]), [Refused; 3]);
        assert_eq!(outcomes(&[Reply::Rejected(Picks(0b100)), Reply::Done]), [Accepted, Accepted, Refused]);
    }
}
