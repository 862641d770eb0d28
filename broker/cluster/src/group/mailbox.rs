//! Where queues leave what they have for a connection.

use std::sync::Arc;

use leveret_queue::{ConsumerId, Parcel, Reply};
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Debug)]
pub enum Event {
    Reply {
        token: u64,
        reply: Reply,
    },
    Parcel(Parcel),
    /// The queue is gone, or refuses the consumer now.
    Cancelled(ConsumerId),
}

/// A subscription's reply comes before its parcels, and a get's after its parcel. So does a
/// cancellation's, but for parcels that the queue had put off for lack of memory.
#[derive(Clone, Debug, Default)]
pub struct Mailbox(Arc<Slots>);

#[derive(Debug, Default)]
struct Slots {
    events: Mutex<Vec<Event>>,
    filled: Notify,
}

#[derive(Clone, Debug)]
pub struct ReplyTo {
    pub mailbox: Mailbox,
    pub token: u64,
}

impl Mailbox {
    pub fn push(&self, event: Event) {
        let mut events = self.0.events.lock();
        events.push(event);
        let is_first = events.len() == 1;
        drop(events);
        if is_first {
            self.0.filled.notify_one();
        }
    }

    /// Appends all waiting events to `into`.
    pub fn take(&self, into: &mut Vec<Event>) {
        let mut events = self.0.events.lock();
        if into.is_empty() { std::mem::swap(&mut *events, into) } else { into.append(&mut events) }
    }

    /// Until there is an event. Cancel-safe.
    pub async fn wait(&self) {
        while self.0.events.lock().is_empty() {
            self.0.filled.notified().await;
        }
    }
}
