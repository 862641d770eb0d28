//! What a repair needs of a journal whose records or blobs may be missing.

use bytes::Bytes;

use super::{Journal, Kept, Record};
use crate::consensus::Membership;
use crate::error::Result;
use crate::store::Store;

impl Journal {
    /// Replays the records before a gap, and after it the entries that follow on, which shows that it hid
    /// none. Returns the other entries.
    pub fn replay_around(
        &mut self,
        store: &mut Store,
        records: &[Bytes],
        gap_after: Option<usize>,
    ) -> Result<Vec<Kept>> {
        let (sound, doubtful) = records.split_at(gap_after.unwrap_or(records.len()));
        sound.iter().try_for_each(|record| self.replay(store, record))?;
        let mut strays = Vec::new();
        for record in doubtful {
            let Ok(Record::Entry { index, term, kept, .. }) = postcard::from_bytes(record) else { continue };
            // Only another leader replaces entries.
            let is_same_history =
                self.membership.voters == [self.seat] || self.term_at(self.last) == Some(term);
            if strays.is_empty() && index == self.last + 1 && is_same_history {
                self.term = self.term.max(term);
                self.replay(store, record)?;
            } else {
                strays.push(kept);
            }
        }
        Ok(strays)
    }

    /// The entries that are not applied, without their messages, and how many come before the first that is lost.
    pub fn unapplied(&mut self, store: &mut Store) -> Result<(Vec<Kept>, Option<usize>)> {
        let (mut entries, mut gap_after) = (Vec::new(), None);
        for index in self.applied + 1..=self.last {
            match self.entry(store, index, false) {
                Ok(kept) => entries.push(kept),
                Err(failure) if failure.is_damage() => drop(gap_after.get_or_insert(entries.len())),
                Err(failure) => return Err(failure),
            }
        }
        Ok((entries, gap_after))
    }

    pub fn membership_after(&self, entries: &[Kept]) -> Membership {
        let changes = entries.iter().filter_map(|kept| kept.entry.change);
        changes.fold(self.membership.clone(), |membership, change| membership.after(change))
    }

    pub fn entry_in(record: &[u8]) -> Option<Kept> {
        let Ok(Record::Entry { kept, .. }) = postcard::from_bytes(record) else { return None };
        Some(kept)
    }

    /// A classic queue's record starts with a time, which is no variant's number.
    pub fn is_record(record: &[u8]) -> bool {
        postcard::from_bytes::<Record>(record).is_ok()
    }
}
