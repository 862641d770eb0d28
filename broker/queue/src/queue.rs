//! The state, and the one way to change it.

use crate::bodies::Bodies;
use crate::consumers::Consumers;
use crate::dead_letter::{Dead, DeadLetters};
use crate::deduplication::{Seen, Sightings};
use crate::entry::{BatchNumber, Entry, Held, MessageId};
use crate::feed::Feed;
use crate::index::read;
use crate::ordering::{Lanes, Ordering};
use crate::receipts::Receipts;
use crate::stream::{Extent, Stream};
use crate::timetable::Timetable;
use crate::{
    Batch, Command, Condition, Counts, DeliveryNumber, Reading, Refusal, Reply, Settings, Timestamp, Totals,
};
use leveret_log::Place;
use leveret_pages::{PagedMap, Result, Store};
use serde::{Deserialize, Serialize};

/// How many entries one step moves between indexes, which bounds its memory.
pub(crate) const STEP: usize = 1024;

/// How many entries one command handles of work that can wait, before it leaves the rest to a tick.
pub(crate) const LONG_STEP: usize = 16 * STEP;

/// Every message is in exactly one of `ready`, `held`, `delayed` and `dead`, or else in `stream`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Queue {
    pub(crate) core: Core,
    pub(crate) ready: PagedMap<MessageId, Entry>,
    /// By the consumer's slot, then in order of delivery.
    pub(crate) held: PagedMap<(u64, DeliveryNumber), Held>,
    pub(crate) dead: PagedMap<u64, Dead>,
    pub(crate) delayed: Timetable<Entry>,
    /// The ready messages that may expire before they reach the head.
    pub(crate) deadlines: Timetable<()>,
    pub(crate) lanes: Lanes,
    pub(crate) seen: Seen,
    pub(crate) stream: Stream,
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
    /// No ready message expires before this.
    pub next_deadline: Option<Timestamp>,
    /// The latest deadline given since the queue was last empty.
    pub latest_deadline: Timestamp,
    pub persistent_messages: u64,
    pub last_used: Timestamp,
    pub consumers: Consumers,
    pub dead_letters: DeadLetters,
    pub receipts: Receipts,
    pub ordering: Ordering,
    pub sightings: Sightings,
    pub stream: Extent,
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
        self.pass_time(cx)?;
        let reply = self.execute(cx, command, payload)?;
        if !self.core.closed {
            self.advance(cx)?;
        }
        Ok(reply)
    }

    fn execute(&mut self, cx: &mut Context, command: &Command, payload: Option<Payload>) -> Result<Reply> {
        let is_stream = self.is_stream();
        let consumers = &mut self.core.consumers;
        match *command {
            Command::Enqueue(ref origin) => {
                return self.enqueue(cx, payload.expect("an enqueue has a batch"), origin.as_deref());
            }
            Command::Subscribe { consumer, options, first, ref reading } => {
                if let Err(refusal) = consumers.subscribe(consumer, options, first) {
                    return Ok(Reply::Refused(refusal));
                }
                if is_stream {
                    self.start_reading(
                        cx.store,
                        consumer,
                        reading.as_deref().unwrap_or(&Reading::default()),
                    )?;
                }
            }
            Command::Get { .. }
            | Command::GetAtMost { .. }
            | Command::Purge
            | Command::Remove(_)
            | Command::Redrive(_)
                if is_stream =>
            {
                return Ok(Reply::Refused(Refusal::Stream));
            }
            Command::Get { consumer, number } => return self.get(cx, consumer, number, u32::MAX),
            Command::GetAtMost { consumer, number, body_bytes } => {
                return self.get(cx, consumer, number, body_bytes);
            }
            Command::Inspect { is_use } => {
                if is_use {
                    self.core.last_used = cx.now;
                }
                return Ok(Reply::Counts(self.counts()));
            }
            Command::Purge => {
                let before = self.counts();
                self.drop_while(cx, MessageId::FIRST, None, |_, _| true)?;
                self.purge_delayed(cx)?;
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
                return Ok(Reply::Count(match settings.stream {
                    Some(retention) => self.would_not_retain(cx, retention)?,
                    None => self.would_discard(cx.store, settings)?,
                }));
            }
            Command::Browse { from, limit } => {
                return Ok(Reply::Page(Box::new(self.browse(cx.store, from, limit as usize)?)));
            }
            Command::Remove(ref tickets) => return self.take_chosen(cx, tickets, false).map(Reply::Count),
            Command::Redrive(ref tickets) => return self.take_chosen(cx, tickets, true).map(Reply::Count),
        }
        Ok(Reply::Done)
    }

    /// Does all that was due by now, so that no result depends on when ticks come.
    #[inline]
    pub(crate) fn pass_time(&mut self, cx: &mut Context) -> Result<()> {
        if let Some(retention) = self.core.settings.stream {
            return self.retain(cx, retention);
        }
        if self.delayed.next().is_some_and(|at| at <= cx.now) {
            self.release_delayed(cx)?;
        }
        self.forget_old_ids(cx)?;
        self.expire_before(cx, cx.now.next())
    }

    /// Does all that the last command made possible.
    pub(crate) fn advance(&mut self, cx: &mut Context) -> Result<()> {
        if let Some(retention) = self.core.settings.stream {
            self.serve_readers(cx.store)?;
            return self.retain(cx, retention);
        }
        self.serve(cx)?;
        self.close_if_abandoned(cx.now);
        Ok(())
    }

    /// Consumers come first, so that neither a TTL of zero nor a length limit takes a message that
    /// one of them has room for.
    pub(crate) fn serve(&mut self, cx: &mut Context) -> Result<()> {
        self.expire_before(cx, cx.now)?;
        self.dispatch(cx)?;
        self.expire_before(cx, cx.now.next())?;
        self.drop_overflow(cx)?;
        // What went may have held up others of its key.
        if self.core.ordering.keyed_messages > 0 { self.dispatch(cx) } else { Ok(()) }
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
        } else if condition.no_ready && counts.ready + counts.delayed + counts.dead_letters > 0
            || condition.no_pending && counts.unacked > 0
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
            ready: self.ready.len() as u64 + self.retained(),
            ready_bytes: self.core.ready_bytes,
            unacked: self.held.len() as u64 + self.core.stream.unacked,
            delayed: self.delayed.len() as u64,
            dead_letters: self.dead.len() as u64,
            consumers: self.core.consumers.subscribed(),
        }
    }

    pub fn totals(&self) -> Totals {
        self.core.totals
    }

    /// When the message at the head arrived.
    pub fn head_arrival(&mut self, store: &mut dyn Store) -> Result<Option<Timestamp>> {
        if self.is_stream() {
            return Ok(self.core.stream.oldest);
        }
        let head = read(&self.ready, store, MessageId::FIRST, 1)?.pop().map(|(id, _)| id);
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

    /// Whether a restart has anything to restore. The ids that deduplication remembers count too.
    pub fn has_persistent_messages(&self) -> bool {
        self.core.persistent_messages > 0 || !self.seen.log.is_empty()
    }
}
