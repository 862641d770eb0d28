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
    pub members: PagedMap<(u32, MessageId), ()>,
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
                if entry.key == 0 || self.first_in_lane(store, entry.key)?.is_none() {
                    self.lanes.leaders.insert(store, id, ())?;
                }
                if entry.key != 0 {
                    self.lanes.members.insert(store, (entry.key, id), ())?;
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

    fn first_in_lane(&mut self, store: &mut dyn Store, key: u32) -> Result<Option<MessageId>> {
        let first = self.lanes.members.ceiling(store, (key, MessageId::FIRST))?;
        Ok(first.and_then(|((its_key, id), ())| (its_key == key).then_some(id)))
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
            self.core.ordering.keyed_messages -= u64::from(entry.key != 0);
            self.lanes.leaders.remove(store, id)?;
            // Nearly always it leads its lane, and one descent both takes it and finds the next.
            let (mut led, mut next) = (false, None);
            self.lanes.members.take_from(store, (entry.key, MessageId::FIRST), |(key, member), ()| {
                led |= member == id;
                next = (key == entry.key && member != id).then_some(member);
                member == id
            })?;
            match next {
                Some(next) if led => drop(self.lanes.leaders.insert(store, next, ())?),
                Some(_) => drop(self.lanes.members.remove(store, (entry.key, id))?),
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
