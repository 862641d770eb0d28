//! Follows each group through a damaged log: its snapshot, its records, and where some may be missing.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{Bytes, BytesMut};

use super::survey::{Gap, Survey};
use crate::checkpoint::{Checkpoint, Standing};
use crate::frame::{Header, Kind};
use crate::recovery::{FoundGroup, keep, load_snapshot};
use crate::{Error, GroupId, Place, Position, SegmentId};

pub(super) struct Trails {
    /// Each with the number of its records that come before a gap.
    pub groups: Vec<(FoundGroup, Option<usize>)>,
    pub may_hide_groups: bool,
    /// The segments in which some group has its snapshot, or may have lost a record.
    pub missed: BTreeSet<SegmentId>,
}

#[derive(Default)]
struct Trail {
    snapshot: Option<Place>,
    /// Between its snapshot and here it wrote nothing.
    since: Position,
    records: Vec<(Position, Bytes)>,
}

#[derive(Default)]
struct Tracker {
    trails: BTreeMap<GroupId, Trail>,
    /// Where the checkpoint lies that it started from. That accounts for all earlier snapshots and destroys.
    base: Position,
    buffer: BytesMut,
}

pub(super) fn follow(survey: &mut Survey) -> Result<Trails, Error> {
    let mut tracker = start(survey)?;
    for id in Vec::from_iter(survey.in_use.keys().copied()) {
        survey.walk(id, |header, place, payload| tracker.see(header, place, payload))?;
    }
    let Tracker { mut trails, base, .. } = tracker;
    let recent_gaps = || survey.gaps.iter().filter(|gap| gap.span.end > base);
    for group in recent_gaps().filter_map(|gap| gap.of) {
        // All that it ever wrote may be in that gap.
        trails.entry(group).or_insert_with(|| Trail { since: base, ..Trail::default() });
    }
    let (mut groups, mut uprooted, mut missed) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (id, trail) in trails {
        let gaps =
            survey.gaps.iter().filter(|gap| gap.span.end > trail.since && gap.of.is_none_or(|of| of == id));
        let starts: Vec<_> = gaps.map(|gap| gap.span.start).collect();
        missed.extend(starts.iter().map(|start| start.segment()).chain(trail.snapshot.map(|it| it.segment)));
        let first_gap = starts.into_iter().min();
        let gap_after = first_gap.map(|gap| trail.records.partition_point(|(at, _)| *at < gap));
        let is_void = trail.snapshot.is_none() && trail.records.is_empty() && gap_after.is_none();
        match load(survey, id, trail) {
            Ok(_) if is_void => {}
            Ok(group) => groups.push((group, gap_after)),
            Err(error) if error.is_damage() => uprooted.push(id),
            Err(error) => return Err(error),
        }
    }
    for (id, trail) in earlier_trails(survey, &uprooted)? {
        groups.push((load(survey, id, trail)?, Some(0)));
    }
    groups.sort_by_key(|(group, _)| group.id);
    Ok(Trails { groups, missed, may_hide_groups: recent_gaps().any(|gap| gap.of.is_none()) })
}

/// Starts from the newest checkpoint that can be read.
fn start(survey: &mut Survey) -> Result<Tracker, Error> {
    let mut checkpoints = survey.segments().rev().map(|id| Ok(survey.checkpoint(id)?.map(|it| (id, it))));
    let found = checkpoints.find_map(Result::<_, Error>::transpose).transpose()?;
    drop(checkpoints);
    let (first, checkpoint) = found.unwrap_or((SegmentId(1), Checkpoint::default()));
    let (base, newest) = (Position::new(first, 0), survey.head.segment);
    survey.in_use.extend(checkpoint.segments.into_iter().map(|(id, end)| (id, Some(end))));
    let mut later: Vec<_> = survey.segments().filter(|id| (first..newest).contains(id)).collect();
    later.extend((newest > SegmentId(0)).then_some(newest));
    let mut expected = first;
    for id in later {
        // These were freed, and what they held is known only to a later checkpoint.
        if expected < id {
            survey.gaps.push(Gap { span: Position::new(expected, 0)..Position::new(id, 0), of: None });
        }
        survey.in_use.insert(id, None);
        expected = SegmentId(id.0 + 1);
    }
    let trail = |Standing { snapshot, dirty_since }| Trail {
        snapshot,
        since: dirty_since.unwrap_or(base),
        records: Vec::new(),
    };
    let trails = checkpoint.groups.into_iter().map(|(id, standing)| (id, trail(standing))).collect();
    Ok(Tracker { trails, base, buffer: BytesMut::new() })
}

/// For groups whose snapshot is lost: the latest that any file still has, and the records since.
fn earlier_trails(survey: &Survey, groups: &[GroupId]) -> Result<BTreeMap<GroupId, Trail>, Error> {
    let mut tracker = Tracker::default();
    for id in survey.segments().filter(|_| !groups.is_empty()) {
        let mut scan = survey.scan(id);
        loop {
            while let Some((header, place, payload)) = scan.next_frame()? {
                if groups.binary_search(&header.group).is_ok() {
                    tracker.see(header, place, payload);
                }
            }
            let is_done = survey.in_use.get(&id).copied().flatten().is_some_and(|end| scan.offset >= end);
            let Some(next) = (if is_done { None } else { scan.next_valid()? }) else { break };
            scan.offset = next;
        }
    }
    Ok(groups.iter().map(|id| (*id, tracker.trails.remove(id).unwrap_or_default())).collect())
}

fn load(survey: &Survey, id: GroupId, trail: Trail) -> Result<FoundGroup, Error> {
    let (usage, state) = load_snapshot(survey.disk, survey.head.salt, id, trail.snapshot)?;
    let standing =
        Standing { snapshot: trail.snapshot, dirty_since: trail.records.first().map(|(at, _)| *at) };
    let records = trail.records.into_iter().map(|(_, record)| record).collect();
    Ok(FoundGroup { id, standing, usage, gauges: Default::default(), state, records })
}

impl Tracker {
    fn see(&mut self, Header { kind, group, .. }: Header, place: Place, payload: &[u8]) {
        let (at, base) = (place.start(), self.base);
        match kind {
            Kind::Record if at >= base || self.trails.get(&group).is_some_and(|trail| at >= trail.since) => {
                let trail =
                    self.trails.entry(group).or_insert_with(|| Trail { since: base, ..Trail::default() });
                trail.records.push((at, keep(&mut self.buffer, payload)));
            }
            Kind::Snapshot if at >= base => {
                self.trails
                    .insert(group, Trail { snapshot: Some(place), since: place.end(), records: Vec::new() });
            }
            Kind::Destroy if at >= base => drop(self.trails.remove(&group)),
            _ => {}
        }
    }
}
