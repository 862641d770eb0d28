//! Reads a segment's frames in order, for recovery.

use memchr::memmem;

use crate::frame::{CHECKSUM_BYTES, HEADER_BYTES, Header, Salt};
use crate::{Disk, Error, FileName, Place, Position, SegmentId};

const WINDOW_BYTES: usize = 256 << 10;

/// A verified frame, with its payload.
type Scanned<'a> = (Header, Place, &'a [u8]);

pub(crate) struct Scan<'a> {
    disk: &'a dyn Disk,
    salt: Salt,
    segment: SegmentId,
    /// Where the next frame starts.
    pub offset: u32,
    limit: u32,
    window: Vec<u8>,
    window_start: u32,
}

impl<'a> Scan<'a> {
    /// Scans up to `limit`, which the file must reach.
    pub fn new(disk: &'a dyn Disk, salt: Salt, segment: SegmentId, limit: u32) -> Self {
        Self { disk, salt, segment, offset: 0, limit, window: Vec::new(), window_start: 0 }
    }

    /// The next frame, or `None` at the first thing that is no valid frame.
    pub fn next_frame(&mut self) -> Result<Option<Scanned<'_>>, Error> {
        let Some(header) = Header::peek(self.bytes(self.offset, HEADER_BYTES)?) else { return Ok(None) };
        let place = Place { segment: self.segment, offset: self.offset, len: header.len };
        let (salt, framed_len) = (self.salt, place.framed_len() as usize);
        if Header::verify(self.bytes(place.offset, framed_len)?, salt, place.start()).is_none() {
            return Ok(None);
        }
        self.offset += place.framed_len();
        Ok(Some((header, place, &self.bytes(place.offset, framed_len)?[HEADER_BYTES..])))
    }

    /// Whether a mark lies beyond the last valid frame, which proves that what stopped the scan was synced.
    pub fn has_later_mark(&mut self) -> Result<bool, Error> {
        let (salt, segment) = (self.salt, self.segment);
        let any_mark = Header::MARK.encode(salt, Position::default(), 0);
        let finder = memmem::Finder::new(&any_mark[CHECKSUM_BYTES..]);
        for start in (self.offset..self.limit).step_by(WINDOW_BYTES - HEADER_BYTES) {
            let window = self.bytes(start, WINDOW_BYTES)?;
            let mut candidates = finder.find_iter(window).filter_map(|at| at.checked_sub(CHECKSUM_BYTES));
            let position = |at| Position::new(segment, start + at as u32);
            if candidates
                .any(|at| Header::verify(&window[at..at + HEADER_BYTES], salt, position(at)).is_some())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn damaged(&self, holds: &str) -> Error {
        Error::damaged(self.disk, FileName::Segment(self.segment), self.offset.into(), holds)
    }

    /// Up to `len` bytes from `start`: fewer at the limit.
    fn bytes(&mut self, start: u32, len: usize) -> Result<&[u8], Error> {
        let left = (self.limit - start) as usize;
        let len = len.min(left);
        if start < self.window_start || (start - self.window_start) as usize + len > self.window.len() {
            let file = FileName::Segment(self.segment);
            self.window.resize(len.max(WINDOW_BYTES).min(left), 0);
            self.window_start = start;
            self.disk
                .read(file, start.into(), &mut self.window)
                .map_err(Error::io(self.disk, "read", file))?;
        }
        Ok(&self.window[(start - self.window_start) as usize..][..len])
    }
}
