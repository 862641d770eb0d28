//! The broker's HTTP API, as `docs/http-api.md` describes it.
//!
//! `management` holds the shapes that RabbitMQ's API also has. The rest is Leveret's own: `managed`
//! topology that belongs to an owner, the `watch` that tells the owner what became of it, the `cluster`'s
//! nodes, and pausing `consumers`. `refusal` is the body of every error. The broker uses only these
//! types; the feature `client` adds `Client`.

#[cfg(feature = "client")]
mod client;
mod cluster;
mod consumers;
mod managed;
mod management;
mod refusal;
mod watch;

#[cfg(feature = "client")]
pub use client::{Client, Error, Method};
pub use cluster::{ClusterInfo, FormatVersion, Member, MemberReport};
pub use consumers::{Consumer, ConsumerQuery, Pause, Resume};
pub use managed::{
    Applied, Arguments, Binding, Claim, Deletion, DestinationType, Difference, ManagedExchange, ManagedQueue,
    Outcome,
};
pub use management::{ObjectTotals, Overview, Permissions, Policy, QueueInfo, QueueTotals, User, Vhost};
pub use refusal::{Refusal, RefusalKind};
pub use watch::{Depth, HEARTBEAT_INTERVAL, ObjectState, WatchEvent};
