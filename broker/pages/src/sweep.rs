//! Walks over many pages, which hold one path of them in memory at a time.

use leveret_log::SegmentId;

use crate::descent::{Seek, partition};
use crate::node::{Node, Slot};
use crate::{Key, PagedMap, Result, Store, Value};

impl<K: Key, V: Value> PagedMap<K, V> {
    /// Shows entries in order, from the least key at or above `from`, while `visit` says so.
    pub fn scan(&self, store: &mut dyn Store, from: K, mut visit: impl FnMut(K, &V) -> bool) -> Result<()> {
        scan(&self.tree.root, store, from, &mut visit).map(drop)
    }

    /// Empties the map and releases its pages, but not the blobs that its values name.
    pub fn clear(&mut self, store: &mut dyn Store) -> Result<()> {
        let tree = self.take_tree();
        release_children(tree.root, tree.height, store)
    }

    /// Gives up every page in `segments`, and has `relocate` move each value whose blob is there.
    pub fn evacuate(
        &mut self,
        store: &mut dyn Store,
        segments: &[SegmentId],
        relocate: impl FnMut(&mut dyn Store, &mut V) -> Result<()>,
    ) -> Result<()> {
        let mut evacuation =
            Evacuation { store, resident_bytes: &mut self.resident_bytes, segments, relocate, changes: 0 };
        evacuation.node(&mut self.tree.root)
    }
}

/// Returns whether the scan goes on.
fn scan<K: Key, V: Value>(
    node: &Node<K, V>,
    store: &mut dyn Store,
    from: K,
    visit: &mut impl FnMut(K, &V) -> bool,
) -> Result<bool> {
    match node {
        Node::Leaf(entries) => {
            let start = partition(entries, |entry| entry.0 < from);
            Ok(entries.range(start..).all(|(key, value)| visit(*key, value)))
        }
        Node::Branch(slots) => {
            for slot in slots.range(Seek::At(from).child(slots)..) {
                let goes_on = match &slot.node {
                    Some(child) => scan(child, store, from, visit)?,
                    None => scan(&slot.read(store)?, store, from, visit)?,
                };
                if !goes_on {
                    return Ok(false);
                }
            }
            Ok(true)
        }
    }
}

fn release_children<K: Key, V: Value>(node: Node<K, V>, height: u8, store: &mut dyn Store) -> Result<()> {
    let Node::Branch(slots) = node else {
        return Ok(());
    };
    for mut slot in slots {
        if height > 1 {
            let child = match slot.node.take() {
                Some(child) => *child,
                None => slot.read(store)?,
            };
            release_children(child, height - 1, store)?;
        }
        slot.release(store);
    }
    Ok(())
}

struct Evacuation<'a, F> {
    store: &'a mut dyn Store,
    resident_bytes: &'a mut usize,
    segments: &'a [SegmentId],
    relocate: F,
    changes: u64,
}

impl<F> Evacuation<'_, F> {
    fn node<K: Key, V: Value>(&mut self, node: &mut Node<K, V>) -> Result<()>
    where
        F: FnMut(&mut dyn Store, &mut V) -> Result<()>,
    {
        match node {
            Node::Branch(slots) => slots.iter_mut().try_for_each(|slot| self.slot(slot)),
            Node::Leaf(entries) => entries.iter_mut().try_for_each(|(_, value)| {
                let segment = value.place().map(|place| place.segment);
                if !segment.is_some_and(|segment| self.segments.contains(&segment)) {
                    return Ok(());
                }
                self.changes += 1;
                (self.relocate)(self.store, value)
            }),
        }
    }

    fn slot<K: Key, V: Value>(&mut self, slot: &mut Slot<K, V>) -> Result<()>
    where
        F: FnMut(&mut dyn Store, &mut V) -> Result<()>,
    {
        if slot.page.is_some_and(|page| !page.may_touch(self.segments)) {
            return Ok(());
        }
        let (was_resident, changes_before) = (slot.node.is_some(), self.changes);
        let child = slot.load(self.store, self.resident_bytes)?;
        // What was moved before a failure must be kept, so the error waits until the end.
        let result = self.node(child);
        let segment = slot.page.map(|page| page.place.segment);
        if segment.is_some_and(|segment| self.segments.contains(&segment)) {
            self.changes += 1;
        }
        if self.changes > changes_before {
            slot.release(self.store);
        }
        if !was_resident {
            slot.unload(self.store, self.resident_bytes);
        }
        result
    }
}
