//! Turns assigned messages into parcels. Only a leader does this, and it can do it again from the
//! state alone, so a delivery that was lost on its way to another node needs no record.

use crate::entry::{BatchNumber, Held};
use crate::{Batch, ConsumerId, DeliveryNumber, NodeId, Parcel, Picks, Queue};
use leveret_pages::{Result, Store};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::collections::BTreeMap;

const KEYED_CACHE_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notice {
    Parcel(Parcel),
    /// The queue does not know this consumer, or no longer.
    Lost(ConsumerId),
}

/// Where parcels go. What it has no room for waits in the queue, where it takes no memory.
pub trait Outlet {
    fn has_room_towards(&self, _node: NodeId) -> bool {
        true
    }

    /// Whether more may be read from the disk.
    fn has_memory(&self) -> bool {
        true
    }

    /// Sees each batch that was read for a parcel.
    fn lend(&self, batch: Batch) -> Batch {
        batch
    }
}

impl Outlet for () {}

#[derive(Debug, Default)]
pub(crate) struct Feed {
    pub is_on: bool,
    /// Consumers with deliveries that are not sent yet, from this number on. May repeat one.
    unsent: Vec<(ConsumerId, DeliveryNumber)>,
    /// Those that the outlet had no room for. They take turns, from the one after `last_served`.
    put_off: BTreeMap<ConsumerId, DeliveryNumber>,
    last_served: Option<ConsumerId>,
    pub lost: Vec<ConsumerId>,
}

impl Feed {
    pub fn note_assigned(&mut self, id: ConsumerId, first: DeliveryNumber) {
        if self.is_on && self.unsent.last().is_none_or(|(last, _)| *last != id) {
            self.unsent.push((id, first));
        }
    }

    fn next_put_off(&mut self) -> Option<(ConsumerId, DeliveryNumber)> {
        let later = self.last_served.and_then(|last| self.put_off.range(last..).find(|(id, _)| **id != last));
        let id = *later.or(self.put_off.first_key_value())?.0;
        self.last_served = Some(id);
        self.put_off.remove_entry(&id)
    }
}

/// A parcel before its batch is loaded.
pub(crate) struct Run {
    pub first: DeliveryNumber,
    pub batch: BatchNumber,
    pub picks: Picks,
    pub attempts: u32,
}

pub(crate) type Runs = SmallVec<[Run; 4]>;

impl Queue {
    pub fn set_feeding(&mut self, is_on: bool) {
        if !is_on {
            self.feed = Feed::default();
        }
        self.feed.is_on = is_on;
    }

    /// Feeds a node's consumers again, each from the first delivery that the node lacks.
    pub fn resume(&mut self, node: NodeId, cursors: &[(ConsumerId, DeliveryNumber)]) {
        self.feed.unsent.retain(|(id, _)| id.node != node);
        self.feed.put_off.retain(|id, _| id.node != node);
        for &(id, next) in cursors {
            match self.core.consumers.get(id) {
                Some(_) => self.feed.unsent.push((id, next)),
                None => self.feed.lost.push(id),
            }
        }
    }

    pub fn active_consumer(&self) -> Option<ConsumerId> {
        self.core.consumers.active().filter(|_| self.core.settings.single_active_consumer)
    }

    /// Whether there are parcels that wait for room in the outlet.
    pub fn has_put_off(&self) -> bool {
        !self.feed.put_off.is_empty()
    }

    /// [`Self::feed_into`] an outlet without bounds.
    pub fn take_notices(
        &mut self,
        store: &mut dyn Store,
        listens: impl Fn(NodeId) -> bool,
        send: impl FnMut(NodeId, Notice),
    ) -> Result<()> {
        self.feed_into(store, &(), listens, send)
    }

    /// Gives out what is new since the last call. Nodes that do not listen catch up by [`Self::resume`].
    pub fn feed_into(
        &mut self,
        store: &mut dyn Store,
        outlet: &impl Outlet,
        listens: impl Fn(NodeId) -> bool,
        mut send: impl FnMut(NodeId, Notice),
    ) -> Result<()> {
        let mut unsent = std::mem::take(&mut self.feed.unsent);
        unsent.sort_unstable();
        unsent.dedup_by_key(|(id, _)| *id);
        let mut finished = SmallVec::<[BatchNumber; 8]>::new();
        // Gives the first delivery for which there was no room.
        let mut serve = |queue: &mut Self, consumer: ConsumerId, from, may_wait: bool| -> Result<_> {
            if !listens(consumer.node) {
                return Ok(None);
            }
            if may_wait && !outlet.has_room_towards(consumer.node) {
                return Ok(Some(from));
            }
            for Run { first, batch: number, picks, attempts } in queue.runs(store, consumer, from)? {
                let batch = match queue.bodies.is_resident(number) {
                    true => queue.bodies.load(store, number)?,
                    false if may_wait && !outlet.has_memory() => return Ok(Some(first)),
                    false => outlet.lend(queue.bodies.load(store, number)?),
                };
                if picks.contains(batch.count() - 1) {
                    finished.push(number);
                }
                let offset = queue.is_stream().then_some(number);
                let redelivered = attempts > 0 || number < queue.core.doubtful_below;
                let parcel = Parcel { consumer, first, batch, picks, attempts, redelivered, offset };
                send(consumer.node, Notice::Parcel(parcel));
            }
            Ok(None)
        };
        unsent.retain(|(id, _)| !self.feed.put_off.contains_key(id));
        for _ in 0..self.feed.put_off.len() {
            let Some((id, from)) = outlet.has_memory().then(|| self.feed.next_put_off()).flatten() else {
                break;
            };
            let rest = serve(self, id, from, true)?;
            self.feed.put_off.extend(rest.map(|from| (id, from)));
        }
        for (id, from) in unsent.drain(..) {
            // A get is answered together with its parcel.
            let may_wait = self.core.consumers.get(id).is_some_and(|it| it.subscription.is_some());
            let rest = serve(self, id, from, may_wait)?;
            self.feed.put_off.extend(rest.map(|from| (id, from)));
        }
        self.feed.unsent = unsent;
        if self.core.ordering.keyed_messages == 0 {
            finished.into_iter().for_each(|number| self.bodies.uncache(number));
        } else {
            // A batch's last message may go out long before its others.
            self.bodies.bound_cache_to(KEYED_CACHE_BYTES);
        }
        if self.is_stream() {
            self.bodies.bound_cache();
        }
        let consumers = &self.core.consumers;
        let lost = self.feed.lost.drain(..).filter(|id| listens(id.node) && consumers.get(*id).is_none());
        lost.for_each(|id| send(id.node, Notice::Lost(id)));
        Ok(())
    }

    fn runs(&self, store: &mut dyn Store, id: ConsumerId, from: DeliveryNumber) -> Result<Runs> {
        let mut runs = Runs::new();
        let Some(slot) = self.core.consumers.get(id).map(|consumer| consumer.slot) else { return Ok(runs) };
        if self.is_stream() {
            return self.span_runs(store, slot, from);
        }
        let mut expected = from;
        self.held.scan(store, (slot, from), |(its_slot, number), &Held(message, entry)| {
            if its_slot != slot {
                return false;
            }
            let (batch, index, attempts) = (message.batch(), message.index(), entry.attempts);
            let continues =
                |run: &Run| (run.batch, run.attempts) == (batch, attempts) && run.picks.0 >> index == 0;
            match runs.last_mut() {
                Some(run) if number == expected && continues(run) => run.picks.add(index),
                _ => runs.push(Run { first: number, batch, picks: Picks(1 << index), attempts }),
            }
            expected = number + 1;
            true
        })?;
        Ok(runs)
    }
}
