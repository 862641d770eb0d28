//! What a queue should do, with plain lists. It says which messages go out, but not to whom.

use super::*;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub draft: Draft,
    priority: u8,
    key: Option<u8>,
    deadline: Option<u64>,
    pub attempts: u32,
}

#[derive(Default)]
pub struct Holder {
    pub options: Option<Subscription>,
    pub held: BTreeMap<DeliveryNumber, Item>,
}

#[derive(Default)]
pub struct Naive {
    pub settings: Settings,
    pub now: u64,
    pub ready: Vec<Item>,
    pub delayed: Vec<(u64, Item)>,
    pub dead: Vec<(Item, Reason)>,
    /// Delivered by this command, to consumers still to be learnt.
    pub outgoing: Vec<Item>,
    pub holders: BTreeMap<u64, Holder>,
    pub suspected: BTreeSet<u64>,
    /// Each id, whether its message was persistent, and when it came.
    pub seen: Vec<(u8, bool, u64)>,
    active: Option<u64>,
}

impl Naive {
    pub fn counts(&self) -> Counts {
        Counts {
            ready: self.ready.len() as u64,
            ready_bytes: self.ready.iter().map(|item| 8 + item.draft.padding as u64).sum(),
            unacked: (self.outgoing.len()
                + self.holders.values().map(|holder| holder.held.len()).sum::<usize>())
                as u64,
            delayed: self.delayed.len() as u64,
            dead_letters: self.dead.len() as u64,
            consumers: self.holders.values().filter(|holder| holder.options.is_some()).count() as u64,
        }
    }

    fn put(&mut self, item: Item) {
        let rank = |item: &Item| (Reverse(item.priority), item.draft.number);
        self.ready.insert(self.ready.partition_point(|other| rank(other) < rank(&item)), item);
    }

    fn die(&mut self, item: Item, reason: Reason) {
        self.dead.extend(self.settings.dead_letter.is_some().then_some((item, reason)));
    }

    fn expire_before(&mut self, end: u64) {
        let expired = self.ready.extract_if(.., |item| item.deadline.is_some_and(|deadline| deadline < end));
        Vec::from_iter(expired).into_iter().for_each(|item| self.die(item, Reason::Expired));
    }

    pub fn pass_time(&mut self) {
        let now = self.now;
        Vec::from_iter(self.delayed.extract_if(.., |(at, _)| *at <= now))
            .into_iter()
            .for_each(|(_, item)| self.put(item));
        let window = self.settings.deduplication.map_or(0, |settings| settings.window.as_millis() as u64);
        self.seen.retain(|(.., at)| at + window > now);
        self.expire_before(now + 1);
    }

    pub fn room(&self, number: u64) -> usize {
        let holder = &self.holders[&number];
        let may = !self.suspected.contains(&(number % 2))
            && (!self.settings.single_active_consumer
                || self.active == Some(number) && self.preferred() == self.active);
        match holder.options.filter(|options| may && !options.paused) {
            None => 0,
            Some(Subscription { prefetch: 0, .. }) => 1 << 20,
            Some(options) => (options.prefetch as usize).saturating_sub(holder.held.len()),
        }
    }

    fn preferred(&self) -> Option<u64> {
        let ranked = self
            .holders
            .iter()
            .filter_map(|(number, holder)| Some((Reverse(holder.options?.priority), *number)));
        ranked.min().map(|(_, number)| number)
    }

    /// The positions of the ready messages that no other of their key holds up.
    fn deliverable(&self) -> Vec<usize> {
        let held = self.holders.values().flat_map(|holder| holder.held.values());
        let away = held.chain(&self.outgoing).chain(self.delayed.iter().map(|(_, item)| item));
        let mut busy: BTreeSet<_> = away.filter_map(|item| item.key).collect();
        (0..self.ready.len())
            .filter(|index| self.ready[*index].key.is_none_or(|key| busy.insert(key)))
            .collect()
    }

    pub fn get(&mut self) -> Option<Item> {
        Some(self.ready.remove(*self.deliverable().first()?))
    }

    fn dispatch(&mut self) {
        let deliverable = self.deliverable();
        let is_working = |holder: &Holder| holder.options.is_some() && !holder.held.is_empty();
        let stays = self.active.and_then(|number| self.holders.get(&number)).is_some_and(is_working);
        if !deliverable.is_empty() && !stays {
            self.active = self.preferred();
        }
        let room = self.holders.keys().map(|number| self.room(*number)).sum::<usize>() - self.outgoing.len();
        for (taken, index) in deliverable.into_iter().take(room).enumerate() {
            self.outgoing.push(self.ready.remove(index - taken));
        }
    }

    fn fits(&self, more: Option<&Item>) -> bool {
        let Counts { ready, ready_bytes, .. } = self.counts();
        self.settings.allows(
            ready + more.iter().len() as u64,
            ready_bytes + more.map_or(0, |item| 8 + item.draft.padding as u64),
        )
    }

    pub fn serve(&mut self) {
        self.expire_before(self.now);
        self.dispatch();
        self.expire_before(self.now + 1);
        while self.settings.overflow == Overflow::DropHead && !self.fits(None) {
            let head = self.ready.remove(0);
            self.die(head, Reason::MaxLength);
        }
        self.dispatch();
    }

    pub fn publish(&mut self, drafts: &[Draft]) -> Reply {
        let (mut rejected, settings) = (Picks::default(), self.settings.clone());
        let mut has_unserved = false;
        for (index, &draft) in drafts.iter().enumerate() {
            let key = draft.key.filter(|_| settings.ordering_header.is_some());
            let priority = if key.is_some() { 0 } else { draft.priority.min(settings.max_priority) };
            let ttl =
                draft.ttl.into_iter().chain(settings.message_ttl.map(|ttl| ttl.as_millis() as u64)).min();
            let item = Item { draft, priority, key, deadline: ttl.map(|ttl| self.now + ttl), attempts: 0 };
            let checked = draft.id.zip(settings.deduplication);
            if let Some((id, Deduplication { max_ids, .. })) = checked {
                if self
                    .seen
                    .iter()
                    .any(|&(seen, persistent, _)| seen == id && (persistent || draft.transient))
                {
                    continue;
                } else if self.seen.len() as u64 >= max_ids {
                    rejected.add(index);
                    continue;
                }
            }
            let fits = |naive: &Self| settings.overflow == Overflow::DropHead || naive.fits(Some(&item));
            if !fits(self) && std::mem::take(&mut has_unserved) {
                self.serve();
            }
            if fits(self) {
                has_unserved = true;
                self.seen.extend(checked.map(|(id, _)| (id, !draft.transient, self.now)));
                self.put(item);
            } else {
                rejected.add(index);
                if settings.overflow == Overflow::RejectPublishDlx {
                    self.die(item, Reason::MaxLength);
                }
            }
        }
        if rejected.is_empty() { Reply::Done } else { Reply::Rejected(rejected) }
    }

    pub fn settle(&mut self, number: u64, numbers: Range<u64>, verdict: Verdict) {
        let Some(holder) = self.holders.get_mut(&number) else { return };
        for (_, mut item) in Vec::from_iter(holder.held.extract_if(numbers, |_, _| true)) {
            item.attempts += u32::from(verdict != Verdict::Unsent);
            let retry = self
                .settings
                .retry
                .filter(|retry| if verdict == Verdict::Fail { retry.failed } else { retry.returned });
            match (verdict, retry) {
                (Verdict::Ack, _) => {}
                (Verdict::Reject, _) => self.die(item, Reason::Rejected),
                (Verdict::Unsent, _) => self.put(item),
                _ if self.settings.delivery_limit.is_some_and(|limit| item.attempts > limit) => {
                    self.die(item, Reason::DeliveryLimit)
                }
                (_, None) => self.put(item),
                (_, Some(retry)) => {
                    let at = self.now + (retry.min * item.attempts).min(retry.max).as_millis() as u64;
                    self.delayed.push((at.min(item.deadline.unwrap_or(at)), item));
                }
            }
        }
    }

    pub fn detach(&mut self, number: u64, unsent: u64) {
        self.settle(number, 0..unsent, Verdict::Fail);
        self.settle(number, unsent..u64::MAX, Verdict::Unsent);
        self.holders.remove(&number);
    }

    pub fn restart(&mut self) {
        Vec::from_iter(self.holders.keys().copied())
            .into_iter()
            .for_each(|number| self.detach(number, u64::MAX));
        self.suspected.clear();
        self.ready.retain(|item| !item.draft.transient);
        self.delayed.retain(|(_, item)| !item.draft.transient);
        self.dead.retain(|(item, _)| !item.draft.transient);
        self.seen.retain(|(_, persistent, _)| *persistent);
        self.pass_time();
    }

    /// Takes a waiting message out.
    pub fn take(&mut self, number: u64) -> Item {
        let delayed =
            self.delayed.extract_if(.., |(_, item)| item.draft.number == number).map(|(_, item)| item);
        self.ready.extract_if(.., |item| item.draft.number == number).chain(delayed).next().unwrap()
    }
}
