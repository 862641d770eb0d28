//! What is done alike to all of a queue's paged indexes, whatever they hold.

use crate::Queue;
use leveret_log::SegmentId;
use leveret_pages::{Key, PagedMap, Result, Store, Value};

const PIECE_ENTRIES: usize = 4096;

/// Encoded entries, and the encoded key of the first that did not fit.
pub(crate) type Excerpt = (Vec<u8>, Option<Vec<u8>>);

pub(crate) trait Index {
    fn set_budget(&mut self, bytes: usize);
    fn resident_bytes(&self) -> usize;
    fn trim(&mut self, store: &mut dyn Store, at_rest: bool);
    fn flush(&mut self, store: &mut dyn Store);
    fn clear(&mut self, store: &mut dyn Store) -> Result<()>;
    fn evacuate(&mut self, store: &mut dyn Store, segments: &[SegmentId]) -> Result<()>;
    fn export(&self, store: &mut dyn Store, from: Option<&[u8]>) -> Result<Excerpt>;
    fn import(&mut self, store: &mut dyn Store, entries: &[u8]) -> Result<()>;
}

impl<K: Key + Default, V: Value> Index for PagedMap<K, V> {
    fn set_budget(&mut self, bytes: usize) {
        PagedMap::set_budget(self, bytes);
    }

    fn resident_bytes(&self) -> usize {
        PagedMap::resident_bytes(self)
    }

    fn trim(&mut self, store: &mut dyn Store, at_rest: bool) {
        if at_rest { self.evict(store) } else { PagedMap::trim(self, store) }
    }

    fn flush(&mut self, store: &mut dyn Store) {
        PagedMap::flush(self, store);
    }

    fn clear(&mut self, store: &mut dyn Store) -> Result<()> {
        PagedMap::clear(self, store)
    }

    fn evacuate(&mut self, store: &mut dyn Store, segments: &[SegmentId]) -> Result<()> {
        PagedMap::evacuate(self, store, segments, |_, _| Ok(()))
    }

    fn export(&self, store: &mut dyn Store, from: Option<&[u8]>) -> Result<Excerpt> {
        let mut entries = read(self, store, from.map_or_else(K::default, decode), PIECE_ENTRIES + 1)?;
        let next = entries.drain(PIECE_ENTRIES.min(entries.len())..).next();
        Ok((encode(&entries), next.map(|(key, _)| encode(&key))))
    }

    fn import(&mut self, store: &mut dyn Store, entries: &[u8]) -> Result<()> {
        self.extend(store, decode::<Vec<(K, V)>>(entries))
    }
}

fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("an index holds plain data")
}

fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("a piece comes from `export`, by a path with a checksum")
}

/// Up to `limit` entries from a key on, without caching their pages.
pub(crate) fn read<K: Key, V: Value>(
    map: &PagedMap<K, V>,
    store: &mut dyn Store,
    from: K,
    limit: usize,
) -> Result<Vec<(K, V)>> {
    let mut entries = Vec::new();
    map.scan(store, from, |key, value| {
        entries.extend((entries.len() < limit).then(|| (key, value.clone())));
        entries.len() < limit
    })?;
    Ok(entries)
}

/// Shows the entries that `wanted` picks, a bounded number at a time, to a caller that may edit the map.
pub(crate) fn sift<K: Key + Default, V: Value>(
    queue: &mut Queue,
    store: &mut dyn Store,
    map: impl Fn(&Queue) -> &PagedMap<K, V>,
    wanted: impl Fn(&V) -> bool,
    mut then: impl FnMut(&mut Queue, &mut dyn Store, Vec<(K, V)>) -> Result<()>,
) -> Result<()> {
    let mut next = Some(K::default());
    while let Some(from) = next {
        let mut entries = read(map(queue), store, from, PIECE_ENTRIES + 1)?;
        next = entries.drain(PIECE_ENTRIES.min(entries.len())..).next().map(|(key, _)| key);
        entries.retain(|(_, value)| wanted(value));
        then(queue, store, entries)?;
    }
    Ok(())
}

macro_rules! indexes {
    ($count:literal: $($($field:ident).+),*) => {
        /// Every index but that of the bodies, whose values are places on this node.
        impl Queue {
            pub(crate) fn portable_indexes(&self) -> [&dyn Index; $count] {
                [$(&self.$($field).+),*]
            }

            pub(crate) fn portable_indexes_mut(&mut self) -> [&mut dyn Index; $count] {
                [$(&mut self.$($field).+),*]
            }
        }
    };
}

indexes!(12: ready, held, dead, deadlines.entries, delayed.entries, lanes.members, lanes.leaders, seen.log, seen.spilled, stream.chunks, stream.spans, stream.pins);
