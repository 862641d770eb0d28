//! The handle that a node shares, and the state behind the log's one lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};

use crate::chores::Planner;
use crate::files::Files;
use crate::frame::{MAX_BYTES, Salt};
use crate::recovery::Found;
use crate::tail::Tail;
use crate::{Chore, Disk, Error, FileName, GroupId, GroupLog, Position, SegmentId, Writer, recovery};

/// With this much pending, the writer starts a round that no one asked for.
const EAGER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    /// A segment ends with the frame that takes it past this size.
    pub segment_bytes: u32,
    /// Space set aside, and given up when the disk is full so that consumers can still drain it.
    pub reserve_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { segment_bytes: 32 << 20, reserve_bytes: 16 << 20 }
    }
}

/// A group as it was found on disk.
pub struct Recovered {
    /// Holds the blobs that it held at its snapshot.
    pub group: GroupLog,
    pub snapshot: Option<Bytes>,
    /// Those after the snapshot, in order. They share buffers, so copy what is kept for long.
    pub records: Vec<Bytes>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    /// The size of the segment files, those kept for reuse included, without the reserve.
    pub disk_bytes: u64,
    /// Retained blobs and latest snapshots. A shared blob counts once for each holder.
    pub live_bytes: u64,
    /// All frames written since the log was opened.
    pub written_bytes: u64,
    /// The number of segment files.
    pub segments: usize,
    /// The rounds that synced anything.
    pub syncs: u64,
    /// What the scrub has verified since the log was opened.
    pub scrubbed_bytes: u64,
    pub scrub_passes: u64,
    /// The files in which damage was found since the log was opened.
    pub damaged_files: u64,
    /// The damaged segments that some group has not left yet.
    pub damaged_segments: usize,
}

#[derive(Clone)]
pub struct Log(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub disk: Arc<dyn Disk>,
    pub salt: Salt,
    pub reserve_bytes: u64,
    pub state: Mutex<State>,
    pub wake_writer: Condvar,
    pub synced: AtomicU64,
    pub requested: AtomicU64,
    pub unsynced_bytes: AtomicUsize,
    pub spare_bytes: AtomicU64,
    /// Whether the reserve was given up and is not back yet.
    pub disk_full: AtomicBool,
}

pub(crate) struct State {
    pub tail: Tail,
    pub planner: Planner,
    /// The writer's figures. `live_bytes` is worked out on demand.
    pub stats: Stats,
    /// Whether the writer sleeps with no timer running.
    pub writer_parked: bool,
    /// Whether the writer has files to remove, or its reserve to claim.
    pub wants_tidy: bool,
    /// Whether the writer should look at `head` and `reserve` when it tidies.
    pub doubts_small_files: bool,
    pub closed: bool,
}

impl State {
    pub fn is_urgent(&self) -> bool {
        self.closed || self.wants_tidy || self.tail.pending_bytes() >= EAGER_BYTES
    }
}

impl Log {
    /// Recovers the groups on `disk`, sorted by id, and starts a new segment. All that is returned is durable.
    pub fn open(disk: Arc<dyn Disk>, options: Options) -> Result<(Log, Writer, Vec<Recovered>), Error> {
        if !(256..=MAX_BYTES).contains(&options.segment_bytes) {
            return Err(Error::SegmentSize(options.segment_bytes));
        }
        let found = recovery::recover(&*disk)?;
        Self::start(disk, &options, found)
    }

    pub(crate) fn start(
        disk: Arc<dyn Disk>,
        options: &Options,
        found: Found,
    ) -> Result<(Log, Writer, Vec<Recovered>), Error> {
        let mut files = Files::new(disk.clone(), found.salt, options, &found.files, &found.ledger);
        files.claim_reserve()?;
        let state = State {
            tail: Tail::new(found.ledger, found.salt, options.segment_bytes, found.next_segment),
            planner: Planner::new(options.segment_bytes),
            stats: Stats::default(),
            writer_parked: false,
            wants_tidy: false,
            doubts_small_files: false,
            closed: false,
        };
        let log = Log(Arc::new(Shared {
            disk,
            salt: found.salt,
            reserve_bytes: options.reserve_bytes,
            state: Mutex::new(state),
            wake_writer: Condvar::new(),
            synced: AtomicU64::new(0),
            requested: AtomicU64::new(0),
            unsynced_bytes: AtomicUsize::new(0),
            spare_bytes: AtomicU64::new(0),
            disk_full: AtomicBool::new(false),
        }));
        let mut writer = Writer::new(log.clone(), files);
        writer.flush()?;
        let recovered = found.groups.into_iter().map(|group| Recovered {
            group: GroupLog::resume(log.clone(), group.id, group.standing, group.usage, group.gauges),
            snapshot: group.state,
            records: group.records,
        });
        let recovered = recovered.collect();
        Ok((log, writer, recovered))
    }

    /// A new group. No other may have this id, unless it was destroyed.
    pub fn group(&self, id: GroupId) -> GroupLog {
        GroupLog::new(self.clone(), id)
    }

    /// Everything up to here survives a power cut.
    pub fn synced(&self) -> Position {
        Position::from_bits(self.0.synced.load(Acquire))
    }

    /// Has the writer sync up to `position` without delay.
    pub fn request_sync(&self, position: Position) {
        if position > self.synced() && self.0.requested.fetch_max(position.bits(), Relaxed) < position.bits()
        {
            // The writer holds the lock from its look at `requested` until it sleeps.
            drop(self.0.state.lock());
            self.0.wake_writer.notify_one();
        }
    }

    /// The bytes that wait in memory. Writes never block, so callers must hold publishers back on this.
    pub fn unwritten_bytes(&self) -> usize {
        self.0.unsynced_bytes.load(Relaxed)
    }

    /// What groups should do so that space comes back, sorted by group. Call it with `tick` about once a
    /// second, which is how the log tells idleness, and without after a flush that rolled a segment.
    pub fn chores(&self, tick: bool) -> Vec<(GroupId, Chore)> {
        let disk_full = self.0.disk_full.load(Relaxed);
        self.update(|State { tail, planner, wants_tidy, .. }| {
            tail.roll_if_full();
            let chores = planner.plan(&mut tail.ledger, tail.queued_bytes, tick, disk_full);
            *wants_tidy |= disk_full || (!planner.expects_load() && self.0.spare_bytes.load(Relaxed) > 0);
            chores
        })
    }

    pub fn stats(&self) -> Stats {
        let state = self.0.state.lock();
        let ledger = &state.tail.ledger;
        Stats { live_bytes: ledger.live_bytes(), damaged_segments: ledger.damaged().count(), ..state.stats }
    }

    /// Has every group leave a segment in which damage was found, unless it is no longer in use.
    pub(crate) fn condemn(&self, segment: SegmentId) {
        let is_news = self.update(|state| {
            let is_news = state.tail.condemn(segment);
            state.stats.damaged_files += u64::from(is_news);
            is_news
        });
        if is_news {
            let file = self.0.disk.path(Some(FileName::Segment(segment)));
            tracing::warn!(file, "found damage: moving all that the file holds");
        }
    }

    /// The room left for new writes: the disk's free space and the files kept for reuse.
    pub fn free_bytes(&self) -> std::io::Result<u64> {
        Ok(self.0.disk.free_bytes()?.saturating_add(self.0.spare_bytes.load(Relaxed)))
    }

    /// Ends [`Writer::run`] after it has synced all that was written before this call.
    pub fn close(&self) {
        self.update(|state| state.closed = true);
    }

    /// Changes the state, and wakes the writer if it would otherwise be late.
    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.state.lock();
        let result = change(&mut state);
        self.0.unsynced_bytes.store(state.tail.unsynced_bytes(), Relaxed);
        let wake = state.is_urgent() || (state.writer_parked && state.tail.has_work());
        drop(state);
        if wake {
            self.0.wake_writer.notify_one();
        }
        result
    }
}
