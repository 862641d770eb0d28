use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::fast::FixedState;
use imbl::GenericHashMap;
use imbl::shared_ptr::DefaultSharedPtr;

/// A persistent map that is a plain list while it has at most `FEW` entries. Most trie nodes have one
/// or two, where a hash node would take a kilobyte. The hasher's seed is fixed, so that the same edits
/// give the same order.
#[derive(Clone, Default)]
pub(crate) enum CompactMap<K, V, const FEW: usize = 8> {
    #[default]
    Empty,
    Few(Arc<[(K, V)]>),
    Many(Arc<GenericHashMap<K, V, FixedState, DefaultSharedPtr>>),
}

impl<K: Clone + Eq + Hash, V: Clone, const FEW: usize> CompactMap<K, V, FEW> {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    #[inline]
    pub fn get<B: Eq + Hash + ?Sized>(&self, key: &B) -> Option<&V>
    where
        K: Borrow<B>,
    {
        match self {
            Self::Empty => None,
            Self::Few(entries) => entries.iter().find(|(k, _)| k.borrow() == key).map(|(_, value)| value),
            Self::Many(map) => map.get(key),
        }
    }

    pub fn get_mut<B: Eq + Hash + ?Sized>(&mut self, key: &B) -> Option<&mut V>
    where
        K: Borrow<B>,
    {
        match self {
            Self::Empty => None,
            Self::Few(entries) => {
                let index = entries.iter().position(|(k, _)| k.borrow() == key)?;
                Some(&mut Arc::make_mut(entries)[index].1)
            }
            Self::Many(map) => Arc::make_mut(map).get_mut(key),
        }
    }

    pub fn get_or_insert_with(&mut self, key: K, value: impl FnOnce() -> V) -> &mut V {
        if self.get(&key).is_none() {
            self.insert(key.clone(), value());
        }
        self.get_mut(&key).expect("the key is present")
    }

    pub fn insert(&mut self, key: K, value: V) {
        match self {
            Self::Empty => *self = Self::Few(Arc::new([(key, value)])),
            Self::Few(entries) => {
                let others = entries.iter().filter(|(k, _)| *k != key).cloned();
                let all = others.chain([(key.clone(), value)]);
                *self = if entries.len() < FEW {
                    Self::Few(all.collect())
                } else {
                    Self::Many(Arc::new(all.collect()))
                };
            }
            Self::Many(map) => drop(Arc::make_mut(map).insert(key, value)),
        }
    }

    pub fn remove<B: Eq + Hash + ?Sized>(&mut self, key: &B)
    where
        K: Borrow<B>,
    {
        let left = match self {
            Self::Empty => 0,
            Self::Few(entries) => {
                *entries = entries.iter().filter(|(k, _)| k.borrow() != key).cloned().collect();
                entries.len()
            }
            Self::Many(map) => {
                Arc::make_mut(map).remove(key);
                map.len()
            }
        };
        if left == 0 {
            *self = Self::Empty;
        }
    }

    #[inline]
    pub fn append_keys_to(&self, out: &mut Vec<K>) {
        match self {
            Self::Empty => {}
            Self::Few(entries) => out.extend(entries.iter().map(|(key, _)| key.clone())),
            Self::Many(map) => out.extend(map.keys().cloned()),
        }
    }
}
