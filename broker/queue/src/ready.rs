//! The ways into and out of the ready index, which keep what is derived from it in step.

use crate::entry::{Held, MessageId};
use crate::queue::STEP;
use crate::timetable::Slot;
use crate::{Context, Queue, Reason};
use leveret_pages::{Result, Store};

impl Queue {
    pub(crate) fn make_ready(&mut self, store: &mut dyn Store, messages: &mut [Held]) -> Result<()> {
        for Held(id, entry) in messages.iter_mut() {
            self.core.ready_bytes += u64::from(entry.body_bytes);
            if let Some(deadline) = entry.deadline() {
                self.core.ready_with_deadline += 1;
                self.core.next_deadline =
                    Some(self.core.next_deadline.map_or(deadline, |next| next.min(deadline)));
                if entry.run != 0 {
                    entry.run = self.deadlines.insert(store, deadline, *id, ())?;
                }
            }
            if *id < self.core.ordering.enrolled_below {
                self.lanes.leaders.insert(store, *id, ())?;
            }
        }
        self.ready.extend(store, messages.iter().map(|&Held(id, entry)| (id, entry)))
    }

    /// Takes consecutive ready messages while `take` says so. It also sees the bytes still ready.
    pub(crate) fn take_ready(
        &mut self,
        store: &mut dyn Store,
        from: MessageId,
        mut take: impl FnMut(Held, u64) -> bool,
    ) -> Result<()> {
        let (core, mut timed) = (&mut self.core, Vec::new());
        self.ready.take_from(store, from, |id, entry| {
            let taken = take(Held(id, *entry), core.ready_bytes);
            if taken {
                core.ready_bytes -= u64::from(entry.body_bytes);
                core.ready_with_deadline -= u64::from(entry.deadline().is_some());
                if entry.run != 0 {
                    timed.push(Slot { run: entry.run, at: entry.deadline, id });
                }
            }
            taken
        })?;
        if core.ready_with_deadline == 0 {
            core.next_deadline = None;
        }
        timed.into_iter().try_for_each(|slot| self.deadlines.remove(store, slot).map(drop))
    }

    pub(crate) fn take_one(&mut self, store: &mut dyn Store, id: MessageId) -> Result<Option<Held>> {
        let mut found = None;
        self.take_ready(store, id, |message, _| message.0 == id && found.replace(message).is_none())?;
        Ok(found)
    }

    /// Removes consecutive ready messages, as dead letters if there is a reason.
    pub(crate) fn drop_while(
        &mut self,
        cx: &mut Context,
        from: MessageId,
        reason: Option<Reason>,
        mut goes: impl FnMut(Held, u64) -> bool,
    ) -> Result<()> {
        let mut step = Vec::new();
        loop {
            self.take_ready(cx.store, from, |message, ready_bytes| {
                let taken = step.len() < STEP && goes(message, ready_bytes);
                step.extend(taken.then_some(message));
                taken
            })?;
            match reason {
                Some(reason) => self.dead_letter(cx, &step, reason)?,
                None => self.forget(cx.store, &step)?,
            }
            if step.len() < STEP {
                return Ok(());
            }
            step.clear();
        }
    }

    /// The end of messages that were taken out of their index.
    pub(crate) fn forget(&mut self, store: &mut dyn Store, messages: &[Held]) -> Result<()> {
        self.leave_lanes(store, messages)?;
        self.release(store, messages.iter().map(|Held(id, entry)| (*id, entry.persistent)))
    }

    pub(crate) fn release(
        &mut self,
        store: &mut dyn Store,
        messages: impl Iterator<Item = (MessageId, bool)>,
    ) -> Result<()> {
        let persistent_messages = &mut self.core.persistent_messages;
        let ids = messages.map(|(id, persistent)| {
            *persistent_messages -= u64::from(persistent);
            id
        });
        self.bodies.release(store, ids)
    }
}
