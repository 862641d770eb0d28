//! Numbered, persistent, confirmed messages that flow in the background.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use leveret_amqp::method::{BasicAck, BasicQos, BasicQosOk, ChannelClose, ChannelCloseOk};

use crate::{Confirms, Endpoint, Wire, eventually};

const BURST: usize = 10;
const WINDOW: usize = 100;
/// Leaves the processor to the brokers.
const PAUSE: Duration = Duration::from_millis(4);
const LAST: &[u8] = b"last";

/// Publishes 0, 1, 2... to one queue, until it is finished or its channel ends.
pub struct Publisher {
    progress: Arc<Progress>,
    thread: JoinHandle<(Confirms, io::Result<()>)>,
}

#[derive(Default)]
struct Progress {
    sent: AtomicUsize,
    finishing: AtomicBool,
}

impl Publisher {
    pub fn start(endpoint: Endpoint, queue: &str) -> Self {
        let mut wire = endpoint.wire();
        wire.select_confirms();
        let progress = Arc::<Progress>::default();
        let (shared, queue) = (progress.clone(), queue.to_owned());
        let thread = thread::spawn(move || {
            let mut confirms = Confirms::default();
            let end = publish(&mut wire, &queue, &shared, &mut confirms);
            (confirms, end)
        });
        Self { progress, thread }
    }

    /// Waits until messages that are not yet sent have been answered.
    #[track_caller]
    pub fn await_progress(&self) {
        let goal = self.progress.sent.load(Relaxed) + WINDOW + 2 * BURST;
        eventually("more confirms", || {
            (self.thread.is_finished() || self.progress.sent.load(Relaxed) >= goal).then_some(())
        });
    }

    /// Returns the outcomes, and whether the channel lasted.
    pub fn finish(self) -> (Confirms, io::Result<()>) {
        self.progress.finishing.store(true, Relaxed);
        self.thread.join().expect("the publisher failed")
    }
}

fn publish(wire: &mut Wire, queue: &str, progress: &Progress, confirms: &mut Confirms) -> io::Result<()> {
    while !progress.finishing.load(Relaxed) {
        let numbers = confirms.outcomes.len()..confirms.outcomes.len() + BURST;
        confirms.outcomes.resize(numbers.end, None);
        wire.write(&numbers.map(|number| wire.message(queue, &body(number))).collect::<Vec<_>>().concat())?;
        confirms.settle(wire, WINDOW)?;
        progress.sent.store(confirms.outcomes.len(), Relaxed);
        thread::sleep(PAUSE);
    }
    confirms.settle(wire, 0)
}

/// A publisher and a consumer of one queue, whom nothing may disturb.
pub struct Traffic {
    pub publisher: Publisher,
    consumer: JoinHandle<Vec<usize>>,
    endpoint: Endpoint,
    queue: String,
}

impl Traffic {
    pub fn start(publish_at: Endpoint, consume_at: Endpoint, queue: &str) -> Self {
        let wire = subscribe(consume_at, queue);
        Self {
            consumer: thread::spawn(|| consume(wire)),
            publisher: Publisher::start(publish_at, queue),
            endpoint: publish_at,
            queue: queue.to_owned(),
        }
    }

    /// Checks that no channel closed, and that each publish was acked and delivered once, in order.
    #[track_caller]
    pub fn finish(self) {
        let (confirms, end) = self.publisher.finish();
        end.expect("the publisher's channel ended");
        assert_eq!(confirms.acked().count(), confirms.outcomes.len(), "some publishes were nacked");
        assert_eq!(confirms.returned.len(), 0, "some publishes were returned");
        publish_last(self.endpoint, &self.queue);
        let received = self.consumer.join().expect("the consumer failed");
        let misplaced = received.iter().enumerate().find(|(place, number)| place != *number);
        assert_eq!(misplaced, None, "a message came out of turn: (expected, got)");
        assert_eq!(received.len(), confirms.outcomes.len(), "the last messages are missing");
    }
}

/// Empties a queue that a [`Publisher`] filled, and checks it against the outcomes: all that was acked
/// is there, nothing is there twice or out of order, and nothing is made up.
#[track_caller]
pub fn assert_kept(endpoint: Endpoint, queue: &str, confirms: &Confirms) {
    publish_last(endpoint, queue);
    let received = consume(subscribe(endpoint, queue));
    assert_eq!(received.windows(2).find(|pair| pair[0] >= pair[1]), None, "repeated or out of order");
    assert_complete(&received, confirms);
}

/// The same for a queue that dead-letters all it gets. After a crash a dead letter may come twice.
#[track_caller]
pub fn assert_passed_on(endpoint: Endpoint, queue: &str, dead_letter_queue: &str, confirms: &Confirms) {
    assert_arrived(endpoint, queue, endpoint, dead_letter_queue, confirms);
}

/// The same for any way from one queue to another on which a message may be repeated.
#[track_caller]
pub fn assert_arrived(from: Endpoint, queue: &str, to: Endpoint, last_queue: &str, confirms: &Confirms) {
    publish_last(from, queue);
    let mut seen = HashSet::new();
    let mut received = consume(subscribe(to, last_queue));
    received.retain(|&number| seen.insert(number));
    assert!(received.is_sorted(), "messages came out of order");
    assert_complete(&received, confirms);
}

#[track_caller]
fn assert_complete(received: &[usize], confirms: &Confirms) {
    assert!(received.last().is_none_or(|&last| last < confirms.outcomes.len()), "a message was made up");
    let lost = confirms.acked().find(|number| received.binary_search(number).is_err());
    assert_eq!(lost, None, "a confirmed message is lost");
}

fn publish_last(endpoint: Endpoint, queue: &str) {
    let mut wire = endpoint.wire();
    wire.select_confirms();
    wire.publish(queue, LAST);
    wire.expect(BasicAck::ID);
}

fn subscribe(endpoint: Endpoint, queue: &str) -> Wire {
    let mut wire = endpoint.wire();
    wire.call(BasicQos { prefetch_count: WINDOW as u16, ..Default::default() }, BasicQosOk::ID);
    wire.consume(queue);
    wire
}

fn consume(mut wire: Wire) -> Vec<usize> {
    let mut received = Vec::new();
    loop {
        let incoming = wire.receive();
        wire.send(BasicAck { delivery_tag: incoming.delivery().delivery_tag, multiple: false });
        if incoming.body == LAST {
            wire.call(ChannelClose::default(), ChannelCloseOk::ID);
            return received;
        }
        let number = usize::from_be_bytes(*incoming.body.first_chunk().unwrap());
        assert!(incoming.body == body(number), "message {number} is damaged");
        received.push(number);
    }
}

/// The number, repeated to a length that varies, so that damage shows.
fn body(number: usize) -> Vec<u8> {
    number.to_be_bytes().repeat(1 + number % 97)
}
