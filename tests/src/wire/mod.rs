//! A client that sends exactly the frames that it is told to, and shows each that it gets.

mod handshake;
mod incoming;

use std::io::{self, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use leveret_amqp::method::*;
use leveret_amqp::{Content, ContentHeader, FRAME_OVERHEAD_BYTES, Frame, FrameKind, Properties};

pub use self::handshake::Login;
pub use self::incoming::Incoming;
use crate::{Closed, PATIENCE};

pub struct Wire {
    /// The channel on which methods are sent.
    pub channel: u16,
    socket: BufReader<TcpStream>,
    frame_max: u32,
}

impl Wire {
    /// A socket on which nothing has been said.
    pub fn connect(address: SocketAddr) -> Self {
        Self::try_connect(address).unwrap()
    }

    fn try_connect(address: SocketAddr) -> io::Result<Self> {
        Self::over(TcpStream::connect(address)?)
    }

    /// The same, from another loopback address.
    pub fn connect_from(source: IpAddr, address: SocketAddr) -> Self {
        let socket = crate::succeed(async {
            let socket = tokio::net::TcpSocket::new_v4()?;
            socket.bind((source, 0).into())?;
            socket.connect(address).await?.into_std()
        });
        socket.set_nonblocking(false).unwrap();
        Self::over(socket).unwrap()
    }

    fn over(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { channel: 0, socket: BufReader::new(socket), frame_max: Login::default().frame_max })
    }

    /// Opens a channel, and sends on it from now on.
    #[track_caller]
    pub fn open_channel(&mut self, channel: u16) {
        self.channel = channel;
        self.call(ChannelOpen {}, ChannelOpenOk::ID);
    }

    /// A second handle on the connection, to write from another thread.
    pub fn writer(&self) -> Self {
        Self { socket: BufReader::new(self.socket.get_ref().try_clone().unwrap()), ..*self }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.socket.get_mut().write_all(bytes)
    }

    #[track_caller]
    pub fn send<'a>(&mut self, method: impl Into<Method<'a>>) {
        self.try_send(method).unwrap();
    }

    pub fn try_send<'a>(&mut self, method: impl Into<Method<'a>>) -> io::Result<()> {
        let mut frame = Vec::new();
        method.into().encode(self.channel, &mut frame);
        self.write(&frame)
    }

    /// Sends a method, whose answer must be the next thing to arrive.
    #[track_caller]
    pub fn call<'a>(&mut self, method: impl Into<Method<'a>>, answer: MethodId) -> Incoming {
        self.try_call(method, answer).unwrap()
    }

    pub fn try_call<'a>(&mut self, method: impl Into<Method<'a>>, answer: MethodId) -> io::Result<Incoming> {
        self.try_send(method)?;
        self.try_expect(answer)
    }

    #[track_caller]
    pub fn select_confirms(&mut self) {
        self.call(ConfirmSelect::default(), ConfirmSelectOk::ID);
    }

    /// Starts a consumer that must ack, under the queue's name as its tag.
    #[track_caller]
    pub fn consume(&mut self, queue: &str) {
        let queue = queue.as_bytes();
        self.call(BasicConsume { queue, consumer_tag: queue, ..Default::default() }, BasicConsumeOk::ID);
    }

    /// The frames of a publish.
    pub fn frames(&self, publish: BasicPublish, properties: &Properties, body: &[u8]) -> Vec<u8> {
        let mut frames = Vec::new();
        publish.encode(self.channel, &mut frames);
        Content { properties: &properties.to_bytes(), body }.encode(
            self.channel,
            self.frame_max,
            &mut frames,
        );
        frames
    }

    /// The frames of a persistent, mandatory message for a queue.
    pub fn message(&self, queue: &str, body: &[u8]) -> Vec<u8> {
        let publish = BasicPublish { routing_key: queue.as_bytes(), mandatory: true, ..Default::default() };
        self.frames(publish, &Properties { delivery_mode: Some(2), ..Default::default() }, body)
    }

    #[track_caller]
    pub fn publish(&mut self, queue: &str, body: &[u8]) {
        self.write(&self.message(queue, body)).unwrap();
    }

    /// The next frame, which must fit the agreed size: its kind, channel and payload.
    pub fn read_frame(&mut self) -> io::Result<(FrameKind, u16, Vec<u8>)> {
        let mut bytes = vec![0; FRAME_OVERHEAD_BYTES];
        self.socket.read_exact(&mut bytes)?;
        let size = FRAME_OVERHEAD_BYTES + u32::from_be_bytes(bytes[3..7].try_into().unwrap()) as usize;
        assert!(size <= self.frame_max as usize, "a frame of {size} bytes, over {}", self.frame_max);
        bytes.extend(vec![0; size - FRAME_OVERHEAD_BYTES]);
        self.socket.read_exact(&mut bytes[FRAME_OVERHEAD_BYTES..])?;
        let frame = Frame::parse(&mut &bytes[..], self.frame_max).unwrap().unwrap();
        Ok((frame.kind, frame.channel, frame.payload.to_vec()))
    }

    /// The next method, skipping heartbeats.
    pub fn try_receive(&mut self) -> io::Result<Incoming> {
        let (channel, payload) = self.read_payload(FrameKind::Method)?;
        let mut incoming = Incoming { channel, payload, ..Default::default() };
        if let Method::BasicDeliver(_) | Method::BasicGetOk(_) | Method::BasicReturn(_) = incoming.method() {
            let (_, header) = self.read_payload(FrameKind::Header)?;
            let header = ContentHeader::parse(&header).unwrap();
            incoming.properties = header.properties.to_vec();
            while (incoming.body.len() as u64) < header.body_size {
                incoming.body.extend(self.read_payload(FrameKind::Body)?.1);
            }
        }
        Ok(incoming)
    }

    #[track_caller]
    pub fn receive(&mut self) -> Incoming {
        self.try_receive().expect("a method from the broker")
    }

    #[track_caller]
    pub fn expect(&mut self, method: MethodId) -> Incoming {
        self.try_expect(method).unwrap()
    }

    pub fn try_expect(&mut self, method: MethodId) -> io::Result<Incoming> {
        let incoming = self.try_receive()?;
        if incoming.method().id() != method {
            return Err(io::Error::other(format!("expected {method:?}, got {incoming:?}")));
        }
        Ok(incoming)
    }

    /// For the few things whose absence no later event proves.
    #[track_caller]
    pub fn expect_silence(&mut self, span: Duration) {
        self.socket.get_ref().set_read_timeout(Some(span)).unwrap();
        let heard = self.try_receive().map_err(|error| error.kind());
        assert!(matches!(heard, Err(io::ErrorKind::WouldBlock)), "expected silence, got {heard:?}");
        self.socket.get_ref().set_read_timeout(Some(PATIENCE)).unwrap();
    }

    /// Checks that the channel is closed and the connection is not, by opening the channel again.
    #[track_caller]
    pub fn channel_closed(&mut self) -> Closed {
        let closed = self.expect(ChannelClose::ID).closed().unwrap();
        self.send(ChannelCloseOk {});
        self.open_channel(self.channel);
        closed
    }

    /// Checks that the broker says why it closes the connection, and then hangs up.
    #[track_caller]
    pub fn connection_closed(&mut self) -> Closed {
        let closed = self.expect(ConnectionClose::ID).closed().unwrap();
        self.channel = 0;
        // After a framing error the broker need not wait for this.
        let _ = self.try_send(ConnectionCloseOk {});
        self.read_to_hangup();
        closed
    }

    /// All that comes until the broker hangs up.
    #[track_caller]
    pub fn read_to_hangup(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        if let Err(error) = self.socket.read_to_end(&mut rest) {
            assert_eq!(error.kind(), io::ErrorKind::ConnectionReset, "the broker did not hang up");
        }
        rest
    }

    fn read_payload(&mut self, expected: FrameKind) -> io::Result<(u16, Vec<u8>)> {
        loop {
            let (kind, channel, payload) = self.read_frame()?;
            if kind != FrameKind::Heartbeat {
                assert_eq!(kind, expected);
                return Ok((channel, payload));
            }
        }
    }
}
