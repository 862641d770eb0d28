//! Gathers the publishes of one turn into as few batches as keep each queue's order.

use std::ops::Range;
use std::time::Instant;

use foldhash::HashMap;
use leveret_cluster::{Event, Mailbox, View};
use leveret_queue::{Batch, BatchBuilder, Message, QueueId, Reply};
use smallvec::SmallVec;

use super::flights::Flights;
use super::link::ChannelKey;
use super::reply_to::{self, Address};
use crate::broker::Broker;

/// A channel numbers its publishes from one.
pub type PublishNumber = u64;

/// Whose messages a batch holds, in order.
pub type Receipts = SmallVec<[(ChannelKey, Range<PublishNumber>); 2]>;

/// What a batch adds to a message, at most.
const OVERHEAD_BYTES: usize = 20;

/// The messages for one set of queues, which all get the same batch.
struct Bundle {
    queues: SmallVec<[QueueId; 2]>,
    builder: BatchBuilder,
    /// A large message, which came as a batch of its own.
    whole: Option<Batch>,
    receipts: Receipts,
    /// It is full, or one of its queues has a later bundle that a further message must not overtake.
    closed: bool,
}

#[derive(Default)]
pub struct Outbox {
    bundles: Vec<Bundle>,
    /// Each queue's latest bundle.
    latest: HashMap<QueueId, usize>,
    replies: Vec<(Address, Batch)>,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.bundles.is_empty() && self.replies.is_empty()
    }

    /// `whole` is a batch of this message alone, if there is one. `room_bytes` is how much more may
    /// follow by the same route in this turn.
    #[inline]
    pub fn add(
        &mut self,
        queues: &[QueueId],
        (channel, number): (ChannelKey, PublishNumber),
        message: &Message<'_>,
        whole: Option<&Batch>,
        room_bytes: usize,
    ) {
        let whole = whole.filter(|batch| batch.bytes().len() >= Batch::FULL_BYTES / 2);
        let index =
            self.open_bundle(queues).filter(|_| whole.is_none()).unwrap_or_else(|| self.begin(queues));
        let bundle = &mut self.bundles[index];
        match bundle.receipts.last_mut() {
            Some((last, numbers)) if *last == channel && numbers.end == number => numbers.end += 1,
            _ => bundle.receipts.push((channel, number..number + 1)),
        }
        if let Some(batch) = whole {
            (bundle.whole, bundle.closed) = (Some(batch.clone()), true);
            return;
        }
        if bundle.builder.count() == 0 && room_bytes > 0 {
            let parts = [message.exchange, message.routing_key, message.properties, message.body];
            let bytes = OVERHEAD_BYTES + parts.iter().map(|part| part.len()).sum::<usize>();
            let full = (bytes * Batch::MAX_MESSAGES).min(Batch::FULL_BYTES + 2 * bytes);
            bundle.builder.reserve(full.min(bytes + room_bytes));
        }
        bundle.builder.push(message);
        bundle.closed = bundle.builder.is_full();
    }

    pub fn add_reply(&mut self, address: Address, message: &Message<'_>) {
        let mut builder = BatchBuilder::default();
        builder.push(message);
        self.replies.extend(builder.finish().map(|batch| (address, batch)));
    }

    #[inline]
    fn open_bundle(&self, queues: &[QueueId]) -> Option<usize> {
        let fits = |index: &usize| !self.bundles[*index].closed && self.bundles[*index].queues[..] == *queues;
        let last = self.bundles.len().checked_sub(1)?;
        Some(last).filter(fits).or_else(|| self.latest.get(&queues[0]).copied().filter(fits))
    }

    fn begin(&mut self, queues: &[QueueId]) -> usize {
        let index = self.bundles.len();
        for queue in queues {
            if let Some(earlier) = self.latest.insert(*queue, index) {
                self.bundles[earlier].closed = true;
            }
        }
        let (builder, receipts) = Default::default();
        self.bundles.push(Bundle { queues: queues.into(), builder, whole: None, receipts, closed: false });
        index
    }

    /// Each queue's batches in order, with the tokens that `flights` knows them by.
    fn take(&mut self, flights: &mut Flights, now: Instant) -> Vec<(QueueId, Batch, u64)> {
        self.latest.clear();
        let mut shares = Vec::with_capacity(self.bundles.len());
        for Bundle { queues, mut builder, whole, receipts, .. } in self.bundles.drain(..) {
            let batch = whole.or_else(|| builder.finish()).expect("a bundle begins with a message");
            let token = flights.depart(&batch, queues.len(), receipts, now);
            shares.extend(queues.into_iter().map(|queue| (queue, batch.clone(), token)));
        }
        shares.sort_unstable_by_key(|(queue, _, token)| (*queue, *token));
        shares
    }

    pub fn send(
        &mut self,
        broker: &Broker,
        view: &View,
        mailbox: &Mailbox,
        flights: &mut Flights,
        now: Instant,
    ) {
        let mut shares = self.take(flights, now).into_iter().peekable();
        while let Some(&(queue, ..)) = shares.peek() {
            let batches = std::iter::from_fn(|| shares.next_if(|(next, ..)| *next == queue));
            let batches = batches.map(|(_, batch, token)| (batch, token));
            match view.queue(queue) {
                Some(handle) => handle.publish(mailbox, batches),
                None => {
                    batches.for_each(|(_, token)| mailbox.push(Event::Reply { token, reply: Reply::Gone }))
                }
            }
        }
        self.replies.drain(..).for_each(|(address, batch)| reply_to::send(broker, address, batch));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::prelude::*;

    use super::*;

    /// Sends messages by these routes, and gives the number of batches and what each queue got.
    fn carried(routes: &[Vec<QueueId>]) -> (usize, BTreeMap<QueueId, Vec<u64>>) {
        let mut outbox = Outbox::default();
        for (queues, number) in routes.iter().zip(1u64..) {
            let message = Message { body: &number.to_le_bytes(), ..Message::default() };
            outbox.add(queues, (ChannelKey::default(), number), &message, None, 1000);
        }
        let (batches, mut got) = (outbox.bundles.len(), BTreeMap::<_, Vec<_>>::new());
        for (queue, batch, _) in outbox.take(&mut Flights::default(), Instant::now()) {
            let numbers = batch.iter().map(|message| u64::from_le_bytes(message.body.try_into().unwrap()));
            got.entry(queue).or_default().extend(numbers);
        }
        (batches, got)
    }

    #[test]
    fn each_queue_gets_its_messages_in_order_however_routes_overlap() {
        for seed in 0..100 {
            let mut random = StdRng::seed_from_u64(seed);
            let masks: Vec<u8> = (0..random.random_range(1..5)).map(|_| random.random_range(1..32)).collect();
            let route =
                |mask: &u8| (0..5).filter(|bit| mask >> bit & 1 == 1).map(QueueId).collect::<Vec<_>>();
            let routes: Vec<_> = (0..300).map(|_| route(masks.choose(&mut random).unwrap())).collect();
            let mut expected = BTreeMap::<_, Vec<_>>::new();
            for (queues, number) in routes.iter().zip(1..) {
                queues.iter().for_each(|queue| expected.entry(*queue).or_default().push(number));
            }
            assert_eq!(carried(&routes).1, expected, "seed {seed}");
        }
    }

    #[test]
    fn routes_that_take_turns_still_fill_their_batches() {
        let routes = [vec![QueueId(1), QueueId(2)], vec![QueueId(3)]];
        assert_eq!(carried(&routes.iter().cycle().take(256).cloned().collect::<Vec<_>>()).0, 4);
    }
}
