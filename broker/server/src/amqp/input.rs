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
    /// It came behind bytes that are to be understood first. TLS would not report it again.
    failure: Option<io::Error>,
}

impl Input {
    pub fn new() -> Self {
        Self {
            bytes: Vec::new(),
            understood: 0,
            read_bytes: SMALLEST_READ_BYTES,
            filled: false,
            is_tight: false,
            failure: None,
        }
    }

    /// Reads what has come, as far as it fits. The end of the stream is an error.
    pub fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut (impl AsyncRead + Unpin),
    ) -> Poll<io::Result<usize>> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.make_room();
        let mut count = ready!(pin!(reader.read_buf(&mut self.bytes)).poll(cx))?;
        if count == 0 {
            return Poll::Ready(Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the client closed the socket",
            )));
        }
        // TLS gives one record at a time.
        while self.bytes.len() < self.bytes.capacity() && self.failure.is_none() {
            match pin!(reader.read_buf(&mut self.bytes)).poll(cx) {
                Poll::Ready(Ok(0)) | Poll::Pending => break,
                Poll::Ready(Ok(more)) => count += more,
                Poll::Ready(Err(error)) => self.failure = Some(error),
            }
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
                (self.bytes, self.understood) = (self.bytes().to_vec(), 0);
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

#[cfg(test)]
mod tests {
    use std::pin::Pin;
    use std::task::Waker;

    use tokio::io::ReadBuf;

    use super::*;

    /// Gives each once, and is silent afterwards.
    struct Records(std::vec::IntoIter<io::Result<&'static str>>);

    impl AsyncRead for Records {
        fn poll_read(
            mut self: Pin<&mut Self>,
            _: &mut Context<'_>,
            buffer: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            let Some(record) = self.0.next() else { return Poll::Pending };
            Poll::Ready(record.map(|text| buffer.put_slice(text.as_bytes())))
        }
    }

    #[test]
    fn an_error_behind_good_records_is_reported_after_them() {
        let mut records = Records(vec![Ok("ab"), Ok("c"), Err(io::Error::other("a bad record"))].into_iter());
        let (mut input, cx) = (Input::new(), &mut Context::from_waker(Waker::noop()));
        assert!(matches!(input.poll_read(cx, &mut records), Poll::Ready(Ok(3))));
        assert_eq!(input.bytes(), b"abc");
        assert!(matches!(input.poll_read(cx, &mut records), Poll::Ready(Err(_))));
    }
}
