mod consuming;
mod dead_letters;
mod inventory;
mod model;
mod naive;
mod patterns;
mod streams;
mod twins;

use crate::*;
use leveret_amqp::{FieldTable, Properties, TableRef};
use leveret_pages::{MemoryStore, Store};
use std::ops::Range;
use std::time::Duration;

/// A message, known by the number in its body.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Draft {
    number: u64,
    padding: usize,
    transient: bool,
    priority: u8,
    ttl: Option<u64>,
    id: Option<u8>,
    /// In the headers `key` and `x-stream-filter-value`.
    key: Option<u8>,
    delay: Option<u64>,
}

fn plain(number: u64) -> Draft {
    Draft { number, ..Draft::default() }
}

fn drafts(numbers: Range<u64>) -> Vec<Draft> {
    numbers.map(plain).collect()
}

fn batch_of(drafts: &[Draft]) -> Batch {
    let mut builder = BatchBuilder::default();
    for draft in drafts {
        let mut headers = FieldTable::new();
        if let Some(key) = draft.key {
            headers =
                FieldTable::from_iter(["key", "x-stream-filter-value"].map(|name| (name, key.to_string())));
        }
        draft.delay.into_iter().for_each(|delay| drop(headers.insert("x-delay", delay as i64)));
        let (headers, id) = (headers.to_bytes(), draft.id.map(|id| [id]));
        let properties = Properties {
            headers: TableRef::parse(&headers).ok(),
            message_id: id.as_ref().map(|id| &id[..]),
            expiration: draft.ttl.map(|_| &b"1"[..]),
            ..Properties::default()
        };
        builder.push(&Message {
            exchange: b"x",
            routing_key: b"k",
            properties: &properties.to_bytes(),
            body: &[&draft.number.to_le_bytes()[..], &vec![0; draft.padding]].concat(),
            persistent: !draft.transient,
            priority: draft.priority,
            ttl: draft.ttl.map(ms),
            ..Message::default()
        });
    }
    builder.finish().unwrap()
}

fn number_of(message: Message) -> u64 {
    u64::from_le_bytes(*message.body.first_chunk().unwrap())
}

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Consumers take turns to be on one of two nodes.
fn consumer(number: u64) -> ConsumerId {
    ConsumerId { node: NodeId(number % 2), number }
}

fn dead_lettering() -> Settings {
    Settings {
        dead_letter: Some(DeadLetter { exchange: "dead".into(), routing_key: None }),
        ..Settings::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Delivery {
    message: u64,
    consumer: u64,
    number: DeliveryNumber,
    attempts: u32,
    redelivered: bool,
    offset: Option<u64>,
}

/// A queue with its store and its clock.
struct Rig {
    queue: Queue,
    store: MemoryStore,
    now: Timestamp,
}

impl Rig {
    fn new(settings: Settings) -> Self {
        let mut rig = Self { queue: Queue::default(), store: MemoryStore::new(), now: Timestamp(1000) };
        rig.queue.set_feeding(true);
        rig.apply(Command::Configure { revision: 0, settings: Box::new(settings) });
        rig
    }

    fn apply(&mut self, command: Command) -> Reply {
        self.queue.apply(&mut Context { store: &mut self.store, now: self.now }, &command, None).unwrap()
    }

    /// As a node does it: a batch with anything persistent is in the log first.
    fn enqueue(&mut self, batch: &Batch, origin: Option<Origin>) -> Reply {
        let place = batch.has_persistent().then(|| self.store.put(batch.bytes().clone()));
        let cx = &mut Context { store: &mut self.store, now: self.now };
        let reply =
            self.queue.apply(cx, &Command::Enqueue(origin.map(Box::new)), Some(Payload { batch, place }));
        place.into_iter().for_each(|place| self.store.release(place));
        reply.unwrap()
    }

    fn publish(&mut self, drafts: &[Draft]) -> Reply {
        self.enqueue(&batch_of(drafts), None)
    }

    fn subscribe(&mut self, number: u64, prefetch: u32) -> Reply {
        self.subscribe_with(number, Subscription { prefetch, ..Subscription::default() })
    }

    fn subscribe_with(&mut self, number: u64, options: Subscription) -> Reply {
        self.apply(Command::Subscribe { consumer: consumer(number), options, first: 0, reading: None })
    }

    fn settle(&mut self, number: u64, numbers: Range<u64>, verdict: Verdict) {
        self.apply(Command::Settle { consumer: consumer(number), numbers, verdict });
    }

    /// Ticks only when the queue asks for it.
    fn wait(&mut self, milliseconds: u64) {
        let end = self.now.after(ms(milliseconds));
        while let Some(due) = self.queue.due().filter(|due| *due <= end) {
            self.now = self.now.max(due);
            self.apply(Command::Tick);
        }
        self.now = end;
    }

    fn deliveries(&mut self) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        let unpack = |_, notice| {
            let Notice::Parcel(Parcel { consumer, first, batch, picks, attempts, redelivered, offset }) =
                notice
            else {
                return;
            };
            deliveries.extend(picks.iter().zip(first..).map(|(index, number)| Delivery {
                message: number_of(batch.get(index)),
                consumer: consumer.number,
                number,
                attempts,
                redelivered,
                offset: offset.map(|offset| offset + index as u64),
            }));
        };
        self.queue.take_notices(&mut self.store, |_| true, unpack).unwrap();
        deliveries
    }

    fn delivered(&mut self) -> Vec<u64> {
        self.deliveries().iter().map(|delivery| delivery.message).collect()
    }

    fn letters(&mut self) -> Vec<Letter> {
        self.queue.letters(&mut self.store, 0, usize::MAX).unwrap()
    }

    fn dead(&mut self) -> Vec<(u64, Reason)> {
        self.letters().iter().map(|letter| (number_of(letter.message()), letter.reason)).collect()
    }

    /// Every waiting message, read in small pages.
    fn browse(&mut self) -> Vec<(u64, Ticket)> {
        let (mut all, mut next) = (Vec::new(), Some(Ticket::default()));
        while let Some(from) = next {
            let Reply::Page(page) = self.apply(Command::Browse { from, limit: 50 }) else { break };
            all.extend(page.messages.iter().map(|glimpse| (number_of(glimpse.batch.get(0)), glimpse.ticket)));
            next = page.next.map(|ticket| ticket.to_string().parse().unwrap());
        }
        all
    }

    /// Through a snapshot, which lacks the batches that were never saved.
    fn reopen(&mut self) {
        self.queue.flush(&mut self.store);
        self.queue = postcard::from_bytes(&postcard::to_stdvec(&self.queue).unwrap()).unwrap();
        self.queue.set_feeding(true);
    }

    fn restart(&mut self, crashed: bool) {
        self.reopen();
        self.queue.restart(&mut Context { store: &mut self.store, now: self.now }, crashed).unwrap();
    }

    /// Copies the queue to a new store, and checks that the old one is left with nothing.
    fn move_house(&mut self) {
        self.queue.shed_bodies(&mut self.store, 0).unwrap();
        let mut copy = Self { queue: Queue::default(), store: MemoryStore::new(), now: self.now };
        let mut progress = Progress::default();
        while let Some(piece) = self.queue.export(&mut self.store, &mut progress).unwrap() {
            let piece = postcard::from_bytes(&postcard::to_stdvec(&piece).unwrap()).unwrap();
            copy.queue.import(&mut copy.store, piece).unwrap();
        }
        copy.queue.set_feeding(true);
        let Self { queue, mut store, .. } = std::mem::replace(self, copy);
        queue.discard(&mut store).unwrap();
        assert_eq!(store.live(), 0);
    }
}
