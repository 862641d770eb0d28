//! Finds each group's snapshot and records after a restart.
//!
//! The newest segment is read first. Earlier ones are read only for groups that have no snapshot in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};

use crate::checkpoint::{Checkpoint, Standing};
use crate::frame::{self, Kind, Salt};
use crate::head::Head;
use crate::ledger::{Account, Gauges, Ledger};
use crate::scan::Scan;
use crate::usage::Usage;
use crate::{Disk, Error, FileName, GroupId, Place, SegmentId};

const RECORD_BUFFER_BYTES: usize = 64 << 10;
const HOLDS_RECORDS: &str = "recent messages and records";

pub(crate) struct Found {
    pub salt: Salt,
    pub ledger: Ledger,
    pub groups: Vec<FoundGroup>,
    pub files: BTreeMap<FileName, u64>,
    pub next_segment: SegmentId,
}

pub(crate) struct FoundGroup {
    pub id: GroupId,
    pub standing: Standing,
    pub usage: Usage,
    pub gauges: Arc<Gauges>,
    pub state: Option<Bytes>,
    pub records: Vec<Bytes>,
}

#[derive(Default)]
struct Replay {
    standing: Standing,
    earlier_records: Vec<Bytes>,
    newest_records: Vec<Bytes>,
}

struct Recovery<'a> {
    disk: &'a dyn Disk,
    salt: Salt,
    files: BTreeMap<FileName, u64>,
    /// Where the frames of each segment end.
    ends: BTreeMap<SegmentId, u32>,
    groups: BTreeMap<GroupId, Replay>,
    record_buffer: BytesMut,
}

pub(crate) fn recover(disk: &dyn Disk) -> Result<Found, Error> {
    let files = disk.list().map_err(Error::folder_io(disk, "list"))?;
    let highest = files.keys().next_back().and_then(FileName::segment);
    let Head { salt, segment: newest, synced } = Head::open(disk, highest.is_some())?;
    // The head may be new, or left in the page cache by a killed process. It must outlast what follows.
    Head::sync(disk)?;
    disk.sync_folder().map_err(Error::folder_io(disk, "sync"))?;
    let (ends, groups) = Default::default();
    let mut recovery = Recovery { disk, salt, files, ends, groups, record_buffer: BytesMut::new() };
    if newest != SegmentId(0) {
        recovery.replay_newest(newest, synced)?;
        recovery.replay_earlier(newest)?;
    }
    let (ledger, groups) = recovery.load_groups()?;
    if newest != SegmentId(0) {
        recovery.seal(newest)?;
    }
    let next_segment = SegmentId(highest.unwrap_or_default().0.saturating_add(1));
    Ok(Found { salt, ledger, groups, files: recovery.files, next_segment })
}

impl Recovery<'_> {
    fn replay_newest(&mut self, segment: SegmentId, synced: u32) -> Result<(), Error> {
        let len = self.file_len(segment, HOLDS_RECORDS)?;
        let mut scan = Scan::new(self.disk, self.salt, segment, len.try_into().unwrap_or(u32::MAX));
        let first = scan.next_frame()?.filter(|(header, ..)| header.kind == Kind::Checkpoint);
        let checkpoint = first.and_then(|(.., payload)| Checkpoint::decode(payload));
        let checkpoint = checkpoint.ok_or_else(|| scan.damaged("the list of all groups"))?;
        self.ends.extend(checkpoint.segments);
        let replay = |standing| Replay { standing, ..Replay::default() };
        self.groups.extend(checkpoint.groups.into_iter().map(|(id, standing)| (id, replay(standing))));
        while let Some((header, place, payload)) = scan.next_frame()? {
            match header.kind {
                Kind::Record => {
                    let group = self.groups.entry(header.group).or_default();
                    group.standing.dirty_since.get_or_insert(place.start());
                    group.newest_records.push(keep(&mut self.record_buffer, payload));
                }
                Kind::Snapshot => {
                    self.groups
                        .insert(header.group, replay(Standing { snapshot: Some(place), dirty_since: None }));
                }
                Kind::Destroy => drop(self.groups.remove(&header.group)),
                Kind::Checkpoint | Kind::Blob | Kind::Mark => {}
            }
        }
        let end = scan.offset;
        if end < synced || scan.next_mark(end)?.is_some() {
            return Err(scan.damaged(HOLDS_RECORDS));
        }
        self.ends.insert(segment, end);
        Ok(())
    }

    fn replay_earlier(&mut self, newest: SegmentId) -> Result<(), Error> {
        let start = self.groups.values().filter_map(|group| group.standing.dirty_since).min();
        let Some(start) = start else { return Ok(()) };
        for (&segment, &end) in self.ends.range(start.segment()..newest) {
            self.require(segment, HOLDS_RECORDS)?;
            let mut scan = Scan::new(self.disk, self.salt, segment, end);
            while let Some((header, place, payload)) = scan.next_frame()? {
                if header.kind == Kind::Record
                    && let Some(group) = self.groups.get_mut(&header.group)
                    && group.standing.dirty_since.is_some_and(|since| since <= place.start())
                {
                    group.earlier_records.push(keep(&mut self.record_buffer, payload));
                }
            }
            if scan.offset != end {
                return Err(scan.damaged(HOLDS_RECORDS));
            }
        }
        Ok(())
    }

    fn load_groups(&mut self) -> Result<(Ledger, Vec<FoundGroup>), Error> {
        let mut ledger = Ledger::default();
        for (segment, end) in
            self.ends.iter().filter(|(id, _)| self.files.contains_key(&FileName::Segment(**id)))
        {
            ledger.add_segment(*segment, *end);
        }
        let mut found = Vec::new();
        for (id, replay) in std::mem::take(&mut self.groups) {
            let Replay { mut standing, earlier_records: mut records, newest_records } = replay;
            records.extend(newest_records);
            if records.is_empty() {
                // Nothing names the blobs that it put after its snapshot.
                standing.dirty_since = None;
                if standing.snapshot.is_none() {
                    continue;
                }
            }
            let (usage, state) = load_snapshot(self.disk, self.salt, id, standing.snapshot)?;
            let account = Account { standing, usage: usage.pack(), ..Account::default() };
            let holds = format!("blobs of group {}", id.0);
            account.pins().try_for_each(|(segment, _)| self.require(segment, &holds))?;
            found.push(FoundGroup { id, standing, usage, gauges: account.gauges.clone(), state, records });
            ledger.add_group(id, account);
        }
        Ok((ledger, found))
    }

    /// Cuts what follows the last valid frame, and syncs the rest: after a kill it may be only cached.
    fn seal(&mut self, segment: SegmentId) -> Result<(), Error> {
        let (file, end) = (FileName::Segment(segment), u64::from(self.ends[&segment]));
        self.disk.truncate(file, end).map_err(Error::io(self.disk, "shorten", file))?;
        self.files.insert(file, end);
        self.disk.sync(file).map_err(Error::io(self.disk, "sync", file))
    }

    fn file_len(&self, segment: SegmentId, holds: &str) -> Result<u64, Error> {
        let file = FileName::Segment(segment);
        self.files.get(&file).copied().ok_or_else(|| Error::missing(self.disk, file, holds))
    }

    /// Checks that a segment's file is there, and as long as it was.
    fn require(&self, segment: SegmentId, holds: &str) -> Result<(), Error> {
        let len = self.file_len(segment, holds)?;
        if self.ends.get(&segment).is_none_or(|end| len < u64::from(*end)) {
            return Err(Error::damaged(self.disk, FileName::Segment(segment), len, holds));
        }
        Ok(())
    }
}

pub(crate) fn load_snapshot(
    disk: &dyn Disk,
    salt: Salt,
    group: GroupId,
    place: Option<Place>,
) -> Result<(Usage, Option<Bytes>), Error> {
    let Some(place) = place else { return Ok((Usage::default(), None)) };
    let payload = frame::read(disk, salt, place, Kind::Snapshot, group)?;
    let (usage, state) = Usage::split_from(&payload).ok_or_else(|| {
        let holds = format!("a snapshot of group {}", group.0);
        Error::damaged(disk, FileName::Segment(place.segment), place.offset.into(), holds)
    })?;
    Ok((usage, Some(payload.slice_ref(state))))
}

/// Copies a record out of the scan, without an allocation for each.
pub(crate) fn keep(buffer: &mut BytesMut, record: &[u8]) -> Bytes {
    if buffer.capacity() < record.len() {
        *buffer = BytesMut::with_capacity(record.len().max(RECORD_BUFFER_BYTES));
    }
    buffer.extend_from_slice(record);
    buffer.split().freeze()
}
