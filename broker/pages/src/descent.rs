//! The one way down to a leaf, and the repairs on the way back.
//!
//! Every read from the store precedes the first change, so an error leaves the tree as it was.

use std::collections::VecDeque;
use std::mem;

use crate::node::{Node, Slot, buffer_bytes};
use crate::{Key, PagedMap, Result, Store, Value};

/// An emptied map keeps a buffer this small, so that one entry at a time costs no allocation.
const KEPT_ENTRIES: usize = 8;

/// Which leaf to visit.
#[derive(Clone, Copy)]
pub(crate) enum Seek<K> {
    First,
    At(K),
    Before(K),
}

impl<K: Key> Seek<K> {
    #[inline]
    pub fn child<V>(self, slots: &VecDeque<Slot<K, V>>) -> usize {
        let after = match self {
            Self::First => 0,
            Self::At(key) => partition(slots, |slot| slot.low <= key),
            Self::Before(key) => partition(slots, |slot| slot.low < key),
        };
        after.saturating_sub(1)
    }
}

/// A binary search that tries the ends first, where a queue does nearly all of its work.
#[inline]
pub(crate) fn partition<T>(items: &VecDeque<T>, is_before: impl Fn(&T) -> bool) -> usize {
    if items.back().is_none_or(&is_before) {
        items.len()
    } else if !is_before(&items[0]) {
        0
    } else {
        items.partition_point(is_before)
    }
}

/// The keys that belong in a leaf: from `lower`, up to but not including `upper`.
#[derive(Clone, Copy)]
pub(crate) struct Fences<K> {
    pub lower: Option<K>,
    pub upper: Option<K>,
}

/// A leaf during a visit. It may be split once, which ends the insertions of that visit.
pub(crate) struct Leaf<'a, K, V> {
    pub entries: &'a mut VecDeque<(K, V)>,
    pub fences: Fences<K>,
    pub changed: bool,
    split: Option<VecDeque<(K, V)>>,
}

impl<K: Key, V: Value> Leaf<'_, K, V> {
    /// The index of the least key at or above `key`.
    #[inline]
    pub fn position(&self, key: K) -> usize {
        partition(self.entries, |entry| entry.0 < key)
    }

    #[inline]
    pub fn find(&self, key: K) -> Option<usize> {
        let index = self.position(key);
        (self.entries.get(index)?.0 == key).then_some(index)
    }

    #[inline]
    pub fn accepts(&self, key: K) -> bool {
        self.split.is_none()
            && self.fences.lower.is_none_or(|lower| lower <= key)
            && self.fences.upper.is_none_or(|upper| key < upper)
    }

    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.insert_at(self.position(key), key, value)
    }

    /// `index` is the key's position.
    #[inline]
    pub fn insert_at(&mut self, index: usize, key: K, value: V) -> Option<V> {
        self.changed = true;
        let limit = Node::<K, V>::LEAF_ENTRIES;
        if let Some(entry) = self.entries.get_mut(index) {
            if entry.0 == key {
                return Some(mem::replace(&mut entry.1, value));
            }
        } else if index < self.entries.capacity().min(limit) {
            self.entries.push_back((key, value));
            return None;
        }
        let is_last = self.fences.upper.is_none();
        self.split = insert_or_split(self.entries, index, (key, value), limit, is_last);
        None
    }
}

/// Inserts an item, and returns the upper part of a node that had no room for it.
#[inline(never)]
fn insert_or_split<T>(
    items: &mut VecDeque<T>,
    index: usize,
    item: T,
    limit: usize,
    is_last: bool,
) -> Option<VecDeque<T>> {
    let len = items.len();
    if len < limit {
        if len == items.capacity() {
            items.reserve_exact(len.max(4).min(limit - len));
        }
        items.insert(index, item);
        return None;
    }
    // An append leaves a full node behind. Inside the tree it takes one item along, or keys that
    // descend into the gap would each start a node of their own.
    let kept = match (index == len, is_last) {
        (true, true) => len,
        (true, false) => len - 1,
        (false, _) => len / 2,
    };
    let mut upper = VecDeque::with_capacity(limit);
    upper.extend(items.drain(kept..));
    match index.checked_sub(kept) {
        Some(index) => upper.insert(index, item),
        None => items.insert(index, item),
    }
    Some(upper)
}

struct Descent<'a, K, V> {
    store: &'a mut dyn Store,
    resident_bytes: &'a mut usize,
    len: &'a mut usize,
    seek: Seek<K>,
    fences: Fences<K>,
    changed: bool,
    /// The new right sibling of the node just left.
    split: Option<Node<K, V>>,
}

impl<K: Key, V: Value> Descent<'_, K, V> {
    #[inline]
    fn node<R>(&mut self, node: &mut Node<K, V>, visit: impl FnOnce(&mut Leaf<K, V>) -> R) -> Result<R> {
        match node {
            Node::Leaf(entries) => Ok(self.leaf(entries, visit)),
            Node::Branch(slots) => self.branch(slots, visit),
        }
    }

    #[inline]
    fn leaf<R>(&mut self, entries: &mut VecDeque<(K, V)>, visit: impl FnOnce(&mut Leaf<K, V>) -> R) -> R {
        *self.len -= entries.len();
        *self.resident_bytes -= buffer_bytes(entries);
        let mut leaf = Leaf { entries, fences: self.fences, changed: false, split: None };
        let result = visit(&mut leaf);
        *self.len += leaf.entries.len();
        *self.resident_bytes += buffer_bytes(leaf.entries);
        self.changed = leaf.changed;
        if let Some(upper) = leaf.split {
            *self.len += upper.len();
            self.split = Some(Node::Leaf(upper));
        }
        result
    }

    fn branch<R>(
        &mut self,
        slots: &mut VecDeque<Slot<K, V>>,
        visit: impl FnOnce(&mut Leaf<K, V>) -> R,
    ) -> Result<R> {
        let index = self.seek.child(slots);
        if index > 0 {
            self.fences.lower = Some(slots[index].low);
        }
        if let Some(next) = slots.get(index + 1) {
            self.fences.upper = Some(next.low);
        }
        let slot = &mut slots[index];
        let child = slot.load(self.store, self.resident_bytes)?;
        let result = self.node(child, visit)?;
        if self.changed {
            let reshaped = child.len() == 0 || self.split.is_some();
            slot.release(self.store);
            if reshaped {
                self.reshape(slots, index);
            }
        }
        Ok(result)
    }

    /// Adopts the sibling that the child at `index` split off, or else removes that child.
    #[inline(never)]
    fn reshape(&mut self, slots: &mut VecDeque<Slot<K, V>>, index: usize) {
        *self.resident_bytes -= buffer_bytes(slots);
        if let Some(sibling) = self.split.take() {
            *self.resident_bytes += sibling.boxed_bytes();
            // The first child may have taken keys below its `low`, and the slots must stay sorted.
            slots[0].low = slots[0].low.min(sibling.low());
            let (limit, is_last) = (Node::<K, V>::BRANCH_SLOTS, self.fences.upper.is_none());
            self.split =
                insert_or_split(slots, index + 1, Slot::new(sibling), limit, is_last).map(Node::Branch);
        } else if let Some(emptied) = slots.remove(index).and_then(|slot| slot.node) {
            *self.resident_bytes -= emptied.boxed_bytes();
        }
        *self.resident_bytes += buffer_bytes(slots);
    }
}

impl<K: Key, V: Value> PagedMap<K, V> {
    /// Runs `visit` on one leaf, then restores the tree's shape and its budget.
    #[inline]
    pub(crate) fn visit<R>(
        &mut self,
        store: &mut dyn Store,
        seek: Seek<K>,
        visit: impl FnOnce(&mut Leaf<K, V>) -> R,
    ) -> Result<R> {
        let mut descent = Descent {
            store,
            resident_bytes: &mut self.resident_bytes,
            len: &mut self.tree.len,
            seek,
            fences: Fences { lower: None, upper: None },
            changed: false,
            split: None,
        };
        let result = descent.node(&mut self.tree.root, visit)?;
        if let Some(sibling) = descent.split {
            self.raise_root(Some(sibling));
        } else if descent.changed && self.tree.root.len() <= 1 {
            self.lower_root(store);
        }
        self.keep_budget(store);
        Ok(result)
    }

    /// Puts a new branch above the root and its sibling.
    pub(crate) fn raise_root(&mut self, sibling: Option<Node<K, V>>) {
        let old = mem::replace(&mut self.tree.root, Node::EMPTY);
        self.resident_bytes += size_of_val(&old) + sibling.as_ref().map_or(0, Node::boxed_bytes);
        let slots = [old].into_iter().chain(sibling).map(Slot::new).collect();
        self.tree.root = Node::Branch(slots);
        self.tree.height += 1;
        self.resident_bytes += self.tree.root.buffer_bytes();
    }

    /// Replaces the root by its only child, for as long as that needs no read.
    fn lower_root(&mut self, store: &mut dyn Store) {
        while let Node::Branch(slots) = &mut self.tree.root
            && slots.len() == 1
            && let Some(child) = slots[0].node.take()
        {
            slots[0].release(store);
            self.resident_bytes -= buffer_bytes(slots) + size_of_val(&*child);
            self.tree.root = *child;
            self.tree.height -= 1;
        }
        let is_small = matches!(&self.tree.root, Node::Leaf(entries) if entries.capacity() <= KEPT_ENTRIES);
        if self.is_empty() && !is_small {
            self.take_tree();
        }
    }
}
