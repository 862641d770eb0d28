//! The receiving side of a [`Client`](crate::Client).

use std::ops::Deref;

use futures::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicNackOptions, BasicRejectOptions};
use serde_json::{Value, json};

use crate::table::to_json;
use crate::{succeed, wait};

/// Cancelled when dropped.
#[derive(Debug)]
pub struct Consumer(pub lapin::Consumer);

impl Consumer {
    #[track_caller]
    pub fn receive(&mut self) -> Message {
        Message(wait(self.0.next()).expect("the consumer was cancelled").expect("the channel was closed"))
    }

    /// Checks the next bodies, and leaves the messages unsettled.
    #[track_caller]
    pub fn expect<const N: usize>(&mut self, bodies: [&str; N]) -> [Message; N] {
        let mut messages = Vec::new();
        for _ in bodies {
            messages.push(self.receive());
        }
        assert_eq!(messages.iter().map(Message::body).collect::<Vec<_>>(), bodies);
        messages.try_into().unwrap()
    }

    /// Checks that the consumer ends, with nothing more delivered.
    #[track_caller]
    pub fn expect_cancel(&mut self) {
        let next = wait(self.0.next());
        assert!(next.is_none(), "expected a cancel, got {next:?}");
    }
}

#[derive(Debug)]
pub struct Message(pub Delivery);

impl Message {
    pub fn body(&self) -> &str {
        str::from_utf8(&self.data).unwrap()
    }

    pub fn headers(&self) -> Value {
        self.properties.headers().as_ref().map_or(json!({}), to_json)
    }

    #[track_caller]
    pub fn ack(&self) {
        assert!(succeed(self.acker.ack(Default::default())));
    }

    #[track_caller]
    pub fn reject(&self) {
        assert!(succeed(self.acker.reject(BasicRejectOptions { requeue: false })));
    }

    #[track_caller]
    pub fn requeue(&self) {
        assert!(succeed(self.acker.nack(BasicNackOptions { multiple: false, requeue: true })));
    }
}

impl Deref for Message {
    type Target = Delivery;

    fn deref(&self) -> &Delivery {
        &self.0
    }
}
