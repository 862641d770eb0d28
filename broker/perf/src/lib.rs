//! A load generator for any AMQP 0-9-1 broker, which checks every run for loss, duplicates and order.
//!
//! A [`Load`] describes the traffic and `topology` derives queues, bindings and routes from it. A
//! [`Trial`] declares them and runs a thread for each `publisher` and `consumer`, on a blocking
//! `connection` of its own. Every body with room starts with a `stamp`, and the `ledger` compares the stamps
//! that arrived with those that were sent.

mod churn;
mod confirms;
mod connection;
mod consumer;
mod inbox;
mod ledger;
mod load;
mod pattern;
mod progress;
mod publisher;
mod report;
mod stamp;
#[cfg(test)]
mod tests;
mod topology;
mod trial;

pub use connection::Target;
pub use load::{Answer, ExchangeType, Load, QueueType};
pub use pattern::Pattern;
pub use report::{Latency, Report};
pub use trial::{Published, Trial, run};
