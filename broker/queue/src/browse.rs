//! Looking at messages without disturbing them, and acting on chosen ones.

use crate::entry::{Held, MessageId};
use crate::index::read;
use crate::timetable::Slot;
use crate::{Batch, Context, Picks, Queue, Reason, Timestamp};
use leveret_pages::{Result, Store};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// The most messages that one command shows or names.
pub const MAX_BROWSED: usize = 1000;
const PAGE_BYTES: usize = 4 << 20;
/// As the time of a ticket with no run, this marks a place in the inventory. No text parses to it.
const INVENTORY: Timestamp = Timestamp(u64::MAX);

/// Names a message for as long as it waits, or in a stream, for good. The default is before all.
/// Those of ready messages have no run, and so come before those of delayed ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ticket(Slot);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    pub messages: Vec<Glimpse>,
    /// Where the next page starts, if there is one.
    pub next: Option<Ticket>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Glimpse {
    pub ticket: Ticket,
    /// Holds this message alone.
    pub batch: Batch,
    pub arrived: Timestamp,
    pub attempts: u32,
}

impl Ticket {
    /// When a delayed message is due.
    pub fn due(self) -> Option<Timestamp> {
        (self.0.run != 0).then_some(self.0.at)
    }

    /// A place in the inventory, which starts at 0: all that the queue holds, be it ready, unacked, delayed or
    /// awaiting dead-lettering, in the order of arrival. A message keeps its place there whatever becomes of it,
    /// so none can slip between two pages. The inventory shows no attempts and no due times.
    pub fn in_inventory(number: u64) -> Self {
        Self(Slot { run: 0, at: INVENTORY, id: MessageId(number) })
    }

    pub(crate) fn plain(number: u64) -> Self {
        Self(Slot { id: MessageId(number), ..Slot::default() })
    }

    pub fn number(self) -> u64 {
        self.0.id.0
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Slot { run, at, id } = self.0;
        if run == 0 { write!(f, "{:x}", id.0) } else { write!(f, "{:x}-{run:x}-{:x}", id.0, at.0) }
    }
}

impl FromStr for Ticket {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Option<Vec<_>> =
            text.splitn(3, '-').map(|part| u64::from_str_radix(part, 16).ok()).collect();
        match parts.as_deref() {
            Some(&[id]) => Ok(Self::plain(id)),
            Some(&[id, run @ 1..=0xffff, at]) => {
                Ok(Self(Slot { run: run as u16, at: Timestamp(at), id: MessageId(id) }))
            }
            _ => Err(format!("'{text}' is not a ticket; take one from a listing of the queue's messages")),
        }
    }
}

/// A message before its body is read.
pub(crate) struct Listed {
    pub ticket: Ticket,
    pub batch: u64,
    pub index: usize,
    pub attempts: u32,
}

impl Queue {
    pub(crate) fn browse(&mut self, store: &mut dyn Store, from: Ticket, limit: usize) -> Result<Page> {
        let limit = limit.min(MAX_BROWSED);
        let listed = if self.is_stream() {
            self.list_stream(store, from, limit + 1)?
        } else if from == Ticket::in_inventory(from.number()) {
            self.list_inventory(store, from.0.id, limit + 1)?
        } else {
            self.list(store, from, limit + 1)?
        };
        let (mut page, mut bytes) = (Page::default(), 0);
        for Listed { ticket, batch: number, index, attempts } in listed {
            if page.messages.len() == limit || bytes >= PAGE_BYTES {
                page.next = Some(ticket);
                break;
            }
            let arrived = self.bodies.arrival(store, number)?.expect("an indexed message has a body");
            let batch = self.bodies.load(store, number)?.select(Picks(1 << index));
            bytes += batch.bytes().len();
            page.messages.push(Glimpse { ticket, batch, arrived, attempts });
            self.bodies.bound_cache();
        }
        Ok(page)
    }

    fn list(&self, store: &mut dyn Store, Ticket(from): Ticket, limit: usize) -> Result<Vec<Listed>> {
        let ready = read(&self.ready, store, from.id, if from.run == 0 { limit } else { 0 })?;
        let delayed = read(&self.delayed.entries, store, from, limit - ready.len())?;
        let ready = ready.into_iter().map(|(id, entry)| (Ticket::plain(id.0).0, entry));
        let listed = ready.chain(delayed).map(|(slot, entry)| Listed {
            ticket: Ticket(slot),
            batch: slot.id.batch(),
            index: slot.id.index(),
            attempts: entry.attempts,
        });
        Ok(listed.collect())
    }

    /// The index of bodies knows which messages are live, and has them all once those in memory are shed.
    fn list_inventory(
        &mut self,
        store: &mut dyn Store,
        from: MessageId,
        limit: usize,
    ) -> Result<Vec<Listed>> {
        self.bodies.shed(store, 0)?;
        let mut listed = Vec::new();
        self.bodies.stored.scan(store, from.batch(), |batch, stored| {
            let ids =
                stored.live.iter().map(|index| MessageId::new(0, batch, index)).filter(|id| *id >= from);
            listed.extend(ids.map(|id| Listed {
                ticket: Ticket::in_inventory(id.0),
                batch,
                index: id.index(),
                attempts: 0,
            }));
            listed.len() < limit
        })?;
        Ok(listed)
    }

    /// Takes out those that still wait, to end here or to be redriven. Returns how many they were.
    pub(crate) fn take_chosen(&mut self, cx: &mut Context, tickets: &[Ticket], redrive: bool) -> Result<u64> {
        let mut messages = Vec::new();
        for &Ticket(slot) in tickets {
            messages.extend(match slot.run {
                0 => self.take_one(cx.store, slot.id)?,
                _ => self.delayed.remove(cx.store, slot)?.map(|entry| Held(slot.id, entry)),
            });
        }
        if redrive {
            self.send_on(cx, &messages, Reason::Redriven)?;
        } else {
            self.forget(cx.store, &messages)?;
        }
        Ok(messages.len() as u64)
    }
}
