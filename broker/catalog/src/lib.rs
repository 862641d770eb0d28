//! Vhosts, users, policies and topology, as a deterministic state machine. No I/O, no clock.
//!
//! The [`Catalog`] is the logged layer. It turns a [`Command`] into [`Change`]s or a [`Refusal`], and
//! only changes alter it, so a snapshot is just the changes that would build it. Exclusive queues and
//! their bindings are a second layer, held in memory and altered by [`ExclusiveCommand`]s; the logged
//! layer never depends on it.
//!
//! A [`Topology`] is the view of both, with the routing tables. It clones in O(1), so a node publishes
//! one after each batch of commands. [`Topology::plan`] says what a request needs: nothing, a logged
//! command or an exclusive one.

mod arguments;
mod binding;
mod catalog;
mod change;
mod command;
mod delayed;
mod exchange;
mod exchange_arguments;
mod exclusive;
mod limit;
mod listing;
mod password;
mod pattern_arguments;
mod plan;
mod policy;
mod policy_keys;
mod queue;
mod queue_arguments;
mod queue_kind;
mod refusal;
mod shovel;
mod snapshot;
mod store;
mod terms;
#[cfg(test)]
mod tests;
mod topic_permissions;
mod topology;
mod user;
mod vhost;

pub use binding::Binding;
pub use catalog::Catalog;
pub use change::{Change, Effect, Outcome};
pub use command::{Command, Deletion};
pub use exchange::{DeclareExchange, Exchange, ExchangeId, ManageExchange};
pub use exclusive::{ConnectionId, ExclusiveCommand};
pub use leveret_queue::NodeId;
pub use leveret_routing::{Destination, ExchangeKind, HashOn, Rules, Subject};
pub use limit::Limit;
pub use password::PasswordHash;
pub use plan::{Asker, Plan};
pub use policy::{Applied, ApplyTo, Policy};
pub use queue::{DeclareQueue, ManageQueue, Queue};
pub use queue_arguments::parse_interval;
pub use queue_kind::QueueKind;
pub use refusal::{Cause, Object, Refusal};
pub use shovel::{SHOVEL_USER, SecretJson, Shovel, ShovelKey};
pub use terms::{Difference, Terms};
pub use topic_permissions::TopicPermissions;
pub use topology::Topology;
pub use user::{Access, Pattern, Permissions, User};
pub use vhost::Vhost;

/// The name of a vhost, user, queue, exchange or owner.
pub type Name = std::sync::Arc<str>;

/// The queues that a message goes to. Keep one, and pass it to each [`Topology::route`].
pub type Route = leveret_routing::Route<leveret_queue::QueueId>;
