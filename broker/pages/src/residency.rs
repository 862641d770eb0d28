//! What stays in memory, and when changed nodes are written.

use crate::node::{Node, Slot};
use crate::{Key, PagedMap, Store, Value};

/// Enough for a busy queue of several thousand entries never to write a page.
pub const DEFAULT_BUDGET_BYTES: usize = 256 * 1024;

/// A root of up to this many items is cheaper to keep than to page.
const EVICTED_ROOT_ITEMS: usize = 4;

impl<K: Key, V: Value> PagedMap<K, V> {
    /// The memory of all cached nodes, without what their values point to.
    pub fn resident_bytes(&self) -> usize {
        self.resident_bytes
    }

    /// Sets the size past which the next operation trims. The few pages that it takes to work at
    /// both ends and one place in between are always allowed.
    pub fn set_budget(&mut self, bytes: usize) {
        self.budget_bytes = bytes;
    }

    /// Writes every changed node but the root, after which the map can be serialized.
    pub fn flush(&mut self, store: &mut dyn Store) {
        self.tree.root.write_children(store);
    }

    /// Writes and drops all nodes but those on the way to the last entry, and to the first if they have
    /// changed. These are about to change again, so they are left unwritten.
    pub fn trim(&mut self, store: &mut dyn Store) {
        let (root, resident_bytes) = (&mut self.tree.root, &mut self.resident_bytes);
        trim(root, (true, true), store, resident_bytes);
    }

    /// Writes and drops everything but a root of a few items. The map is then flushed.
    pub fn evict(&mut self, store: &mut dyn Store) {
        if self.tree.root.len() > EVICTED_ROOT_ITEMS {
            self.raise_root(None);
        }
        let (root, resident_bytes) = (&mut self.tree.root, &mut self.resident_bytes);
        trim(root, (false, false), store, resident_bytes);
    }

    #[inline]
    pub(crate) fn keep_budget(&mut self, store: &mut dyn Store) {
        if self.resident_bytes > self.budget_bytes && self.resident_bytes > self.working_bytes() {
            self.trim(store);
        }
    }

    /// Three full paths from the root to a leaf.
    pub(crate) fn working_bytes(&self) -> usize {
        let node = size_of::<Node<K, V>>();
        let leaf = node + Node::<K, V>::LEAF_ENTRIES * size_of::<(K, V)>();
        let branch = node + Node::<K, V>::BRANCH_SLOTS * size_of::<Slot<K, V>>();
        3 * (leaf + usize::from(self.tree.height) * branch)
    }
}

fn trim<K: Key, V: Value>(
    node: &mut Node<K, V>,
    (keep_first, keep_last): (bool, bool),
    store: &mut dyn Store,
    resident_bytes: &mut usize,
) {
    node.shrink(resident_bytes);
    let Node::Branch(slots) = node else { return };
    let last = slots.len() - 1;
    for (index, slot) in slots.iter_mut().enumerate() {
        let keep = (keep_first && index == 0 && slot.page.is_none(), keep_last && index == last);
        match &mut slot.node {
            None => {}
            Some(child) if keep.0 || keep.1 => trim(child, keep, store, resident_bytes),
            Some(_) => slot.unload(store, resident_bytes),
        }
    }
}
