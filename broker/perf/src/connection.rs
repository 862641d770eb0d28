//! A blocking connection with one channel.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use leveret_amqp::method::{
    ChannelClose, ChannelOpen, ConnectionClose, ConnectionOpen, ConnectionStartOk, ConnectionTuneOk,
};
use leveret_amqp::{
    FRAME_MIN_BYTES, FRAME_OVERHEAD_BYTES, FieldTable, FieldValue, Frame, FrameKind, LongString, Method,
    PROTOCOL_HEADER,
};
use rustls::{ClientConfig, ClientConnection, StreamOwned};

pub(crate) const CHANNEL: u16 = 1;
pub(crate) const WRITE_BYTES: usize = 64 << 10;
const FRAME_MAX_BYTES: u32 = 128 << 10;
const INPUT_BYTES: usize = 512 << 10;
/// A partial frame up to this size is cheap to move, which keeps reads in the part that is cached.
const MOVED_BYTES: usize = 4 << 10;
const REPLY_SUCCESS: u16 = 200;

/// The broker to load. It has no `Debug`, for it holds a password.
#[derive(Clone)]
pub struct Target {
    /// The `host:port` of each node. Connections of each kind go to them in turn.
    pub addresses: Vec<String>,
    pub tls: Option<Arc<ClientConfig>>,
    pub vhost: String,
    pub username: String,
    pub password: String,
    /// How long the broker may make no progress before the run fails.
    pub patience: Duration,
}

impl Target {
    /// Opens a connection with one channel and no heartbeats, which stays idle until it is dropped.
    pub fn connect_idle(&self, index: usize) -> Result<TcpStream> {
        Ok(self.connect(index)?.socket)
    }

    pub(crate) fn connect(&self, index: usize) -> Result<Connection> {
        let address = self.addresses.iter().cycle().nth(index).context("no address of a broker was given")?;
        Connection::open(self, address).with_context(|| format!("cannot connect to {address}"))
    }
}

trait Stream: Read + Write + Send {}

impl<S: Read + Write + Send> Stream for S {}

pub(crate) struct Connection {
    pub socket: TcpStream,
    /// The socket, or TLS over it.
    stream: Box<dyn Stream>,
    pub frame_max: u32,
    input: Vec<u8>,
    unread: Range<usize>,
}

impl Connection {
    fn open(target: &Target, address: &str) -> Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(target.patience))?;
        socket.set_write_timeout(Some(target.patience))?;
        let mut connection = Self::new(socket)?;
        if let Some(config) = &target.tls {
            let session = ClientConnection::new(config.clone(), connection.socket.peer_addr()?.ip().into())?;
            connection.stream = Box::new(StreamOwned::new(session, connection.socket.try_clone()?));
        }
        connection.write(&PROTOCOL_HEADER)?;
        connection.reply()?;
        connection.log_in(target)?;
        connection.send(0, ConnectionOpen { virtual_host: target.vhost.as_bytes() })?;
        connection.reply()?;
        connection.call(ChannelOpen {})?;
        Ok(connection)
    }

    pub fn new(socket: TcpStream) -> Result<Self> {
        let stream = Box::new(socket.try_clone()?);
        Ok(Self { socket, stream, frame_max: FRAME_MAX_BYTES, input: vec![0; INPUT_BYTES], unread: 0..0 })
    }

    fn log_in(&mut self, target: &Target) -> Result<()> {
        let capabilities = ["authentication_failure_close", "basic.nack", "consumer_cancel_notify"];
        let capabilities = FieldTable::from_iter(capabilities.map(|name| (name, true)));
        let client_properties = FieldTable::from_iter([
            ("product", FieldValue::from("leveret-perf")),
            ("capabilities", FieldValue::Table(capabilities)),
        ]);
        let response = format!("\0{}\0{}", target.username, target.password);
        let response = LongString(response.as_bytes());
        self.send(
            0,
            ConnectionStartOk { client_properties, mechanism: b"PLAIN", response, locale: b"en_US" },
        )?;
        let tune = match self.reply()? {
            Method::ConnectionTune(tune) => tune,
            other => return Err(unexpected(&other)),
        };
        if tune.frame_max != 0 {
            self.frame_max = tune.frame_max.clamp(FRAME_MIN_BYTES, FRAME_MAX_BYTES);
        }
        self.send(
            0,
            ConnectionTuneOk { channel_max: tune.channel_max, frame_max: self.frame_max, heartbeat: 0 },
        )
    }

    /// Writes up to [`WRITE_BYTES`] at a time.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = bytes.chunks(WRITE_BYTES).try_for_each(|chunk| self.stream.write_all(chunk));
        written.and_then(|()| self.stream.flush()).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => anyhow!("the broker stopped reading: is it short of disk?"),
            _ => error.into(),
        })
    }

    pub fn send<'a>(&mut self, channel: u16, method: impl Into<Method<'a>>) -> Result<()> {
        let mut frame = Vec::new();
        method.into().encode(channel, &mut frame);
        self.write(&frame)
    }

    /// Sends a method on the channel and waits for the answer.
    pub fn call<'a>(&mut self, method: impl Into<Method<'a>>) -> Result<Method<'_>> {
        self.send(CHANNEL, method)?;
        self.reply()
    }

    /// The next method, unless it is a refusal.
    pub fn reply(&mut self) -> Result<Method<'_>> {
        let payload = loop {
            let mut rest = &self.input[self.unread.clone()];
            let Some(frame) = Frame::parse(&mut rest, self.frame_max)? else {
                self.await_input()?;
                continue;
            };
            self.unread.start = self.unread.end - rest.len();
            if frame.kind == FrameKind::Method {
                let end = self.unread.start - 1;
                break end - frame.payload.len()..end;
            }
        };
        match Method::parse(&self.input[payload])? {
            refusal @ (Method::ChannelClose(_) | Method::ConnectionClose(_)) => Err(unexpected(&refusal)),
            method => Ok(method),
        }
    }

    /// Reads once, and returns false if the socket's timeout passed first.
    pub fn poll_input(&mut self) -> Result<bool> {
        let room = INPUT_BYTES - self.unread.start;
        if self.unread.len() <= MOVED_BYTES || room < FRAME_MAX_BYTES as usize + FRAME_OVERHEAD_BYTES {
            self.input.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        loop {
            match self.stream.read(&mut self.input[self.unread.end..]) {
                Ok(0) => bail!("the broker dropped the connection"),
                Ok(count) => self.unread.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) => return Err(error).context("cannot read from the broker"),
            }
            return Ok(true);
        }
    }

    pub fn await_input(&mut self) -> Result<()> {
        self.poll_input()?.then_some(()).context("the broker did not answer in time")
    }

    /// Hands over each whole frame that has been read.
    #[inline]
    pub fn frames(&mut self, mut handle: impl FnMut(Frame) -> Result<()>) -> Result<()> {
        let mut rest = &self.input[self.unread.clone()];
        while let Some(frame) = Frame::parse(&mut rest, self.frame_max)? {
            handle(frame)?;
        }
        self.unread.start = self.unread.end - rest.len();
        Ok(())
    }

    /// Closes the channel first, so that the broker has dealt with all that was sent on it.
    pub fn close(mut self) -> Result<()> {
        match self.call(ChannelClose { reply_code: REPLY_SUCCESS, ..Default::default() })? {
            Method::ChannelCloseOk(_) => {}
            other => return Err(unexpected(&other).context("more arrived after the end of the run")),
        }
        self.send(0, ConnectionClose { reply_code: REPLY_SUCCESS, ..Default::default() })?;
        self.reply().map(drop)
    }
}

pub(crate) fn unexpected(method: &Method) -> anyhow::Error {
    match method {
        Method::ChannelClose(ChannelClose { reply_code, reply_text, .. })
        | Method::ConnectionClose(ConnectionClose { reply_code, reply_text, .. }) => {
            anyhow!("the broker answered {reply_code} {}", String::from_utf8_lossy(reply_text))
        }
        Method::BasicNack(nack) => anyhow!("the broker refused message {}", nack.delivery_tag),
        other => anyhow!("the broker sent an unexpected {}", other.name()),
    }
}
