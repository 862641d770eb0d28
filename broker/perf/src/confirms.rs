use std::collections::VecDeque;

use anyhow::{Result, ensure};
use leveret_amqp::method::BasicAck;

/// Counts confirms, which may come in any order. Tags start at 1.
#[derive(Default)]
pub(crate) struct Confirms {
    /// Every tag up to this one is confirmed.
    floor: u64,
    /// Whether each tag after the floor is.
    ahead: VecDeque<bool>,
    count: u64,
}

impl Confirms {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn record(&mut self, BasicAck { delivery_tag: tag, multiple }: BasicAck, sent: u64) -> Result<()> {
        ensure!(tag <= sent, "the broker confirmed message {tag}, but only {sent} were published");
        let distance = tag.saturating_sub(self.floor) as usize;
        if multiple {
            let covered = self.ahead.drain(..distance.min(self.ahead.len()));
            self.count += (distance - covered.filter(|&confirmed| confirmed).count()) as u64;
            self.floor += distance as u64;
        } else {
            self.ahead.resize(self.ahead.len().max(distance), false);
            ensure!(distance > 0 && !self.ahead[distance - 1], "the broker confirmed message {tag} twice");
            self.ahead[distance - 1] = true;
            self.count += 1;
        }
        while self.ahead.pop_front_if(|confirmed| *confirmed).is_some() {
            self.floor += 1;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(acks: &[(u64, bool)]) -> Result<u64> {
        let mut confirms = Confirms::default();
        for &(delivery_tag, multiple) in acks {
            confirms.record(BasicAck { delivery_tag, multiple }, 10)?;
        }
        Ok(confirms.count())
    }

    #[test]
    fn a_multiple_confirm_counts_only_what_was_still_open() {
        assert_eq!(count(&[(3, false), (7, false), (5, true)]).unwrap(), 6);
        assert_eq!(count(&[(3, false), (7, false), (6, true), (10, true)]).unwrap(), 10);
    }

    #[test]
    fn a_second_confirm_or_one_for_nothing_is_an_error() {
        assert!(count(&[(3, false), (3, false)]).is_err());
        assert!(count(&[(3, true), (2, false)]).is_err());
        assert!(count(&[(11, true)]).is_err());
    }
}
