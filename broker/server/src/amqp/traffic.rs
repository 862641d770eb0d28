//! What clients have done since the start, for metrics.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use prometheus::{Histogram, HistogramOpts, exponential_buckets};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Received,
    ReceivedConfirm,
    Confirmed,
    /// Once for each queue that a message was routed to.
    Routed,
    DeliveredConsumeManualAck,
    DeliveredConsumeAutoAck,
    DeliveredGetManualAck,
    DeliveredGetAutoAck,
    GetEmpty,
    Redelivered,
    Acknowledged,
    UnroutableDropped,
    UnroutableReturned,
    /// The bodies of the received messages.
    ReceivedBytes,
    ConnectionsOpened,
    ConnectionsClosed,
    ChannelsOpened,
    ChannelsClosed,
    /// A channel is a publisher from its first publish until it closes.
    PublishersStarted,
    PublishersStopped,
    ConsumersStarted,
    ConsumersStopped,
    QueuesDeclared,
}

const COUNTERS: usize = Counter::QueuesDeclared as usize + 1;
const SIZE_BUCKETS: usize = Traffic::SIZE_BOUNDS_BYTES.len() + 1;

#[derive(Debug)]
pub struct Traffic {
    /// From a batch's arrival to its confirm.
    pub confirm_seconds: Histogram,
    counters: [AtomicU64; COUNTERS],
    sizes: [AtomicU64; SIZE_BUCKETS],
}

impl Default for Traffic {
    fn default() -> Self {
        let bounds = exponential_buckets(0.000_1, 2.0, 18).expect("the bounds ascend");
        let options = HistogramOpts::new("leveret_confirm_seconds", "Time from a publish to its confirm");
        let confirm_seconds = Histogram::with_opts(options.buckets(bounds)).expect("the name is valid");
        Self { confirm_seconds, counters: Default::default(), sizes: Default::default() }
    }
}

impl Traffic {
    /// The inclusive upper bounds of RabbitMQ's histogram of body sizes.
    pub const SIZE_BOUNDS_BYTES: [u64; 8] =
        [100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 50_000_000, 100_000_000];

    pub fn get(&self, counter: Counter) -> u64 {
        self.counters[counter as usize].load(Relaxed)
    }

    /// How many bodies fell in each bucket alone. The last is for those above every bound.
    pub fn sizes(&self) -> [u64; SIZE_BUCKETS] {
        self.sizes.each_ref().map(|bucket| bucket.load(Relaxed))
    }

    pub fn connections(&self) -> u64 {
        self.get(Counter::ConnectionsOpened).saturating_sub(self.get(Counter::ConnectionsClosed))
    }

    pub fn channels(&self) -> u64 {
        self.get(Counter::ChannelsOpened).saturating_sub(self.get(Counter::ChannelsClosed))
    }

    pub fn publishers(&self) -> u64 {
        self.get(Counter::PublishersStarted).saturating_sub(self.get(Counter::PublishersStopped))
    }

    pub fn consumers(&self) -> u64 {
        self.get(Counter::ConsumersStarted).saturating_sub(self.get(Counter::ConsumersStopped))
    }

    /// Adds a connection's counts, and leaves them at zero.
    pub(super) fn collect(&self, tally: &mut Tally) {
        let totals = self.counters.iter().chain(&self.sizes);
        for (total, count) in totals.zip(tally.counters.iter_mut().chain(&mut tally.sizes)) {
            if *count != 0 {
                total.fetch_add(std::mem::take(count), Relaxed);
            }
        }
    }
}

/// One connection's counts within one turn, which spare each message an atomic operation.
#[derive(Default)]
pub(super) struct Tally {
    counters: [u64; COUNTERS],
    sizes: [u64; SIZE_BUCKETS],
}

impl Tally {
    #[inline]
    pub fn add(&mut self, counter: Counter, count: u64) {
        self.counters[counter as usize] += count;
    }

    #[inline]
    pub fn received(&mut self, body_bytes: usize) {
        let bytes = body_bytes as u64;
        self.add(Counter::Received, 1);
        self.add(Counter::ReceivedBytes, bytes);
        self.sizes[Traffic::SIZE_BOUNDS_BYTES.iter().take_while(|bound| bytes > **bound).count()] += 1;
    }
}
