//! The quotas that slow the publishers of one vhost or one user. A node has one `meter` for each, which
//! all of its connections draw on, and which its `keeper` keeps in step with the other nodes'.

mod keeper;
mod meter;

use std::sync::Arc;
use std::time::{Duration, Instant};

use leveret_catalog::Limit;

pub use self::keeper::keep;
pub use self::meter::{Meter, Meters};
use super::link::Viewpoint;
use crate::broker::Broker;

/// One publisher's quotas. Mostly there are none.
#[derive(Default)]
pub struct Throttle {
    meters: Vec<Arc<Meter>>,
    epoch: u64,
    /// When the next publish may begin. It has been counted, so publishers that share a quota take turns.
    ticket: Option<Instant>,
}

impl Throttle {
    #[inline]
    pub fn follow(&mut self, broker: &Broker, view: &Viewpoint, vhost: &str, user: &str) {
        if std::mem::replace(&mut self.epoch, view.epoch) == view.epoch {
            return;
        }
        let mut meters = Vec::new();
        if view.topology.limits().next().is_some() {
            meters.extend(Limit::ALL.into_iter().filter(|limit| limit.slows()).filter_map(|limit| {
                let of = if limit.is_of_vhost() { vhost } else { user };
                Some(broker.connections.meters.get(limit, of.into(), view.topology.limit(limit, of)?))
            }));
        }
        if !meters.iter().map(Arc::as_ptr).eq(self.meters.iter().map(Arc::as_ptr)) {
            (self.meters, self.ticket) = (meters, None);
        }
    }

    pub fn blocked(&self) -> Option<&'static str> {
        self.meters.iter().any(|meter| meter.is_full()).then_some("the vhost has reached max-queued-bytes")
    }

    /// How long a further publish would have to wait, and for which quota.
    pub fn longest_wait(&self, now: Instant) -> Option<(Duration, &Meter)> {
        self.meters.iter().map(|meter| (meter.wait(now), &**meter)).max_by_key(|(wait, _)| *wait)
    }

    /// Counts a message, or says when to ask again.
    #[inline]
    pub fn admit(&mut self, now: Instant) -> Result<(), Instant> {
        if self.meters.is_empty() {
            return Ok(());
        }
        let waits = self.meters.iter().map(|meter| meter.admit(now));
        let ticket = self.ticket.take().unwrap_or_else(|| now + waits.max().unwrap_or_default());
        if ticket <= now { Ok(()) } else { Err(*self.ticket.insert(ticket)) }
    }

    #[inline]
    pub fn count_bytes(&self, bytes: usize, now: Instant) {
        let meters = self.meters.iter().filter(|meter| meter.limit.is_byte_rate());
        meters.for_each(|meter| meter.spend(bytes as u64, now));
    }
}
