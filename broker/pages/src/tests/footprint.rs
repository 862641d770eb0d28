//! What nodes of the real size cost in memory, reads and writes.

use leveret_log::SegmentId;
use serde::{Deserialize, Serialize};

use crate::{DEFAULT_BUDGET_BYTES, Error, MemoryStore, PagedMap, Store, Value};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry([u64; 3]);

impl Value for Entry {}

const ENTRY: Entry = Entry([1, 2, 3]);
const LEAF_ENTRIES: u64 = 64;

fn filled(count: u64) -> (PagedMap<u64, Entry>, MemoryStore) {
    let (mut map, mut store) = (PagedMap::new(), MemoryStore::new());
    let entries = (0..count).map(|key| (key, ENTRY));
    map.extend(&mut store, entries).unwrap();
    (map, store)
}

#[test]
fn a_short_map_is_snapshotted_without_a_page() {
    let (mut map, mut store) = filled(LEAF_ENTRIES);
    map.flush(&mut store);
    postcard::to_stdvec(&map).unwrap();
    assert_eq!(store.puts(), 0);
}

#[test]
fn a_map_with_unwritten_pages_refuses_to_be_serialized() {
    assert!(postcard::to_stdvec(&filled(LEAF_ENTRIES + 1).0).is_err());
}

#[test]
fn a_busy_queue_of_a_few_thousand_entries_is_never_written() {
    let (mut map, mut store) = filled(5_000);
    for key in 5_000..30_000 {
        map.insert(&mut store, key, ENTRY).unwrap();
        map.pop_first(&mut store).unwrap();
    }
    assert_eq!(store.puts(), 0);
}

#[test]
fn appends_between_trims_write_each_page_once_and_keep_six_kilobytes() {
    let (mut map, mut store) = filled(0);
    let (count, mut total_bytes) = (50_000, 0);
    for key in 0..count {
        map.insert(&mut store, key, ENTRY).unwrap();
        map.trim(&mut store);
        assert!(map.resident_bytes() < 8_500);
        total_bytes += map.resident_bytes() as u64;
    }
    assert!(total_bytes / count < 6_000);
    assert_eq!(store.puts() as usize, store.live());
    assert!(u64::from(store.puts()) < count / LEAF_ENTRIES * 104 / 100);
}

#[test]
fn a_long_map_stays_within_its_budget_and_shrinks_to_nothing() {
    let count = 40_000;
    let (mut map, mut store) = filled(count);
    assert!(map.resident_bytes() <= DEFAULT_BUDGET_BYTES);
    map.set_budget(0);
    for step in 0..500 {
        map.remove(&mut store, step * 7_919 % count).unwrap();
        assert!(map.resident_bytes() <= map.working_bytes());
    }
    map.take_from(&mut store, 0, |_, _| true).unwrap();
    assert_eq!((map.len(), map.resident_bytes(), store.live()), (0, 0, 0));
}

#[test]
fn eviction_leaves_one_slot_and_writes_nothing_the_second_time() {
    for count in [5, 10_000] {
        let (mut map, mut store) = filled(count);
        map.evict(&mut store);
        let puts = store.puts();
        assert!(map.get(&mut store, 3).unwrap().is_some());
        map.evict(&mut store);
        assert!(map.resident_bytes() <= 4 * 48);
        assert!(store.puts() <= puts);
    }
}

#[test]
fn clearing_reads_no_leaf() {
    let (mut map, mut store) = filled(30 * LEAF_ENTRIES);
    map.evict(&mut store);
    map.clear(&mut store).unwrap();
    assert_eq!((store.reads(), store.live()), (1, 0));
}

#[test]
fn evacuation_reads_only_pages_that_may_touch_the_segments() {
    let (mut map, mut store) = filled(0);
    for key in 0..100 * LEAF_ENTRIES {
        map.insert(&mut store, key, ENTRY).unwrap();
        if key % LEAF_ENTRIES == 0 {
            map.trim(&mut store);
            store.seal();
        }
    }
    map.evacuate(&mut store, &[SegmentId(50)], |_, _| Ok(())).unwrap();
    assert_eq!(store.reads(), 2);
}

#[test]
fn an_undecodable_page_is_an_error_that_changes_nothing() {
    let (mut map, mut store) = filled(10);
    map.evict(&mut store);
    let len = store.places().next().unwrap().len;
    let mut damaged = MemoryStore::new();
    damaged.put(vec![0xff; len as usize].into());
    let result = map.pop_first(&mut damaged);
    assert!(matches!(result, Err(Error::Undecodable { .. })));
    assert_eq!(map.pop_first(&mut store).unwrap().unwrap().0, 0);
}
