//! What goes into a queue, and what comes out.

use crate::{Batch, ConsumerId, Message, NodeId, Page, Picks, QueueId, Settings, Ticket, Timestamp};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A consumer starts with this much credit, and each delivery takes its [`credit_cost`] from it.
/// That bounds what waits between a queue and a socket, whatever the prefetch.
pub const CREDIT_WINDOW: u32 = 2 << 20;

/// Of the message as it is stored, so that a queue takes what its consumer gives back.
#[inline]
pub fn credit_cost(message: &Message<'_>) -> u32 {
    cost_of(message.body.len(), message.properties_kib())
}

/// Small messages count for their overhead, and large ones leave room for a few in flight.
#[inline]
pub(crate) fn cost_of(body_bytes: usize, properties_kib: u8) -> u32 {
    (body_bytes + (usize::from(properties_kib) << 10)).min(CREDIT_WINDOW as usize / 4) as u32 + 256
}

/// A consumer's deliveries are numbered in order, and settled by these numbers.
pub type DeliveryNumber = u64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    /// Comes with one batch. Answered by `Done`, or by `Rejected` with those that did not fit.
    Enqueue(Option<Box<Origin>>),
    /// Answered by `Done` or `Refused`. `first` numbers its first delivery. Only a stream has a use
    /// for `reading`, and without one starts at its next message.
    Subscribe {
        consumer: ConsumerId,
        options: Subscription,
        first: DeliveryNumber,
        reading: Option<Box<Reading>>,
    },
    /// Ends deliveries. The consumer keeps what it holds.
    Cancel(ConsumerId),
    /// Forgets the consumer and requeues what it holds. Deliveries from `unsent` on never reached the
    /// client, and so do not count as attempts.
    Detach { consumer: ConsumerId, unsent: DeliveryNumber },
    /// Delivers one message under `number`, which must be above the consumer's earlier ones.
    /// Answered by `Counts` (after the delivery) or `Empty`.
    Get { consumer: ConsumerId, number: DeliveryNumber },
    /// Numbers that the consumer does not hold are ignored.
    Settle { consumer: ConsumerId, numbers: Range<DeliveryNumber>, verdict: Verdict },
    /// Gives back the cost of deliveries that have left for the client.
    Credit { consumer: ConsumerId, amount: u32 },
    /// Changes the prefetch (zero: no limit), and pauses or resumes deliveries.
    Adjust { consumer: ConsumerId, prefetch: u32, paused: bool },
    /// Answered by `Counts`. A declare is a use of the queue, and puts off its expiry.
    Inspect { is_use: bool },
    /// Takes delayed messages too. Answered by `Counts`, as they were before.
    Purge,
    /// The first step of a deletion: afterwards every command is answered by `Gone`.
    /// Answered by `Counts`, as they were before, or by `Refused`.
    Close(Condition),
    /// Ignored unless the revision is newer than the queue's.
    Configure { revision: u64, settings: Box<Settings> },
    /// Lets time pass.
    Tick,
    /// Dead letters numbered below this are stored by their targets.
    Forwarded { below: u64 },
    /// The consumers of a silent node get nothing new while it is suspected.
    Suspect { node: NodeId, suspected: bool },
    /// Detaches the consumers of this one's node that are numbered below it, and ends the suspicion.
    Evict(ConsumerId),
    /// Answered by `Count`: the waiting messages that these settings would cost.
    WouldDiscard(Box<Settings>),
    /// Answered by `Page`: ready messages in the order of delivery, then delayed ones. From
    /// [`Ticket::in_inventory`], all messages in the order of arrival.
    Browse { from: Ticket, limit: u32 },
    /// Deletes those of these messages that still wait. Answered by `Count`.
    Remove(Vec<Ticket>),
    /// Sends them back to the queues that they died in, as dead letters travel. Answered by `Count`.
    Redrive(Vec<Ticket>),
    /// A `Get` that leaves a message with a larger body where it is, and is then answered by `Count`: its size.
    GetAtMost { consumer: ConsumerId, number: DeliveryNumber, body_bytes: u32 },
}

impl Command {
    /// Whether it changes nothing, time's effects included.
    pub fn is_query(&self) -> bool {
        matches!(self, Self::Inspect { is_use: false } | Self::WouldDiscard(_) | Self::Browse { .. })
    }
}

/// What a consumer wants of a stream.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub from: StreamOffset,
    /// If there are any, only messages with one of them as `x-stream-filter-value` are delivered.
    pub filters: Vec<Bytes>,
    /// Messages without that header pass the filters too.
    pub match_unfiltered: bool,
}

/// A place outside what the stream holds means its nearer end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StreamOffset {
    First,
    /// The start of the last batch.
    Last,
    #[default]
    Next,
    Number(u64),
    /// The first message that arrived at this time or later.
    Time(Timestamp),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    /// Zero means no limit.
    pub prefetch: u32,
    pub priority: i32,
    pub exclusive: bool,
    pub paused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Ack,
    Requeue,
    /// Dead-letter it, or drop it if the queue has no dead-letter exchange.
    Reject,
    /// It never reached the client, so it goes back with no attempt counted.
    Unsent,
    /// A requeue by `basic.reject`, which a retry can tell from one by `basic.nack`.
    Fail,
}

/// What must hold for a queue to close.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    pub no_consumers: bool,
    /// No message that is ready or delayed, or waits to be dead-lettered.
    pub no_ready: bool,
    /// No message that is unacknowledged.
    pub no_pending: bool,
}

/// Marks a batch as dead letters, so that a target stores each once however often it is sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub source: QueueId,
    /// Changes when the source may have lost state, and so may use a number again.
    pub incarnation: u64,
    /// The letters numbered below this have reached all their targets.
    pub floor: u64,
    /// The source's number for each message of the batch, ascending.
    pub numbers: Vec<u64>,
    /// The batch is rejected unless this earlier number was stored, which keeps the order.
    pub after: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    #[default]
    Done,
    Rejected(Picks),
    Counts(Counts),
    Count(u64),
    Page(Box<Page>),
    Empty,
    Refused(Refusal),
    /// The queue was deleted.
    Gone,
    /// The queue's only node cannot be reached. The command may or may not have taken effect.
    Unavailable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    /// There is an exclusive consumer, or one was asked for beside others.
    ExclusiveUse,
    InUse(Counts),
    NotEmpty(Counts),
    /// A stream gives up messages to its retention alone.
    Stream,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub ready: u64,
    pub ready_bytes: u64,
    pub unacked: u64,
    /// Waiting for a retry, or for the end of a delay.
    pub delayed: u64,
    /// Dead letters that their target has not stored yet.
    pub dead_letters: u64,
    pub consumers: u64,
}

/// What has happened in a queue's life so far, in messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub published: u64,
    pub delivered: u64,
    pub acknowledged: u64,
    pub requeued: u64,
    /// Rejected, expired, pushed out or over the delivery limit, with or without a place to go.
    pub died: u64,
}

/// Messages of one batch on their way to one consumer, numbered on from `first`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parcel {
    pub consumer: ConsumerId,
    pub first: DeliveryNumber,
    pub batch: Batch,
    pub picks: Picks,
    /// How often each of them was delivered before.
    pub attempts: u32,
    /// Also set without a known attempt, where a crash may have hidden one.
    pub redelivered: bool,
    /// In a stream, the offset of the batch's message 0.
    pub offset: Option<u64>,
}
