//! What the `raft` crate sees of a journal: each entry's index, term and type.

use raft::{GetEntriesContext, RaftState, StorageError, eraftpb};

use super::{Journal, Membership};

impl raft::Storage for Journal {
    fn initial_state(&self) -> raft::Result<RaftState> {
        let Self { term, vote, commit, .. } = *self;
        Ok(RaftState::new(
            eraftpb::HardState { term, vote, commit, ..Default::default() },
            self.membership.to_raft(),
        ))
    }

    fn entries(
        &self,
        low: u64,
        high: u64,
        max_size: impl Into<Option<u64>>,
        _: GetEntriesContext,
    ) -> raft::Result<Vec<eraftpb::Entry>> {
        if low <= self.base {
            return Err(StorageError::Compacted.into());
        }
        let limit = max_size.into().unwrap_or(u64::MAX);
        let mut bytes = 0;
        let fits = |index: &u64| {
            let has_room = bytes < limit;
            // The weight of a paged entry is not at hand, so it goes alone.
            bytes += self.weight_at(*index).unwrap_or(super::MESSAGE_BYTES);
            has_room
        };
        let term = |index| self.term_at(index).expect("raft asks for entries that exist");
        Ok((low..high)
            .take_while(fits)
            .map(|index| stub(index, term(index), self.changes.contains(&index)))
            .collect())
    }

    fn term(&self, index: u64) -> raft::Result<u64> {
        let missing = if index < self.base { StorageError::Compacted } else { StorageError::Unavailable };
        self.term_at(index).ok_or(missing.into())
    }

    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.base + 1)
    }

    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.last)
    }

    /// Only says that a copy is due. The state goes beside Raft, in pieces.
    fn snapshot(&self, _: u64, _: u64) -> raft::Result<eraftpb::Snapshot> {
        let term = self.term_at(self.applied).expect("only applied entries are compacted");
        Ok(snapshot_stub(self.applied, term, &self.membership))
    }
}

pub fn stub(index: u64, term: u64, is_change: bool) -> eraftpb::Entry {
    use eraftpb::EntryType::{EntryConfChange, EntryNormal};
    let entry_type = if is_change { EntryConfChange } else { EntryNormal };
    eraftpb::Entry { entry_type, term, index, ..Default::default() }
}

pub fn snapshot_stub(index: u64, term: u64, membership: &Membership) -> eraftpb::Snapshot {
    let mut snapshot = eraftpb::Snapshot::default();
    let metadata = snapshot.mut_metadata();
    (metadata.index, metadata.term) = (index, term);
    metadata.set_conf_state(membership.to_raft());
    snapshot
}
