//! A replica's Raft log and votes, in formats of our own. An entry's messages are written once, for
//! log and queue.

mod salvage;
mod worth;

use std::collections::VecDeque;
use std::sync::Arc;

use leveret_log::{Place, Position, SegmentId};
use leveret_pages::{PagedMap, Store as _, Value};
use leveret_queue::{Batch, Timestamp};
use serde::{Deserialize, Serialize};

use super::membership::{Change, Membership};
use crate::error::Result;
use crate::machine::{Bundle, State};
use crate::seat::Seat;
use crate::store::{Store, encode};

/// What an entry is taken to weigh without its messages.
const ENTRY_BYTES: u64 = 256;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub time: Timestamp,
    pub bundles: Vec<Bundle>,
    pub change: Option<Change>,
}

/// An entry whose messages are in the log, and until it is applied also in memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    pub entry: Arc<Entry>,
    pub places: Vec<Place>,
    #[serde(skip)]
    pub batches: Vec<Batch>,
}

#[derive(Serialize, Deserialize)]
enum Record {
    /// Replaces all entries from its index on.
    Entry {
        index: u64,
        term: u64,
        commit: u64,
        kept: Kept,
    },
    Standing {
        term: u64,
        vote: u64,
        commit: u64,
    },
}

/// Part 0 of a paged entry is the entry, and the others are its batches.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Part(Place);

impl Value for Part {
    fn place(&self) -> Option<Place> {
        Some(self.0)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    pub seat: Seat,
    /// What it held in this seat is gone, so it takes no part until it has another.
    pub is_lost: bool,
    pub term: u64,
    pub vote: u64,
    pub commit: u64,
    pub applied: u64,
    /// As of `applied`.
    pub membership: Membership,
    /// It holds the entries after `base` up to `last`.
    pub base: u64,
    pub last: u64,
    pub weight_bytes: u64,
    /// Where each term starts.
    terms: Vec<(u64, u64)>,
    /// The entries that change the membership.
    pub(super) changes: Vec<u64>,
    paged: PagedMap<(u64, u32), Part>,
    recent: VecDeque<Kept>,
}

impl Journal {
    pub fn blank(seat: Seat) -> Self {
        Self { seat, ..Self::default() }
    }

    pub fn lost(seat: Seat) -> Self {
        Self { is_lost: true, ..Self::blank(seat) }
    }

    /// Committed or not: a lost leader may have confirmed any of them.
    pub fn apply_all(&mut self, store: &mut Store, state: &mut State) -> Result<()> {
        for index in self.applied + 1..=self.last {
            let Kept { entry, places, batches } = self.load(store, index, true)?;
            state.apply(store, entry.time, &entry.bundles, &batches, &places)?;
        }
        self.applied = self.last;
        Ok(())
    }

    /// The journal of a group in which `seat` is alone, and goes on from all that this one holds.
    pub fn go_alone(mut self, store: &mut Store, state: &mut State, seat: Seat) -> Result<Self> {
        self.apply_all(store, state)?;
        let alone = Self::starting_at(seat, self.last + 1, self.term + 1, Membership::of(vec![seat]));
        self.discard(store).map(|()| alone)
    }

    /// The journal of a state that stands at `index`. A replica without that state must be sent it.
    pub fn starting_at(seat: Seat, index: u64, term: u64, membership: Membership) -> Self {
        let terms = vec![(index, term)];
        Self {
            seat,
            term,
            commit: index,
            applied: index,
            membership,
            base: index,
            last: index,
            terms,
            ..Self::default()
        }
    }

    pub fn term_at(&self, index: u64) -> Option<u64> {
        let term = self.terms.iter().rev().find(|(first, _)| *first <= index).map_or(0, |(_, term)| *term);
        (self.base..=self.last).contains(&index).then_some(term)
    }

    pub fn write_standing(&self, store: &mut Store) -> Position {
        store.append(&Record::Standing { term: self.term, vote: self.vote, commit: self.commit })
    }

    pub fn write_entry(
        &mut self,
        store: &mut Store,
        (index, term): (u64, u64),
        kept: Kept,
    ) -> Result<Position> {
        let record = Record::Entry { index, term, commit: self.commit.min(index), kept };
        let position = store.append(&record);
        self.follow(store, record)?;
        Ok(position)
    }

    pub fn replay(&mut self, store: &mut Store, record: &[u8]) -> Result<()> {
        let record = postcard::from_bytes(record)?;
        if let Record::Entry { kept, .. } = &record {
            kept.places.iter().for_each(|place| store.retain(*place));
        }
        self.follow(store, record)
    }

    fn follow(&mut self, store: &mut Store, record: Record) -> Result<()> {
        match record {
            Record::Standing { term, vote, commit } => {
                (self.term, self.vote, self.commit) = (term, vote, self.commit.max(commit));
            }
            Record::Entry { index, term, commit, kept } => {
                self.truncate(store, index)?;
                if self.terms.last().is_none_or(|(_, last)| *last != term) {
                    self.terms.push((index, term));
                }
                self.changes.extend(kept.entry.change.is_some().then_some(index));
                self.weight_bytes += kept.weight_bytes();
                self.recent.push_back(kept);
                (self.last, self.commit) = (index, self.commit.max(commit));
            }
        }
        Ok(())
    }

    fn first_recent(&self) -> u64 {
        self.last + 1 - self.recent.len() as u64
    }

    /// `None` for an entry that is paged out.
    pub(super) fn weight_at(&self, index: u64) -> Option<u64> {
        index.checked_sub(self.first_recent()).map(|offset| self.recent[offset as usize].weight_bytes())
    }

    /// The entry with its messages. With `forget`, they leave memory.
    pub fn load(&mut self, store: &mut Store, index: u64, forget: bool) -> Result<Kept> {
        let mut kept = self.entry(store, index, forget)?;
        if kept.batches.is_empty() {
            kept.batches = store.read_batches(&kept.places)?;
        }
        Ok(kept)
    }

    /// With its messages only if they are in memory.
    fn entry(&mut self, store: &mut Store, index: u64, forget: bool) -> Result<Kept> {
        Ok(match index.checked_sub(self.first_recent()) {
            Some(offset) => {
                let kept = &mut self.recent[offset as usize];
                let batches = if forget { std::mem::take(&mut kept.batches) } else { kept.batches.clone() };
                Kept { batches, ..kept.clone() }
            }
            None => {
                let mut places = Vec::new();
                self.paged.scan(store, (index, 0), |(its, _), part| {
                    places.extend((its == index).then_some(part.0));
                    its == index
                })?;
                let entry = postcard::from_bytes(&store.read(places.remove(0))?)?;
                Kept { entry, places, batches: Vec::new() }
            }
        })
    }

    fn truncate(&mut self, store: &mut Store, from: u64) -> Result<()> {
        if from > self.last {
            return Ok(());
        }
        let kept = from.saturating_sub(self.first_recent()) as usize;
        self.recent.split_off(kept).into_iter().for_each(|kept| self.release(store, kept));
        self.release_paged(store, from, u64::MAX)?;
        self.terms.retain(|(first, _)| *first < from);
        self.changes.retain(|index| *index < from);
        self.last = from - 1;
        Ok(())
    }

    /// Gives up the entries up to `index`.
    pub fn compact(&mut self, store: &mut Store, index: u64) -> Result<()> {
        if index <= self.base {
            return Ok(());
        }
        self.release_paged(store, 0, index)?;
        while self.first_recent() <= index
            && let Some(kept) = self.recent.pop_front()
        {
            self.release(store, kept);
        }
        let outdated = self.terms.iter().skip(1).take_while(|(first, _)| *first <= index).count();
        self.terms.drain(..outdated);
        self.changes.retain(|change| *change > index);
        self.base = index;
        Ok(())
    }

    fn release(&mut self, store: &mut Store, kept: Kept) {
        self.weight_bytes -= kept.weight_bytes();
        kept.places.into_iter().for_each(|place| store.release(place));
    }

    fn release_paged(&mut self, store: &mut Store, from: u64, through: u64) -> Result<()> {
        while let Some((key, Part(place))) =
            self.paged.ceiling(store, (from, 0))?.filter(|(key, _)| key.0 <= through)
        {
            self.paged.remove(store, key)?;
            self.weight_bytes -= if key.1 == 0 { ENTRY_BYTES } else { place.len.into() };
            store.release(place);
        }
        Ok(())
    }

    /// Moves entries up to `through` out of memory, until at most `keep` are left there.
    pub fn page_out(&mut self, store: &mut Store, through: u64, keep: usize) -> Result<()> {
        while self.recent.len() > keep && self.first_recent() <= through {
            let index = self.first_recent();
            let Kept { entry, places, .. } = self.recent.pop_front().expect("there are entries");
            let parts = [store.put(encode(&entry).into())].into_iter().chain(places);
            self.paged.extend(store, (0..).zip(parts).map(|(part, place)| ((index, part), Part(place))))?;
        }
        Ok(())
    }

    pub fn rest(&mut self, store: &mut Store) -> Result<()> {
        self.page_out(store, self.applied, 0)?;
        self.paged.evict(store);
        self.recent.shrink_to_fit();
        Ok(())
    }

    pub fn flush(&mut self, store: &mut Store) {
        self.paged.flush(store);
    }

    pub fn evacuate(&mut self, store: &mut Store, segments: &[SegmentId]) -> Result<()> {
        self.page_out(store, u64::MAX, 0)?;
        Ok(self.paged.evacuate(store, segments, |store, Part(place)| {
            let blob = store.read(*place)?;
            store.release(*place);
            *place = store.put(blob);
            Ok(())
        })?)
    }

    pub fn discard(mut self, store: &mut Store) -> Result<()> {
        self.compact(store, self.last)?;
        Ok(self.paged.clear(store)?)
    }
}

impl Kept {
    fn weight_bytes(&self) -> u64 {
        ENTRY_BYTES + self.places.iter().map(|place| u64::from(place.len)).sum::<u64>()
    }
}
