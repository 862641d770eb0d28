//! The count that `scaleDownDelay` keeps. It does no I/O and reads no clock.
//!
//! No worker stops until fewer have been enough for the delay. The count then falls to the most that new
//! messages called for within it. What a backlog needed on its way down is not kept again: that would replay
//! its whole descent, a delay later, with idle workers.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub struct Sample {
    pub wanted: i32,
    pub current: i32,
    pub consumers: u64,
    pub now: Instant,
}

#[derive(Default)]
pub struct Delay {
    /// From the previous observation until this one: depths come only when they change.
    standing: Option<Need>,
    /// Counts to keep, and when each was last needed, highest and oldest first.
    peaks: VecDeque<(i32, Instant)>,
}

#[derive(Clone, Copy, Default)]
struct Need {
    wanted: i32,
    /// It is what is left of a higher one.
    is_remnant: bool,
    consumers: u64,
    /// When it arose, if pods had to start for it.
    cold_since: Option<Instant>,
    /// Running workers would have met it this much sooner, so a burst keeps its count equally long either way.
    spent_starting: Duration,
}

impl Delay {
    /// The count to keep, if that is more than is wanted, and for how much longer.
    pub fn keep(&mut self, sample: Sample, delay: Duration) -> Option<(i32, Duration)> {
        let Sample { wanted, current, consumers, now } = sample;
        // For all that is known, the present count was needed while demand was not.
        let mut ended = self.standing.unwrap_or(Need { wanted: current, consumers, ..Need::default() });
        let waited = ended.cold_since.map(|since| now - since);
        // Slow pods are the last that should go early.
        if let Some(waited) = waited.filter(|&waited| consumers > ended.consumers && waited <= delay / 4) {
            ended.spent_starting = waited;
        }
        if !ended.is_remnant {
            self.note(ended.wanted, now - ended.spent_starting);
        }
        // The last worker always gets the whole delay, for without it the next message waits for a pod.
        self.note(ended.wanted.min(1), now);
        while self.peaks.pop_front_if(|(_, until)| now - *until >= delay).is_some() {}

        let kept = self.peaks.front().map(|&(peak, until)| (peak.min(current), delay - (now - until)));
        let kept = kept.filter(|&(count, _)| count > wanted);
        self.standing = Some(if wanted == ended.wanted {
            Need { is_remnant: ended.is_remnant && kept.is_some(), consumers, ..ended }
        } else {
            let is_remnant = wanted < ended.wanted && kept.is_some();
            let cold_since = (wanted > current).then_some(now);
            Need { wanted, is_remnant, consumers, cold_since, spent_starting: Duration::ZERO }
        });
        kept
    }

    pub fn interrupt(&mut self) {
        self.standing = None;
    }

    fn note(&mut self, count: i32, needed_until: Instant) {
        while self.peaks.pop_back_if(|(peak, _)| *peak <= count).is_some() {}
        self.peaks.push_back((count, needed_until));
    }
}
