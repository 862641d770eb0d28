//! Looks for damage while the log runs, before a read or a restart meets it. The caller sets the pace.

use crate::head::Head;
use crate::ledger::Segment;
use crate::scan::Scan;
use crate::{Error, FileName, Log, Position, SegmentId};

pub struct Scrub {
    log: Log,
    /// The next frame to verify, and the end of the pass. What is written during a pass waits for the next.
    pass: Option<(Position, Position)>,
}

impl Scrub {
    pub fn new(log: Log) -> Self {
        Self { log, pass: None }
    }

    /// Checks `head`, and that each file in use is there at its length. It reads no segment.
    pub fn count_files(&self) -> Result<(), Error> {
        let (shared, synced) = (&self.log.0, self.log.synced());
        let expected: Vec<_> = {
            let state = shared.state.lock();
            let written = state.tail.ledger.segments.range(..=synced.segment());
            written.map(|(id, segment)| (*id, durable_end(*id, segment, synced))).collect()
        };
        let files = shared.disk.list().map_err(Error::folder_io(&*shared.disk, "list"))?;
        let len = |file| files.get(&file).copied().unwrap_or(0);
        for (id, _) in expected.into_iter().filter(|(id, end)| len(FileName::Segment(*id)) < (*end).into()) {
            self.log.condemn(id);
        }
        // The writer has the last word, since it may be writing these right now.
        if len(FileName::Reserve) < shared.reserve_bytes || Head::read(&*shared.disk).is_err() {
            self.log.update(|state| (state.doubts_small_files, state.wants_tidy) = (true, true));
        }
        Ok(())
    }

    /// Verifies about this many bytes, from the device. Returns how many, or `None` once a pass is complete.
    pub fn step(&mut self, bytes: u32) -> Result<Option<u32>, Error> {
        let (next, pass_end) = *self.pass.get_or_insert((Position::default(), self.log.synced()));
        let Some((start, end)) = self.stretch(next, pass_end) else {
            self.pass = None;
            self.log.0.state.lock().stats.scrub_passes += 1;
            return Ok(None);
        };
        let mut scan = Scan::new(&*self.log.0.disk, self.log.0.salt, start.segment(), end);
        (scan.offset, scan.is_uncached) = (start.offset(), true);
        while scan.offset < end.min(start.offset().saturating_add(bytes)) {
            match scan.next_frame() {
                Ok(Some(_)) => {}
                Err(error) if !error.is_damage() => return Err(error),
                // A segment that was freed and reused meanwhile looks like this too, and is not condemned.
                _ => {
                    self.log.condemn(start.segment());
                    break;
                }
            }
        }
        let verified = scan.offset - start.offset();
        self.pass = Some((Position::new(start.segment(), scan.offset), pass_end));
        self.log.0.state.lock().stats.scrubbed_bytes += u64::from(verified);
        Ok(Some(verified))
    }

    /// The first frame in use from `next` on, and where the frames of its segment end.
    fn stretch(&self, next: Position, pass_end: Position) -> Option<(Position, u32)> {
        let state = self.log.0.state.lock();
        let mut sound = state
            .tail
            .ledger
            .segments
            .range(next.segment()..=pass_end.segment())
            .filter(|(_, it)| !it.is_damaged);
        sound.find_map(|(id, segment)| {
            let (start, end) = (next.max(Position::new(*id, 0)), durable_end(*id, segment, pass_end));
            (start.offset() < end).then_some((start, end))
        })
    }
}

fn durable_end(id: SegmentId, segment: &Segment, synced: Position) -> u32 {
    if id == synced.segment() { synced.offset() } else { segment.end }
}
