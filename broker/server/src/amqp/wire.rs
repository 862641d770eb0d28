//! A client's socket, and the exchanges on it that go one method at a time.

use std::future::poll_fn;
use std::io;
use std::time::Duration;

use leveret_amqp::method::{ConnectionClose, ConnectionCloseOk};
use leveret_amqp::{DecodeError, Frame, FrameKind, Method, MethodId};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::input::Input;
use super::room::Share;

/// How long a client that is being closed has for reading why, and answering.
pub const FAREWELL_PATIENCE: Duration = Duration::from_secs(2);

const USUAL_GREETING_BYTES: usize = 8 << 10;

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Socket for S {}

pub struct Wire {
    pub socket: Box<dyn Socket>,
    pub input: Input,
    /// Until the client has logged in.
    pub handshake: Option<Share>,
}

impl Wire {
    pub fn new(socket: impl Socket + 'static) -> Self {
        Self { socket: Box::new(socket), input: Input::new(), handshake: None }
    }

    pub async fn read(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.input.poll_read(cx, &mut self.socket)).await?;
        if let Some(share) = self.handshake.as_mut().filter(|share| share.bytes() < self.input.memory_bytes())
        {
            if share.pool.is_full() && self.input.memory_bytes() > USUAL_GREETING_BYTES {
                return Err(io::Error::other("too many large handshakes are under way"));
            }
            share.set(self.input.memory_bytes());
        }
        Ok(())
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.socket.write_all(bytes).await?;
        self.socket.flush().await
    }

    pub async fn send(&mut self, method: Method<'_>) -> io::Result<()> {
        let mut frame = Vec::new();
        method.encode(0, &mut frame);
        self.write(&frame).await
    }

    /// The payload of the next method on channel 0. Other frames are skipped.
    pub async fn receive(&mut self, frame_max: u32) -> io::Result<Result<Vec<u8>, DecodeError>> {
        let next = |rest: &mut &[u8]| {
            while let Some(frame) = Frame::parse(rest, frame_max)? {
                if frame.kind == FrameKind::Method && frame.channel == 0 {
                    return Ok(Some(frame.payload.to_vec()));
                }
            }
            Ok(None)
        };
        loop {
            match self.input.consume(next).transpose() {
                Some(payload) => return Ok(payload),
                None => self.read().await?,
            }
        }
    }

    /// Follows a `connection.close` of the broker's.
    pub async fn await_close_ok(&mut self, frame_max: u32) -> io::Result<()> {
        while let Ok(payload) = self.receive(frame_max).await? {
            match MethodId::of(&payload) {
                Some(ConnectionCloseOk::ID) => break,
                Some(ConnectionClose::ID) => return self.send(ConnectionCloseOk {}.into()).await,
                _ => {}
            }
        }
        Ok(())
    }

    /// Closing a socket with unread bytes resets it, which can destroy the last words on their way.
    pub async fn hang_up(&mut self) -> io::Result<()> {
        self.socket.shutdown().await?;
        self.await_hangup().await;
        Ok(())
    }

    pub async fn await_hangup(&mut self) {
        while self.read().await.is_ok() {
            self.input.discard();
        }
    }
}
