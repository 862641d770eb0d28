//! Opens a damaged folder, so that a caller who knows what the groups hold can keep what is left.
//!
//! The `survey` reads every segment in use and notes each gap, where `mend` may find one flipped bit.
//! `trails` works out what remains of each group. The caller then writes all groups anew, through a
//! `draft` of the folder: until [`Salvage::commit`] moves `head` on, the damage is all still there.

mod draft;
mod mend;
mod survey;
mod trails;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::ledger::{Account, Ledger};
use crate::recovery::Found;
use crate::{Disk, Error, FileName, Log, Options, Recovered, SegmentId, Writer};
use draft::Draft;
use survey::Survey;

#[derive(Clone, Copy, Debug)]
pub struct Manner {
    /// Without it nothing on the disk changes, and [`Salvage::commit`] does nothing.
    pub writes: bool,
    /// Whether to undo a single flipped bit. Other damage to a frame of n bits passes for one n times in 2^32.
    pub mends: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub file: FileName,
    pub harm: Harm,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Harm {
    Missing,
    Short { len: u32, written: u32 },
    Garbled(Range<u32>),
    FlippedBit { offset: u32 },
}

/// What is left of a group.
pub struct Remains {
    /// If its snapshot is lost, this has an earlier one or none, and the records since.
    pub found: Recovered,
    /// Anything that the group wrote may be missing after this many of the records.
    pub gap_after: Option<usize>,
}

pub struct Salvage {
    pub log: Log,
    pub flaws: Vec<Flaw>,
    /// Sorted. No group may hold a blob in them in the end.
    pub condemned: Vec<SegmentId>,
    /// Whether a gap could hide groups of which nothing else is left.
    pub may_hide_groups: bool,
    writer: Writer,
    draft: Arc<Draft>,
    /// The newest segment of the damaged log.
    newest: SegmentId,
}

impl Salvage {
    /// Reads all that is in use. Each group must get a snapshot, or be destroyed, before the commit.
    pub fn open(
        disk: Arc<dyn Disk>,
        options: &Options,
        manner: Manner,
    ) -> Result<(Self, Vec<Remains>), Error> {
        let draft = Arc::new(Draft::new(disk, manner.writes));
        let mut survey = Survey::new(&draft, manner.mends)?;
        let trails = trails::follow(&mut survey)?;
        let (newest, may_hide_groups) = (survey.head.segment, trails.may_hide_groups);
        let mut ledger = Ledger::default();
        ledger.is_frozen = true;
        let (mut groups, mut gaps, mut accounts) = (Vec::new(), Vec::new(), Vec::new());
        for (group, gap_after) in trails.groups {
            let (standing, usage, gauges) = (group.standing, group.usage.pack(), group.gauges.clone());
            accounts.push((group.id, Account { standing, usage, gauges, ..Account::default() }));
            groups.push(group);
            gaps.push(gap_after);
        }
        let mut needed: BTreeSet<_> =
            accounts.iter().flat_map(|(_, it)| it.pins()).map(|(id, _)| id).collect();
        let replayed = accounts.iter().filter_map(|(_, it)| it.standing.dirty_since).map(|it| it.segment());
        needed.extend(replayed);
        survey.note_missing(|id| needed.contains(&id) || trails.missed.contains(&id));
        // A file that is out of use was not verified, but an earlier snapshot may name blobs in it.
        let known: BTreeSet<_> =
            survey.segments().chain(survey.in_use.keys().copied()).chain(needed).collect();
        for id in known {
            let sound = survey.in_use.get(&id).filter(|_| survey.is_sound(id));
            ledger.add_segment(id, sound.copied().flatten().unwrap_or(0));
            ledger.segments.entry(id).and_modify(|segment| segment.is_damaged = sound.is_none());
        }
        accounts.into_iter().for_each(|(id, account)| ledger.add_group(id, account));
        let condemned = ledger.damaged().collect();
        let Survey { head, files, mut flaws, .. } = survey;
        flaws.sort_by_key(|flaw| flaw.file);
        let highest = files.keys().filter_map(FileName::segment).fold(newest, SegmentId::max);
        let found = Found { salt: head.salt, ledger, groups, files, next_segment: SegmentId(highest.0 + 1) };
        let (log, writer, found) = Log::start(draft.clone(), options, found)?;
        let remains = found.into_iter().zip(gaps).map(|(found, gap_after)| Remains { found, gap_after });
        Ok((Self { log, flaws, condemned, may_hide_groups, writer, draft, newest }, remains.collect()))
    }

    /// Frees the memory of what was put, if that is much and it can be read back.
    pub fn relieve(&mut self) -> Result<(), Error> {
        if self.draft.writes { self.finish_group() } else { Ok(()) }
    }

    /// The same, when nothing that was put so far will be read again.
    pub fn finish_group(&mut self) -> Result<(), Error> {
        if self.log.unwritten_bytes() > 4 << 20 { self.writer.flush().map(drop) } else { Ok(()) }
    }

    /// Makes the new state the log's, in one step, and then removes the damaged files.
    pub fn commit(mut self) -> Result<(), Error> {
        let state = self.log.0.state.lock();
        for (group, account) in &state.tail.ledger.groups {
            let is_new = account.standing.snapshot.is_some_and(|place| place.segment > self.newest);
            assert!(
                is_new && !account.needs_any(&self.condemned),
                "group {} still needs the damage",
                group.0
            );
        }
        drop(state);
        self.writer.flush()?;
        self.draft.commit().map_err(Error::io(&*self.draft, "write", FileName::Head))?;
        self.log.update(|state| state.tail.ledger.is_frozen = false);
        self.writer.flush().map(drop)
    }

    /// Gives back the space of all that was written since [`Self::open`].
    pub fn abandon(self) -> Result<(), Error> {
        let disk = &*self.draft;
        let files = disk.list().map_err(Error::folder_io(disk, "list"))?;
        let mut drafted = files.into_keys().filter(|file| *file > FileName::Segment(self.newest));
        drafted.try_for_each(|file| disk.remove(file).map_err(Error::io(disk, "remove", file)))
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file;
        match self.harm {
            Harm::Missing => write!(formatter, "{file} is missing"),
            Harm::Short { len, written } => write!(formatter, "{file} has {len} bytes, and had {written}"),
            Harm::Garbled(Range { start, end }) => {
                write!(formatter, "{file} is damaged from byte {start} to {end}")
            }
            Harm::FlippedBit { offset } => write!(formatter, "{file} has a flipped bit in byte {offset}"),
        }
    }
}
