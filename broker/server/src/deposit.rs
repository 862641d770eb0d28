//! Puts messages straight into one queue, past all routing: for a restore, and for a sidecar's outbox.

use leveret_cluster::{Event, Mailbox, QueueHandle};
use leveret_queue::{Batch, BatchBuilder, Message, Reply};

use crate::broker::Broker;

pub enum Failure {
    Full,
    OutOfReach,
}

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

    /// Ends once a confirm would be due, or with the first answer that is none. It waits out an alarm.
    pub async fn make(mut self, broker: &Broker, queue: &QueueHandle) -> Result<(), Failure> {
        self.batches.extend(self.builder.finish());
        let _ = broker.alarms.subscribe().wait_for(Option::is_none).await;
        broker.node.uncongested().await;
        let (mailbox, mut events, mut unanswered) = (Mailbox::default(), Vec::new(), self.batches.len());
        queue.publish(&mailbox, self.batches.into_iter().zip(0..));
        while unanswered > 0 {
            mailbox.wait().await;
            mailbox.take(&mut events);
            unanswered -= events.len();
            for event in events.drain(..) {
                match event {
                    Event::Reply { reply: Reply::Done, .. } => {}
                    Event::Reply { reply: Reply::Rejected(_), .. } => return Err(Failure::Full),
                    _ => return Err(Failure::OutOfReach),
                }
            }
        }
        Ok(())
    }
}
