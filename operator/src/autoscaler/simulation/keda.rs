//! A model of KEDA with the HPA, from their documented behaviour. KEDA moves between zero and one, and the
//! HPA does the rest.

use std::collections::VecDeque;

use leveret_api::Depth;

use super::world::{Scaler, TICKS_A_SECOND};
use super::{DELAY_SECONDS, MAX_REPLICAS, MESSAGES_PER_REPLICA};

/// A flag of the controller manager, which hosted Kubernetes does not let anyone tune.
const SYNC_SECONDS: u32 = 15;
const TOLERANCE: f64 = 0.1;

#[derive(Default)]
pub struct Keda {
    poll_seconds: u32,
    /// Both KEDA's cooldown and the HPA's stabilization window.
    delay_seconds: u32,
    is_capped: bool,
    last_active: u32,
    recommendations: VecDeque<(u32, usize)>,
}

impl Keda {
    pub fn by_default() -> Self {
        Self { poll_seconds: 30, delay_seconds: 300, is_capped: true, ..Self::default() }
    }

    pub fn tuned() -> Self {
        Self { poll_seconds: 1, delay_seconds: DELAY_SECONDS, is_capped: false, ..Self::default() }
    }

    fn sync(&mut self, second: u32, messages: u64, current: usize) -> usize {
        let ratio = messages as f64 / (MESSAGES_PER_REPLICA * current as u64) as f64;
        let exact = messages.div_ceil(MESSAGES_PER_REPLICA) as usize;
        let wanted = if (ratio - 1.0).abs() <= TOLERANCE { current } else { exact.clamp(1, MAX_REPLICAS) };
        self.recommendations.retain(|&(at, _)| second - at < self.delay_seconds);
        self.recommendations.push_back((second, wanted));
        let stable = self.recommendations.iter().map(|&(_, replicas)| replicas).max().unwrap_or(wanted);
        let cap = if self.is_capped { (current + 4).max(current * 2) } else { MAX_REPLICAS };
        if wanted > current { wanted.min(cap) } else { stable.min(current) }
    }
}

impl Scaler for Keda {
    const DRAINS: bool = false;

    fn decide(&mut self, tick: u32, depth: Depth, mut current: usize, _draining: usize) -> usize {
        let (second, messages) = (tick / TICKS_A_SECOND, depth.ready + depth.unacked);
        if tick.is_multiple_of(self.poll_seconds * TICKS_A_SECOND) {
            if messages > 0 {
                self.last_active = second;
                current = current.max(1);
            } else if second - self.last_active >= self.delay_seconds {
                current = 0;
            }
        }
        if tick.is_multiple_of(SYNC_SECONDS * TICKS_A_SECOND) && current > 0 {
            current = self.sync(second, messages, current);
        }
        current
    }
}
