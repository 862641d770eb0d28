//! Logging in, whole or step by step.

use std::io;
use std::net::SocketAddr;

use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, LongString, PROTOCOL_HEADER};

use super::{Incoming, Wire};

/// What a client says in the handshake.
pub struct Login<'a> {
    pub mechanism: &'a str,
    pub response: &'a [u8],
    pub vhost: &'a str,
    pub channel_max: u16,
    pub frame_max: u32,
    pub heartbeat_seconds: u16,
}

impl Login<'_> {
    pub const GUEST: Self = Self {
        mechanism: "PLAIN",
        response: b"\0guest\0guest",
        vhost: "/",
        channel_max: 16,
        frame_max: 131_072,
        heartbeat_seconds: 0,
    };
}

impl Default for Login<'_> {
    fn default() -> Self {
        Self::GUEST
    }
}

impl Wire {
    /// A connection with channel 1 open.
    #[track_caller]
    pub fn open(address: SocketAddr, login: &Login) -> Self {
        Self::try_open(address, login).unwrap()
    }

    pub fn try_open(address: SocketAddr, login: &Login) -> io::Result<Self> {
        let mut wire = Self::try_connect(address)?;
        wire.try_authenticate(login)?;
        wire.try_tune(login)?;
        wire.try_expect(ConnectionOpenOk::ID)?;
        wire.channel = 1;
        wire.try_call(ChannelOpen {}, ChannelOpenOk::ID)?;
        Ok(wire)
    }

    /// The handshake up to `start-ok`. Returns the broker's `start`.
    #[track_caller]
    pub fn authenticate(&mut self, login: &Login) -> Incoming {
        self.try_authenticate(login).unwrap()
    }

    fn try_authenticate(&mut self, login: &Login) -> io::Result<Incoming> {
        self.write(&PROTOCOL_HEADER)?;
        let start = self.try_expect(ConnectionStart::ID)?;
        let capabilities = ["authentication_failure_close", "connection.blocked", "consumer_cancel_notify"];
        let capabilities: FieldTable = capabilities.into_iter().map(|name| (name, true)).collect();
        self.try_send(ConnectionStartOk {
            client_properties: FieldTable::from_iter([("capabilities", capabilities)]),
            mechanism: login.mechanism.as_bytes(),
            response: LongString(login.response),
            locale: b"en_US",
        })?;
        Ok(start)
    }

    /// The handshake from `tune` up to `open`.
    #[track_caller]
    pub fn tune(&mut self, login: &Login) {
        self.try_tune(login).unwrap();
    }

    fn try_tune(&mut self, login: &Login) -> io::Result<()> {
        self.try_expect(ConnectionTune::ID)?;
        let &Login { channel_max, frame_max, heartbeat_seconds: heartbeat, .. } = login;
        self.frame_max = frame_max;
        self.try_send(ConnectionTuneOk { channel_max, frame_max, heartbeat })?;
        self.try_send(ConnectionOpen { virtual_host: login.vhost.as_bytes() })
    }
}
