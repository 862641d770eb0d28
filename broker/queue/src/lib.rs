//! The one queue state machine, shared by classic and quorum queues. No I/O and no clock.
//!
//! [`Queue::apply`] takes a [`Command`] and gives a [`Reply`]; the same commands give the same state
//! on every replica. Messages come in a [`Batch`], which `bodies` keeps whole, while paged indexes say
//! where each message stands: `enqueue` makes it ready, `dispatch` hands it to one of the
//! `consumers`, and `settle`, `expiry` and `dead_letter` end its stay. A leader then collects
//! deliveries through `feed`. `residence` and `transfer` deal with memory, disk and other nodes, and
//! never change a result.
//!
//! `delay`, `deduplication`, `ordering` and `stream` each have indexes of their own, which stay empty
//! on a queue that does not use them.

mod batch;
mod bodies;
mod browse;
mod command;
mod consumers;
mod dead_letter;
mod deduplication;
mod delay;
mod dispatch;
mod enqueue;
mod entry;
mod expiry;
mod feed;
mod history;
mod id;
mod index;
mod locator;
mod message;
mod ordering;
mod picks;
mod queue;
mod ready;
mod receipts;
mod residence;
mod salvage;
mod settings;
mod settle;
mod stream;
#[cfg(test)]
mod tests;
mod timetable;
mod transfer;

pub use batch::{Batch, BatchBuilder};
pub use browse::{Glimpse, MAX_BROWSED, Page, Ticket};
pub use command::*;
pub use dead_letter::{Letter, MAX_STUCK_DEAD_LETTERS};
pub use feed::{Notice, Outlet};
pub use history::{Obituary, Reason, died_in};
pub use id::{ConsumerId, NodeId, QueueId, Timestamp};
pub use message::Message;
pub use picks::Picks;
pub use queue::{Context, Payload, Queue};
pub use settings::{Backoff, DeadLetter, Deduplication, Overflow, Retention, Retry, Settings};
pub use transfer::{Piece, Progress};
