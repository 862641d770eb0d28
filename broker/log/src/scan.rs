//! Reads a segment's frames in order, and finds the way on after damage.

use memchr::memmem;

use crate::frame::{CHECKSUM_BYTES, HEADER_BYTES, Header, Kind, Salt};
use crate::{Disk, Error, FileName, Place, Position, SegmentId};

const WINDOW_BYTES: usize = 256 << 10;

/// A verified frame, with its payload unless it is a blob.
type Scanned<'a> = (Header, Place, &'a [u8]);

pub(crate) struct Scan<'a> {
    disk: &'a dyn Disk,
    salt: Salt,
    segment: SegmentId,
    /// Where the next frame starts.
    pub offset: u32,
    pub is_uncached: bool,
    limit: u32,
    window: Vec<u8>,
    window_start: u32,
}

impl<'a> Scan<'a> {
    /// Scans up to `limit`, which the file must reach.
    pub fn new(disk: &'a dyn Disk, salt: Salt, segment: SegmentId, limit: u32) -> Self {
        Self {
            disk,
            salt,
            segment,
            offset: 0,
            is_uncached: false,
            limit,
            window: Vec::new(),
            window_start: 0,
        }
    }

    /// The next frame, or `None` at the first thing that is no valid frame.
    pub fn next_frame(&mut self) -> Result<Option<Scanned<'_>>, Error> {
        let Some(header) = self.frame_at(self.offset, self.limit)? else { return Ok(None) };
        let place = Place { segment: self.segment, offset: self.offset, len: header.len };
        self.offset += place.framed_len();
        let wanted = if header.kind == Kind::Blob { 0 } else { header.len };
        Ok(Some((header, place, self.bytes(self.offset - wanted, wanted as usize)?)))
    }

    /// The header of a valid frame that starts there and ends by `end`. Memory does not grow with its size.
    fn frame_at(&mut self, start: u32, end: u32) -> Result<Option<Header>, Error> {
        let Ok(encoded) = <[u8; HEADER_BYTES]>::try_from(self.bytes(start, HEADER_BYTES)?) else {
            return Ok(None);
        };
        let mut at = start + HEADER_BYTES as u32;
        let fits = |header: &Header| u64::from(at) + u64::from(header.len) <= u64::from(end);
        let Some(header) = Header::peek(&encoded).filter(fits) else { return Ok(None) };
        let (mut crc, end) = (crc32fast::Hasher::new(), at + header.len);
        while at < end {
            let in_window = self.window.len() - (at - self.window_start) as usize;
            let step = if in_window == 0 { WINDOW_BYTES } else { in_window }.min((end - at) as usize);
            crc.update(self.bytes(at, step)?);
            at += step as u32;
        }
        let expected = header.encode(self.salt, Position::new(self.segment, start), crc.finalize());
        Ok((expected == encoded).then_some(header))
    }

    /// The first mark at or after `from`. It proves that all before it was synced.
    pub fn next_mark(&mut self, from: u32) -> Result<Option<u32>, Error> {
        let (salt, segment) = (self.salt, self.segment);
        let any_mark = Header::MARK.encode(salt, Position::default(), 0);
        let finder = memmem::Finder::new(&any_mark[CHECKSUM_BYTES..]);
        for start in (from..self.limit).step_by(WINDOW_BYTES - HEADER_BYTES) {
            let window = self.bytes(start, WINDOW_BYTES)?;
            let mut candidates = finder.find_iter(window).filter_map(|at| at.checked_sub(CHECKSUM_BYTES));
            let position = |at| Position::new(segment, start + at as u32);
            let is_mark =
                |at: &usize| Header::verify(&window[*at..][..HEADER_BYTES], salt, position(*at)).is_some();
            if let Some(at) = candidates.find(is_mark) {
                return Ok(Some(start + at as u32));
            }
        }
        Ok(None)
    }

    /// The first valid frame after the invalid one at which the scan stands.
    pub fn next_valid(&mut self) -> Result<Option<u32>, Error> {
        // No frame crosses a mark, which rules out most bytes that only look like a header.
        let mark = self.next_mark(self.offset)?;
        let end = mark.unwrap_or(self.limit);
        for start in self.offset + 1..end {
            if self.frame_at(start, end)?.is_some() {
                return Ok(Some(start));
            }
        }
        Ok(mark)
    }

    pub fn damaged(&self, holds: &str) -> Error {
        Error::damaged(self.disk, FileName::Segment(self.segment), self.offset.into(), holds)
    }

    /// Up to `len` bytes from `start`: fewer at the limit.
    pub fn bytes(&mut self, start: u32, len: usize) -> Result<&[u8], Error> {
        let left = self.limit.saturating_sub(start) as usize;
        let len = len.min(left);
        if len == 0 {
            return Ok(&[]);
        }
        if start < self.window_start || (start - self.window_start) as usize + len > self.window.len() {
            let file = FileName::Segment(self.segment);
            self.window.resize(len.max(WINDOW_BYTES).min(left), 0);
            self.window_start = start;
            let read = if self.is_uncached { Disk::read_uncached } else { Disk::read };
            read(self.disk, file, start.into(), &mut self.window).map_err(|cause| {
                Error::of_read(self.disk, file, start.into(), "messages and records", cause)
            })?;
        }
        Ok(&self.window[(start - self.window_start) as usize..][..len])
    }
}
