//! One group's share of the log.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use crate::checkpoint::Standing;
use crate::frame::{self, HEADER_BYTES, Kind, MAX_BYTES};
use crate::ledger::{Account, Gauges};
use crate::tail::{Frame, Tail};
use crate::usage::Usage;
use crate::{Error, FileName, GroupId, Log, Place, Position};

/// Writes never wait for the disk and never fail. Each blob, record or snapshot is at most 1 GiB.
///
/// Dropping it keeps the group's data. A group that has written must answer its chores or be destroyed:
/// until then, no segment from its first write after its snapshot onwards is freed.
pub struct GroupLog {
    log: Log,
    id: GroupId,
    usage: Usage,
    gauges: Arc<Gauges>,
    /// The latest snapshot counts the blobs that were put before here.
    snapshot_start: Position,
    /// Whether the ledger knows the group, which it does from the first write on.
    has_account: bool,
    /// Whether it has put or appended since its snapshot.
    dirty: bool,
}

impl GroupLog {
    pub(crate) fn new(log: Log, id: GroupId) -> Self {
        Self {
            has_account: false,
            ..Self::resume(log, id, Standing::default(), Usage::default(), Arc::default())
        }
    }

    pub(crate) fn resume(
        log: Log,
        id: GroupId,
        standing: Standing,
        usage: Usage,
        gauges: Arc<Gauges>,
    ) -> Self {
        gauges.live_bytes.store(usage.total_bytes(), Relaxed);
        let snapshot_start = standing.snapshot.map(Place::start).unwrap_or_default();
        Self {
            log,
            id,
            usage,
            gauges,
            snapshot_start,
            has_account: true,
            dirty: standing.dirty_since.is_some(),
        }
    }

    pub fn id(&self) -> GroupId {
        self.id
    }

    /// Stores a blob and retains it. It is durable once any later record or snapshot is. Groups that put
    /// the same large `Bytes` at about the same time get the same place, and each must release it.
    pub fn put(&mut self, blob: Bytes) -> Place {
        let may_share = self.usage.bytes_in_newest() < MAX_BYTES / 2;
        let place = self.write(Frame::new(Kind::Blob, GroupId(0), &blob, may_share));
        self.retain(place);
        place
    }

    /// Counts a blob that a replayed record names. Those put before the snapshot are counted already.
    pub fn retain(&mut self, place: Place) {
        self.usage.add(place);
        self.set_live_bytes(self.live_bytes() + u64::from(place.framed_len()));
    }

    /// Gives up a blob. Its space comes back after the group's next snapshot.
    ///
    /// # Panics
    /// If the group does not hold that many bytes in the blob's segment.
    pub fn release(&mut self, place: Place) {
        self.usage.subtract(place);
        self.set_live_bytes(self.live_bytes() - u64::from(place.framed_len()));
        if place.start() < self.snapshot_start {
            self.note_released(place.framed_len().into());
        }
    }

    pub fn release_all(&mut self) {
        self.usage = Usage::default();
        self.note_released(self.live_bytes());
        self.set_live_bytes(0);
    }

    /// Holds again just the blobs that its snapshot counts, so that a replay can start over.
    pub fn rewind(&mut self) {
        let state = self.log.0.state.lock();
        let account = state.tail.ledger.groups.get(&self.id);
        self.usage = account.map(|account| account.usage.unpack()).unwrap_or_default();
        self.set_live_bytes(self.usage.total_bytes());
    }

    /// Reads a retained blob. This may wait for the disk.
    pub fn read(&self, place: Place) -> Result<Bytes, Error> {
        let shared = &self.log.0;
        if place.end() > self.log.synced()
            && let Some(blob) = shared.state.lock().tail.find(place)
        {
            return Ok(blob);
        }
        self.note_damage(place, frame::read(&*shared.disk, shared.salt, place, Kind::Blob, self.id))
    }

    /// Reads a part of a retained blob. The checksum covers only the whole, so the caller must have its own.
    pub fn read_part(&self, place: Place, part: Range<u32>) -> Result<Bytes, Error> {
        assert!(part.start <= part.end && part.end <= place.len);
        if place.end() > self.log.synced() {
            return Ok(Bytes::copy_from_slice(&self.read(place)?[part.start as usize..part.end as usize]));
        }
        let (disk, file) = (&*self.log.0.disk, FileName::Segment(place.segment));
        let (mut bytes, offset) = (vec![0; part.len()], place.offset + HEADER_BYTES as u32 + part.start);
        let failed = |cause| {
            Error::of_read(disk, file, offset.into(), &format!("a blob of group {}", self.id.0), cause)
        };
        self.note_damage(place, disk.read(file, offset.into(), &mut bytes).map_err(failed))?;
        Ok(bytes.into())
    }

    /// Adds a record, which recovery returns unless a snapshot follows it.
    pub fn append(&mut self, record: &[u8]) -> Position {
        self.write(Frame::copied(Kind::Record, self.id, record)).end()
    }

    /// Replaces all of the group's records. `state` must name exactly the blobs that are retained now.
    pub fn snapshot(&mut self, state: Bytes) -> Position {
        let usage = self.usage.pack();
        let payload = Bytes::from([usage.as_bytes(), &state].concat());
        let frame = Frame::new(Kind::Snapshot, self.id, &payload, false);
        let place = self.log.update(|state| {
            let place = self.push(&mut state.tail, frame);
            state.tail.ledger.replace_snapshot(self.id, place, usage);
            place
        });
        (self.has_account, self.dirty, self.snapshot_start) = (true, false, place.start());
        place.end()
    }

    /// Forgets the group and frees all that it held. A group that never wrote returns a synced position.
    pub fn destroy(self) -> Position {
        if !self.has_account {
            return Position::default();
        }
        self.log.update(|state| {
            let place = state.tail.push(Frame::copied(Kind::Destroy, self.id, &[]));
            state.tail.ledger.remove_group(self.id);
            place.end()
        })
    }

    fn note_damage<T>(&self, place: Place, read: Result<T, Error>) -> Result<T, Error> {
        if read.as_ref().is_err_and(Error::is_damage) {
            self.log.condemn(place.segment);
        }
        read
    }

    fn write(&mut self, frame: Frame<'_>) -> Place {
        let place = self.log.update(|state| {
            let before = state.tail.end();
            let place = self.push(&mut state.tail, frame);
            if !self.dirty {
                // A shared blob may lie before records that this group's snapshot has replaced.
                state.tail.ledger.mark_dirty(self.id, place.start().max(before));
            }
            place
        });
        (self.has_account, self.dirty) = (true, true);
        place
    }

    /// The ledger changes only after a push, because the checkpoint of a roll comes before the frame.
    fn push(&self, tail: &mut Tail, frame: Frame<'_>) -> Place {
        let place = tail.push(frame);
        if !self.has_account {
            tail.ledger.add_group(self.id, Account { gauges: self.gauges.clone(), ..Account::default() });
        }
        place
    }

    fn live_bytes(&self) -> u64 {
        self.gauges.live_bytes.load(Relaxed)
    }

    fn set_live_bytes(&self, bytes: u64) {
        self.gauges.live_bytes.store(bytes, Relaxed);
    }

    fn note_released(&self, bytes: u64) {
        let released = &self.gauges.released_bytes;
        released.store(released.load(Relaxed) + bytes, Relaxed);
    }
}
