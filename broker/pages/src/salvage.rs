//! What can still be read of a map on a damaged disk.

use crate::node::Node;
use crate::{Error, Key, PagedMap, Result, Store, Value};

/// `None` for what was lost to damage.
pub fn unless_damaged<T>(read: Result<T, impl Into<Error>>) -> Result<Option<T>> {
    match read.map_err(Into::into) {
        Err(Error::Log(error)) if error.is_damage() => Ok(None),
        read => read.map(Some),
    }
}

impl<K: Key, V: Value> PagedMap<K, V> {
    /// Shows entries in order, but for those beneath a damaged page.
    pub fn scan_readable(
        &self,
        store: &mut dyn Store,
        mut visit: impl FnMut(&mut dyn Store, K, &V) -> Result<()>,
    ) -> Result<()> {
        scan(&self.tree.root, store, &mut visit)
    }
}

fn scan<K: Key, V: Value>(
    node: &Node<K, V>,
    store: &mut dyn Store,
    visit: &mut impl FnMut(&mut dyn Store, K, &V) -> Result<()>,
) -> Result<()> {
    match node {
        Node::Leaf(entries) => entries.iter().try_for_each(|(key, value)| visit(store, *key, value)),
        Node::Branch(slots) => slots.iter().try_for_each(|slot| match &slot.node {
            Some(child) => scan(child, store, visit),
            None => unless_damaged(slot.read(store))?.map_or(Ok(()), |child| scan(&child, store, visit)),
        }),
    }
}
