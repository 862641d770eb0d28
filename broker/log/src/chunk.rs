//! A run of frames in one segment that waits to be written.

use std::io::IoSlice;

use bytes::Bytes;

use crate::frame::{HEADER_BYTES, Header, Salt};
use crate::{Place, Position, SegmentId};

pub(crate) struct Chunk {
    pub segment: SegmentId,
    pub start: u32,
    pub end: u32,
    /// The small frames, complete and back to back.
    packed: Vec<u8>,
    large: Vec<LargeFrame>,
}

/// A frame whose payload is not copied. The writer works out its checksum.
struct LargeFrame {
    place: Place,
    header: Header,
    payload: Bytes,
    /// How much of `packed` comes before it.
    packed_before: usize,
}

impl Chunk {
    /// `buffer` is an empty vector whose room is used again.
    pub fn new(segment: SegmentId, start: u32, buffer: Vec<u8>) -> Self {
        Self { segment, start, end: start, packed: buffer, large: Vec::new() }
    }

    pub fn into_buffer(mut self) -> Vec<u8> {
        self.packed.clear();
        self.packed
    }

    pub fn len(&self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn push_copy(&mut self, salt: Salt, header: Header, payload: &[u8], payload_crc: u32) -> Place {
        let place = self.reserve(header);
        self.packed.extend_from_slice(&header.encode(salt, place.start(), payload_crc));
        self.packed.extend_from_slice(payload);
        place
    }

    pub fn push_large(&mut self, header: Header, payload: Bytes) -> Place {
        let place = self.reserve(header);
        self.large.push(LargeFrame { place, header, payload, packed_before: self.packed.len() });
        place
    }

    fn reserve(&mut self, header: Header) -> Place {
        let place = Place { segment: self.segment, offset: self.end, len: header.len };
        self.end += place.framed_len();
        place
    }

    pub fn end_position(&self) -> Position {
        Position::new(self.segment, self.end)
    }

    /// The payload at `place`, if it is in this chunk.
    pub fn find(&self, place: Place) -> Option<Bytes> {
        if place.segment != self.segment || !(self.start..self.end).contains(&place.offset) {
            return None;
        }
        let earlier = &self.large[..self.large.partition_point(|frame| frame.place.offset <= place.offset)];
        let (packed_before, run_start) = match earlier.last() {
            Some(frame) if frame.place == place => return Some(frame.payload.clone()),
            Some(frame) => (frame.packed_before, frame.place.offset + frame.place.framed_len()),
            None => (0, self.start),
        };
        let payload_at = packed_before + place.offset.checked_sub(run_start)? as usize + HEADER_BYTES;
        self.packed.get(payload_at..payload_at + place.len as usize).map(Bytes::copy_from_slice)
    }

    pub fn large_headers(&self, salt: Salt) -> Vec<[u8; HEADER_BYTES]> {
        let encode = |frame: &LargeFrame| {
            frame.header.encode(salt, frame.place.start(), crc32fast::hash(&frame.payload))
        };
        self.large.iter().map(encode).collect()
    }

    /// The chunk's bytes in order, given its [`large_headers`](Self::large_headers).
    pub fn parts<'a>(&'a self, large_headers: &'a [[u8; HEADER_BYTES]]) -> Vec<IoSlice<'a>> {
        let mut parts = Vec::with_capacity(3 * self.large.len() + 2);
        let mut packed_done = 0;
        for (frame, header) in self.large.iter().zip(large_headers) {
            parts.extend(
                [&self.packed[packed_done..frame.packed_before], header, &frame.payload].map(IoSlice::new),
            );
            packed_done = frame.packed_before;
        }
        parts.push(IoSlice::new(&self.packed[packed_done..]));
        parts
    }
}
