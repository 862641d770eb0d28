//! A rate as a debt of time: each use adds what it costs, and the debt is paid off as time passes.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Default)]
pub struct Pace {
    paid_at: Option<Instant>,
}

impl Pace {
    pub fn debt(self, now: Instant) -> Duration {
        self.paid_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(now))
    }

    pub fn charge(&mut self, cost: Duration, now: Instant) {
        self.paid_at = Some(now + self.debt(now) + cost);
    }

    pub fn refund(&mut self, cost: Duration, now: Instant) {
        self.paid_at = Some(now + self.debt(now).saturating_sub(cost));
    }
}
