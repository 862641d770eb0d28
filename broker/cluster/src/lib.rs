//! One broker's part in its cluster, of one node or of several. `docs/architecture.md` has the picture.
//!
//! Each queue, and the `registry` of topology and members, is a `group`, which has a task on every
//! node. Where the node holds a replica, the task runs the state `machine`: at once for a classic
//! queue, and in the order that `consensus` gives for the rest. The [`Node`] starts and ends groups as
//! the registry says, and talks to each peer over one `link`. The disk, the network and the clock all
//! come from outside, so that the `simulation` runs this same code.

mod consensus;
mod error;
mod estate;
mod format;
mod group;
mod image;
mod line;
mod link;
mod machine;
mod node;
mod registry;
mod repair;
mod seat;
#[cfg(test)]
mod simulation;
mod store;
mod survival;

pub use error::{Error, Failure};
pub use format::newest_format;
pub use group::{Event, Mailbox, QueueHandle, QueueStatus, ReplicaStatus, ReplyTo};
pub use line::go_to_back_of_line;
pub use link::{Dialer, Peers, Stream};
pub use node::{Member, Node, Options, Service, View};
pub use registry::{ClusterId, Departure, Profile};
pub use repair::{Fate, NodeFate, Report, repair};
pub use survival::{Survival, rejoin, survive_alone};
