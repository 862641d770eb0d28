//! How a delivery ends: acknowledged, rejected, or back in its place.

use crate::entry::Held;
use crate::queue::STEP;
use crate::{ConsumerId, Context, DeliveryNumber, Queue, Reason, Retry, Verdict};
use leveret_pages::Result;
use smallvec::SmallVec;
use std::ops::Range;

impl Queue {
    pub(crate) fn settle(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        numbers: Range<DeliveryNumber>,
        verdict: Verdict,
    ) -> Result<()> {
        if self.is_stream() {
            return self.settle_spans(cx.store, id, numbers);
        }
        self.take_held(cx, id, numbers, |queue, cx, messages| match verdict {
            Verdict::Ack => {
                queue.core.totals.acknowledged += messages.len() as u64;
                queue.forget(cx.store, messages)
            }
            Verdict::Reject => queue.dead_letter(cx, messages, Reason::Rejected),
            Verdict::Requeue | Verdict::Fail => queue.requeue(cx, messages, verdict),
            Verdict::Unsent => queue.make_ready(cx.store, messages),
        })
    }

    fn requeue(&mut self, cx: &mut Context, messages: &mut [Held], verdict: Verdict) -> Result<()> {
        messages.iter_mut().for_each(|Held(_, entry)| entry.attempts = entry.attempts.saturating_add(1));
        self.core.totals.requeued += messages.len() as u64;
        let limit = self.core.settings.delivery_limit.unwrap_or(u32::MAX);
        let (spent, mut again): (Vec<Held>, Vec<Held>) =
            messages.iter().partition(|message| message.1.attempts > limit);
        self.dead_letter(cx, &spent, Reason::DeliveryLimit)?;
        let applies = |retry: &Retry| if verdict == Verdict::Fail { retry.failed } else { retry.returned };
        match self.core.settings.retry.filter(applies) {
            Some(retry) => self.retry_later(cx, retry, &again),
            None => self.make_ready(cx.store, &mut again),
        }
    }

    fn take_held(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        numbers: Range<DeliveryNumber>,
        mut then: impl FnMut(&mut Self, &mut Context, &mut [Held]) -> Result<()>,
    ) -> Result<()> {
        let Some(slot) = self.core.consumers.get(id).map(|consumer| consumer.slot) else { return Ok(()) };
        let wanted = numbers.end.saturating_sub(numbers.start).min(STEP as u64);
        let mut step = SmallVec::<[Held; 4]>::with_capacity(wanted as usize);
        loop {
            self.held.take_from(cx.store, (slot, numbers.start), |key, message| {
                let taken = step.len() < STEP && key < (slot, numbers.end);
                if taken {
                    step.push(*message);
                }
                taken
            })?;
            self.core.consumers.update(id, |consumer| consumer.unacked -= step.len() as u64);
            then(self, cx, &mut step)?;
            if step.len() < STEP {
                return Ok(());
            }
            step.clear();
        }
    }

    pub(crate) fn cancel(&mut self, cx: &Context, id: ConsumerId) {
        if self.core.consumers.cancel(id) {
            self.core.last_used = cx.now;
        }
    }

    pub(crate) fn detach(&mut self, cx: &mut Context, id: ConsumerId, unsent: DeliveryNumber) -> Result<()> {
        self.cancel(cx, id);
        self.settle(cx, id, 0..unsent, Verdict::Fail)?;
        self.settle(cx, id, unsent..u64::MAX, Verdict::Unsent)
    }

    /// Detaches the earlier consumers of one node, or all consumers.
    pub(crate) fn evict(&mut self, cx: &mut Context, below: Option<ConsumerId>) -> Result<()> {
        let goes = |id: &ConsumerId| below.is_none_or(|below| id.node == below.node && *id < below);
        for id in self.core.consumers.ids().filter(goes).collect::<Vec<_>>() {
            self.detach(cx, id, u64::MAX)?;
            self.feed.lost.push(id);
        }
        let cleared = |node: &_| below.is_none_or(|below| below.node == *node);
        for node in self.core.consumers.suspected_nodes().filter(cleared).collect::<Vec<_>>() {
            self.core.consumers.suspect(node, false);
        }
        Ok(())
    }

    /// The lowest consumer of each node, and whether that node is suspected. A suspected node
    /// without consumers has the number `u64::MAX`.
    pub fn consumer_nodes(&self) -> Vec<(ConsumerId, bool)> {
        let consumers = &self.core.consumers;
        let suspected = consumers.suspected_nodes().map(|node| ConsumerId { node, number: u64::MAX });
        let mut lowest: Vec<_> = consumers.ids().chain(suspected).collect();
        lowest.sort();
        lowest.dedup_by_key(|id| id.node);
        lowest.into_iter().map(|id| (id, consumers.is_suspected(id.node))).collect()
    }
}
