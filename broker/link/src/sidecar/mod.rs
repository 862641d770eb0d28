//! Stands in for a broker towards an application, and outlasts the real one's absences.
//!
//! After the `greeting`, each of the application's connections is a `session` with a link of its own, and each
//! `channel` has its twin there. What the application asks for waits in a channel's `steps`, in order, and
//! what it has set up (`standing`) is set up again on a new link.

mod channel;
mod greeting;
mod replies;
mod requests;
mod session;
mod standing;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::BoxFuture;
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use crate::peer::Peer;
use crate::{Letter, Report, Uri};

/// Puts letters on disk, in order, and says whether they are all there.
pub type Store = Box<dyn Fn(Vec<Letter>) -> BoxFuture<'static, bool> + Send + Sync>;

pub struct Sidecar {
    pub upstream: Uri,
    /// With one, publishes go there, and are confirmed from there.
    pub store: Option<Store>,
    pub max_message_bytes: u32,
    pub max_channels: u16,
    pub heartbeat_seconds: u16,
    /// Once all connections hold this much, those that hold any are not read, and no new one is taken.
    pub budget_bytes: usize,
    pub held_bytes: AtomicUsize,
    pub report: Arc<Report>,
    /// Each session then passes on what it has been sent, and closes.
    pub stopping: CancellationToken,
}

impl Sidecar {
    pub fn has_room(&self) -> bool {
        self.held_bytes.load(Relaxed) < self.budget_bytes
    }

    /// Ends once the application has left and all that it published is in other hands.
    pub async fn attend(self: Arc<Self>, socket: TcpStream) {
        let _ = socket.set_nodelay(true);
        match Box::pin(greeting::greet(&self, Peer::new(Box::new(socket)))).await {
            Ok((app, properties)) => session::Session::new(self, app, properties).run().await,
            Err(error) => tracing::debug!("a client left during the handshake: {error:#}"),
        }
    }
}
