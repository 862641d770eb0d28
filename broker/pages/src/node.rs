use std::collections::VecDeque;

use leveret_log::{Place, SegmentId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Error, Result, Store};

pub trait Key: Copy + Ord + Serialize + DeserializeOwned {}

impl<K: Copy + Ord + Serialize + DeserializeOwned> Key for K {}

pub trait Value: Clone + Serialize + DeserializeOwned {
    /// The memory that a full leaf takes, which also sets the fan-out of branches.
    const PAGE_BYTES: usize = 2048;

    /// The blob that this value names. Its reference belongs to the caller, not to the map.
    fn place(&self) -> Option<Place> {
        None
    }
}

impl Value for () {}

impl Value for u64 {}

/// Only a root is ever empty.
#[derive(Serialize, Deserialize)]
#[serde(bound = "K: Key, V: Value")]
pub(crate) enum Node<K, V> {
    Leaf(VecDeque<(K, V)>),
    Branch(VecDeque<Slot<K, V>>),
}

/// A child, on disk or in memory or both. If a slot has a page, so has every slot beneath it.
#[derive(Serialize, Deserialize)]
#[serde(bound = "K: Key, V: Value")]
pub(crate) struct Slot<K, V> {
    /// No key beneath is lower, except in a branch's first slot, which takes all lower keys too.
    pub low: K,
    #[serde(serialize_with = "refuse_unwritten")]
    pub page: Option<Page>,
    #[serde(skip)]
    pub node: Option<Box<Node<K, V>>>,
}

/// A written node, and the range of segments that hold it and every place beneath it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Page {
    pub place: Place,
    lowest: SegmentId,
    highest: SegmentId,
}

impl Page {
    pub fn may_touch(&self, segments: &[SegmentId]) -> bool {
        let span = self.lowest.0..=self.highest.0;
        segments.iter().any(|segment| span.contains(&segment.0))
    }

    fn cover(&mut self, segment: SegmentId) {
        self.lowest.0 = self.lowest.0.min(segment.0);
        self.highest.0 = self.highest.0.max(segment.0);
    }
}

fn refuse_unwritten<S: Serializer>(page: &Option<Page>, serializer: S) -> Result<S::Ok, S::Error> {
    if page.is_none() {
        let advice = "a paged map must be flushed before it is serialized";
        return Err(serde::ser::Error::custom(advice));
    }
    page.serialize(serializer)
}

const fn at_least_four(count: usize) -> usize {
    if count < 4 { 4 } else { count }
}

impl<K: Key, V: Value> Node<K, V> {
    pub const LEAF_ENTRIES: usize = at_least_four(V::PAGE_BYTES / size_of::<(K, V)>());
    pub const BRANCH_SLOTS: usize = at_least_four(V::PAGE_BYTES / 64);
    pub const EMPTY: Self = Self::Leaf(VecDeque::new());

    pub fn len(&self) -> usize {
        match self {
            Self::Leaf(entries) => entries.len(),
            Self::Branch(slots) => slots.len(),
        }
    }

    pub fn low(&self) -> K {
        match self {
            Self::Leaf(entries) => entries[0].0,
            Self::Branch(slots) => slots[0].low,
        }
    }

    /// The memory of this node's own buffer.
    pub fn buffer_bytes(&self) -> usize {
        match self {
            Self::Leaf(entries) => buffer_bytes(entries),
            Self::Branch(slots) => buffer_bytes(slots),
        }
    }

    /// What this node costs as the child of a slot, without its own children.
    pub fn boxed_bytes(&self) -> usize {
        size_of::<Self>() + self.buffer_bytes()
    }

    pub fn shrink(&mut self, resident_bytes: &mut usize) {
        *resident_bytes -= self.buffer_bytes();
        match self {
            Self::Leaf(entries) => entries.shrink_to_fit(),
            Self::Branch(slots) => slots.shrink_to_fit(),
        }
        *resident_bytes += self.buffer_bytes();
    }

    pub fn write_children(&mut self, store: &mut dyn Store) {
        if let Self::Branch(slots) = self {
            slots.iter_mut().for_each(|slot| slot.write(store));
        }
    }

    fn write(&mut self, store: &mut dyn Store) -> Page {
        self.write_children(store);
        let blob = postcard::to_extend(self, Vec::with_capacity(self.buffer_bytes()))
            .expect("keys and values serialize");
        let place = store.put(blob.into());
        let mut page = Page { place, lowest: place.segment, highest: place.segment };
        match self {
            Self::Leaf(entries) => entries
                .iter()
                .filter_map(|(_, value)| value.place())
                .for_each(|place| page.cover(place.segment)),
            Self::Branch(slots) => slots
                .iter()
                .filter_map(|slot| slot.page)
                .flat_map(|child| [child.lowest, child.highest])
                .for_each(|segment| page.cover(segment)),
        }
        page
    }
}

impl<K: Key, V: Value> Slot<K, V> {
    pub fn new(node: Node<K, V>) -> Self {
        Self { low: node.low(), page: None, node: Some(Box::new(node)) }
    }

    /// Reads the child without caching it.
    #[inline(never)]
    pub fn read(&self, store: &mut dyn Store) -> Result<Node<K, V>> {
        let place = self.page.expect("a node out of memory has a page").place;
        postcard::from_bytes(&store.read(place)?).map_err(|cause| Error::Undecodable { place, cause })
    }

    #[inline]
    pub fn load(&mut self, store: &mut dyn Store, resident_bytes: &mut usize) -> Result<&mut Node<K, V>> {
        if self.node.is_none() {
            let node = self.read(store)?;
            *resident_bytes += node.boxed_bytes();
            self.node = Some(Box::new(node));
        }
        Ok(self.node.as_mut().expect("just loaded"))
    }

    /// Gives up the page, which no longer matches the node.
    #[inline]
    pub fn release(&mut self, store: &mut dyn Store) {
        if let Some(page) = self.page.take() {
            store.release(page.place);
        }
    }

    pub fn write(&mut self, store: &mut dyn Store) {
        if let (None, Some(node)) = (self.page, &mut self.node) {
            self.page = Some(node.write(store));
        }
    }

    /// Drops the subtree from memory, after writing what has changed in it.
    pub fn unload(&mut self, store: &mut dyn Store, resident_bytes: &mut usize) {
        self.write(store);
        if let Some(mut node) = self.node.take() {
            *resident_bytes -= node.boxed_bytes();
            if let Node::Branch(slots) = &mut *node {
                for slot in slots {
                    slot.unload(store, resident_bytes);
                }
            }
        }
    }
}

pub(crate) fn buffer_bytes<T>(items: &VecDeque<T>) -> usize {
    items.capacity() * size_of::<T>()
}
