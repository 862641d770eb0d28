//! From the protocol header to `connection.open`.

use std::io;
use std::net::SocketAddr;

use leveret_amqp::method::*;
use leveret_amqp::{
    DecodeError, FRAME_MIN_BYTES, FieldTable, FieldValue, LongString, PROTOCOL_HEADER, ReplyCode,
    SERVER_CAPABILITIES, is_protocol_header,
};
use tokio::time::timeout;

use super::wire::{FAREWELL_PATIENCE, Wire};
use super::{Client, Exception, login};
use crate::broker::Broker;
use crate::tls::Subject;

/// The largest frame from someone who has not logged in.
const GREETING_FRAME_BYTES: u32 = 32 << 10;

pub struct Arrival {
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub tls: bool,
    /// Of a verified client certificate.
    pub subject: Option<Subject>,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Lost(#[from] io::Error),
    #[error("{0}")]
    Refused(Exception, MethodId),
}

impl From<DecodeError> for Failure {
    fn from(error: DecodeError) -> Self {
        Self::Refused(error.into(), MethodId::default())
    }
}

impl Client {
    pub(super) fn is_capable_of(&self, capability: &str) -> bool {
        let Some(FieldValue::Table(all)) = self.properties.get(b"capabilities") else { return false };
        all.get(capability.as_bytes()) == Some(&FieldValue::Bool(true))
    }
}

/// Gives the client, whose `connection.open` is still to be answered, unless it was turned away.
pub async fn run(broker: &Broker, wire: &mut Wire, arrival: &Arrival) -> io::Result<Option<Client>> {
    while wire.input.bytes().len() < PROTOCOL_HEADER.len() {
        wire.read().await?;
    }
    if wire.input.consume(|rest| rest.split_off(..PROTOCOL_HEADER.len()).is_some_and(is_protocol_header)) {
        let (exception, cause) = match negotiate(broker, wire, arrival).await {
            Ok(client) => return Ok(Some(client)),
            Err(Failure::Lost(error)) => return Err(error),
            Err(Failure::Refused(exception, cause)) => (exception, cause),
        };
        tracing::warn!(peer = %arrival.peer, reason = ?exception.to_string(), "refused a connection");
        let mut frame = Vec::new();
        exception.encode(0, cause, &mut frame);
        wire.write(&frame).await?;
        let _ = timeout(FAREWELL_PATIENCE, wire.await_close_ok(GREETING_FRAME_BYTES)).await;
    } else {
        wire.write(&PROTOCOL_HEADER).await?;
    }
    let _ = timeout(FAREWELL_PATIENCE, wire.hang_up()).await;
    Ok(None)
}

async fn negotiate(broker: &Broker, wire: &mut Wire, arrival: &Arrival) -> Result<Client, Failure> {
    let start = ConnectionStart {
        version_major: 0,
        version_minor: 9,
        server_properties: server_properties(broker),
        mechanisms: LongString(login::mechanisms(arrival).as_bytes()),
        locales: LongString(b"en_US"),
    };
    wire.send(start.into()).await?;
    let payload = expect(wire, ConnectionStartOk::ID, "connection.start-ok").await?;
    let ConnectionStartOk { client_properties: properties, mechanism, response, .. } =
        ConnectionStartOk::parse(&payload)?;
    let mechanism = String::from_utf8_lossy(mechanism).into_owned();
    let user = login::authenticate(broker, arrival, &mechanism, response.0)
        .await
        .map_err(|refusal| Failure::Refused(refusal, MethodId::default()))?;

    let limits = &broker.limits;
    let (channel_max, frame_max) = (limits.max_channels, limits.max_frame_bytes);
    wire.send(ConnectionTune { channel_max, frame_max, heartbeat: limits.heartbeat_seconds }.into()).await?;
    let tuned = ConnectionTuneOk::parse(&expect(wire, ConnectionTuneOk::ID, "connection.tune-ok").await?)?;
    let channel_max = agree("channel_max", tuned.channel_max.into(), 1, channel_max.into())? as u16;
    let frame_max = agree("frame_max", tuned.frame_max, FRAME_MIN_BYTES, frame_max)?;

    let payload = expect(wire, ConnectionOpen::ID, "connection.open").await?;
    let vhost = String::from_utf8_lossy(ConnectionOpen::parse(&payload)?.virtual_host).into();
    let &Arrival { peer, local, tls, .. } = arrival;
    Ok(Client {
        name: format!("{peer} -> {local}"),
        peer,
        local,
        tls,
        mechanism,
        user,
        vhost,
        properties,
        connected_at: broker.node.now(),
        channel_max,
        frame_max,
        heartbeat_seconds: tuned.heartbeat,
    })
}

async fn expect(wire: &mut Wire, wanted: MethodId, name: &str) -> Result<Vec<u8>, Failure> {
    let payload = wire.receive(GREETING_FRAME_BYTES).await??;
    let method = Method::parse(&payload)?;
    if method.id() == ConnectionClose::ID {
        wire.send(ConnectionCloseOk {}.into()).await?;
        return Err(io::Error::from(io::ErrorKind::ConnectionAborted).into());
    }
    if method.id() != wanted {
        let text = format!("expected '{name}', got '{}'", method.name());
        return Err(Failure::Refused(Exception::new(ReplyCode::CommandInvalid, text), method.id()));
    }
    Ok(payload)
}

/// A client that says zero has no limit of its own, and gets the broker's.
fn agree(name: &str, asked: u32, least: u32, most: u32) -> Result<u32, Failure> {
    let (side, end, bound) = match asked {
        0 => return Ok(most),
        _ if asked < least => ("lower", "minimum", least),
        _ if asked > most => ("higher", "maximum", most),
        _ => return Ok(asked),
    };
    let text = format!("negotiated {name} = {asked} is {side} than the {end} allowed value ({bound})");
    Err(Failure::Refused(Exception::not_allowed(text), ConnectionTuneOk::ID))
}

fn server_properties(broker: &Broker) -> FieldTable {
    let capabilities: FieldTable = SERVER_CAPABILITIES.into_iter().map(|name| (name, true)).collect();
    FieldTable::from_iter([
        ("capabilities", FieldValue::from(capabilities)),
        ("cluster_name", broker.node.cluster_id().into()),
        ("information", "Licensed under the Apache License 2.0".into()),
        ("platform", "Rust".into()),
        ("product", "Leveret".into()),
        ("version", env!("CARGO_PKG_VERSION").into()),
    ])
}
