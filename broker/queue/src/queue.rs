//! The state, and the one way to change it.

use crate::bodies::Bodies;
use crate::consumers::Consumers;
use crate::dead_letter::{Dead, DeadLetters};
use crate::entry::{BatchNumber, Entry, Held, MessageId};
use crate::feed::Feed;
use crate::{Batch, Command, Condition, Counts, DeliveryNumber, Refusal, Reply, Settings, Timestamp, Totals};
use leveret_log::Place;
use leveret_pages::{PagedMap, Result, Store};
use serde::{Deserialize, Serialize};

/// How many entries one step moves between indexes, which bounds its memory.
pub(crate) const STEP: usize = 1024;

/// Every message is in exactly one of `ready`, `held` and `dead`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Queue {
    pub(crate) core: Core,
    pub(crate) ready: PagedMap<MessageId, Entry>,
    /// By the consumer's slot, then in order of delivery.
    pub(crate) held: PagedMap<(u64, DeliveryNumber), Held>,
    pub(crate) dead: PagedMap<u64, Dead>,
    pub(crate) bodies: Bodies,
    #[serde(skip)]
    pub(crate) feed: Feed,
}

/// The part of the state that is not paged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Core {
    pub settings: Settings,
    pub revision: Option<u64>,
    pub closed: bool,
    pub next_batch: BatchNumber,
    /// A crash may have hidden a delivery from the batches below this.
    pub doubtful_below: BatchNumber,
    pub ready_bytes: u64,
    pub ready_with_deadline: u64,
    pub head_deadline: Option<Timestamp>,
    pub persistent_messages: u64,
    pub last_used: Timestamp,
    pub consumers: Consumers,
    pub dead_letters: DeadLetters,
    pub totals: Totals,
}

/// What a command brings with it.
pub struct Context<'a> {
    pub store: &'a mut dyn Store,
    /// Never earlier than that of the command before.
    pub now: Timestamp,
}

/// The batch of an `Enqueue`, and its place if it is in the log already.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub batch: &'a Batch,
    pub place: Option<Place>,
}

impl Queue {
    /// Fails only if a page cannot be read, after which the state must not be used.
    pub fn apply(&mut self, cx: &mut Context, command: &Command, payload: Option<Payload>) -> Result<Reply> {
        if self.core.closed {
            return Ok(Reply::Gone);
        }
        if command.is_query() {
            return self.execute(cx, command, payload);
        }
        if self.core.head_deadline.is_some_and(|deadline| deadline <= cx.now) {
            self.expire_head(cx)?;
        }
        let reply = self.execute(cx, command, payload)?;
        if !self.core.closed {
            self.advance(cx)?;
        }
        Ok(reply)
    }

    fn execute(&mut self, cx: &mut Context, command: &Command, payload: Option<Payload>) -> Result<Reply> {
        let consumers = &mut self.core.consumers;
        match *command {
            Command::Enqueue(ref origin) => {
                return self.enqueue(cx, payload.expect("an enqueue has a batch"), origin.as_deref());
            }
            Command::Subscribe { consumer, options, first, .. } => {
                return Ok(consumers
                    .subscribe(consumer, options, first)
                    .map_or_else(Reply::Refused, |()| Reply::Done));
            }
            Command::Get { consumer, number } => return self.get(cx, consumer, number),
            Command::Inspect { is_use } => {
                if is_use {
                    self.core.last_used = cx.now;
                }
                return Ok(Reply::Counts(self.counts()));
            }
            Command::Purge => {
                let before = self.counts();
                self.drop_head_while(cx, None, |_, _| true)?;
                return Ok(Reply::Counts(before));
            }
            Command::Close(condition) => return Ok(self.close_if(condition)),
            Command::Cancel(consumer) => self.cancel(cx, consumer),
            Command::Detach { consumer, unsent } => self.detach(cx, consumer, unsent)?,
            Command::Settle { consumer, ref numbers, verdict } => {
                self.settle(cx, consumer, numbers.clone(), verdict)?
            }
            Command::Credit { consumer, amount } => consumers.give_credit(consumer, amount),
            Command::Adjust { consumer, prefetch, paused } => consumers.adjust(consumer, prefetch, paused),
            Command::Configure { revision, ref settings } => self.configure(cx, revision, settings),
            Command::Tick => {}
            Command::Forwarded { below } => self.forwarded(cx, below)?,
            Command::Suspect { node, suspected } => consumers.suspect(node, suspected),
            Command::Evict(below) => self.evict(cx, Some(below))?,
            Command::WouldDiscard(ref settings) => {
                return self.would_discard(cx.store, settings).map(Reply::Count);
            }
        }
        Ok(Reply::Done)
    }

    /// Does all that the last command made possible. Consumers come first, so that neither a TTL of
    /// zero nor a length limit takes a message that one of them has room for.
    pub(crate) fn advance(&mut self, cx: &mut Context) -> Result<()> {
        while self.dispatch(cx)? {
            self.expire_head_before(cx, cx.now)?;
        }
        self.drop_overflow(cx)?;
        self.expire_head(cx)?;
        self.close_if_abandoned(cx.now);
        Ok(())
    }

    fn configure(&mut self, cx: &Context, revision: u64, settings: &Settings) {
        if self.core.revision < Some(revision) {
            self.core.revision = Some(revision);
            self.core.settings = settings.clone();
            self.core.last_used = cx.now;
        }
    }

    fn close_if(&mut self, condition: Condition) -> Reply {
        let counts = self.counts();
        if condition.no_consumers && counts.consumers > 0 {
            Reply::Refused(Refusal::InUse(counts))
        } else if condition.no_ready && counts.ready > 0
            || condition.no_pending && counts.unacked + counts.dead_letters > 0
        {
            Reply::Refused(Refusal::NotEmpty(counts))
        } else {
            self.close();
            Reply::Counts(counts)
        }
    }

    pub(crate) fn close(&mut self) {
        self.core.closed = true;
        self.feed.lost.extend(std::mem::take(&mut self.core.consumers).ids());
    }

    pub fn counts(&self) -> Counts {
        Counts {
            ready: self.ready.len() as u64,
            ready_bytes: self.core.ready_bytes,
            unacked: self.held.len() as u64,
            delayed: 0,
            dead_letters: self.dead.len() as u64,
            consumers: self.core.consumers.subscribed(),
        }
    }

    pub fn totals(&self) -> Totals {
        self.core.totals
    }

    /// When the message at the head arrived.
    pub fn head_arrival(&mut self, store: &mut dyn Store) -> Result<Option<Timestamp>> {
        let mut head = None;
        self.ready.scan(store, MessageId::FIRST, |id, _| head.replace(id).is_some())?;
        head.map_or(Ok(None), |id| self.bodies.arrival(store, id.batch()))
    }

    pub fn settings(&self) -> &Settings {
        &self.core.settings
    }

    /// The revision of the last `Configure`.
    pub fn revision(&self) -> Option<u64> {
        self.core.revision
    }

    pub fn is_closed(&self) -> bool {
        self.core.closed
    }

    pub fn has_persistent_messages(&self) -> bool {
        self.core.persistent_messages > 0
    }

    pub(crate) fn make_ready(
        &mut self,
        store: &mut dyn Store,
        messages: impl Iterator<Item = Held>,
    ) -> Result<()> {
        let core = &mut self.core;
        let entries = messages.map(|Held(id, entry)| {
            core.ready_bytes += u64::from(entry.body_bytes);
            core.ready_with_deadline += u64::from(entry.deadline().is_some());
            (id, entry)
        });
        self.ready.extend(store, entries)
    }

    /// Takes ready messages from the head while `take` says so. It also sees the bytes still ready.
    pub(crate) fn take_ready(
        &mut self,
        store: &mut dyn Store,
        mut take: impl FnMut(Held, u64) -> bool,
    ) -> Result<()> {
        let core = &mut self.core;
        self.ready.take_from(store, MessageId::FIRST, |id, entry| {
            let taken = take(Held(id, *entry), core.ready_bytes);
            if taken {
                core.ready_bytes -= u64::from(entry.body_bytes);
                core.ready_with_deadline -= u64::from(entry.deadline().is_some());
            }
            taken
        })
    }

    /// The end of messages that are in no index any more.
    pub(crate) fn forget(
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
