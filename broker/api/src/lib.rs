//! The broker's HTTP API, as `docs/http-api.md` describes it.
//!
//! `management` holds the shapes that RabbitMQ's API also has. `managed` and `watch` are Leveret's own:
//! topology that belongs to an owner, and the stream that tells the owner what became of it. `refusal`
//! is the body of every error. The broker uses only these types; the feature `client` adds `Client`.

#[cfg(feature = "client")]
mod client;
mod managed;
mod management;
mod refusal;
mod watch;

#[cfg(feature = "client")]
pub use client::{Client, Error};
pub use managed::{
    Applied, Arguments, Binding, Claim, Deletion, DestinationType, Difference, ManagedExchange, ManagedQueue,
    Outcome,
};
pub use management::{ObjectTotals, Overview, Permissions, QueueInfo, QueueTotals, User};
pub use refusal::{Refusal, RefusalKind};
pub use watch::{Depth, HEARTBEAT_INTERVAL, ObjectState, WatchEvent};
