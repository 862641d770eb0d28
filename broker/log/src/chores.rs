//! Whom to ask for a snapshot or an evacuation, so that restarts stay short and space comes back.
//!
//! There is no clock here. Time is the number of ticks, which come about once a second.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

use crate::ledger::{Account, Ledger, Segment};
use crate::{GroupId, SegmentId};

/// Snapshots wait until they cover this many times their own size.
const SNAPSHOT_PAYOFF: u64 = 8;
const MIN_LAG_SEGMENTS: u64 = 2;
/// What a snapshot costs besides its payload, and the guess for a group's first.
const SNAPSHOT_OVERHEAD_BYTES: u64 = 64;
/// A chore that was not done in this time is handed out again.
const REPEAT_TICKS: u64 = 30;
const REPEAT_TICKS_FOR_DAMAGE: u64 = 3;
const QUIET_TICKS_TO_DROP_SPARES: u64 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Chore {
    /// Write a snapshot.
    Snapshot,
    /// Put each blob that lies in these segments (sorted) again, release its old place, then write a snapshot.
    Evacuate(Vec<SegmentId>),
}

/// Starts afresh with each of the group's snapshots.
#[derive(Default)]
pub(crate) struct GroupWatch {
    asked_at_tick: Option<u64>,
    /// The segment being written when the group was first seen to have released something.
    released_during: Option<SegmentId>,
}

#[derive(Default)]
pub(crate) struct SegmentWatch {
    asked_at_tick: Option<u64>,
    pinned_bytes: u64,
    /// The tick, and the segment being written, when `pinned_bytes` last changed.
    still_since: (u64, SegmentId),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Load {
    /// Nothing was written or released since the last tick.
    Silent,
    /// Only a trickle was.
    Quiet,
    Busy,
}

pub(crate) struct Planner {
    segment_bytes: u64,
    ticks: u64,
    quiet_ticks: u64,
    traffic_bytes_at_tick: u64,
}

impl Planner {
    pub fn new(segment_bytes: u32) -> Self {
        Self { segment_bytes: segment_bytes.into(), ticks: 0, quiet_ticks: 0, traffic_bytes_at_tick: 0 }
    }

    /// Whether files are worth keeping for reuse.
    pub fn expects_load(&self) -> bool {
        self.quiet_ticks < QUIET_TICKS_TO_DROP_SPARES
    }

    /// `queued_bytes` counts all blobs and records so far.
    pub fn plan(
        &mut self,
        ledger: &mut Ledger,
        queued_bytes: u64,
        tick: bool,
        disk_full: bool,
    ) -> Vec<(GroupId, Chore)> {
        let released: u64 = ledger.groups.values().map(released_bytes).sum();
        let load = if tick { self.tick(queued_bytes + ledger.settled_bytes + released) } else { Load::Busy };
        // Evacuation needs room before it makes any.
        let budget_bytes = if disk_full { self.segment_bytes / 16 } else { self.segment_bytes };
        let sparse = self.sparse_segments(ledger, load, budget_bytes);
        let mut chores = self.evacuations(ledger, sparse);
        chores.extend(self.rescues(ledger));
        for group in self.snapshots(ledger, load, released, disk_full) {
            chores.entry(group).or_insert(Chore::Snapshot);
        }
        for group in chores.keys() {
            ledger.groups.entry(*group).and_modify(|account| account.watch.asked_at_tick = Some(self.ticks));
        }
        chores.into_iter().collect()
    }

    fn tick(&mut self, traffic_bytes: u64) -> Load {
        let load = match traffic_bytes.saturating_sub(self.traffic_bytes_at_tick) {
            0 => Load::Silent,
            bytes if bytes < self.segment_bytes / 32 => Load::Quiet,
            _ => Load::Busy,
        };
        self.ticks += 1;
        self.quiet_ticks = if load == Load::Busy { 0 } else { self.quiet_ticks + 1 };
        self.traffic_bytes_at_tick = traffic_bytes;
        load
    }

    fn is_pending(&self, asked_at_tick: Option<u64>) -> bool {
        asked_at_tick.is_some_and(|tick| self.ticks < tick + REPEAT_TICKS)
    }

    fn snapshots(&self, ledger: &mut Ledger, load: Load, released: u64, disk_full: bool) -> Vec<GroupId> {
        let current = ledger.current();
        let mut worthwhile_bytes = 0;
        let mut behind = Vec::new();
        for (group, account) in &mut ledger.groups {
            if released_bytes(account) > 0 {
                account.watch.released_during.get_or_insert(current);
            }
            let dirty = account.standing.dirty_since.map(|since| since.segment());
            let Some(since) = dirty.into_iter().chain(account.watch.released_during).min() else { continue };
            worthwhile_bytes += SNAPSHOT_PAYOFF * snapshot_bytes(account);
            let frees_space = since < current || account.watch.released_during.is_some();
            if frees_space && !self.is_pending(account.watch.asked_at_tick) {
                behind.push((*group, u64::from(current.0 - since.0)));
            }
        }
        let replayed = ledger.segments.range(ledger.replay_start()..current);
        let held_back = released + replayed.map(|(_, segment)| u64::from(segment.end)).sum::<u64>();
        let lag_segments = MIN_LAG_SEGMENTS.max(worthwhile_bytes / self.segment_bytes);
        let everyone = load == Load::Silent
            || (load == Load::Quiet && held_back >= worthwhile_bytes.max(self.segment_bytes / 2))
            || (disk_full && held_back >= worthwhile_bytes)
            || released >= lag_segments * self.segment_bytes;
        behind
            .into_iter()
            .filter(|(_, lag)| everyone || *lag >= lag_segments)
            .map(|(group, _)| group)
            .collect()
    }

    /// A damaged segment is left at once and at any price. What is whole in memory is thereby healed.
    fn rescues(&self, ledger: &mut Ledger) -> Vec<(GroupId, Chore)> {
        let is_due = |tick: Option<u64>| tick.is_none_or(|tick| self.ticks >= tick + REPEAT_TICKS_FOR_DAMAGE);
        let mut due = Vec::new();
        for (id, segment) in &mut ledger.segments {
            if segment.is_damaged && is_due(segment.watch.asked_at_tick) {
                segment.watch.asked_at_tick = Some(self.ticks);
                due.push(*id);
            }
        }
        let touched = ledger.groups.iter().filter(|(_, account)| !due.is_empty() && account.needs_any(&due));
        touched.map(|(group, _)| (*group, Chore::Evacuate(due.clone()))).collect()
    }

    fn evacuations(&self, ledger: &mut Ledger, sparse: BTreeSet<SegmentId>) -> BTreeMap<GroupId, Chore> {
        // A stub that a restart left has little to give back, but many of them are worth a merge.
        let size = |segment: &Segment| u64::from(segment.end).max(self.segment_bytes / 16);
        let gain: u64 = sparse.iter().map(|id| size(&ledger.segments[id])).sum();
        if gain < self.segment_bytes / 2 {
            return BTreeMap::new();
        }
        let mut chores = BTreeMap::new();
        let mut snapshots_bytes = 0;
        for (group, account) in &ledger.groups {
            let mut blobs_in: Vec<_> = account.usage.entries().into_iter().map(|(id, _)| id).collect();
            blobs_in.retain(|id| sparse.contains(id));
            if !blobs_in.is_empty() {
                chores.insert(*group, Chore::Evacuate(blobs_in));
            } else if account.standing.snapshot.is_some_and(|place| sparse.contains(&place.segment)) {
                chores.insert(*group, Chore::Snapshot);
            } else {
                continue;
            }
            snapshots_bytes += snapshot_bytes(account);
        }
        // Otherwise the snapshots that it replaces could leave new sparse segments without end.
        if gain < 2 * snapshots_bytes {
            return BTreeMap::new();
        }
        for id in sparse {
            ledger.segments.entry(id).and_modify(|segment| segment.watch.asked_at_tick = Some(self.ticks));
        }
        chores
    }

    /// The cheapest segments to empty, with at most `budget_bytes` of live bytes on the move at a time.
    fn sparse_segments(&self, ledger: &mut Ledger, load: Load, budget_bytes: u64) -> BTreeSet<SegmentId> {
        let (current, covered) = (ledger.current(), ..ledger.replay_start());
        let mut moving_bytes = 0;
        let mut candidates = Vec::new();
        for (id, segment) in
            ledger.segments.range_mut(covered).filter(|(_, it)| it.pinned_bytes > 0 && !it.is_damaged)
        {
            if segment.watch.pinned_bytes != segment.pinned_bytes {
                segment.watch.pinned_bytes = segment.pinned_bytes;
                segment.watch.still_since = (self.ticks, current);
            }
            if self.is_pending(segment.watch.asked_at_tick) {
                moving_bytes += segment.pinned_bytes;
            } else if self.is_ripe(segment, current, load) {
                // One that was asked for in vain must not keep the others waiting.
                candidates.push((segment.watch.asked_at_tick, segment.pinned_bytes, *id));
            }
        }
        candidates.sort_unstable();
        let mut sparse = BTreeSet::new();
        for (_, pinned_bytes, id) in candidates {
            if moving_bytes + pinned_bytes <= budget_bytes {
                moving_bytes += pinned_bytes;
                sparse.insert(id);
            }
        }
        sparse
    }

    /// A segment whose live bytes still fall is being drained. The more it holds, the longer a consumer
    /// gets to reach it.
    fn is_ripe(&self, segment: &Segment, current: SegmentId, load: Load) -> bool {
        let (tick, during) = segment.watch.still_since;
        let (still_ticks, still_rolls) = (self.ticks - tick, current.0 - during.0);
        let size = u64::from(segment.end).clamp(self.segment_bytes, 4 * self.segment_bytes);
        let nearly_empty = segment.pinned_bytes <= size / 16;
        let sparse = segment.pinned_bytes <= size / 4;
        (nearly_empty && (still_ticks >= 5 || still_rolls >= 8))
            || (sparse && (still_ticks >= 60 || (load <= Load::Quiet && still_ticks >= 2)))
    }
}

fn released_bytes(account: &Account) -> u64 {
    account.gauges.released_bytes.load(Relaxed)
}

fn snapshot_bytes(account: &Account) -> u64 {
    SNAPSHOT_OVERHEAD_BYTES + account.standing.snapshot.map_or(0, |place| u64::from(place.len))
}
