//! Whether a group can have gone on without this replica.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Journal, Record};
use crate::consensus::Membership;
use crate::error::Result;
use crate::estate::Worth;

impl Journal {
    /// `records` are those after its snapshot.
    pub fn worth(&self, records: &[Bytes]) -> Result<Worth> {
        if self.last == 0 {
            return Ok(Worth::Blank);
        }
        if self.changes.iter().any(|index| (self.applied + 1..self.first_recent()).contains(index)) {
            return Ok(Worth::Shared);
        }
        let recent = (self.first_recent()..).zip(&self.recent).filter(|(index, _)| *index > self.applied);
        let mut changes: BTreeMap<_, _> =
            recent.filter_map(|(index, kept)| Some((index, kept.entry.change?))).collect();
        let mut committed = self.commit;
        for record in records {
            let record = postcard::from_bytes(record)?;
            let (Record::Entry { commit, .. } | Record::Standing { commit, .. }) = record;
            committed = committed.max(commit);
            if let Record::Entry { index, kept, .. } = record {
                changes.split_off(&index);
                changes.extend(kept.entry.change.map(|change| (index, change)));
            }
        }
        // A change that is not known to be committed may or may not have come to pass.
        let needs_it = |through| {
            let steps = changes.range(..=through).map(|(_, change)| *change);
            let Membership { voters, .. } = steps.fold(self.membership.clone(), |now, step| now.after(step));
            voters.len() <= 2 && voters.contains(&self.seat)
        };
        Ok(if needs_it(committed) && needs_it(u64::MAX) { Worth::Indispensable } else { Worth::Shared })
    }
}
