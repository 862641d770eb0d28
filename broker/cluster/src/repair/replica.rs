//! What is left of one replica, read without a running node.

use bytes::Bytes;
use leveret_log::{GroupLog, Place, Recovered, Remains, Salvage};
use leveret_pages::Store as _;
use leveret_queue::Timestamp;

use crate::consensus::Journal;
use crate::error::Result;
use crate::group::Solo;
use crate::image::{self, Order};
use crate::machine::{Bundle, State};
use crate::seat::Seat;
use crate::store::Store;

pub struct Replica {
    pub store: Store,
    snapshot: Option<Bytes>,
    records: Vec<Bytes>,
    gap_after: Option<usize>,
    is_carried_over: bool,
}

/// The commands of one record or entry, and where their batches are.
pub type Step = (Timestamp, Vec<Bundle>, Vec<Place>);

/// All that a replica did after its snapshot.
#[derive(Default)]
pub struct Trace {
    /// `None` for a classic queue, and when there is nothing to tell by.
    pub seat: Option<Seat>,
    pub term: u64,
    pub index: u64,
    pub sharing: Sharing,
    pub has_snapshot: bool,
    /// Its records are Raft's.
    pub is_journal: bool,
    /// A classic queue that is known to have held nothing persistent.
    pub is_transient: bool,
    pub steps: Vec<Step>,
    /// Steps may be missing after this many.
    pub gap_after: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sharing {
    #[default]
    Alone,
    /// The other voter has all that was committed, but is no majority.
    Pair,
    Dispensable,
}

impl Replica {
    pub fn new(Remains { found: Recovered { group, snapshot, records }, gap_after }: Remains) -> Self {
        Self { store: Store::new(group), snapshot, records, gap_after, is_carried_over: false }
    }

    pub fn hidden(group: GroupLog) -> Self {
        Self::new(Remains {
            found: Recovered { group, snapshot: None, records: Vec::new() },
            gap_after: Some(0),
        })
    }

    pub fn has_gap(&self) -> bool {
        self.gap_after.is_some()
    }

    /// Starts over from the snapshot.
    fn load(&mut self) -> Result<Option<(State, Order<Journal>)>> {
        self.store.log.rewind();
        let loaded = self.snapshot.as_ref().map(|snapshot| image::load(&mut self.store, snapshot));
        Ok(unless_damaged(loaded.transpose())?.flatten())
    }

    pub fn trace(&mut self) -> Result<Trace> {
        let loaded = self.load()?.map(|(_, order)| order);
        let has_snapshot = loaded.is_some();
        let gap_after = if has_snapshot || self.snapshot.is_none() { self.gap_after } else { Some(0) };
        let guess = || match self.records.first().is_some_and(|record| Journal::is_record(record)) {
            true => Order::Raft(Journal::default()),
            false => Order::Solo(Solo::default()),
        };
        match loaded.unwrap_or_else(guess) {
            Order::Solo(Solo { term, index, is_logging, .. }) => {
                let steps = self
                    .records
                    .iter()
                    .filter_map(|record| step_in(record).transpose())
                    .collect::<Result<_>>()?;
                let is_transient = !is_logging && gap_after.is_none();
                Ok(Trace { term, index, has_snapshot, is_transient, steps, gap_after, ..Trace::default() })
            }
            Order::Raft(journal) => self.trace_journal(journal, has_snapshot, gap_after),
        }
    }

    fn trace_journal(
        &mut self,
        mut journal: Journal,
        has_snapshot: bool,
        gap_after: Option<usize>,
    ) -> Result<Trace> {
        let strays = journal.replay_around(&mut self.store, &self.records, gap_after);
        let is_cut = strays.as_ref().is_err_and(|failure| failure.is_damage());
        // Only a follower reads pages to replay, when a leader has replaced its entries.
        let strays = unless_damaged(strays)?.unwrap_or_default();
        let (mut entries, lost_after) =
            if is_cut { Default::default() } else { journal.unapplied(&mut self.store)? };
        let gap_after = lost_after.or((gap_after.is_some() || is_cut).then_some(entries.len()));
        entries.extend(strays);
        let membership = journal.membership_after(&entries);
        let sharing = match (membership.voters.contains(&journal.seat), membership.voters.len()) {
            _ if !has_snapshot => Sharing::Alone,
            (true, 1) => Sharing::Alone,
            (true, 2) => Sharing::Pair,
            _ => Sharing::Dispensable,
        };
        let mut steps: Vec<_> = entries
            .into_iter()
            .map(|kept| (kept.entry.time, kept.entry.bundles.clone(), kept.places))
            .collect();
        for record in self.records.iter().filter(|record| !Journal::is_record(record)) {
            steps.extend(step_in(record)?);
        }
        Ok(Trace {
            seat: Some(journal.seat).filter(|seat| *seat != Seat::default()),
            term: journal.term,
            index: journal.last,
            sharing,
            has_snapshot,
            is_journal: true,
            is_transient: false,
            steps,
            gap_after,
        })
    }

    /// The state after as many steps as can be applied, and their number. None after a gap can: an
    /// acknowledgement names a delivery, which could now be that of another message.
    pub fn follow(&mut self, trace: &Trace) -> Result<(State, usize)> {
        let mut count = if trace.has_snapshot { trace.gap_after.unwrap_or(trace.steps.len()) } else { 0 };
        // A step that fails leaves the state half changed.
        'anew: loop {
            let mut state = self.load()?.map(|(state, _)| state).unwrap_or_default();
            for (number, (time, bundles, places)) in trace.steps[..count].iter().enumerate() {
                let store = &mut self.store;
                places.iter().for_each(|place| store.retain(*place));
                let applied =
                    store.read_batches(places).and_then(|it| state.apply(store, *time, bundles, &it, places));
                if unless_damaged(applied)?.is_none() {
                    count = number;
                    continue 'anew;
                }
            }
            return Ok((state, count));
        }
    }

    /// Writes the replica anew, out of the condemned segments. Returns whether all of it could be read.
    /// With a gap, that is the replica as it was some time before.
    pub fn carry_over(&mut self, salvage: &mut Salvage) -> Result<bool> {
        let Some((state, order)) = self.load()? else { return Ok(false) };
        self.is_carried_over = unless_damaged(self.rewrite(salvage, state, order))?.is_some();
        Ok(self.is_carried_over)
    }

    fn rewrite(&mut self, salvage: &mut Salvage, mut state: State, mut order: Order<Journal>) -> Result<()> {
        let crashed = self.replay(&mut state, &mut order)?;
        for segment in salvage.condemned.clone() {
            state.machine.evacuate(&mut self.store, &[segment])?;
            if let Order::Raft(journal) = &mut order {
                journal.evacuate(&mut self.store, &[segment])?;
            }
            salvage.relieve()?;
        }
        self.save(state, order, crashed);
        Ok(())
    }

    /// Goes through the records before any gap. Returns whether the node may have crashed.
    fn replay(&mut self, state: &mut State, order: &mut Order<Journal>) -> Result<bool> {
        let (store, sound) = (&mut self.store, &self.records[..self.gap_after.unwrap_or(self.records.len())]);
        match order {
            Order::Solo(solo) => solo.replay(store, state, sound),
            Order::Raft(journal) => journal.replay_around(store, sound, None).map(|_| true),
        }
    }

    fn save(&mut self, mut state: State, order: Order<Journal>, crashed: bool) {
        let store = &mut self.store;
        match order {
            Order::Solo(mut solo) => solo.save(store, &mut state, !crashed),
            Order::Raft(mut journal) => {
                journal.flush(store);
                image::save(store, &mut state, Order::Raft(&journal), None)
            }
        };
    }

    /// Destroys the group, unless it is wanted and was carried over.
    pub fn keep_if(self, is_wanted: bool) {
        if !(is_wanted && self.is_carried_over) {
            self.store.log.destroy();
        }
    }
}

/// Folds the records of a replica that no task will run into a snapshot. It then holds only the segments
/// with its data, where its records would hold every later one too.
pub fn set_aside(found: Recovered) -> Result<()> {
    let Some(snapshot) = found.snapshot.clone() else {
        // All that it wrote was transient.
        found.group.destroy();
        return Ok(());
    };
    let mut replica = Replica::new(Remains { found, gap_after: None });
    let (mut state, mut order) = image::load(&mut replica.store, &snapshot)?;
    let crashed = replica.replay(&mut state, &mut order)?;
    replica.save(state, order, crashed);
    Ok(())
}

/// Of either order: a gap may hide the snapshot with which a queue changed from one to the other.
fn step_in(record: &[u8]) -> Result<Option<Step>> {
    if Journal::is_record(record) {
        return Ok(
            Journal::entry_in(record).map(|kept| (kept.entry.time, kept.entry.bundles.clone(), kept.places))
        );
    }
    Solo::decode(record).map(|(time, bundle, places)| Some((time, vec![bundle], places)))
}

fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(failure) if failure.is_damage() => Ok(None),
        result => result.map(Some),
    }
}
