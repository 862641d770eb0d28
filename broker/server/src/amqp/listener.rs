use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::handshake::{self, Arrival};
use super::room::Share;
use super::wire::Wire;
use super::{Client, connection};
use crate::broker::Broker;
use crate::tls;

/// After this, clients that have not taken their leave are cut off.
const STOP_PATIENCE: Duration = Duration::from_secs(8);
/// An accept mostly fails for lack of file descriptors, which trying again at once does not mend.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// What a socket takes before its client has logged in.
const HANDSHAKE_BYTES: usize = 4 << 10;
const TLS_HANDSHAKE_BYTES: usize = 64 << 10;
/// When there is no room for another handshake, the oldest is dropped, but not before it has had this long.
const LEAST_HANDSHAKE_TIME: Duration = Duration::from_secs(1);

/// The handshakes under way, oldest first. Dropping a sender ends one.
#[derive(Default)]
struct Lobby(VecDeque<(Instant, oneshot::Sender<()>)>);

impl Lobby {
    fn enter(&mut self) -> oneshot::Receiver<()> {
        self.forget_finished();
        let (sender, ousted) = oneshot::channel();
        self.0.push_back((Instant::now(), sender));
        ousted
    }

    fn forget_finished(&mut self) {
        while self.0.pop_front_if(|(_, sender)| sender.is_closed()).is_some() {}
    }

    /// Returns whether there was one to drop.
    async fn oust_oldest(&mut self) -> bool {
        self.forget_finished();
        let Some((since, mut sender)) = self.0.pop_front() else { return false };
        let _ = tokio::time::timeout_at(since + LEAST_HANDSHAKE_TIME, sender.closed()).await;
        drop(sender);
        tokio::task::yield_now().await;
        true
    }
}

/// Ends once the broker is stopping and its clients have been closed.
pub async fn serve(broker: Arc<Broker>, listener: TcpListener, tls: Option<tls::Acceptor>) {
    let (mut clients, mut lobby, pool) = (JoinSet::new(), Lobby::default(), &broker.room.handshakes);
    loop {
        tokio::select! {
            () = broker.stopping.cancelled() => break,
            Some(_) = clients.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => {
                    if pool.is_full() {
                        lobby.oust_oldest().await;
                    }
                    let share = pool.share(if tls.is_some() { TLS_HANDSHAKE_BYTES } else { HANDSHAKE_BYTES });
                    clients.spawn(attend(broker.clone(), socket, tls.clone(), share, lobby.enter()));
                }
                Err(_) if lobby.oust_oldest().await => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an AMQP connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    let _ = timeout(STOP_PATIENCE, async { while clients.join_next().await.is_some() {} }).await;
}

async fn attend(
    broker: Arc<Broker>,
    socket: TcpStream,
    tls: Option<tls::Acceptor>,
    share: Share,
    ousted: oneshot::Receiver<()>,
) {
    let Ok(peer) = socket.peer_addr() else { return };
    // Boxed, so that the task does not stay as large as a TLS handshake.
    let greeting = Box::pin(timeout(broker.limits.handshake_timeout, greet(&broker, socket, tls, share)));
    let greeted = tokio::select! {
        greeted = broker.stopping.run_until_cancelled(greeting) => greeted,
        _ = ousted => return tracing::warn!(%peer, "dropped the oldest handshake to make room for another"),
    };
    match greeted {
        Some(Ok(Ok(Some((wire, client))))) => connection::run(broker, wire, client).await,
        Some(Ok(Err(error))) => tracing::debug!(%peer, %error, "a client left during the handshake"),
        Some(Err(_)) => tracing::warn!(%peer, "a client did not finish the handshake in time"),
        Some(Ok(Ok(None))) | None => {}
    }
}

async fn greet(
    broker: &Broker,
    socket: TcpStream,
    tls: Option<tls::Acceptor>,
    share: Share,
) -> io::Result<Option<(Wire, Arc<Client>)>> {
    socket.set_nodelay(true)?;
    let (peer, local) = (socket.peer_addr()?, socket.local_addr()?);
    let mut arrival = Arrival { peer, local, tls: tls.is_some(), subject: None };
    let mut wire = match tls {
        None => Wire::new(socket),
        Some(tls) => {
            let failed = |error: &io::Error| tracing::info!(%peer, %error, "a TLS handshake failed");
            let stream = tls.accept(socket).await.inspect_err(failed)?;
            arrival.subject = tls::Subject::of_client(&stream);
            Wire::new(stream)
        }
    };
    wire.handshake = Some(share);
    let client = handshake::run(broker, &mut wire, &arrival).await?;
    wire.handshake = None;
    Ok(client.map(|client| (wire, Arc::new(client))))
}
