//! What has been read from one client and not yet understood.

use std::io;
use std::pin::pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt};

const SMALLEST_READ_BYTES: usize = 1 << 10;
const LARGEST_READ_BYTES: usize = 256 << 10;
/// While the node is short of memory.
const TIGHT_READ_BYTES: usize = 16 << 10;

/// The buffer grows while reads fill it, so only a busy publisher has a large one.
pub struct Input {
    bytes: Vec<u8>,
    understood: usize,
    read_bytes: usize,
    filled: bool,
    is_tight: bool,
}

impl Input {
    pub fn new() -> Self {
        Self {
            bytes: Vec::new(),
            understood: 0,
            read_bytes: SMALLEST_READ_BYTES,
            filled: false,
            is_tight: false,
        }
    }

    /// Reads what has come, as far as it fits. The end of the stream is an error.
    pub fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut (impl AsyncRead + Unpin),
    ) -> Poll<io::Result<usize>> {
        self.make_room();
        let mut count = ready!(pin!(reader.read_buf(&mut self.bytes)).poll(cx))?;
        if count == 0 {
            return Poll::Ready(Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the client closed the socket",
            )));
        }
        // TLS gives one record at a time. After an error the stream ends, which the next call finds.
        while self.bytes.len() < self.bytes.capacity()
            && let Poll::Ready(Ok(more @ 1..)) = pin!(reader.read_buf(&mut self.bytes)).poll(cx)
        {
            count += more;
        }
        self.filled = self.bytes.len() == self.bytes.capacity();
        if self.filled {
            let most = if self.is_tight { TIGHT_READ_BYTES } else { LARGEST_READ_BYTES };
            self.read_bytes = (self.read_bytes * 4).min(most);
        }
        Poll::Ready(Ok(count))
    }

    /// A large piece of a frame is moved to the front only when too little fits behind it.
    fn make_room(&mut self) {
        let is_cramped = |bytes: &Vec<u8>| bytes.capacity() - bytes.len() < self.read_bytes / 2;
        if is_cramped(&self.bytes) || self.bytes().len() <= SMALLEST_READ_BYTES * 4 {
            self.bytes.drain(..std::mem::take(&mut self.understood));
        }
        if is_cramped(&self.bytes) {
            let doubling = if self.is_tight { self.bytes.len() / 4 } else { self.bytes.len() };
            self.bytes.reserve_exact(self.read_bytes.max(doubling));
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.capacity()
    }

    /// While it is, the buffer keeps little more than the frame that is arriving.
    pub fn set_tight(&mut self, is_tight: bool) {
        self.is_tight = is_tight;
        if is_tight {
            self.read_bytes = self.read_bytes.min(TIGHT_READ_BYTES);
            if self.bytes.capacity() > 2 * (self.bytes().len() + TIGHT_READ_BYTES) {
                *self = Self { bytes: self.bytes().to_vec(), understood: 0, ..*self };
            }
        }
    }

    /// Whether a read since the last call may have left more in the socket.
    pub fn was_filled(&mut self) -> bool {
        std::mem::take(&mut self.filled)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.understood..]
    }

    /// Lends the bytes, and keeps those that `take` leaves.
    pub fn consume<T>(&mut self, take: impl FnOnce(&mut &[u8]) -> T) -> T {
        let mut rest = &self.bytes[self.understood..];
        let result = take(&mut rest);
        self.understood = self.bytes.len() - rest.len();
        result
    }

    pub fn discard(&mut self) {
        self.understood = self.bytes.len();
    }

    pub fn release_memory(&mut self) {
        self.read_bytes = SMALLEST_READ_BYTES;
        self.bytes.drain(..std::mem::take(&mut self.understood));
        self.bytes.shrink_to(SMALLEST_READ_BYTES);
    }
}
