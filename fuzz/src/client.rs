//! An AMQP connection that sends anything, and checks that all it is sent is well formed.

use std::time::Duration;

use futures::FutureExt;
use leveret_amqp::method::*;
use leveret_amqp::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::machine::{Machine, in_time};

pub const CHANNELS: [u16; 2] = [1, 2];
const FRAME_MAX: u32 = FRAME_MIN_BYTES;
const SOCKET_BYTES: usize = 64 << 10;
/// Enough for a few syncs.
const MOMENT: Duration = Duration::from_millis(6);

pub struct Client {
    pub is_open: bool,
    socket: DuplexStream,
    unread: Vec<u8>,
    attending: JoinHandle<()>,
}

pub fn frames<'a>(channel: u16, method: impl Into<Method<'a>>) -> Vec<u8> {
    let mut frames = Vec::new();
    method.into().encode(channel, &mut frames);
    frames
}

pub fn message(channel: u16, publish: BasicPublish, properties: &Properties, body: &[u8]) -> Vec<u8> {
    let mut frames = frames(channel, publish);
    Content { properties: &properties.to_bytes(), body }.encode(channel, FRAME_MAX, &mut frames);
    frames
}

/// All that a client says before its first real request.
pub fn greeting() -> Vec<u8> {
    let capabilities = FieldTable::from_iter([("consumer_cancel_notify", true)]);
    let client_properties = FieldTable::from_iter([("capabilities", capabilities)]);
    let response = LongString(b"\0guest\0guest");
    let handshake = [
        PROTOCOL_HEADER.to_vec(),
        frames(0, ConnectionStartOk { client_properties, mechanism: b"PLAIN", response, locale: b"en_US" }),
        frames(0, ConnectionTuneOk { channel_max: 8, frame_max: FRAME_MAX, heartbeat: 0 }),
        frames(0, ConnectionOpen { virtual_host: b"/" }),
    ];
    handshake.into_iter().chain(CHANNELS.map(|channel| frames(channel, ChannelOpen {}))).flatten().collect()
}

impl Client {
    pub async fn connect(machine: &Machine, greeting: &[u8]) -> Self {
        let (socket, theirs) = duplex(SOCKET_BYTES);
        let attending = tokio::spawn(machine.broker.clone().attend(theirs));
        let mut client = Self { is_open: true, socket, unread: Vec::new(), attending };
        client.write(greeting).await;
        client
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        self.is_open &= matches!(timeout(20 * MOMENT, self.socket.write_all(bytes)).await, Ok(Ok(())));
    }

    /// Reads what comes within a moment, and opens again each channel that the broker has closed.
    pub async fn listen(&mut self) -> Vec<MethodId> {
        sleep(MOMENT).await;
        while let Some(read) = self.socket.read_buf(&mut self.unread).now_or_never() {
            if !matches!(read, Ok(1..)) {
                self.is_open = false;
                break;
            }
        }
        let (mut rest, mut heard, mut answers) = (&self.unread[..], Vec::new(), Vec::new());
        // That is the answer to a wrong protocol header.
        rest = rest.strip_prefix(&PROTOCOL_HEADER).unwrap_or(rest);
        while let Some(Frame { kind, channel, payload }) = Frame::parse(&mut rest, u32::MAX).expect("a frame")
        {
            if kind == FrameKind::Header {
                Properties::parse(ContentHeader::parse(payload).expect("a header").properties)
                    .expect("properties");
            } else if kind == FrameKind::Method {
                heard.push(Method::parse(payload).expect("a method").id());
                self.is_open &= heard.last() != Some(&ConnectionClose::ID);
                if heard.last() == Some(&ChannelClose::ID) {
                    answers.extend(
                        [frames(channel, ChannelCloseOk {}), frames(channel, ChannelOpen {})].concat(),
                    );
                }
            }
        }
        self.unread = rest.to_vec();
        self.write(&answers).await;
        heard
    }

    pub async fn exchange(&mut self, request: &[u8], answer: MethodId) {
        self.write(request).await;
        in_time(&format!("{answer:?}"), async { while !self.listen().await.contains(&answer) {} }).await;
    }

    pub async fn hang_up(self) {
        drop(self.socket);
        in_time("the broker to let go of a connection", self.attending).await.unwrap();
    }
}
