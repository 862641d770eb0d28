use std::hash::Hash;
use std::sync::Arc;

use crate::compact_map::CompactMap;

/// What a caller knows its queues by.
pub trait QueueKey: Copy + Ord + Hash {}

impl<Q: Copy + Ord + Hash> QueueKey for Q {}

#[derive(Clone)]
pub(crate) enum Target<Q> {
    Queue(Q),
    Exchange(Arc<str>),
}

/// Whether a binding comes or goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Edit {
    Add,
    Remove,
}

/// Where the bindings of one pattern lead. Each target is counted, since bindings that differ only in
/// what their exchange ignores share a pattern.
#[derive(Clone)]
pub(crate) struct Targets<Q> {
    queues: CompactMap<Q, u32, 128>,
    exchanges: CompactMap<Arc<str>, u32>,
}

/// The targets that one message has matched so far.
#[derive(Debug)]
pub(crate) struct Matches<Q> {
    pub queues: Vec<Q>,
    pub exchanges: Vec<Arc<str>>,
    /// How many patterns matched. Only past one can a queue be repeated.
    pub patterns: usize,
}

impl<Q: QueueKey> Targets<Q> {
    pub fn new() -> Self {
        Self { queues: CompactMap::Empty, exchanges: CompactMap::Empty }
    }

    pub fn is_empty(&self) -> bool {
        self.queues.is_empty() && self.exchanges.is_empty()
    }

    pub fn edit(&mut self, edit: Edit, target: &Target<Q>) {
        match target {
            Target::Queue(queue) => count(&mut self.queues, edit, queue),
            Target::Exchange(name) => count(&mut self.exchanges, edit, name),
        }
    }

    #[inline]
    pub fn add_to(&self, matches: &mut Matches<Q>) {
        if !self.is_empty() {
            matches.patterns += 1;
            self.queues.append_keys_to(&mut matches.queues);
            self.exchanges.append_keys_to(&mut matches.exchanges);
        }
    }
}

fn count<K: Clone + Eq + Hash, const FEW: usize>(counts: &mut CompactMap<K, u32, FEW>, edit: Edit, key: &K) {
    match (edit, counts.get(key).copied().unwrap_or(0)) {
        (Edit::Add, count) => counts.insert(key.clone(), count + 1),
        (Edit::Remove, 0 | 1) => counts.remove(key),
        (Edit::Remove, count) => counts.insert(key.clone(), count - 1),
    }
}
