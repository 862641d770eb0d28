//! The stream of the workload: whoever reads it, from wherever, finds the same message at each offset.

use std::collections::BTreeMap;

use leveret_queue::{ConsumerId, Message};

use super::ledger::{Book, MessageId};

pub const STREAM: &str = "stream";

#[derive(Default)]
pub struct Readings {
    /// By offset. No reader starts past its end.
    pub known: Vec<MessageId>,
    last_of_consumer: BTreeMap<ConsumerId, usize>,
    last_of_publisher: BTreeMap<u32, u32>,
}

impl Book {
    pub fn note_reading(&mut self, consumer: ConsumerId, offset: usize, message: Message) -> MessageId {
        let id = self.identify(STREAM, &message);
        let Readings { known, last_of_consumer, last_of_publisher } = &mut self.readings;
        if last_of_consumer.insert(consumer, offset).is_some_and(|last| offset > last + 1) {
            self.findings.push(format!("a reader skipped to offset {offset}"));
        }
        if offset == known.len() {
            known.push(id);
            if last_of_publisher.insert(id.0, id.1) >= Some(id.1) {
                self.findings.push(format!("{id:?} was stored twice in {STREAM}, or out of order"));
            }
        } else if known.get(offset) != Some(&id) {
            self.findings.push(format!("offset {offset} holds {id:?}, and held {:?}", known.get(offset)));
        }
        id
    }
}
