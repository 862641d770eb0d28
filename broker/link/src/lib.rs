//! Moves messages to another AMQP 0-9-1 broker: in order, and letting go of each only once it is confirmed.
//!
//! A `link` is a connection (`peer`) to an [`Endpoint`] that comes back by itself, with `backoff`. An `outlet`
//! holds one channel's messages until the far side has them, and sends again what was lost or refused. A
//! [`shovel`] feeds an outlet from a queue, and a [`sidecar`] from an application. Both keep a [`Report`].

mod assembler;
mod backoff;
mod endpoint;
mod letter;
mod link;
mod outlet;
mod peer;
mod report;
pub mod shovel;
pub mod sidecar;
mod tls;
mod uri;

pub use endpoint::Endpoint;
pub use letter::Letter;
pub use peer::Socket;
pub use report::{Part, Report};
pub use tls::{authorities, public_roots};
pub use uri::Uri;
