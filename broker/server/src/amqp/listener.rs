use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::handshake::{self, Arrival};
use super::wire::Wire;
use super::{Client, connection};
use crate::broker::Broker;
use crate::tls;

/// After this, clients that have not taken their leave are cut off.
const STOP_PATIENCE: Duration = Duration::from_secs(8);
/// An accept mostly fails for lack of file descriptors, which trying again at once does not mend.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Ends once the broker is stopping and its clients have been closed.
pub async fn serve(broker: Arc<Broker>, listener: TcpListener, tls: Option<tls::Acceptor>) {
    let mut clients = JoinSet::new();
    loop {
        tokio::select! {
            () = broker.stopping.cancelled() => break,
            Some(_) = clients.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => drop(clients.spawn(attend(broker.clone(), socket, tls.clone()))),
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

async fn attend(broker: Arc<Broker>, socket: TcpStream, tls: Option<tls::Acceptor>) {
    let Ok(peer) = socket.peer_addr() else { return };
    // Boxed, so that the task does not stay as large as a TLS handshake.
    let greeting = Box::pin(timeout(broker.limits.handshake_timeout, greet(&broker, socket, tls)));
    let greeted = broker.stopping.run_until_cancelled(greeting).await;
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
    Ok(handshake::run(broker, &mut wire, &arrival).await?.map(|client| (wire, Arc::new(client))))
}
