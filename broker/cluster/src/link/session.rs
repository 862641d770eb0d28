//! A link's life: the greeting, then reading, writing and pinging until one of them fails.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use leveret_queue::NodeId;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::time::{Instant, sleep};

use super::message::LENGTH_BYTES;
use super::outbox::Outbox;
use super::recent::Recent;
use super::{Hello, Link, Stream, shape};
use crate::{Node, go_to_back_of_line};

const PING_INTERVAL: Duration = Duration::from_millis(250);
/// Any bytes count as a sign of life, so bulk traffic cannot delay the pings' message.
const SILENT_INTERVALS: u32 = 6;
const MAX_HELLO_BYTES: u32 = 4 << 10;
const MAX_FRAME_BYTES: usize = 1 << 30;
/// Room for a larger frame is made only as its bytes arrive.
const PROMISED_BYTES: usize = 32 << 20;
const READ_BYTES: usize = 64 << 10;
const KEPT_BUFFER_BYTES: usize = 2 << 20;

impl Node {
    /// Takes a connection that a peer has dialled. The caller limits how long this may take.
    pub async fn accept(&self, stream: Box<dyn Stream>) -> io::Result<()> {
        self.open_link(stream, false).await.map(drop)
    }

    /// Returns who is at the other end, which may be this node itself.
    pub(super) async fn open_link(
        &self,
        mut stream: Box<dyn Stream>,
        is_dialler: bool,
    ) -> io::Result<NodeId> {
        self.check_disk()?;
        let (name, cluster) = (self.profile.name.clone(), self.cluster());
        let (format, newest_format) = (self.format(), crate::newest_format());
        let hello = Hello { format, newest_format, node: self.id, boot: self.boot, name, cluster };
        let peer = greet(&mut stream, &hello).await?;
        if let Some((ours, theirs)) =
            cluster.or(self.address_book.lock().cluster).zip(peer.cluster).filter(|(a, b)| a != b)
        {
            let name = &peer.name;
            return Err(io::Error::other(format!(
                "'{name}' belongs to another cluster: {theirs}, where this one is {ours}"
            )));
        }
        if let Err(failure) = crate::format::check_known(peer.format) {
            self.fail(failure);
        }
        if format.max(peer.format) > newest_format.min(peer.newest_format) {
            return Err(io::Error::other(format!("this node and '{}' have no format in common", peer.name)));
        }
        let node = peer.node;
        let link = Arc::new(Link {
            is_usable: cluster.is_some() && peer.cluster == cluster,
            is_preferred: is_dialler == (self.id < node),
            peer,
            since: Instant::now(),
            outbox: Default::default(),
            unsent_bytes: Default::default(),
            filled: Default::default(),
            closed: Default::default(),
            is_stopping: Default::default(),
            is_short_of_disk: Default::default(),
            obeyed: Default::default(),
        });
        let _changing = self.links.changing.lock();
        let old = self.links.table.read().get(&node).cloned();
        let is_second = |old: &Link| (old.peer.boot, old.peer.cluster) == (link.peer.boot, link.peer.cluster);
        let is_spare =
            old.as_deref().is_some_and(|old| is_second(old) && (old.is_preferred || !link.is_preferred));
        if node != self.id && !is_spare && cluster == self.cluster() {
            old.iter().for_each(|old| old.close());
            self.links.table.write().insert(node, link.clone());
            self.link_changed(node);
            self.spawn(self.clone().run_link(link, stream));
        }
        Ok(node)
    }

    /// The node has found its cluster, which each link's greeting must say.
    pub(crate) fn close_links(&self) {
        let _changing = self.links.changing.lock();
        std::mem::take(&mut *self.links.table.write()).values().for_each(|link| link.close());
        self.changed.notify_waiters();
    }

    async fn run_link(self, link: Arc<Link>, stream: Box<dyn Stream>) {
        let ((reader, writer), is_heard) = (tokio::io::split(stream), AtomicBool::new(true));
        let Err(error) = tokio::select! {
            biased;
            () = link.closed.notified() => Err(io::Error::other("this node closed it")),
            ended = ping(&self, &link, &is_heard) => ended,
            ended = write(&link, writer) => ended,
            ended = self.read(&link, reader, &is_heard) => ended,
        };
        let (_changing, node) = (self.links.changing.lock(), link.peer.node);
        if self.links.table.read().get(&node).is_some_and(|current| Arc::ptr_eq(current, &link)) {
            self.links.table.write().remove(&node);
            if link.is_usable {
                tracing::info!(peer = link.peer.name, "the link to a peer ended: {error}");
                self.links.down_since.lock().insert(node, Instant::now());
            }
            self.link_changed(node);
        }
    }

    async fn read(&self, link: &Link, mut reader: impl AsyncRead + Unpin, is_heard: &AtomicBool) -> Ended {
        let (mut buffer, mut recent) = (BytesMut::new(), Recent::default());
        loop {
            let mut wanted = READ_BYTES;
            while let Some(length) = buffer.first_chunk().map(|length| u32::from_le_bytes(*length) as usize) {
                if length > MAX_FRAME_BYTES {
                    return Err(io::Error::other(format!("the peer sent a frame of {length} bytes")));
                }
                let Some(bytes) = buffer.get(LENGTH_BYTES..LENGTH_BYTES + length) else {
                    let missing = LENGTH_BYTES + length - buffer.len();
                    wanted = missing.clamp(READ_BYTES, buffer.len().max(PROMISED_BYTES));
                    break;
                };
                let mut message = postcard::from_bytes(bytes).map_err(io::Error::other)?;
                let verdict = recent.expand(&mut message).and_then(|()| shape::check(&message));
                verdict.map_err(|what| io::Error::other(format!("the peer sent {what}")))?;
                buffer.advance(LENGTH_BYTES + length);
                if link.is_usable {
                    self.receive(link, message);
                }
            }
            // The peer's entries go to this node's disk, which sets the pace.
            while self.is_disk_behind() {
                is_heard.store(true, Relaxed);
                sleep(Duration::from_millis(1)).await;
            }
            buffer.reserve(wanted);
            if buffer.is_empty() && buffer.capacity() > KEPT_BUFFER_BYTES {
                buffer = BytesMut::with_capacity(READ_BYTES);
            }
            if reader.read_buf(&mut buffer).await? == 0 {
                return Err(io::Error::other("the peer closed it"));
            }
            is_heard.store(true, Relaxed);
        }
    }
}

type Ended = io::Result<std::convert::Infallible>;

async fn greet(stream: &mut Box<dyn Stream>, hello: &Hello) -> io::Result<Hello> {
    let mut outbox = Outbox::default();
    outbox.push(hello, std::iter::empty());
    outbox.write(stream).await?;
    let length = stream.read_u32_le().await?;
    if length > MAX_HELLO_BYTES {
        return Err(io::Error::other(format!("the peer's greeting has {length} bytes")));
    }
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes).await?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

async fn ping(node: &Node, link: &Link, is_heard: &AtomicBool) -> Ended {
    let mut silent = 0;
    while silent < SILENT_INTERVALS {
        node.check_disk()?;
        link.send(&node.ping());
        sleep(PING_INTERVAL).await;
        silent = if is_heard.swap(false, Relaxed) { 0 } else { silent + 1 };
    }
    Err(io::Error::other("the peer fell silent"))
}

async fn write(link: &Link, mut writer: impl AsyncWrite + Unpin) -> Ended {
    let mut buffer = Outbox::default();
    loop {
        link.filled.notified().await;
        go_to_back_of_line().await;
        std::mem::swap(&mut link.outbox.lock().0, &mut buffer);
        buffer.write(&mut writer).await?;
        link.unsent_bytes.fetch_sub(buffer.len(), Relaxed);
        // After a mere ping there is no traffic to keep a buffer for.
        buffer.clear(if buffer.len() <= LENGTH_BYTES + 2 { 0 } else { KEPT_BUFFER_BYTES });
    }
}
