//! A strict account of a channel's publisher confirms.

use std::io;

use leveret_amqp::Method;
use leveret_amqp::method::{BasicAck, BasicNack};

use crate::Wire;

/// Fails the test if a publish gets two outcomes.
#[derive(Debug, Default)]
pub struct Confirms {
    /// For each publish, in order: whether it was acked, once that is known.
    pub outcomes: Vec<Option<bool>>,
    /// The bodies that came back.
    pub returned: Vec<Vec<u8>>,
    /// How many publishes from the first on have an outcome.
    settled: usize,
}

impl Confirms {
    /// Waits for the outcomes of a channel's first `count` publishes.
    #[track_caller]
    pub fn of(wire: &mut Wire, count: usize) -> Self {
        let mut confirms = Self { outcomes: vec![None; count], ..Self::default() };
        confirms.settle(wire, 0).expect("an outcome for each publish");
        confirms
    }

    pub fn acked(&self) -> impl Iterator<Item = usize> {
        (0..self.outcomes.len()).filter(|&index| self.outcomes[index] == Some(true))
    }

    /// Reads until only the latest `window` publishes may lack an outcome. Anything but a confirm or a
    /// return is an error.
    pub fn settle(&mut self, wire: &mut Wire, window: usize) -> io::Result<()> {
        while self.settled + window < self.outcomes.len() {
            let incoming = wire.try_receive()?;
            match incoming.method() {
                Method::BasicAck(BasicAck { delivery_tag, multiple }) => {
                    self.record(delivery_tag, multiple, true)
                }
                Method::BasicNack(BasicNack { delivery_tag, multiple, .. }) => {
                    self.record(delivery_tag, multiple, false);
                }
                Method::BasicReturn(_) => self.returned.push(incoming.body),
                _ => return Err(io::Error::other(format!("{incoming:?}"))),
            }
        }
        Ok(())
    }

    fn record(&mut self, tag: u64, multiple: bool, acked: bool) {
        let index = tag as usize - 1;
        assert_eq!(self.outcomes.get(index), Some(&None), "publish {tag} is not waiting for an outcome");
        let first = if multiple { self.settled } else { index };
        for outcome in &mut self.outcomes[first..=index] {
            outcome.get_or_insert(acked);
        }
        self.settled += self.outcomes[self.settled..].iter().take_while(|outcome| outcome.is_some()).count();
    }
}
