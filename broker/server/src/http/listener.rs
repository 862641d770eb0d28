//! HTTP connections, bounded in number and in how long they may stay silent.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use futures::FutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use crate::tls;

/// A further client takes the place of the oldest, so that idle ones cannot keep a probe out.
const MAX_CONNECTIONS: usize = 1024;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// For a TLS handshake, for the head of each request, for its body, and for a client to take more of an answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// How long answers may still take once the broker stops.
const GRACE: Duration = Duration::from_secs(1);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub async fn serve(
    listener: TcpListener,
    tls: Option<tls::Acceptor>,
    router: Router,
    stopping: CancellationToken,
) {
    let mut connections = JoinSet::new();
    let (mut by_age, mut count) = (BTreeMap::<u64, AbortHandle>::new(), 0);
    loop {
        tokio::select! {
            () = stopping.cancelled() => break,
            Some(ended) = connections.join_next() => {
                if let Ok(number) = ended {
                    by_age.remove(&number);
                }
            }
            accepted = listener.accept() => match accepted {
                Ok((socket, peer)) => {
                    if by_age.len() == MAX_CONNECTIONS && let Some((_, oldest)) = by_age.pop_first() {
                        oldest.abort();
                    }
                    count += 1;
                    let talk = converse(socket, peer, tls.clone(), router.clone(), stopping.clone());
                    by_age.insert(count, connections.spawn(talk.map(move |()| count)));
                }
                // Most likely there is no file descriptor left.
                Err(_) => sleep(ACCEPT_RETRY).await,
            },
        }
    }
    drop(listener);
    let _ = timeout(GRACE, async { while connections.join_next().await.is_some() {} }).await;
}

async fn converse(
    socket: TcpStream,
    peer: SocketAddr,
    tls: Option<tls::Acceptor>,
    router: Router,
    stopping: CancellationToken,
) {
    let _ = socket.set_nodelay(true);
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(PATIENCE));
    let stream = match tls {
        None => Either::Left(socket),
        Some(tls) => match timeout(PATIENCE, tls.accept(socket)).await {
            Ok(Ok(stream)) => Either::Right(Box::new(stream)),
            Ok(Err(error)) => return tracing::debug!(%peer, %error, "an HTTPS handshake failed"),
            Err(_) => return,
        },
    };
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEADER_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
