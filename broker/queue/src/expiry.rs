//! What time takes: messages past their deadline, and a queue that nobody uses.
//!
//! Most messages expire in the order in which they came, and are found at the head. Only one that
//! could be due before something ahead of it is also listed in the timetable of deadlines.

use crate::entry::{Entry, Held, MessageId};
use crate::queue::STEP;
use crate::{Context, Queue, Reason, Timestamp};
use leveret_pages::Result;

impl Queue {
    /// When a `Tick` would next be of use. A time in the past means that work is left over.
    pub fn due(&self) -> Option<Timestamp> {
        let core = &self.core;
        let unfinished = (core.ordering.is_behind || core.stream.is_behind).then_some(Timestamp(0));
        let times = [
            unfinished,
            core.next_deadline,
            self.release_due(),
            self.forgetting_due(),
            self.retention_due(),
            self.abandoned_at(),
        ];
        times.into_iter().flatten().min().filter(|_| !core.closed)
    }

    /// Marks a new message for the timetable if the head would not show it in time.
    #[inline]
    pub(crate) fn judge_deadline(&mut self, id: MessageId, entry: &mut Entry) {
        let deadline = entry.deadline().unwrap_or(Timestamp(u64::MAX));
        let overtakes = id < MessageId::FIRST_UNRANKED || deadline < self.core.latest_deadline;
        entry.run = u16::from(overtakes && entry.deadline().is_some());
        self.core.latest_deadline = self.core.latest_deadline.max(deadline);
    }

    #[inline]
    pub(crate) fn expire_before(&mut self, cx: &mut Context, end: Timestamp) -> Result<()> {
        if self.core.next_deadline.is_some_and(|deadline| deadline < end) {
            self.expire(cx, end)
        } else {
            Ok(())
        }
    }

    fn expire(&mut self, cx: &mut Context, end: Timestamp) -> Result<()> {
        self.drop_while(cx, MessageId::FIRST_UNRANKED, Some(Reason::Expired), |Held(_, entry), _| {
            entry.deadline().is_some_and(|deadline| deadline < end)
        })?;
        while self.deadlines.next().is_some_and(|deadline| deadline < end) {
            let mut step = Vec::new();
            for (id, ()) in self.deadlines.take_before(cx.store, end, STEP)? {
                step.extend(self.take_one(cx.store, id)?);
            }
            self.dead_letter(cx, &step, Reason::Expired)?;
        }
        let head = self.ready.ceiling(cx.store, MessageId::FIRST_UNRANKED)?;
        let head = head.and_then(|(_, entry)| entry.deadline());
        self.core.next_deadline = head.into_iter().chain(self.deadlines.next()).min();
        Ok(())
    }

    /// Dead letters that are still on their way keep a queue alive.
    fn abandoned_at(&self) -> Option<Timestamp> {
        let core = &self.core;
        if core.consumers.subscribed() > 0 || !self.dead.is_empty() {
            None
        } else if core.settings.auto_delete && core.consumers.had_subscriber {
            Some(core.last_used)
        } else {
            core.settings.expires.map(|unused| core.last_used.after(unused))
        }
    }

    pub(crate) fn close_if_abandoned(&mut self, now: Timestamp) {
        if self.abandoned_at().is_some_and(|time| time <= now) {
            self.close();
        }
    }
}
