//! The AMQP port.
//!
//! `listener` gives each socket a task, which goes through the `handshake` and then runs `connection`,
//! the only code here that waits. It feeds a `session`, which has no socket and no clock and works in
//! turns: it takes in what queues have sent, hands frames to each `channel`, and then passes on at once
//! all that the turn produced, publishes through the `outbox` and frames through the `output`.
//! The `registry` lets the rest of the broker look at sessions between turns.

mod channel;
pub(crate) mod connection;
mod envelope;
mod exception;
mod flights;
pub(crate) mod handshake;
mod info;
mod input;
mod limits;
mod link;
mod listener;
mod local;
mod login;
mod outbox;
mod output;
mod publication;
mod quota;
mod registry;
mod remote;
mod reply_to;
mod room;
mod session;
mod stamper;
mod throttle;
mod traffic;
pub(crate) mod wire;

pub use exception::Exception;
pub use info::*;
pub use limits::Limits;
pub use listener::serve;
pub use local::local_endpoint;
pub use publication::{Publication, publish};
pub use registry::Connections;
pub use remote::register;
pub use room::Room;
pub use throttle::Meter;
pub use traffic::{Counter, Traffic};
