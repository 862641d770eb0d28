//! One AMQP connection's socket, its two buffers and its heartbeats. It serves either end.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail, ensure};
use leveret_amqp::method::{ChannelClose, ConnectionClose, ConnectionCloseOk};
use leveret_amqp::{Frame, FrameKind, HEARTBEAT_FRAME, Method, ReplyCode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::time::{Instant, Sleep, sleep, timeout};

pub const FRAME_MAX_BYTES: u32 = 128 << 10;
/// No more is encoded while this much waits for the socket.
const OUTPUT_BYTES: usize = 256 << 10;
const SMALLEST_READ_BYTES: usize = 2 << 10;
const LARGEST_READ_BYTES: usize = 256 << 10;
/// Without heartbeats, ticks only give memory back.
const IDLE_TICK: Duration = Duration::from_secs(5);
/// Two heartbeat intervals.
const SILENT_TICKS: u32 = 4;
const FAREWELL_PATIENCE: Duration = Duration::from_secs(2);

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Socket for S {}

pub struct Peer {
    socket: Box<dyn Socket>,
    pub input: Input,
    pub output: Output,
    heartbeat: Option<Duration>,
    tick: Pin<Box<Sleep>>,
    silent_ticks: u32,
    written_at: Instant,
    needs_flush: bool,
}

pub struct Input {
    pub bytes: Vec<u8>,
    understood: usize,
    read_bytes: usize,
}

/// Holds only whole frames.
pub struct Output {
    pub frames: Vec<u8>,
    written: usize,
    pub frame_max: u32,
}

impl Input {
    /// The next frame that has all arrived.
    #[inline]
    pub fn frame(&mut self) -> Result<Option<Frame<'_>>> {
        let mut rest = &self.bytes[self.understood..];
        let frame = Frame::parse(&mut rest, FRAME_MAX_BYTES)?;
        self.understood = self.bytes.len() - rest.len();
        Ok(frame)
    }

    fn make_room(&mut self) {
        self.bytes.drain(..std::mem::take(&mut self.understood));
        if self.bytes.capacity() - self.bytes.len() < self.read_bytes / 2 {
            self.bytes.reserve_exact(self.read_bytes);
        }
    }
}

impl Output {
    pub fn new() -> Self {
        Self { frames: Vec::new(), written: 0, frame_max: FRAME_MAX_BYTES }
    }

    pub fn send<'a>(&mut self, channel: u16, method: impl Into<Method<'a>>) {
        method.into().encode(channel, &mut self.frames);
    }

    pub fn waiting_bytes(&self) -> usize {
        self.frames.len() - self.written
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.waiting_bytes() >= OUTPUT_BYTES
    }
}

impl Peer {
    pub fn new(socket: Box<dyn Socket>) -> Self {
        Self {
            socket,
            input: Input { bytes: Vec::new(), understood: 0, read_bytes: SMALLEST_READ_BYTES },
            output: Output::new(),
            heartbeat: None,
            tick: Box::pin(sleep(IDLE_TICK)),
            silent_ticks: 0,
            written_at: Instant::now(),
            needs_flush: false,
        }
    }

    pub fn tune(&mut self, frame_max: u32, heartbeat_seconds: u16) {
        self.output.frame_max = frame_max;
        self.heartbeat = (heartbeat_seconds > 0).then(|| Duration::from_secs(heartbeat_seconds.into()));
        self.tick.as_mut().reset(Instant::now());
    }

    /// How long output has waited without the other end taking any.
    pub fn stalled_for(&self) -> Duration {
        if self.output.waiting_bytes() == 0 { Duration::ZERO } else { self.written_at.elapsed() }
    }

    /// Writes, and reads once if asked to. Ready when there is new input, or room for output again.
    pub fn poll_traffic(&mut self, cx: &mut Context<'_>, wants_input: bool) -> Poll<Result<()>> {
        while self.tick.as_mut().poll(cx).is_ready() {
            self.on_tick(wants_input)?;
        }
        let was_full = self.output.is_full();
        let written = self.write(cx);
        // What was sent before a hang-up is still to be read, so only reading reports that.
        if wants_input && self.read(cx)? {
            return Poll::Ready(Ok(()));
        }
        if written.is_err() {
            self.output.frames.clear();
            self.output.written = 0;
        }
        if was_full && !self.output.is_full() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn on_tick(&mut self, is_listening: bool) -> Result<()> {
        let period = self.heartbeat.map_or(IDLE_TICK, |interval| interval / 2);
        self.tick.as_mut().reset(Instant::now() + period);
        if self.silent_ticks > 0 {
            self.input.read_bytes = SMALLEST_READ_BYTES;
            self.input.make_room();
            self.input.bytes.shrink_to(SMALLEST_READ_BYTES);
        }
        if self.output.frames.is_empty() {
            self.output.frames = self.heartbeat.map(|_| HEARTBEAT_FRAME.into()).unwrap_or_default();
        }
        self.silent_ticks = if is_listening { self.silent_ticks.saturating_add(1) } else { 0 };
        ensure!(self.heartbeat.is_none() || self.silent_ticks <= SILENT_TICKS, "two heartbeats were missed");
        Ok(())
    }

    fn write(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Output { frames, written, .. } = &mut self.output;
        while *written < frames.len() {
            let Poll::Ready(count) = Pin::new(&mut self.socket).poll_write(cx, &frames[*written..])? else {
                break;
            };
            ensure!(count > 0, "the socket is closed");
            (*written, self.needs_flush, self.written_at) = (*written + count, true, Instant::now());
        }
        if *written * 2 >= frames.len() {
            frames.drain(..std::mem::take(written));
        }
        self.needs_flush = self.needs_flush && Pin::new(&mut self.socket).poll_flush(cx)?.is_pending();
        Ok(())
    }

    fn read(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        let input = &mut self.input;
        input.make_room();
        match pin!(self.socket.read_buf(&mut input.bytes)).poll(cx)? {
            Poll::Pending => return Ok(false),
            Poll::Ready(0) => bail!("the other end hung up"),
            Poll::Ready(_) => self.silent_ticks = 0,
        }
        if input.bytes.len() == input.bytes.capacity() {
            input.read_bytes = (input.read_bytes * 4).min(LARGEST_READ_BYTES);
        }
        Ok(true)
    }

    pub async fn traffic(&mut self) -> Result<()> {
        poll_fn(|cx| self.poll_traffic(cx, true)).await
    }

    /// The payload of the next method.
    pub async fn receive(&mut self) -> Result<Vec<u8>> {
        loop {
            match self.input.frame()? {
                Some(frame) if frame.kind == FrameKind::Method => return Ok(frame.payload.to_vec()),
                Some(_) => {}
                None => self.traffic().await?,
            }
        }
    }

    /// The answer to what was last sent, unless it is a refusal.
    pub async fn answer(&mut self) -> Result<Vec<u8>> {
        loop {
            let payload = self.receive().await?;
            let method = Method::parse(&payload)?;
            if let Some(closed) = Closed::of(&method) {
                return Err(closed.into());
            }
            if !matches!(method, Method::ConnectionBlocked(_) | Method::ConnectionUnblocked(_)) {
                return Ok(payload);
            }
        }
    }

    pub async fn call<'a>(&mut self, channel: u16, method: impl Into<Method<'a>>) -> Result<Vec<u8>> {
        self.output.send(channel, method);
        self.answer().await
    }

    /// Says why, and waits a little for the answer, by which the other end has dealt with all before.
    pub async fn close(mut self, reply_code: u16, text: &str) {
        self.output
            .send(0, ConnectionClose { reply_code, reply_text: text.as_bytes(), ..Default::default() });
        self.linger().await;
    }

    /// Writes what is left, until the other end agrees to close or hangs up.
    pub async fn linger(mut self) {
        let waiting = async {
            while !matches!(
                Method::parse(&self.receive().await?)?,
                Method::ConnectionCloseOk(ConnectionCloseOk {})
            ) {}
            anyhow::Ok(())
        };
        let _ = timeout(FAREWELL_PATIENCE, waiting).await;
    }
}

/// Why a channel or a connection is closed.
#[derive(Debug)]
pub struct Closed {
    pub code: u16,
    pub text: String,
}

impl Closed {
    pub fn new(code: ReplyCode, text: impl std::fmt::Display) -> Self {
        Self { code: code.code(), text: format!("{} - {text}", code.name()) }
    }

    pub fn of(method: &Method) -> Option<Self> {
        match *method {
            Method::ChannelClose(ChannelClose { reply_code, reply_text, .. })
            | Method::ConnectionClose(ConnectionClose { reply_code, reply_text, .. }) => {
                Some(Self { code: reply_code, text: String::from_utf8_lossy(reply_text).into_owned() })
            }
            _ => None,
        }
    }
}

impl std::fmt::Display for Closed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.code, self.text)
    }
}

impl std::error::Error for Closed {}

pub fn unexpected(method: &Method) -> Error {
    Closed::of(method).map_or_else(|| anyhow!("{} was not expected", method.name()), Error::from)
}
