//! The segment files as the writer sees them: written in order, reused under load, removed when idle.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, IoSlice};
use std::sync::Arc;

use crate::chunk::Chunk;
use crate::frame::Salt;
use crate::head::Head;
use crate::ledger::{Ledger, Segment};
use crate::{Disk, Error, FileName, Options, SegmentId};

const MAX_SPARES: usize = 8;
/// A removal can take milliseconds, during which nothing is synced.
const MAX_REMOVALS_PER_ROUND: usize = 2;
static ZERO_PAGE: [u8; 4096] = [0; 4096];

#[derive(Clone, Copy, PartialEq)]
enum Reserve {
    Absent,
    Held,
    /// Given up for lack of space.
    Spent,
}

pub(crate) struct Files {
    disk: Arc<dyn Disk>,
    head: Head,
    segment_bytes: u64,
    reserve_bytes: u64,
    reserve: Reserve,
    /// The length of each file in use.
    used: BTreeMap<SegmentId, u64>,
    /// The length of each file that no one needs. It keeps its old name until it is reused.
    spares: BTreeMap<SegmentId, u64>,
    /// How far the current segment was written, padding included.
    padded_to: u64,
}

impl Files {
    pub fn new(
        disk: Arc<dyn Disk>,
        salt: Salt,
        options: &Options,
        found: &BTreeMap<FileName, u64>,
        ledger: &Ledger,
    ) -> Self {
        let segments = found.iter().filter_map(|(file, len)| match file {
            FileName::Segment(id) => Some((*id, *len)),
            _ => None,
        });
        let (used, spares) = segments.partition(|(id, _)| ledger.segments.contains_key(id));
        let has_reserve =
            found.get(&FileName::Reserve).is_some_and(|len| *len >= options.reserve_bytes.max(1));
        Self {
            disk,
            head: Head { salt, segment: SegmentId(0), synced: 0 },
            segment_bytes: options.segment_bytes.into(),
            reserve_bytes: options.reserve_bytes,
            reserve: if has_reserve { Reserve::Held } else { Reserve::Absent },
            used,
            spares,
            padded_to: 0,
        }
    }

    /// Makes a chunk durable. A segment is thus complete before the next one exists.
    pub fn commit(&mut self, chunk: &Chunk) -> Result<(), Error> {
        let file = FileName::Segment(chunk.segment);
        if chunk.start == 0 {
            self.start(chunk.segment)?;
        }
        let headers = chunk.large_headers(self.head.salt);
        let mut parts = chunk.parts(&headers);
        let mut padding = self.padding(chunk);
        let written_to = u64::from(chunk.end) + padding as u64;
        while padding > 0 {
            parts.push(IoSlice::new(&ZERO_PAGE[..padding.min(ZERO_PAGE.len())]));
            padding = padding.saturating_sub(ZERO_PAGE.len());
        }
        self.with_room("write", file, |disk| disk.write(file, chunk.start.into(), &parts))?;
        self.padded_to = self.padded_to.max(written_to);
        self.used.entry(chunk.segment).and_modify(|len| *len = written_to.max(*len));
        self.disk.sync(file).map_err(Error::io(&*self.disk, "sync", file))?;
        (self.head.segment, self.head.synced) = (chunk.segment, chunk.end);
        if chunk.start == 0 {
            self.note_synced()?;
            Head::sync(&*self.disk)?;
        }
        Ok(())
    }

    /// Writes into `head` how far the log is synced. That needs no sync of its own: any value that reaches
    /// the disk is true, and the page cache outlives a killed process.
    pub fn note_synced(&mut self) -> Result<(), Error> {
        let head = self.head.encode();
        self.with_room("write", FileName::Head, |disk| disk.write(FileName::Head, 0, &[IoSlice::new(&head)]))
    }

    /// Makes `head` again if it is damaged, which it returns, and notices a reserve that is not whole.
    pub fn restore_small_files(&mut self) -> Result<bool, Error> {
        let files = self.disk.list().map_err(Error::folder_io(&*self.disk, "list"))?;
        if self.reserve == Reserve::Held && files.get(&FileName::Reserve) < Some(&self.reserve_bytes) {
            self.reserve = Reserve::Absent;
        }
        let is_damaged = Head::read(&*self.disk).is_err_and(|error| error.is_damage());
        if is_damaged {
            tracing::warn!(
                file = self.disk.path(Some(FileName::Head)),
                "found damage: writing the file again"
            );
            self.head.restore(&*self.disk)?;
        }
        Ok(is_damaged)
    }

    /// Zeros after a chunk. Ending on a page boundary spares the kernel a read of a reused file's old
    /// page. Running ahead of small writes in a new file spares each of their syncs a change of length.
    fn padding(&self, chunk: &Chunk) -> usize {
        let end = u64::from(chunk.end);
        if end <= self.padded_to {
            return 0;
        }
        let ahead_bytes = if self.is_disk_full() { 0 } else { self.segment_bytes / 128 };
        let runs_ahead = end > self.used[&chunk.segment] && (chunk.len() as u64) < ahead_bytes / 8;
        let page_bytes = (ZERO_PAGE.len() as u64).min(self.segment_bytes / 16);
        ((end + if runs_ahead { ahead_bytes } else { 0 }).next_multiple_of(page_bytes) - end) as usize
    }

    fn start(&mut self, segment: SegmentId) -> Result<(), Error> {
        let file = FileName::Segment(segment);
        let spare = self.spares.pop_last();
        let mut len = spare.map_or(0, |(_, len)| len);
        self.with_room("make", file, |disk| {
            match spare.map(|(spare, _)| disk.rename(FileName::Segment(spare), file)) {
                Some(renamed) if !is_gone(&renamed) => renamed,
                _ => disk.create(file),
            }
        })?;
        if len > 2 * self.segment_bytes {
            len = self.segment_bytes;
            self.disk.truncate(file, len).map_err(Error::io(&*self.disk, "shorten", file))?;
        }
        self.used.insert(segment, len);
        self.padded_to = 0;
        // The name comes before any frame, so that a crash cannot lead to this number being used twice.
        self.disk.sync_folder().map_err(Error::folder_io(&*self.disk, "sync"))
    }

    /// Runs an operation that needs space. On a full disk it gives up the spares, then the reserve.
    fn with_room(
        &mut self,
        action: &'static str,
        file: FileName,
        operation: impl Fn(&dyn Disk) -> io::Result<()>,
    ) -> Result<(), Error> {
        loop {
            let Err(cause) = operation(&*self.disk) else { return Ok(()) };
            if !matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
                || !self.make_room()?
            {
                return Err(Error::io(&*self.disk, action, file)(cause));
            }
        }
    }

    fn make_room(&mut self) -> Result<bool, Error> {
        if let Some((spare, _)) = self.spares.pop_first() {
            self.remove(FileName::Segment(spare))?;
        } else if self.reserve == Reserve::Held {
            tracing::warn!(folder = self.disk.path(None), "the disk is full: using the log's reserve");
            self.remove(FileName::Reserve)?;
            self.reserve = Reserve::Spent;
        } else {
            return Ok(false);
        }
        // A journalling file system hands out freed blocks only once their removal is committed.
        self.disk.sync_folder().map_err(Error::folder_io(&*self.disk, "sync"))?;
        Ok(true)
    }

    fn remove(&self, file: FileName) -> Result<(), Error> {
        let removed = self.disk.remove(file);
        if is_gone(&removed) { Ok(()) } else { removed.map_err(Error::io(&*self.disk, "remove", file)) }
    }

    /// Takes note of segments that no durable state needs any more. A damaged file is not used again.
    pub fn retire(&mut self, freed: Vec<(SegmentId, Segment)>) -> Result<(), Error> {
        for (id, segment) in freed {
            let file = self.used.remove_entry(&id);
            if segment.is_damaged {
                self.remove(FileName::Segment(id))?;
                tracing::info!(
                    file = self.disk.path(Some(FileName::Segment(id))),
                    "a damaged file is no longer in use"
                );
            } else {
                self.spares.extend(file);
            }
        }
        Ok(())
    }

    /// Removes some surplus spares, and tells whether more are left.
    pub fn remove_surplus(&mut self, expects_load: bool) -> Result<bool, Error> {
        let keep = if expects_load && !self.is_disk_full() { MAX_SPARES } else { 0 };
        for _ in 0..self.spares.len().saturating_sub(keep).min(MAX_REMOVALS_PER_ROUND) {
            if let Some((spare, _)) = self.spares.pop_first() {
                self.remove(FileName::Segment(spare))?;
            }
        }
        Ok(self.spares.len() > keep)
    }

    /// Sets the reserve aside if it is not, and if the disk can afford it.
    pub fn claim_reserve(&mut self) -> Result<(), Error> {
        if self.reserve == Reserve::Held || self.reserve_bytes == 0 {
            return Ok(());
        }
        if self.disk.free_bytes().map_err(Error::folder_io(&*self.disk, "measure"))? < 2 * self.reserve_bytes
        {
            self.reserve = Reserve::Spent;
            return Ok(());
        }
        let file = FileName::Reserve;
        self.reserve = Reserve::Held;
        if let Err(error) = self.disk.create(file).and_then(|()| self.disk.allocate(file, self.reserve_bytes))
        {
            tracing::warn!(file = self.disk.path(Some(file)), %error, "running without a reserve of disk space");
            (self.reserve, self.reserve_bytes) = (Reserve::Absent, 0);
        }
        Ok(())
    }

    pub fn is_disk_full(&self) -> bool {
        self.reserve == Reserve::Spent
    }

    pub fn count(&self) -> usize {
        self.used.len() + self.spares.len()
    }

    pub fn spare_bytes(&self) -> u64 {
        self.spares.values().sum()
    }

    pub fn disk_bytes(&self) -> u64 {
        self.used.values().sum::<u64>() + self.spare_bytes()
    }
}

fn is_gone(result: &io::Result<()>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}
