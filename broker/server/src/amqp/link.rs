//! What the channels of one connection share.

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures::FutureExt;
use futures::future::BoxFuture;
use leveret_catalog::{Asker, ConnectionId};
use leveret_cluster::{Mailbox, Node, ReplyTo, View};
use leveret_queue::ConsumerId;

use super::exception::Result;
use super::flights::Flights;
use super::outbox::Outbox;
use super::output::Output;
use super::room::Share;
use super::stamper::Stamper;
use super::throttle::Throttle;
use super::traffic::Tally;
use super::{Client, Exception};
use crate::broker::Broker;

const NEVER: Duration = Duration::from_secs(24 * 3600);
/// Only a queue without a majority leaves a publish unanswered for this long.
const STRANDED_AFTER: Duration = Duration::from_secs(3);
/// A connection with no more unfinished than this may draw on a reserve when others have filled the pool.
const MODEST_BYTES: usize = 256 << 10;

/// Each get that is under way holds a clone, which is how they are counted.
pub type GetTicket = Arc<()>;

/// One life of a channel, since a client may open the same number again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChannelKey {
    pub number: u16,
    pub life: u32,
}

impl ChannelKey {
    /// Sets a channel's requests apart from batches, whose tokens count up from zero.
    const REQUEST: u64 = 1 << 63;

    pub fn of_token(token: u64) -> Option<Self> {
        (token & Self::REQUEST != 0).then_some(Self { number: token as u16, life: (token >> 16) as u32 })
    }

    pub fn token(self) -> u64 {
        Self::REQUEST | u64::from(self.life) << 16 | u64::from(self.number)
    }
}

/// The end of something that a channel waited for, with the frames that answer the client.
pub type Finished = (ChannelKey, Result<Vec<u8>>);

/// The view of this turn. What was worked out from it holds while the epoch is the same.
#[derive(Default)]
pub struct Viewpoint {
    view: Option<Arc<View>>,
    pub epoch: u64,
}

impl Viewpoint {
    pub fn refresh(&mut self, node: &Node) {
        if self.view.as_ref().is_none_or(|view| !node.is_current(view)) {
            (self.view, self.epoch) = (Some(node.view()), self.epoch + 1);
        }
    }

    /// An idle connection must not keep an old topology alive.
    pub fn release(&mut self) {
        self.view = None;
    }
}

impl Deref for Viewpoint {
    type Target = View;

    fn deref(&self) -> &View {
        self.view.as_ref().expect("a turn begins by taking a view")
    }
}

/// A connection as the catalog knows it.
#[derive(Clone)]
pub struct Caller {
    pub broker: Arc<Broker>,
    pub client: Arc<Client>,
    pub id: ConnectionId,
}

impl Caller {
    pub fn asker(&self) -> Asker<'_> {
        Asker::Client { user: &self.client.user, connection: self.id }
    }
}

pub struct Link {
    pub caller: Caller,
    pub view: Viewpoint,
    pub mailbox: Mailbox,
    pub output: Output,
    pub outbox: Outbox,
    pub flights: Flights,
    pub tally: Tally,
    pub stamper: Stamper,
    /// Of this turn's input.
    pub unread_bytes: usize,
    /// The channel of each consumer.
    pub homes: HashMap<ConsumerId, ChannelKey>,
    /// What the connection's task is to wait for.
    pub started: Vec<BoxFuture<'static, Finished>>,
    pub has_exclusive_queues: bool,
    /// When this turn began.
    pub now: Instant,
    pub next_tick: Instant,
    pub throttle: Throttle,
    pub gets: GetTicket,
    /// The sums over its channels: of parcels in memory, of their own upkeep, and of half-received bodies.
    pub parcel_bytes: usize,
    pub channel_bytes: usize,
    pub gathered_bytes: usize,
    unfinished: Share,
    in_flight: Share,
    /// It has waited so long for an answer that its publishes are not counted against the others.
    pub is_stranded: bool,
}

impl Link {
    pub fn new(caller: Caller, now: Instant) -> Self {
        Self {
            unfinished: caller.broker.room.unfinished.share(0),
            in_flight: caller.broker.room.flights.share(0),
            caller,
            view: Viewpoint::default(),
            mailbox: Mailbox::default(),
            output: Output::default(),
            outbox: Outbox::default(),
            flights: Flights::default(),
            tally: Tally::default(),
            stamper: Stamper::default(),
            unread_bytes: 0,
            homes: HashMap::default(),
            started: Vec::new(),
            has_exclusive_queues: false,
            now,
            next_tick: now,
            throttle: Throttle::default(),
            gets: GetTicket::default(),
            is_stranded: false,
            parcel_bytes: 0,
            channel_bytes: 0,
            gathered_bytes: 0,
        }
    }

    pub fn start(
        &mut self,
        channel: ChannelKey,
        work: impl Future<Output = Result<Vec<u8>>> + Send + 'static,
    ) {
        self.started.push(work.map(move |result| (channel, result)).boxed());
    }

    pub fn reply_to(&self, channel: ChannelKey) -> ReplyTo {
        ReplyTo { mailbox: self.mailbox.clone(), token: channel.token() }
    }

    /// A tick forgets these, so whoever still has a deadline says so again in it.
    pub fn tick_by(&mut self, deadline: Instant) {
        self.next_tick = self.next_tick.min(deadline);
    }

    pub fn forget_deadlines(&mut self) {
        self.next_tick = self.now + NEVER;
    }

    /// Whether the deadline has passed. If not, there will be a tick when it does.
    pub fn is_due(&mut self, deadline: Instant) -> bool {
        if deadline > self.now {
            self.tick_by(deadline);
        }
        deadline <= self.now
    }

    pub fn send_publishes(&mut self) {
        if !self.outbox.is_empty() {
            self.outbox.send(&self.caller.broker, &self.view, &self.mailbox, &mut self.flights, self.now);
        }
        self.in_flight.set_roughly(if self.is_stranded { 0 } else { self.flights.bytes() });
    }

    /// In each tick.
    pub fn check_flights(&mut self) {
        self.is_stranded = self.flights.oldest_departure().is_some_and(|at| self.is_due(at + STRANDED_AFTER));
    }

    pub fn check_unfinished(&self, more_bytes: usize) -> Result {
        let limit = self.caller.broker.limits.max_unfinished_bytes();
        if self.unfinished.bytes() + self.gathered_bytes + more_bytes > limit {
            return Err(Exception::precondition(format!(
                "the open transactions and unfinished messages of one connection may hold {limit} bytes"
            )));
        }
        Ok(())
    }

    /// Accounts for what has to stay in memory until the client sends more.
    pub fn hold_unfinished(&mut self, bytes: usize) -> Result {
        self.check_unfinished(bytes)?;
        let (own, pool) = (self.unfinished.bytes() + bytes, &self.unfinished.pool);
        let reserve = if own <= MODEST_BYTES { pool.limit_bytes / 4 } else { 0 };
        if pool.used_bytes() + bytes > pool.limit_bytes + reserve {
            return Err(Exception::precondition(format!(
                "the open transactions and unfinished messages of all connections to a node may hold {} bytes, \
                 a quarter of its memory: commit sooner, or publish with confirms",
                pool.limit_bytes
            )));
        }
        self.unfinished.set(own);
        Ok(())
    }

    pub fn release_unfinished(&mut self, bytes: usize) {
        self.unfinished.set(self.unfinished.bytes() - bytes);
    }
}
