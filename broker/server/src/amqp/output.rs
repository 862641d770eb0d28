//! What waits to be written to one client.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use leveret_amqp::Content;
use leveret_queue::{Batch, Message};
use smallvec::SmallVec;
use tokio::io::AsyncWrite;

use super::room::{Spool, Spooled};

/// Deliveries are encoded up to this size, and then not again until all of it is written.
const FULL_BYTES: usize = 256 << 10;
/// Replies cannot wait their turn as deliveries do, so past this size the client's requests wait.
const OVERFULL_BYTES: usize = 4 << 20;
/// A piece of a body this large is written from its batch, without a copy.
const SHARED_BYTES: usize = 16 << 10;
const MAX_SLICES: usize = 64;

#[derive(Default)]
pub struct Output {
    /// Frames are appended here.
    pub frames: Vec<u8>,
    written: usize,
    /// Pieces of bodies, each with the place in `frames` where it belongs.
    shared: VecDeque<(usize, Bytes)>,
    shared_bytes: usize,
    /// What comes before all that, and how much of it was in `frames`.
    spooled: Option<Box<Spooled>>,
    spooled_frame_bytes: usize,
    /// How often all has been written.
    pub drains: u64,
}

impl Output {
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.spooled.is_none()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.frames.len() + self.shared_bytes >= FULL_BYTES || self.spooled.is_some()
    }

    /// Shared bodies do not count: one large delivery must not stop a client that writes before it reads.
    pub fn is_overfull(&self) -> bool {
        self.frames.len() + self.spooled_frame_bytes >= OVERFULL_BYTES
    }

    /// Whether a `basic.get`, whose answer would keep another body in memory, has to wait.
    pub fn is_backed_up(&self) -> bool {
        self.frames.len() + self.shared_bytes >= OVERFULL_BYTES || self.spooled.is_some()
    }

    pub fn memory_bytes(&self) -> usize {
        self.frames.capacity() + self.shared_bytes
    }

    pub fn holds_batches(&self) -> bool {
        !self.shared.is_empty()
    }

    /// Moves what is unwritten out of memory, if the spool has room. After an error it is still in order.
    pub fn spool(&mut self, spool: &Arc<Spool>) -> io::Result<()> {
        if !self.is_empty() && !spool.has_room(self.memory_bytes()) {
            return Ok(());
        }
        if self.written < self.frames.len() {
            let mut spooled = self.spooled.take().unwrap_or_else(|| Box::new(spool.begin()));
            self.spooled_frame_bytes += self.frames.len() - self.written;
            let mut pushed = Ok(());
            while pushed.is_ok() && self.written < self.frames.len() {
                let before = spooled.len();
                pushed = self.slices().iter().try_for_each(|slice| spooled.push(slice));
                self.advance(spooled.len() - before);
            }
            self.spooled = Some(spooled);
            pushed?;
        } else if !self.frames.is_empty() {
            // All is written, and waits to be flushed.
            return Ok(());
        }
        (self.frames, self.written, self.shared, self.shared_bytes) = Default::default();
        Ok(())
    }

    /// Appends a message's header and body. `batch` is the one that holds the body, if any does.
    #[inline]
    pub fn content(&mut self, channel: u16, frame_max: u32, message: &Message<'_>, batch: Option<&Batch>) {
        let content = Content { properties: message.properties, body: message.body };
        content.encode_around(channel, frame_max, &mut self.frames, |frames, piece| match batch {
            Some(batch) if piece.len() >= SHARED_BYTES => {
                self.shared.push_back((frames.len(), batch.bytes().slice_ref(piece)));
                self.shared_bytes += piece.len();
            }
            _ => frames.extend_from_slice(piece),
        });
    }

    /// Writes until nothing is left, and adds what it wrote to `total_bytes`.
    pub fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        mut writer: Pin<&mut (impl AsyncWrite + ?Sized)>,
        total_bytes: &mut u64,
    ) -> Poll<io::Result<()>> {
        let mut note = |count: usize| {
            *total_bytes += count as u64;
            if count == 0 { Err(io::Error::from(io::ErrorKind::WriteZero)) } else { Ok(count) }
        };
        while let Some(spooled) = self.spooled.as_mut().filter(|spooled| !spooled.is_empty()) {
            let count = ready!(writer.as_mut().poll_write(cx, &spooled.front()?))?;
            spooled.advance(note(count)?);
        }
        while self.written < self.frames.len() {
            let count = ready!(match &self.slices()[..] {
                [only] => writer.as_mut().poll_write(cx, only),
                slices => writer.as_mut().poll_write_vectored(cx, slices),
            })?;
            self.advance(note(count)?);
        }
        ready!(writer.poll_flush(cx))?;
        self.frames.clear();
        (self.written, self.shared_bytes, self.spooled, self.spooled_frame_bytes) = (0, 0, None, 0);
        self.drains += 1;
        Poll::Ready(Ok(()))
    }

    fn slices(&self) -> SmallVec<[IoSlice<'_>; MAX_SLICES]> {
        let mut slices = SmallVec::new();
        let mut start = self.written;
        for (place, piece) in &self.shared {
            slices.extend([IoSlice::new(&self.frames[start..*place]), IoSlice::new(piece)]);
            start = *place;
            if slices.len() == MAX_SLICES {
                return slices;
            }
        }
        slices.push(IoSlice::new(&self.frames[start..]));
        slices
    }

    fn advance(&mut self, mut count: usize) {
        while let Some((place, piece)) = self.shared.front_mut()
            && let Some(of_piece) = count.checked_sub(*place - self.written)
        {
            self.written = *place;
            if of_piece < piece.len() {
                return piece.advance(of_piece);
            }
            count = of_piece - piece.len();
            self.shared.pop_front();
        }
        self.written += count;
    }

    pub fn release_memory(&mut self) {
        if self.is_empty() {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use leveret_queue::BatchBuilder;
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn shared_and_spooled_bodies_arrive_in_place_however_the_writes_are_cut() {
        let body: Vec<u8> = (0..900_000u32).map(|index| (index % 251) as u8).collect();
        let mut builder = BatchBuilder::default();
        builder.push(&Message { properties: &[0, 0], body: &body, ..Message::default() });
        let batch = builder.finish().unwrap();

        for pipe_bytes in [1000, 20_007, 1 << 20] {
            let (mut output, mut copied) = (Output::default(), Output::default());
            for channel in [1, 2] {
                output.content(channel, 20_008, &batch.get(0), Some(&batch));
                copied.content(channel, 20_008, &batch.get(0), None);
                if channel == 1 && pipe_bytes > 1000 {
                    output.spool(&Spool::new(std::env::temp_dir(), || u64::MAX)).unwrap();
                    assert_eq!(output.memory_bytes(), 0);
                }
            }
            assert!(output.frames.len() < 1000);

            let (mut near, mut far) = tokio::io::duplex(pipe_bytes);
            let mut received = vec![0; copied.frames.len()];
            let write = std::future::poll_fn(|cx| output.poll_write(cx, Pin::new(&mut near), &mut 0));
            tokio::try_join!(write, far.read_exact(&mut received)).unwrap();
            assert!(received == copied.frames);
            assert!(output.is_empty() && !output.is_full());
        }
    }
}
