//! Loads for Leveret's own features, in which each message has an id, a key, a TTL or a delay of its own.

use std::time::Duration;

use clap::ValueEnum;
use leveret_amqp::{FieldTable, FieldValue};

use crate::Load;

/// Stands in a template's properties, as wide as the number that each message gets there.
pub(crate) const PLACEHOLDER: &[u8; 19] = b"###################";
const KEY_HEADER: &str = "key";
const NEVER_MILLISECONDS: u64 = 24 * 3600 * 1000;
const FAILING_ONE_IN: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Pattern {
    /// Each message has a new id, which the queue remembers for SPREAD milliseconds
    Deduplication,
    /// Each message has one of SPREAD keys, and is delivered in order of its key
    Ordering,
    /// Each message has a TTL of a day and up to SPREAD milliseconds
    Expiry,
    /// One message in a hundred is rejected once, and retried after SPREAD milliseconds
    Retry,
    /// Each message is delayed by up to SPREAD milliseconds more than --least-delay; latency is lateness
    Delay,
}

impl Load {
    fn draw(&self, sequence: u64) -> u64 {
        let mixed = (sequence ^ sequence >> 17).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) % u64::from(self.spread)
    }

    pub(crate) fn pattern_arguments(&self) -> Vec<(&'static str, FieldValue)> {
        let spread = i64::from(self.spread).into();
        match self.pattern {
            Some(Pattern::Deduplication) => {
                vec![("x-deduplication-window", spread), ("x-deduplication-max-ids", 100_000_000.into())]
            }
            Some(Pattern::Ordering) => vec![("x-ordering-header", KEY_HEADER.into())],
            Some(Pattern::Retry) => {
                vec![("x-delayed-retry-type", "all".into()), ("x-delayed-retry-min", spread)]
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn add_pattern_header(&self, headers: &mut FieldTable) {
        match self.pattern {
            Some(Pattern::Ordering) => drop(headers.insert(KEY_HEADER, &PLACEHOLDER[..])),
            Some(Pattern::Delay) => drop(headers.insert("x-delay", &PLACEHOLDER[..])),
            _ => {}
        }
    }

    pub(crate) fn placeholder_if(&self, pattern: Pattern) -> Option<&'static [u8]> {
        (self.pattern == Some(pattern)).then_some(PLACEHOLDER)
    }

    /// What takes the place of the placeholder. `first_id` differs for each publisher of each run.
    pub(crate) fn pattern_digits(&self, first_id: u64, sequence: u64) -> [u8; PLACEHOLDER.len()] {
        let mut number = match self.pattern {
            Some(Pattern::Deduplication) => first_id + sequence,
            Some(Pattern::Expiry) => NEVER_MILLISECONDS + self.draw(sequence),
            Some(Pattern::Delay) => self.delay(sequence).as_millis() as u64,
            _ => self.draw(sequence),
        };
        let mut digits = [b'0'; PLACEHOLDER.len()];
        for digit in digits.iter_mut().rev() {
            *digit += (number % 10) as u8;
            number /= 10;
        }
        digits
    }

    pub(crate) fn delay(&self, sequence: u64) -> Duration {
        match self.pattern {
            Some(Pattern::Delay) => Duration::from_millis(u64::from(self.least_delay) + self.draw(sequence)),
            _ => Duration::ZERO,
        }
    }

    pub(crate) fn longest_delay(&self) -> Duration {
        let waits = matches!(self.pattern, Some(Pattern::Delay | Pattern::Retry));
        Duration::from_millis(if waits { u64::from(self.least_delay) + u64::from(self.spread) } else { 0 })
    }

    pub(crate) fn fails_at_first(&self, sequence: u64) -> bool {
        self.pattern == Some(Pattern::Retry) && sequence.is_multiple_of(FAILING_ONE_IN)
    }

    /// How many orders a queue keeps within each flow.
    pub(crate) fn lanes(&self) -> usize {
        match self.pattern {
            Some(Pattern::Ordering) => self.spread as usize,
            Some(Pattern::Retry | Pattern::Delay) => 0,
            _ => 1,
        }
    }

    #[inline]
    pub(crate) fn lane(&self, sequence: u64) -> usize {
        if self.pattern == Some(Pattern::Ordering) { self.draw(sequence) as usize } else { 0 }
    }

    pub(crate) fn measures_latency(&self) -> bool {
        self.rate.is_some() || self.pattern == Some(Pattern::Delay)
    }
}
