//! How much of one quota is used.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use leveret_catalog::{Limit, Name, Topology};
use parking_lot::Mutex;

use crate::pace::Pace;

/// After a pause, what a rate allows in this time may come at once.
const BURST: Duration = Duration::from_secs(1);

pub struct Meter {
    pub limit: Limit,
    pub of: Name,
    pub value: u64,
    /// For a rate, what this node's publishers have spent so far. Otherwise, what is queued.
    pub(super) used: AtomicU64,
    /// How much of that the other nodes have heard of.
    pub(super) told: AtomicU64,
    delays: AtomicU64,
    pace: Mutex<Pace>,
}

#[derive(Default)]
pub struct Meters(Mutex<BTreeMap<(Limit, Name), Arc<Meter>>>);

impl Meters {
    /// A quota that has changed starts with no debt.
    pub(super) fn get(&self, limit: Limit, of: Name, value: u64) -> Arc<Meter> {
        let mut all = self.0.lock();
        let key = (limit, of.clone());
        if let Some(meter) = all.get(&key).filter(|meter| meter.value == value) {
            return meter.clone();
        }
        let (used, told, delays, pace) = Default::default();
        let meter = Arc::new(Meter { limit, of, value, used, told, delays, pace });
        all.insert(key, meter.clone());
        meter
    }

    /// One for each quota that is set. The others are forgotten.
    pub fn all(&self, topology: &Topology) -> Vec<Arc<Meter>> {
        self.0.lock().retain(|(limit, of), _| topology.limit(*limit, of).is_some());
        let set = topology.limits().filter(|(limit, ..)| limit.slows());
        set.map(|(limit, of, value)| self.get(limit, of.clone(), value)).collect()
    }

    /// Another node's publishers have spent these amounts.
    pub fn hear(&self, spent: Vec<((Limit, Name), u64)>) {
        let (all, now) = (self.0.lock(), tokio::time::Instant::now().into_std());
        for (key, amount) in spent {
            all.get(&key).inspect(|meter| meter.charge(amount, now));
        }
    }
}

impl Meter {
    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    /// How many publishes have had to wait for it.
    pub fn delays(&self) -> u64 {
        self.delays.load(Relaxed)
    }

    pub fn is_rate(&self) -> bool {
        self.limit != Limit::VhostQueuedBytes
    }

    pub fn is_full(&self) -> bool {
        !self.is_rate() && self.used() >= self.value
    }

    pub(super) fn wait(&self, now: Instant) -> Duration {
        self.pace.lock().debt(now).saturating_sub(BURST)
    }

    /// Counts a message, and gives how long it must wait.
    pub(super) fn admit(&self, now: Instant) -> Duration {
        let wait = self.wait(now);
        if !wait.is_zero() {
            self.delays.fetch_add(1, Relaxed);
        }
        if self.limit.is_message_rate() {
            self.spend(1, now);
        }
        wait
    }

    pub(super) fn spend(&self, amount: u64, now: Instant) {
        self.used.fetch_add(amount, Relaxed);
        self.charge(amount, now);
    }

    fn charge(&self, amount: u64, now: Instant) {
        let seconds = (amount as f64 / self.value as f64).min(u32::MAX.into());
        self.pace.lock().charge(Duration::from_secs_f64(seconds), now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_of_messages_passes_at_once_and_the_rest_at_the_rate() {
        let (meter, now) = (Meters::default().get(Limit::UserMessageRate, "app".into(), 4), Instant::now());
        let waits = |now| [(); 8].map(|()| meter.admit(now).as_millis());
        assert_eq!(waits(now), [0, 0, 0, 0, 0, 250, 500, 750]);
        assert_eq!(waits(now + Duration::from_secs(60)), [0, 0, 0, 0, 0, 250, 500, 750]);
        assert_eq!((meter.used(), meter.delays()), (16, 6));
    }
}
