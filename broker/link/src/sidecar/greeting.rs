//! The handshake with the application, whose login is not looked at.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use leveret_amqp::method::{ConnectionOpenOk, ConnectionStart, ConnectionTune};
use leveret_amqp::{
    FieldTable, FieldValue, LongString, Method, PROTOCOL_HEADER, ReplyCode, SERVER_CAPABILITIES,
};
use tokio::time::timeout;

use super::Sidecar;
use crate::endpoint::agreed_frame_max;
use crate::peer::{FRAME_MAX_BYTES, Peer, unexpected};

const PATIENCE: Duration = Duration::from_secs(10);

/// Gives the connection, and the properties that the application gave for it.
pub async fn greet(sidecar: &Sidecar, app: Peer) -> Result<(Peer, FieldTable)> {
    timeout(PATIENCE, negotiate(sidecar, app)).await.ok().context("it took too long")?
}

async fn negotiate(sidecar: &Sidecar, mut app: Peer) -> Result<(Peer, FieldTable)> {
    while app.input.bytes.len() < PROTOCOL_HEADER.len() {
        app.traffic().await?;
    }
    if !leveret_amqp::is_protocol_header(app.input.bytes.drain(..PROTOCOL_HEADER.len()).as_slice()) {
        app.input.bytes.clear();
        app.output.frames.extend(PROTOCOL_HEADER);
        app.linger().await;
        bail!("it does not speak AMQP 0-9-1");
    }
    let capabilities = FieldTable::from_iter(SERVER_CAPABILITIES.map(|name| (name, true)));
    let server_properties = FieldTable::from_iter([
        ("capabilities", FieldValue::from(capabilities)),
        ("product", "Leveret".into()),
        ("version", env!("CARGO_PKG_VERSION").into()),
    ]);
    let (mechanisms, locales) = (LongString(b"PLAIN AMQPLAIN"), LongString(b"en_US"));
    let start =
        ConnectionStart { version_major: 0, version_minor: 9, server_properties, mechanisms, locales };
    let properties = match Method::parse(&app.call(0, start).await?)? {
        Method::ConnectionStartOk(answer) => answer.client_properties,
        other => return Err(unexpected(&other)),
    };
    let (channel_max, heartbeat) = (sidecar.max_channels, sidecar.heartbeat_seconds);
    match Method::parse(
        &app.call(0, ConnectionTune { channel_max, frame_max: FRAME_MAX_BYTES, heartbeat }).await?,
    )? {
        Method::ConnectionTuneOk(tuned) => app.tune(agreed_frame_max(tuned.frame_max), tuned.heartbeat),
        other => return Err(unexpected(&other)),
    }
    let vhost = match Method::parse(&app.answer().await?)? {
        Method::ConnectionOpen(open) => String::from_utf8_lossy(open.virtual_host).into_owned(),
        other => return Err(unexpected(&other)),
    };
    let served = &sidecar.upstream.vhost;
    if !["", "/", served].contains(&vhost.as_str()) {
        let text = format!("NOT_ALLOWED - this sidecar leads to vhost '{served}', and not to '{vhost}'");
        app.close(ReplyCode::NotAllowed.code(), &text).await;
        bail!(text);
    }
    app.output.send(0, ConnectionOpenOk {});
    Ok((app, properties))
}
