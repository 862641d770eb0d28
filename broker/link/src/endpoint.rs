//! Where a link leads, and the handshake with it.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result};
use leveret_amqp::method::{ConnectionOpen, ConnectionStartOk, ConnectionTuneOk};
use leveret_amqp::{FRAME_MIN_BYTES, FieldTable, FieldValue, LongString, Method, PROTOCOL_HEADER};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::peer::{FRAME_MAX_BYTES, Peer, unexpected};
use crate::{Socket, Uri, tls};

const CAPABILITIES: [&str; 5] = [
    "authentication_failure_close",
    "basic.nack",
    "connection.blocked",
    "consumer_cancel_notify",
    "publisher_confirms",
];

#[derive(Clone)]
pub enum Endpoint {
    Remote(Box<Uri>),
    /// This process's own broker. Given the client's properties, it makes a socket on which no one logs
    /// in: the first frame there is the answer to `connection.open`.
    Local(Arc<dyn Fn(FieldTable) -> Box<dyn Socket> + Send + Sync>),
}

impl Endpoint {
    pub(crate) async fn open(&self, mut properties: FieldTable) -> Result<Peer> {
        properties.insert("capabilities", FieldTable::from_iter(CAPABILITIES.map(|name| (name, true))));
        let uri = match self {
            Self::Remote(uri) => uri,
            Self::Local(connect) => {
                let mut peer = Peer::new(connect(properties));
                return peer.answer().await.map(|_| peer);
            }
        };
        let late = || format!("no answer within {:?}", uri.timeout);
        timeout(uri.timeout, Box::pin(log_in(uri, properties))).await.ok().with_context(late)?
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remote(uri) => uri.fmt(f),
            Self::Local(_) => f.write_str("this broker"),
        }
    }
}

pub fn named(connection: &str) -> FieldTable {
    FieldTable::from_iter([("product", FieldValue::from("Leveret")), ("connection_name", connection.into())])
}

async fn log_in(uri: &Uri, client_properties: FieldTable) -> Result<Peer> {
    let socket = TcpStream::connect(format!("{}:{}", uri.host, uri.port)).await?;
    socket.set_nodelay(true)?;
    let mut peer = Peer::new(match &uri.tls {
        Some(tls) => Box::new(tls::connect(tls, &uri.host, socket).await?),
        None => Box::new(socket),
    });
    peer.output.frames.extend(PROTOCOL_HEADER);
    peer.answer().await.context("no AMQP 0-9-1 greeting came")?;
    let (mechanism, response) = match uri.logs_in_by_certificate {
        true => (&b"EXTERNAL"[..], String::new()),
        false => (&b"PLAIN"[..], format!("\0{}\0{}", uri.username, uri.password)),
    };
    let response = LongString(response.as_bytes());
    let answer = peer.call(0, ConnectionStartOk { client_properties, mechanism, response, locale: b"en_US" });
    let tune = match Method::parse(&answer.await?)? {
        Method::ConnectionTune(tune) => tune,
        other => return Err(unexpected(&other)),
    };
    let frame_max = agreed_frame_max(tune.frame_max);
    let heartbeat = uri.heartbeat_seconds;
    peer.output.send(0, ConnectionTuneOk { channel_max: tune.channel_max, frame_max, heartbeat });
    peer.call(0, ConnectionOpen { virtual_host: uri.vhost.as_bytes() }).await?;
    peer.tune(frame_max, heartbeat);
    Ok(peer)
}

pub fn agreed_frame_max(offered: u32) -> u32 {
    if offered == 0 { FRAME_MAX_BYTES } else { offered.clamp(FRAME_MIN_BYTES, FRAME_MAX_BYTES) }
}
