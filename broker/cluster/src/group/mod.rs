//! A group's task on one node.
//!
//! Commands come through the `handle` to the `front`, which sends them to the leader's `replica`, on
//! this node or another. That applies them, and its `feeder` sends answers and deliveries back to each
//! front, which puts them in a connection's `mailbox`. The task does all that has arrived in one `turn`.

mod duties;
mod feeder;
mod footprint;
mod forwarder;
mod front;
mod handle;
mod holders;
mod loans;
mod mailbox;
pub(crate) mod packet;
mod parts;
mod replica;
mod seating;
mod solo;
mod status;
mod task;
mod turn;

pub use footprint::Budget;
pub(crate) use handle::Input;
pub use handle::{QueueHandle, QueueStatus, ReplicaStatus};
pub use loans::Loans;
pub use mailbox::{Event, Mailbox, ReplyTo};
pub use packet::Packet;
pub use solo::Solo;
pub use task::{Seed, spawn};
pub use turn::{Charter, Turn};
