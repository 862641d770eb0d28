//! The frames that wait for a peer. Large batches are not copied into them, since each follower gets the same.

use std::io::{self, IoSlice};

use bytes::Bytes;
use leveret_queue::Batch;
use serde::Serialize;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::message::LENGTH_BYTES;

const LARGE_BYTES: usize = 8 << 10;
const MAX_SLICES: usize = 64;

#[derive(Default)]
pub struct Outbox {
    frames: Vec<u8>,
    /// Each with the place in `frames` where it belongs.
    large: Vec<(usize, Bytes)>,
    large_bytes: usize,
}

/// Takes what the serializer writes, and knows a batch by its address.
struct Filler<'a, B> {
    outbox: &'a mut Outbox,
    batches: B,
}

impl<'a, B: Iterator<Item = &'a Batch>> io::Write for Filler<'_, B> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Outbox { frames, large, large_bytes } = self.outbox;
        if bytes.len() < LARGE_BYTES {
            frames.extend_from_slice(bytes);
        } else {
            let own = self.batches.by_ref().map(Batch::bytes).find(|its| std::ptr::eq(&its[..], bytes));
            large.push((frames.len(), own.cloned().unwrap_or_else(|| Bytes::copy_from_slice(bytes))));
            *large_bytes += bytes.len();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Outbox {
    pub fn len(&self) -> usize {
        self.frames.len() + self.large_bytes
    }

    /// `batches` are those of the value that may be shared, in its order.
    pub fn push<'a>(&mut self, value: &impl Serialize, batches: impl Iterator<Item = &'a Batch>) {
        let start = self.frames.len();
        self.frames.extend([0; LENGTH_BYTES]);
        let before = self.len();
        postcard::to_io(value, Filler { outbox: self, batches }).expect("every message has a known length");
        let length = u32::try_from(self.len() - before).expect("messages are limited");
        self.frames[start..][..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    }

    pub async fn write(&self, writer: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let (mut slices, mut start) = (Vec::with_capacity(2 * self.large.len() + 1), 0);
        for (place, bytes) in &self.large {
            slices.extend([IoSlice::new(&self.frames[start..*place]), IoSlice::new(bytes)]);
            start = *place;
        }
        slices.push(IoSlice::new(&self.frames[start..]));
        let (mut rest, mut unwritten) = (&mut slices[..], self.len());
        while unwritten > 0 {
            let count = writer.write_vectored(&rest[..rest.len().min(MAX_SLICES)]).await?;
            if count == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            IoSlice::advance_slices(&mut rest, count);
            unwritten -= count;
        }
        writer.flush().await
    }

    pub fn clear(&mut self, kept_bytes: usize) {
        self.frames.clear();
        self.frames.shrink_to(kept_bytes);
        (self.large, self.large_bytes) = (Vec::new(), 0);
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn large_parts_arrive_in_place_and_only_those_that_are_named_are_shared() {
        let batch = |index: usize| Batch::from_bytes(vec![index as u8; index * 300].into());
        let (batches, mut outbox, mut expected) =
            ((0..100).map(batch).collect::<Vec<_>>(), Outbox::default(), Vec::new());
        for named in [&batches[..], &[]] {
            outbox.push(&batches, named.iter());
            let plain = postcard::to_stdvec(&batches).unwrap();
            expected.extend([&(plain.len() as u32).to_le_bytes(), &plain[..]].concat());
        }
        let is_shared =
            |(_, bytes): &&(_, Bytes)| batches.iter().any(|it| it.bytes().as_ptr() == bytes.as_ptr());
        assert_eq!((outbox.large.iter().filter(is_shared).count(), outbox.large.len()), (72, 144));

        let ((mut near, mut far), mut received) = (tokio::io::duplex(7001), vec![0; outbox.len()]);
        tokio::try_join!(outbox.write(&mut near), far.read_exact(&mut received)).unwrap();
        assert!(received == expected);
    }
}
