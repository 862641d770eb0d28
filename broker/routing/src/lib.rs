//! Exchanges and bindings: a message to its queues. No I/O.
//!
//! A [`Table`] holds one vhost's exchanges. Cloning it costs O(1) and an edit copies only the path
//! that it touches, so readers route through their own clone without a lock. Each exchange keeps its
//! bindings in the index that suits its [`ExchangeKind`]; topic and headers share one kind of trie,
//! and the types that pick one binding share `choice`.
//! [`Table::route`] walks the exchanges and leaves the queues in a reusable [`Route`].

mod choice;
mod compact_map;
mod exchange;
mod headers;
mod kind;
mod route;
mod subject;
mod table;
mod targets;
#[cfg(test)]
mod tests;
mod topic;
mod trie;

pub use exchange::Rules;
pub use headers::InvalidMatch;
pub use kind::{ExchangeKind, InvalidBinding, UnknownKind};
pub use route::Route;
pub use subject::{HashOn, Subject};
pub use table::{Destination, Table};
pub use targets::QueueKey;
