use std::{fmt, mem};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::descent::Seek;
use crate::node::Node;
use crate::{DEFAULT_BUDGET_BYTES, Key, Result, Store, Value};

/// An ordered map of any length that keeps a bounded part of itself in memory.
///
/// After [`flush`](Self::flush) it serializes as just its root. It holds one reference to each of
/// its pages, so [`clear`](Self::clear) it before dropping it for good.
pub struct PagedMap<K, V> {
    pub(crate) tree: Tree<K, V>,
    pub(crate) resident_bytes: usize,
    pub(crate) budget_bytes: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "K: Key, V: Value")]
pub(crate) struct Tree<K, V> {
    pub len: usize,
    /// The levels of branches above the leaves.
    pub height: u8,
    pub root: Node<K, V>,
}

impl<K: Key, V: Value> Tree<K, V> {
    const EMPTY: Self = Self { len: 0, height: 0, root: Node::EMPTY };
}

impl<K: Key, V: Value> PagedMap<K, V> {
    pub fn new() -> Self {
        Self::open(Tree::EMPTY)
    }

    fn open(tree: Tree<K, V>) -> Self {
        Self { resident_bytes: tree.root.buffer_bytes(), budget_bytes: DEFAULT_BUDGET_BYTES, tree }
    }

    pub(crate) fn take_tree(&mut self) -> Tree<K, V> {
        self.resident_bytes = 0;
        mem::replace(&mut self.tree, Tree::EMPTY)
    }

    pub fn len(&self) -> usize {
        self.tree.len
    }

    pub fn is_empty(&self) -> bool {
        self.tree.len == 0
    }

    pub fn get(&mut self, store: &mut dyn Store, key: K) -> Result<Option<V>> {
        self.visit(store, Seek::At(key), |leaf| Some(leaf.entries[leaf.find(key)?].1.clone()))
    }

    pub fn first(&mut self, store: &mut dyn Store) -> Result<Option<(K, V)>> {
        self.visit(store, Seek::First, |leaf| leaf.entries.front().cloned())
    }

    /// The greatest entry at or below `key`.
    pub fn floor(&mut self, store: &mut dyn Store, key: K) -> Result<Option<(K, V)>> {
        let (found, lower) = self.visit(store, Seek::At(key), |leaf| {
            let index = leaf.find(key).or(leaf.position(key).checked_sub(1));
            let found = index.map(|index| leaf.entries[index].clone());
            (found, leaf.fences.lower)
        })?;
        match (found, lower) {
            (None, Some(lower)) => {
                self.visit(store, Seek::Before(lower), |leaf| leaf.entries.back().cloned())
            }
            (found, _) => Ok(found),
        }
    }

    /// The least entry at or above `key`.
    pub fn ceiling(&mut self, store: &mut dyn Store, mut key: K) -> Result<Option<(K, V)>> {
        loop {
            let next = self.visit(store, Seek::At(key), |leaf| {
                let found = leaf.entries.get(leaf.position(key)).cloned();
                (found, leaf.fences.upper)
            })?;
            match next {
                (None, Some(upper)) => key = upper,
                (found, _) => return Ok(found),
            }
        }
    }

    /// Returns the value that `key` had before.
    pub fn insert(&mut self, store: &mut dyn Store, key: K, value: V) -> Result<Option<V>> {
        self.visit(store, Seek::At(key), |leaf| leaf.insert(key, value))
    }

    /// Inserts an entry, and returns the greatest key below it. That mostly takes one descent.
    pub fn insert_after(&mut self, store: &mut dyn Store, key: K, value: V) -> Result<Option<K>> {
        let (before, lower) = self.visit(store, Seek::At(key), |leaf| {
            let index = leaf.position(key);
            let before = index.checked_sub(1).map(|index| leaf.entries[index].0);
            leaf.insert_at(index, key, value);
            (before, leaf.fences.lower)
        })?;
        match (before, lower) {
            (None, Some(lower)) => {
                self.visit(store, Seek::Before(lower), |leaf| leaf.entries.back().map(|(key, _)| *key))
            }
            (before, _) => Ok(before),
        }
    }

    /// Changes the value of `key` in place, if there is one.
    pub fn update<R>(
        &mut self,
        store: &mut dyn Store,
        key: K,
        change: impl FnOnce(&mut V) -> R,
    ) -> Result<Option<R>> {
        self.visit(store, Seek::At(key), |leaf| {
            let index = leaf.find(key)?;
            leaf.changed = true;
            Some(change(&mut leaf.entries[index].1))
        })
    }

    pub fn remove(&mut self, store: &mut dyn Store, key: K) -> Result<Option<V>> {
        self.visit(store, Seek::At(key), |leaf| {
            let index = leaf.find(key)?;
            leaf.changed = true;
            leaf.entries.remove(index).map(|(_, value)| value)
        })
    }

    pub fn pop_first(&mut self, store: &mut dyn Store) -> Result<Option<(K, V)>> {
        self.visit(store, Seek::First, |leaf| {
            leaf.changed = true;
            leaf.entries.pop_front()
        })
    }

    /// Inserts every entry. If their keys ascend, each leaf is visited once.
    pub fn extend(&mut self, store: &mut dyn Store, entries: impl IntoIterator<Item = (K, V)>) -> Result<()> {
        let mut entries = entries.into_iter();
        let mut next = entries.next();
        while let Some((key, value)) = next {
            next = self.visit(store, Seek::At(key), |leaf| {
                leaf.insert(key, value);
                loop {
                    match entries.next() {
                        Some((key, value)) if leaf.accepts(key) => leaf.insert(key, value),
                        elsewhere => return elsewhere,
                    };
                }
            })?;
        }
        Ok(())
    }

    /// Removes consecutive entries, from the least key at or above `from`, while `take` says so.
    pub fn take_from(
        &mut self,
        store: &mut dyn Store,
        from: K,
        mut take: impl FnMut(K, &V) -> bool,
    ) -> Result<()> {
        let mut next = Some(from);
        while let Some(from) = next {
            next = self.visit(store, Seek::At(from), |leaf| {
                let start = leaf.position(from);
                let mut rest = leaf.entries.range(start..);
                let refused = rest.position(|(key, value)| !take(*key, value));
                let end = refused.map_or(leaf.entries.len(), |taken| start + taken);
                leaf.changed = end > start;
                leaf.entries.drain(start..end);
                leaf.fences.upper.filter(|_| refused.is_none())
            })?;
        }
        Ok(())
    }
}

impl<K: Key, V: Value> Default for PagedMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, V> fmt::Debug for PagedMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("PagedMap")
            .field("len", &self.tree.len)
            .field("height", &self.tree.height)
            .field("resident_bytes", &self.resident_bytes)
            .finish()
    }
}

impl<K: Key, V: Value> Serialize for PagedMap<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.tree.serialize(serializer)
    }
}

impl<'de, K: Key, V: Value> Deserialize<'de> for PagedMap<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tree::deserialize(deserializer).map(Self::open)
    }
}
