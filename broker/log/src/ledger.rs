//! Which segments each group needs in order to recover.
//!
//! The ledger follows what is queued, not what is durable. A segment that it calls free may therefore be
//! reused only once all that was queued by then is synced.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::checkpoint::{Checkpoint, Standing};
use crate::chores::{GroupWatch, SegmentWatch};
use crate::usage::PackedUsage;
use crate::{GroupId, Place, Position, SegmentId};

#[derive(Default)]
pub(crate) struct Ledger {
    pub groups: BTreeMap<GroupId, Account>,
    /// The last is the one being written.
    pub segments: BTreeMap<SegmentId, Segment>,
    /// All bytes of released blobs that snapshots have since stopped counting.
    pub settled_bytes: u64,
    /// During a repair, which reads what no snapshot counts, nothing is freed.
    pub is_frozen: bool,
    may_have_free: bool,
}

#[derive(Default)]
pub(crate) struct Account {
    pub standing: Standing,
    /// As of its snapshot.
    pub usage: PackedUsage,
    pub gauges: Arc<Gauges>,
    pub watch: GroupWatch,
}

/// What a group tells the log without taking its lock. Only the group writes these.
#[derive(Default)]
pub(crate) struct Gauges {
    pub live_bytes: AtomicU64,
    /// Bytes that its snapshot counts and that it has since released.
    pub released_bytes: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Segment {
    /// Where its frames end, once it is sealed.
    pub end: u32,
    /// The latest snapshots that lie here, and the blobs here that latest snapshots count.
    pub pinned_bytes: u64,
    /// The groups whose replay starts here.
    dirty_groups: u32,
    pub is_damaged: bool,
    pub watch: SegmentWatch,
}

impl Account {
    /// The bytes that its snapshot pins, by segment.
    pub fn pins(&self) -> impl Iterator<Item = (SegmentId, u32)> + use<> {
        let own = self.standing.snapshot.map(|place| (place.segment, place.framed_len()));
        self.usage.entries().into_iter().chain(own)
    }

    /// Whether a recovery of the group could read from any of these segments (sorted).
    pub fn needs_any(&self, segments: &[SegmentId]) -> bool {
        let replays =
            self.standing.dirty_since.is_some_and(|since| segments.last() >= Some(&since.segment()));
        replays || self.pins().any(|(id, _)| segments.binary_search(&id).is_ok())
    }
}

impl Ledger {
    pub fn add_segment(&mut self, id: SegmentId, end: u32) {
        self.segments.entry(id).or_default().end = end;
        self.may_have_free = true;
    }

    pub fn add_group(&mut self, group: GroupId, account: Account) {
        for (id, bytes) in account.pins() {
            self.segment(id).pinned_bytes += u64::from(bytes);
        }
        if let Some(since) = account.standing.dirty_since {
            self.segment(since.segment()).dirty_groups += 1;
        }
        let earlier = self.groups.insert(group, account);
        assert!(earlier.is_none(), "group {} was made anew without being destroyed", group.0);
    }

    pub fn remove_group(&mut self, group: GroupId) -> Account {
        let account = self.groups.remove(&group).expect("a group that has written has an account");
        for (id, bytes) in account.pins() {
            self.segment(id).pinned_bytes -= u64::from(bytes);
        }
        if let Some(since) = account.standing.dirty_since {
            self.segment(since.segment()).dirty_groups -= 1;
        }
        self.settled_bytes += account.gauges.released_bytes.swap(0, Relaxed);
        self.may_have_free = true;
        account
    }

    pub fn mark_dirty(&mut self, group: GroupId, since: Position) {
        let account = self.groups.get_mut(&group).expect("a group that has written has an account");
        account.standing.dirty_since = Some(since);
        self.segment(since.segment()).dirty_groups += 1;
    }

    pub fn replace_snapshot(&mut self, group: GroupId, place: Place, usage: PackedUsage) {
        let gauges = self.remove_group(group).gauges;
        let standing = Standing { snapshot: Some(place), dirty_since: None };
        self.add_group(group, Account { standing, usage, gauges, watch: GroupWatch::default() });
    }

    fn segment(&mut self, id: SegmentId) -> &mut Segment {
        self.segments.get_mut(&id).unwrap_or_else(|| panic!("a group holds a blob in freed segment {}", id.0))
    }

    pub fn current(&self) -> SegmentId {
        self.segments.keys().next_back().copied().unwrap_or_default()
    }

    /// The first segment that a replay needs. Snapshots tell all that is live in those before it.
    pub fn replay_start(&self) -> SegmentId {
        let dirty = self.segments.iter().find(|(_, segment)| segment.dirty_groups > 0);
        dirty.map_or(self.current(), |(id, _)| *id)
    }

    /// Forgets the segments that no group needs.
    pub fn take_free(&mut self) -> Vec<(SegmentId, Segment)> {
        if self.is_frozen || !mem::take(&mut self.may_have_free) {
            return Vec::new();
        }
        let covered = ..self.replay_start();
        self.segments.extract_if(covered, |_, segment| segment.pinned_bytes == 0).collect()
    }

    pub fn damaged(&self) -> impl Iterator<Item = SegmentId> {
        self.segments.iter().filter(|(_, segment)| segment.is_damaged).map(|(id, _)| *id)
    }

    pub fn live_bytes(&self) -> u64 {
        let snapshot = |account: &Account| account.standing.snapshot.map_or(0, Place::framed_len);
        let live = |account: &Account| account.gauges.live_bytes.load(Relaxed) + u64::from(snapshot(account));
        self.groups.values().map(live).sum()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            segments: self.segments.iter().map(|(id, segment)| (*id, segment.end)).collect(),
            groups: self.groups.iter().map(|(id, account)| (*id, account.standing)).collect(),
        }
    }
}
