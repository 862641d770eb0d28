//! Who may be given messages, and whose turn it is.

use crate::stream::Reader;
use crate::{CREDIT_WINDOW, ConsumerId, DeliveryNumber, NodeId, Refusal, Subscription};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Consumer {
    /// Keys its deliveries in the queue's index. Earlier consumers have lower slots.
    pub slot: u64,
    /// `None` once cancelled, and for the holder of a channel's gets.
    pub subscription: Option<Subscription>,
    pub next_number: DeliveryNumber,
    pub unacked: u64,
    pub credit: i64,
    pub reader: Option<Reader>,
    waiting: bool,
}

impl Consumer {
    /// How many more deliveries its prefetch allows.
    pub fn room(&self) -> u64 {
        match self.subscription {
            Some(Subscription { paused: false, prefetch: 0, .. }) => u64::MAX,
            Some(Subscription { paused: false, prefetch, .. }) => {
                u64::from(prefetch).saturating_sub(self.unacked)
            }
            _ => 0,
        }
    }

    fn take_turn(&mut self, id: ConsumerId, turns: &mut VecDeque<(i32, ConsumerId)>) {
        if let Some(priority) =
            self.priority().filter(|_| !self.waiting && self.room() > 0 && self.credit > 0)
        {
            self.waiting = true;
            turns.insert(turns.partition_point(|(other, _)| *other >= priority), (priority, id));
        }
    }

    fn priority(&self) -> Option<i32> {
        self.subscription.map(|subscription| subscription.priority)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Consumers {
    all: BTreeMap<ConsumerId, Consumer>,
    /// Those who may have room, highest priority first, then longest waiting.
    turns: VecDeque<(i32, ConsumerId)>,
    suspected: BTreeSet<NodeId>,
    subscribed: u64,
    next_slot: u64,
    exclusive: bool,
    /// With a single active consumer: the one that is, and the one that should be.
    active: Option<ConsumerId>,
    preferred: Option<ConsumerId>,
    pub had_subscriber: bool,
}

impl Consumers {
    pub fn subscribed(&self) -> u64 {
        self.subscribed
    }

    pub fn ids(&self) -> impl Iterator<Item = ConsumerId> {
        self.all.keys().copied()
    }

    pub fn on_node(&self, node: NodeId) -> impl Iterator<Item = ConsumerId> {
        let ends = |number| ConsumerId { node, number };
        self.all.range(ends(0)..=ends(u64::MAX)).map(|(id, _)| *id)
    }

    pub fn is_suspected(&self, node: NodeId) -> bool {
        self.suspected.contains(&node)
    }

    pub fn suspected_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.suspected.iter().copied()
    }

    pub fn get(&self, id: ConsumerId) -> Option<&Consumer> {
        self.all.get(&id)
    }

    /// The consumer, made without a subscription if it is new.
    pub fn holder(&mut self, id: ConsumerId) -> &mut Consumer {
        self.all.entry(id).or_insert_with(|| {
            self.next_slot += 1;
            let credit = CREDIT_WINDOW.into();
            Consumer {
                slot: self.next_slot,
                subscription: None,
                next_number: 0,
                unacked: 0,
                credit,
                reader: None,
                waiting: false,
            }
        })
    }

    /// Changes a consumer, then gives it a turn if it has room, or forgets it if it is of no more use.
    pub fn update(&mut self, id: ConsumerId, change: impl FnOnce(&mut Consumer)) {
        let Some(consumer) = self.all.get_mut(&id) else { return };
        change(consumer);
        if consumer.subscription.is_none() && consumer.unacked == 0 {
            self.all.remove(&id);
        } else {
            consumer.take_turn(id, &mut self.turns);
        }
    }

    /// Gives a turn to all who have room.
    pub fn wake_all(&mut self) {
        self.all.iter_mut().for_each(|(id, consumer)| consumer.take_turn(*id, &mut self.turns));
    }

    pub fn subscribe(
        &mut self,
        id: ConsumerId,
        options: Subscription,
        first: DeliveryNumber,
    ) -> Result<(), Refusal> {
        if self.all.contains_key(&id) {
            return Ok(());
        }
        if self.subscribed > 0 && (self.exclusive || options.exclusive) {
            return Err(Refusal::ExclusiveUse);
        }
        self.holder(id).next_number = first;
        self.update(id, |consumer| consumer.subscription = Some(options));
        (self.exclusive, self.had_subscriber) = (options.exclusive, true);
        self.subscribed += 1;
        if self.preferred.and_then(|preferred| self.priority_of(preferred)) < Some(options.priority) {
            self.preferred = Some(id);
        }
        Ok(())
    }

    /// Returns whether it was subscribed.
    pub fn cancel(&mut self, id: ConsumerId) -> bool {
        if self.priority_of(id).is_none() {
            return false;
        }
        self.subscribed -= 1;
        self.turns.retain(|(_, other)| *other != id);
        self.update(id, |consumer| consumer.subscription = None);
        if self.preferred == Some(id) {
            let ranked = self.all.iter().filter_map(|(id, c)| Some((c.priority()?, u64::MAX - c.slot, *id)));
            self.preferred = ranked.max().map(|(.., id)| id);
        }
        true
    }

    pub fn give_credit(&mut self, id: ConsumerId, amount: u32) {
        self.update(id, |c| c.credit = (c.credit + i64::from(amount)).min(CREDIT_WINDOW.into()));
    }

    pub fn adjust(&mut self, id: ConsumerId, prefetch: u32, paused: bool) {
        self.update(id, |c| {
            c.subscription = c.subscription.map(|old| Subscription { prefetch, paused, ..old })
        });
    }

    pub fn suspect(&mut self, node: NodeId, suspected: bool) {
        if suspected {
            self.suspected.insert(node);
        } else if self.suspected.remove(&node) {
            self.on_node(node).collect::<Vec<_>>().into_iter().for_each(|id| self.update(id, |_| {}));
        }
    }

    fn priority_of(&self, id: ConsumerId) -> Option<i32> {
        self.all.get(&id)?.priority()
    }

    /// The one consumer that may be served. A better one takes over once the active one holds nothing.
    pub fn single_active(&mut self) -> Option<ConsumerId> {
        let active = self.active.and_then(|id| self.all.get(&id));
        if active.is_none_or(|active| active.subscription.is_none() || active.unacked == 0) {
            self.active = self.preferred;
        }
        let id = self.active.filter(|_| self.active == self.preferred)?;
        self.can_take(id).then_some(id)
    }

    /// With a single active consumer: the one that does not wait behind another.
    pub fn active(&self) -> Option<ConsumerId> {
        let is_busy =
            |id: &ConsumerId| self.get(*id).is_some_and(|it| it.subscription.is_some() && it.unacked > 0);
        self.active.filter(is_busy).or(self.preferred)
    }

    fn can_take(&self, id: ConsumerId) -> bool {
        !self.is_suspected(id.node) && self.all.get(&id).is_some_and(|c| c.room() > 0 && c.credit > 0)
    }

    /// Takes the next consumer with room out of the rotation, if it has this priority or none is given.
    /// The caller puts it back through [`Self::update`].
    pub fn next_turn(&mut self, priority: Option<i32>) -> Option<(i32, ConsumerId)> {
        loop {
            let turn = self.turns.pop_front_if(|(next, _)| priority.is_none_or(|wanted| wanted == *next))?;
            self.holder(turn.1).waiting = false;
            if self.can_take(turn.1) {
                return Some(turn);
            }
        }
    }
}
