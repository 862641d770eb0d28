//! Puts messages straight into one queue, past all routing: for a restore, and for a sidecar's outbox.

use leveret_cluster::{Event, Mailbox, QueueHandle};
use leveret_queue::{Batch, BatchBuilder, Message, Reply};

use crate::broker::Broker;

#[derive(Default)]
pub struct Deposit {
    batches: Vec<Batch>,
    builder: BatchBuilder,
}

impl Deposit {
    pub fn push(&mut self, message: &Message) {
        self.builder.push(message);
        if self.builder.is_full() {
            self.batches.extend(self.builder.finish());
        }
    }

    /// Returns whether the queue took them all, once a confirm would be due. It waits out an alarm.
    pub async fn make(mut self, broker: &Broker, queue: &QueueHandle) -> bool {
        self.batches.extend(self.builder.finish());
        let _ = broker.alarms.subscribe().wait_for(Option::is_none).await;
        broker.node.uncongested().await;
        let (mailbox, mut events, mut unanswered) = (Mailbox::default(), Vec::new(), self.batches.len());
        queue.publish(&mailbox, self.batches.into_iter().zip(0..));
        while unanswered > 0 {
            mailbox.wait().await;
            mailbox.take(&mut events);
            unanswered -= events.len();
            if !events.drain(..).all(|event| matches!(event, Event::Reply { reply: Reply::Done, .. })) {
                return false;
            }
        }
        true
    }
}
