//! Order by key: of the messages with one key, only the oldest may be delivered, until it ends.
//!
//! All stay in the ready index, so limits, expiry and counts need not know of this. They are enrolled
//! in the lanes of their keys only as far as it takes to find one that may go.

use crate::Queue;
use crate::entry::{Held, MessageId};
use crate::index::read;
use crate::queue::LONG_STEP;
use leveret_pages::{PagedMap, Result, Store};
use serde::{Deserialize, Serialize};

const ENROLMENT_STEP: usize = 128;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lanes {
    /// The enrolled messages by key, whether ready, delivered or waiting for a retry.
    pub members: PagedMap<(u64, MessageId), ()>,
    /// The enrolled ready messages that are first in their lane, or have no key.
    pub leaders: PagedMap<MessageId, ()>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ordering {
    /// While there are none, the queue delivers from its head and the lanes are empty.
    pub keyed_messages: u64,
    pub enrolled_below: MessageId,
    /// The search for a leader stopped before the end.
    pub is_behind: bool,
}

impl Queue {
    /// How many messages [`Self::take_deliverable`] could give now.
    #[inline]
    pub(crate) fn deliverable(&mut self, store: &mut dyn Store) -> Result<usize> {
        if self.core.ordering.keyed_messages == 0 {
            return Ok(self.ready.len());
        }
        self.find_leaders(store)?;
        Ok(self.lanes.leaders.len())
    }

    fn find_leaders(&mut self, store: &mut dyn Store) -> Result<()> {
        self.core.ordering.is_behind = false;
        for _ in 0..LONG_STEP / ENROLMENT_STEP {
            if !self.lanes.leaders.is_empty() {
                return Ok(());
            }
            let step = read(&self.ready, store, self.core.ordering.enrolled_below, ENROLMENT_STEP)?;
            for &(id, entry) in &step {
                if entry.key().map_or(Ok(true), |key| self.join_lane(store, key, id))? {
                    self.lanes.leaders.insert(store, id, ())?;
                }
                self.core.ordering.enrolled_below = MessageId(id.0 + 1);
            }
            if step.len() < ENROLMENT_STEP {
                return Ok(());
            }
        }
        self.core.ordering.is_behind = self.lanes.leaders.is_empty();
        Ok(())
    }

    /// Returns whether the message is the first in it.
    fn join_lane(&mut self, store: &mut dyn Store, key: u64, id: MessageId) -> Result<bool> {
        let before = self.lanes.members.insert_after(store, (key, id), ())?;
        Ok(before.is_none_or(|(its_key, _)| its_key != key))
    }

    /// Hands over messages in the order of delivery, until `take` answers that it wants no more.
    #[inline]
    pub(crate) fn take_deliverable(
        &mut self,
        store: &mut dyn Store,
        mut take: impl FnMut(Held) -> bool,
    ) -> Result<()> {
        let mut wants = true;
        if self.core.ordering.keyed_messages == 0 {
            return self.take_ready(store, MessageId::FIRST, |message, _| {
                let taken = wants;
                wants = wants && take(message);
                taken
            });
        }
        while wants && let Some((id, ())) = self.lanes.leaders.pop_first(store)? {
            wants = take(self.take_one(store, id)?.expect("a leader is ready"));
        }
        Ok(())
    }

    /// Lets the next of each key follow messages that have ended.
    #[inline]
    pub(crate) fn leave_lanes(&mut self, store: &mut dyn Store, messages: &[Held]) -> Result<()> {
        if self.core.ordering.keyed_messages == 0 {
            return Ok(());
        }
        for &Held(id, entry) in messages {
            self.lanes.leaders.remove(store, id)?;
            let Some(its_key) = entry.key() else { continue };
            self.core.ordering.keyed_messages -= 1;
            // Nearly always it leads its lane, and one descent both takes it and finds the next.
            let (mut led, mut next) = (false, None);
            self.lanes.members.take_from(store, (its_key, MessageId::FIRST), |(key, member), ()| {
                led |= member == id;
                next = (key == its_key && member != id).then_some(member);
                member == id
            })?;
            match next {
                Some(next) if led => drop(self.lanes.leaders.insert(store, next, ())?),
                Some(_) => drop(self.lanes.members.remove(store, (its_key, id))?),
                None => {}
            }
        }
        if self.core.ordering.keyed_messages == 0 {
            self.core.ordering = Ordering::default();
            self.lanes.leaders.clear(store)?;
        }
        Ok(())
    }
}
