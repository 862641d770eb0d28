//! The account of one lane: what was sent and confirmed, against what was delivered.

use std::collections::HashMap;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};

use crate::lane::Kind;

const BREACHES_SHOWN: usize = 5;

pub struct Ledger {
    pub confirmed: usize,
    /// Deliveries of a message that had been delivered before.
    pub repeats: usize,
    kind: Kind,
    messages: Vec<Message>,
    /// A stream's messages by offset, as first read.
    offsets: Vec<usize>,
    stream_order: Order,
    breaches: Vec<String>,
}

struct Message {
    /// The number of the first message on its publisher's channel.
    channel: usize,
    due: SystemTime,
    is_confirmed: bool,
    is_delivered: bool,
    /// Whether it has come without the flag `redelivered`, or at some offset.
    was_new: bool,
}

/// For each publisher's channel, the latest message that one consumer has had for the first time.
#[derive(Default)]
pub struct Order(HashMap<usize, usize>);

impl Message {
    fn first_sight(&mut self, number: usize, order: &mut Order) -> Result<()> {
        ensure!(!std::mem::replace(&mut self.was_new, true), "message {number} was stored twice");
        let latest = order.0.insert(self.channel, number);
        ensure!(latest < Some(number), "message {number} came after {latest:?} of the same publisher");
        Ok(())
    }
}

impl Ledger {
    pub fn new(kind: Kind) -> Self {
        Self {
            confirmed: 0,
            repeats: 0,
            kind,
            messages: Vec::new(),
            offsets: Vec::new(),
            stream_order: Order::default(),
            breaches: Vec::new(),
        }
    }

    /// Numbers a message. `channel` is none for a channel's first.
    pub fn send(&mut self, channel: Option<usize>, due: SystemTime) -> usize {
        let number = self.messages.len();
        let channel = channel.unwrap_or(number);
        self.messages.push(Message {
            channel,
            due,
            is_confirmed: false,
            is_delivered: false,
            was_new: false,
        });
        number
    }

    pub fn confirm(&mut self, number: usize) {
        self.messages[number].is_confirmed = true;
        self.confirmed += 1;
    }

    pub fn breach(&mut self, what: String) {
        self.breaches.push(what);
    }

    pub fn deliver(&mut self, number: usize, redelivered: bool, order: &mut Order) -> Result<()> {
        let Some(message) = self.messages.get_mut(number) else { bail!("message {number} was never sent") };
        self.repeats += usize::from(std::mem::replace(&mut message.is_delivered, true));
        ensure!(SystemTime::now() >= message.due, "message {number} came before its delay was up");
        match self.kind {
            Kind::Ordered if !redelivered => message.first_sight(number, order),
            Kind::Shared if !redelivered => message.first_sight(number, &mut Order::default()),
            _ => Ok(()),
        }
    }

    /// Every reader of a stream must find the same message at an offset.
    pub fn read(&mut self, number: usize, offset: usize) -> Result<()> {
        ensure!(number < self.messages.len(), "message {number} was never sent");
        if offset == self.offsets.len() {
            self.offsets.push(number);
            self.messages[number].first_sight(number, &mut self.stream_order)?;
        }
        let before = self.offsets.get(offset);
        ensure!(
            before == Some(&number),
            "offset {offset} holds message {number}, and before it held {before:?}"
        );
        Ok(())
    }

    /// What was confirmed, or read from a stream, and has not been delivered yet.
    pub fn missing(&self) -> impl Iterator<Item = usize> {
        let is_missing =
            |message: &Message| (message.is_confirmed || message.was_new) && !message.is_delivered;
        (0..self.messages.len()).filter(move |&number| is_missing(&self.messages[number]))
    }

    pub fn verdict(&self) -> Result<()> {
        let (count, shown) = (self.breaches.len(), &self.breaches[..self.breaches.len().min(BREACHES_SHOWN)]);
        ensure!(count == 0, "{count} breaches: {}", shown.join("; "));
        let (count, shown) = (self.missing().count(), Vec::from_iter(self.missing().take(BREACHES_SHOWN)));
        ensure!(count == 0, "{count} of {} confirmed messages are lost, first {shown:?}", self.confirmed);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Messages 0 and 1 are confirmed, and 2 is not.
    fn ledger(kind: Kind) -> (Ledger, Order) {
        let mut ledger = Ledger::new(kind);
        for channel in [None, Some(0), Some(0)] {
            ledger.send(channel, SystemTime::UNIX_EPOCH);
        }
        (0..2).for_each(|number| ledger.confirm(number));
        (ledger, Order::default())
    }

    fn after(kind: Kind, deliveries: &[(usize, bool)]) -> String {
        let (mut ledger, mut order) = ledger(kind);
        let delivered =
            deliveries.iter().try_for_each(|&(number, again)| ledger.deliver(number, again, &mut order));
        delivered
            .and_then(|()| ledger.verdict())
            .map_or_else(|error| error.to_string(), |()| "fine".to_owned())
    }

    #[test]
    fn only_confirmed_messages_must_arrive() {
        assert_eq!(after(Kind::Ordered, &[(0, false), (1, false)]), "fine");
        assert_eq!(
            after(Kind::Ordered, &[(0, false), (2, false)]),
            "1 of 2 confirmed messages are lost, first [1]"
        );
    }

    #[test]
    fn a_queue_may_repeat_or_reorder_only_what_it_flags() {
        assert_eq!(after(Kind::Ordered, &[(1, false), (0, true), (1, true)]), "fine");
        assert!(after(Kind::Shared, &[(0, false), (0, false)]).contains("stored twice"));
        assert!(after(Kind::Ordered, &[(1, false), (0, false)]).contains("came after"));
        assert_eq!(after(Kind::DeadLetters, &[(1, false), (0, false), (0, false)]), "fine");
    }

    #[test]
    fn an_invented_or_early_message_is_a_breach() {
        assert!(after(Kind::Ordered, &[(3, false)]).contains("never sent"));
        let (mut ledger, mut order) = ledger(Kind::Delayed);
        let number = ledger.send(None, SystemTime::now() + Duration::from_secs(3600));
        assert!(ledger.deliver(number, false, &mut order).is_err());
    }

    #[test]
    fn a_stream_must_read_the_same_each_time_and_have_no_gap() {
        let (mut ledger, _) = ledger(Kind::Stream);
        ledger.read(0, 0).unwrap();
        ledger.read(0, 0).unwrap();
        assert!(ledger.read(1, 0).is_err());
        assert!(ledger.read(1, 2).is_err());
        assert!(ledger.read(0, 1).is_err());
    }
}
