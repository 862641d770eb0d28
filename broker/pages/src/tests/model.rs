//! Random operations on a tree of tiny nodes, against a `BTreeMap`.

use std::collections::BTreeMap;

use bytes::Bytes;
use leveret_log::{Place, SegmentId};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};

use crate::node::Node;
use crate::{MemoryStore, PagedMap, Store, Value};

/// A number that is also written in the blob it names.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Named(u64, Place);

impl Value for Named {
    const PAGE_BYTES: usize = 1;

    fn place(&self) -> Option<Place> {
        Some(self.1)
    }
}

fn named(store: &mut dyn Store, number: u64) -> Named {
    let blob = Bytes::copy_from_slice(&number.to_be_bytes());
    Named(number, store.put(blob))
}

/// Releases the value's blob, and returns its number.
fn spend(store: &mut dyn Store, value: Named) -> u64 {
    assert_eq!(store.read(value.1).unwrap(), value.0.to_be_bytes()[..]);
    store.release(value.1);
    value.0
}

#[derive(Clone, Debug)]
enum Step {
    Insert(u64),
    Remove(u64),
    Update(u64),
    Find(u64),
    PopFirst,
    Extend(Vec<u64>),
    Take(u64, usize),
    Scan(u64, usize),
    Flush,
    Trim,
    Evict,
    Reopen,
    Budget(usize),
    Seal,
    Evacuate(u32),
    Clear,
}

fn step() -> impl Strategy<Value = Step> {
    let key = || 0..300u64;
    prop_oneof![
        12 => key().prop_map(Step::Insert),
        6 => key().prop_map(Step::Remove),
        4 => key().prop_map(Step::Update),
        8 => key().prop_map(Step::Find),
        4 => Just(Step::PopFirst),
        4 => (key(), 0..60u64).prop_map(|(from, n)| Step::Extend((from..from + n).collect())),
        2 => prop::collection::vec(key(), 0..20).prop_map(Step::Extend),
        6 => (key(), 0..80usize).prop_map(|(from, n)| Step::Take(from, n)),
        3 => (key(), 0..80usize).prop_map(|(from, n)| Step::Scan(from, n)),
        8 => prop::sample::select(vec![Step::Flush, Step::Trim, Step::Evict, Step::Reopen]),
        2 => (0..8000usize).prop_map(Step::Budget),
        4 => Just(Step::Seal),
        4 => (0..6u32).prop_map(Step::Evacuate),
        1 => Just(Step::Clear),
    ]
}

#[derive(Default)]
struct World {
    map: PagedMap<u64, Named>,
    model: BTreeMap<u64, u64>,
    store: MemoryStore,
}

impl World {
    fn apply(&mut self, step: Step, number: u64) -> crate::Result<()> {
        let Self { map, model, store } = self;
        match step {
            Step::Insert(key) if number.is_multiple_of(2) && !model.contains_key(&key) => {
                let (value, before) = (named(store, number), model.range(..key).next_back());
                assert_eq!(map.insert_after(store, key, value)?, before.map(|(key, _)| *key));
                model.insert(key, number);
            }
            Step::Insert(key) => {
                let value = named(store, number);
                let old = map.insert(store, key, value)?;
                assert_eq!(old.map(|old| spend(store, old)), model.insert(key, number));
            }
            Step::Remove(key) => {
                let old = map.remove(store, key)?;
                assert_eq!(old.map(|old| spend(store, old)), model.remove(&key));
            }
            Step::Update(key) => {
                let new = named(store, number);
                let old = map.update(store, key, |value| std::mem::replace(value, new))?;
                let expected = model.get_mut(&key).map(|n| std::mem::replace(n, number));
                assert_eq!(spend(store, old.unwrap_or(new)), expected.unwrap_or(number));
            }
            Step::PopFirst => {
                let first = map.pop_first(store)?;
                let first = first.map(|(key, value)| (key, spend(store, value)));
                assert_eq!(first, model.pop_first());
            }
            Step::Extend(mut keys) => {
                keys.retain(|key| !model.contains_key(key) && model.insert(*key, number).is_none());
                let entries: Vec<_> = keys.iter().map(|k| (*k, named(store, number))).collect();
                map.extend(store, entries)?;
            }
            Step::Find(key) => self.find(key)?,
            Step::Take(from, count) => self.take(from, count)?,
            Step::Scan(from, count) => drop(self.scan(from, count)?),
            Step::Flush => map.flush(store),
            Step::Trim => map.trim(store),
            Step::Evict => map.evict(store),
            Step::Reopen => {
                map.flush(store);
                *map = postcard::from_bytes(&postcard::to_stdvec(map).unwrap()).unwrap();
            }
            Step::Budget(bytes) => map.set_budget(bytes),
            Step::Seal => drop(store.seal()),
            Step::Evacuate(age) => self.evacuate(age)?,
            Step::Clear => self.clear()?,
        }
        Ok(())
    }

    fn find(&mut self, key: u64) -> crate::Result<()> {
        let Self { map, model, store } = self;
        let got = |entry: Option<(u64, Named)>| entry.map(|(key, value)| (key, value.0));
        let want = |entry: Option<(&u64, &u64)>| entry.map(|(key, number)| (*key, *number));
        let (below, above) = (model.range(..=key).next_back(), model.range(key..).next());
        assert_eq!(got(map.floor(store, key)?), want(below));
        assert_eq!(got(map.ceiling(store, key)?), want(above));
        assert_eq!(got(map.first(store)?), want(model.first_key_value()));
        assert_eq!(map.get(store, key)?.map(|v| v.0), model.get(&key).copied());
        Ok(())
    }

    fn scan(&mut self, from: u64, count: usize) -> crate::Result<Vec<Named>> {
        let mut seen = Vec::new();
        self.map.scan(&mut self.store, from, |key, value| {
            seen.push((key, *value));
            seen.len() <= count
        })?;
        let expected = self.model.range(from..).take(count + 1);
        assert!(seen.iter().map(|(key, value)| (key, &value.0)).eq(expected));
        Ok(seen.into_iter().map(|(_, value)| value).collect())
    }

    fn take(&mut self, from: u64, count: usize) -> crate::Result<()> {
        let mut taken = Vec::new();
        self.map.take_from(&mut self.store, from, |key, value| {
            let wanted = taken.len() < count;
            taken.extend(wanted.then_some((key, *value)));
            wanted
        })?;
        let expected = self.model.extract_if(from.., |_, _| true).take(count);
        let spent = |(key, value)| (key, spend(&mut self.store, value));
        assert!(taken.into_iter().map(spent).eq(expected));
        Ok(())
    }

    fn evacuate(&mut self, age: u32) -> crate::Result<()> {
        let sealed = self.store.seal().0;
        let segments = [age, 2 * age].map(|age| SegmentId(sealed.saturating_sub(age)));
        let resident = self.map.resident_bytes();
        self.map.evacuate(&mut self.store, &segments, |store, value| {
            assert!(segments.contains(&value.1.segment));
            let number = spend(store, *value);
            *value = named(store, number);
            Ok(())
        })?;
        assert_eq!(self.map.resident_bytes(), resident);
        assert!(self.store.places().all(|p| !segments.contains(&p.segment)));
        Ok(())
    }

    fn clear(&mut self) -> crate::Result<()> {
        for value in self.scan(0, self.model.len())? {
            spend(&mut self.store, value);
        }
        self.model.clear();
        self.map.clear(&mut self.store)?;
        assert_eq!(self.store.live(), 0);
        Ok(())
    }

    fn check_accounts(&mut self) {
        let tree = &self.map.tree;
        assert_eq!(tree.len, self.model.len());
        assert_eq!(self.map.resident_bytes(), resident_bytes(&tree.root));
        let pages = pages(&tree.root, tree.height, &mut self.store);
        assert_eq!(self.store.live(), pages + self.model.len());
    }
}

fn resident_bytes(node: &Node<u64, Named>) -> usize {
    let Node::Branch(slots) = node else {
        return node.buffer_bytes();
    };
    let children = slots.iter().filter_map(|slot| slot.node.as_deref());
    let bytes = children.map(|child| size_of_val(child) + resident_bytes(child));
    node.buffer_bytes() + bytes.sum::<usize>()
}

fn pages(node: &Node<u64, Named>, height: u8, store: &mut MemoryStore) -> usize {
    assert!(node.len() <= 4);
    assert_eq!(height == 0, matches!(node, Node::Leaf(_)));
    let Node::Branch(slots) = node else { return 0 };
    let mut count = 0;
    for slot in slots {
        let read = slot.node.is_none().then(|| slot.read(store).unwrap());
        let child = slot.node.as_deref().or(read.as_ref()).unwrap();
        assert_ne!(child.len(), 0);
        count += usize::from(slot.page.is_some()) + pages(child, height - 1, store);
    }
    count
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn behaves_as_an_ordered_map_and_accounts_for_every_place(
        steps in prop::collection::vec(step(), 0..250),
    ) {
        let mut world = World::default();
        for (number, step) in (0..).zip(steps) {
            world.apply(step, number).unwrap();
            world.check_accounts();
        }
        world.take(0, usize::MAX).unwrap();
        assert_eq!((world.store.live(), world.map.tree.height), (0, 0));
    }
}
