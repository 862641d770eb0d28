//! Messages that wait for a time: those that are retried, and those that an exchange delays.

use crate::bodies::Whereabouts;
use crate::entry::{Held, MessageId};
use crate::index::read;
use crate::queue::{LONG_STEP, STEP};
use crate::residence::SCATTERED_BUDGET_BYTES;
use crate::{Backoff, Batch, Context, Queue, Reason, Retry, Timestamp};
use leveret_amqp::requested_delay;
use leveret_pages::Result;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Each release costs a logged command, so messages that are due this close together share one.
const RELEASE_MILLISECONDS: u64 = 10;

/// A batch whose delays are all over by then is worth keeping in memory.
const LONGEST_CACHED: Duration = Duration::from_millis(500);

impl Retry {
    /// The wait after this many deliveries. The jitter is drawn from the message, so replicas agree.
    fn wait(&self, id: MessageId, attempts: u32) -> Duration {
        match self.backoff {
            Backoff::Linear => self.min.saturating_mul(attempts).min(self.max),
            Backoff::Exponential => {
                let longest = self.min.saturating_mul(2u32.saturating_pow(attempts)).min(self.max);
                let shortest = self.min.max(longest / 2);
                let draw = xxh3_64_with_seed(&id.0.to_le_bytes(), attempts.into());
                shortest
                    + Duration::from_millis(draw % (longest.saturating_sub(shortest).as_millis() as u64 + 1))
            }
        }
    }
}

impl Queue {
    /// Makes messages of a new batch wait as long as each asks.
    pub(crate) fn delay(&mut self, cx: &mut Context, batch: &Batch, messages: &[Held]) -> Result<()> {
        let mut longest = Duration::ZERO;
        for &Held(id, entry) in messages {
            let delay = batch.get(id.index()).parsed().headers.and_then(requested_delay).unwrap_or_default();
            self.delayed.insert(cx.store, cx.now.after(delay), id, entry)?;
            longest = longest.max(delay);
        }
        if let Some(Held(id, _)) = messages.first().filter(|_| self.feed.is_on && longest <= LONGEST_CACHED)
            && let Whereabouts::Log(_) = self.bodies.find(cx.store, id.batch())?
        {
            self.bodies.cache(id.batch(), batch);
        }
        Ok(())
    }

    /// A message whose deadline comes first wakes then, to expire.
    pub(crate) fn retry_later(&mut self, cx: &mut Context, retry: Retry, messages: &[Held]) -> Result<()> {
        for &Held(id, entry) in messages {
            let at = cx.now.after(retry.wait(id, entry.attempts));
            self.delayed.insert(
                cx.store,
                entry.deadline().map_or(at, |deadline| deadline.min(at)),
                id,
                entry,
            )?;
        }
        Ok(())
    }

    pub(crate) fn release_due(&self) -> Option<Timestamp> {
        let next = self.delayed.next()?.0;
        Some(Timestamp(next.checked_next_multiple_of(RELEASE_MILLISECONDS).unwrap_or(next)))
    }

    pub(crate) fn release_delayed(&mut self, cx: &mut Context) -> Result<()> {
        let due = self.delayed.take_before(cx.store, cx.now.next(), LONG_STEP)?;
        let mut due: Vec<_> = due.into_iter().map(|(id, entry)| Held(id, entry)).collect();
        if self.core.settings.delays {
            // Each of them comes from another batch.
            self.bodies.stored.set_budget(SCATTERED_BUDGET_BYTES);
            self.send_on(cx, &due, Reason::Delayed)
        } else {
            self.make_ready(cx.store, &mut due)
        }
    }

    pub(crate) fn purge_delayed(&mut self, cx: &mut Context) -> Result<()> {
        while let Some((first, _)) = self.delayed.entries.first(cx.store)? {
            for (slot, entry) in read(&self.delayed.entries, cx.store, first, STEP)? {
                self.delayed.remove(cx.store, slot)?;
                self.forget(cx.store, &[Held(slot.id, entry)])?;
            }
        }
        Ok(())
    }
}
