//! The one queue state machine, shared by classic and quorum queues. No I/O and no clock.

mod batch;
mod command;
mod id;
mod settings;

pub use batch::{Batch, BatchBuilder, Message, Picks};
pub use command::*;
pub use id::{ConsumerId, NodeId, QueueId, Timestamp};
pub use settings::{DeadLetter, Overflow, Settings};
