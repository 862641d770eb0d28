//! Two copies of a queue, one of which is disturbed in every way that must not change a result.

use super::*;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::fmt::Debug;

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn below(&mut self, end: u64) -> u64 {
        self.0.next_u64() % end
    }

    pub fn one_in(&mut self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    pub fn sometimes(&mut self, chances: u64, end: u64) -> Option<u64> {
        self.one_in(chances).then(|| self.below(end))
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize]
    }
}

/// The seeds of a property test. `LEVERET_SEEDS` asks for more.
pub fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("LEVERET_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

pub struct Twins {
    pub calm: Rig,
    pub shaken: Rig,
}

impl Twins {
    pub fn new(settings: &Settings) -> Self {
        Self { calm: Rig::new(settings.clone()), shaken: Rig::new(settings.clone()) }
    }

    pub fn both<T: PartialEq + Debug>(&mut self, act: impl Fn(&mut Rig) -> T) -> T {
        let result = act(&mut self.calm);
        assert_eq!(act(&mut self.shaken), result, "a result depends on what is cached");
        result
    }

    pub fn apply(&mut self, command: Command) -> Reply {
        self.both(|rig| rig.apply(command.clone()))
    }

    pub fn shake(&mut self, dice: &mut Dice) {
        let Rig { queue, store, .. } = &mut self.shaken;
        match dice.below(12) {
            0 => queue.shed_bodies(store, dice.below(2000) as usize).unwrap(),
            1 => queue.trim_indexes(store, false),
            2 => queue.trim_indexes(store, true),
            3 => {
                let segment = store.seal();
                queue.evacuate(store, &[segment]).unwrap();
                assert!(store.places().all(|place| place.segment != segment));
            }
            4 => {
                queue.shed_bodies(store, 0).unwrap();
                self.shaken.reopen();
            }
            5 => self.shaken.move_house(),
            6 => queue.fit_ids(store, dice.pick(&[0, 0, usize::MAX])).unwrap(),
            _ => {}
        }
    }

    /// With no message left, neither copy may hold a blob or a cached body.
    pub fn assert_released(&mut self) {
        self.both(|rig| {
            rig.queue.trim_indexes(&mut rig.store, false);
            assert_eq!((rig.store.live(), rig.queue.body_bytes()), (0, 0));
            assert!(!rig.queue.has_persistent_messages());
        });
    }
}
