//! What time takes: messages at the head, and a queue that nobody uses.

use crate::entry::{Held, MessageId};
use crate::queue::STEP;
use crate::{Context, Queue, Reason, Timestamp};
use leveret_pages::Result;

impl Queue {
    /// When a `Tick` would next change something.
    pub fn due(&self) -> Option<Timestamp> {
        let due = self.core.head_deadline.into_iter().chain(self.abandoned_at()).min();
        due.filter(|_| !self.core.closed)
    }

    pub(crate) fn expire_head(&mut self, cx: &mut Context) -> Result<()> {
        self.expire_head_before(cx, Timestamp(cx.now.0 + 1))
    }

    pub(crate) fn expire_head_before(&mut self, cx: &mut Context, limit: Timestamp) -> Result<()> {
        self.core.head_deadline = None;
        if self.core.ready_with_deadline == 0 {
            return Ok(());
        }
        let mut head = None;
        self.drop_head_while(cx, Some(Reason::Expired), |Held(_, entry), _| {
            head = entry.deadline();
            head.is_some_and(|deadline| deadline < limit)
        })?;
        self.core.head_deadline = head.filter(|_| !self.ready.is_empty());
        Ok(())
    }

    /// Removes messages from the head, as dead letters if there is a reason.
    pub(crate) fn drop_head_while(
        &mut self,
        cx: &mut Context,
        reason: Option<Reason>,
        mut goes: impl FnMut(Held, u64) -> bool,
    ) -> Result<()> {
        let mut step = Vec::new();
        loop {
            self.take_ready(cx.store, |message, ready_bytes| {
                let taken = step.len() < STEP && goes(message, ready_bytes);
                step.extend(taken.then_some(message));
                taken
            })?;
            match reason {
                Some(reason) => self.dead_letter(cx, &step, reason)?,
                None => self.forget(cx.store, step.iter().map(Held::ending))?,
            }
            if step.len() < STEP {
                return Ok(());
            }
            step.clear();
        }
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

impl Held {
    pub(crate) fn ending(&self) -> (MessageId, bool) {
        (self.0, self.1.persistent)
    }
}
