use std::sync::Arc;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::model::Node;
use super::{body, open, options};
use crate::{Error, GroupId, Options, SimDisk};

const SEEDS: u64 = 150;
const GROUPS: u64 = 5;

fn step(node: &mut Node, random: &mut Xoshiro256PlusPlus) -> Result<(), Error> {
    let [id, other] = [(); 2].map(|()| GroupId(random.random_range(0..GROUPS)));
    match random.random_range(0..100) {
        0..25 => node.publish(&[id], random.random_range(0..600)),
        25..29 => node.publish(&[id, other], random.random_range(1500..6000)),
        29..60 => drop(node.ack(id, random.random_range(0..2))),
        60..63 => drop(node.forget(id, 0)),
        63..66 => node.snapshot(id),
        66 => node.destroy(id),
        67 => node.clear(id),
        68 => (0..4).try_for_each(|_| node.do_chores(true))?,
        69..75 => node.do_chores(random.random())?,
        75..80 => {
            let queue = node.queue(id);
            if let Some((serial, place)) = queue.blobs.values().next_back() {
                assert_eq!(queue.log.read(*place)?, body(*serial, place.len));
            }
        }
        _ => node.flush()?,
    }
    Ok(())
}

/// Cuts the power or kills the process, and does so again during any number of recoveries.
fn crash(node: &Node, random: &mut Xoshiro256PlusPlus) {
    loop {
        if random.random_bool(0.7) {
            node.disk.crash()
        } else {
            node.disk.heal()
        }
        if random.random_bool(0.6) {
            return;
        }
        node.disk.fail_after(random.random_range(0..30));
        drop(node.try_open());
    }
}

fn live_through_crashes(seed: u64, disk: SimDisk) -> Result<Node, String> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let segment_bytes = [256, 2048, 8192][random.random_range(0..3)];
    let mut node = Node::new(disk, Options { segment_bytes, reserve_bytes: 1024 });
    for _ in 0..8 {
        node.disk.fail_after(random.random_range(0..200));
        // Ends early at the operation that fails.
        let _ = (0..random.random_range(0..300)).try_for_each(|_| step(&mut node, &mut random));
        crash(&node, &mut random);
        node.restart()?;
    }
    Ok(node)
}

#[test]
fn recovery_returns_a_prefix_with_all_synced_writes_and_space_returns_afterwards() {
    let mut evacuated_bytes = 0;
    for seed in 0..SEEDS {
        let outcome = live_through_crashes(seed, SimDisk::new(seed));
        let mut node = outcome.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        evacuated_bytes += node.evacuated_bytes;
        for id in (0..GROUPS).map(GroupId) {
            while node.ack(id, 0) {}
        }
        node.idle(12);
        let used_bytes = node.disk.used_bytes();
        assert!(used_bytes < 24 << 10, "seed {seed}: {used_bytes} bytes are left");
        assert!(node.log.stats().live_bytes < 30 * GROUPS, "seed {seed}");
    }
    assert!(evacuated_bytes > 0);
}

#[test]
fn the_crash_test_fails_when_the_disk_ignores_syncs() {
    for seed in 0..20 {
        let disk = SimDisk::new(seed);
        disk.ignore_syncs();
        assert!(live_through_crashes(seed, disk).is_err(), "seed {seed}");
    }
}

#[test]
fn the_same_seed_gives_the_same_run() {
    let run = || {
        let node = live_through_crashes(7, SimDisk::new(7)).unwrap();
        let blobs: Vec<_> = node.queues.into_values().map(|queue| queue.blobs).collect();
        (node.log.synced(), node.disk.used_bytes(), blobs)
    };
    assert_eq!(run(), run());
}

#[test]
fn the_first_start_can_be_cut_short_anywhere() {
    for seed in 0..100 {
        let disk = Arc::new(SimDisk::new(seed));
        disk.fail_after(seed % 11);
        assert!(open(&disk).is_err());
        disk.crash();
        assert!(open(&disk).unwrap().2.is_empty());
    }
}

#[test]
fn nothing_is_reported_synced_after_a_failed_sync() {
    let mut node = Node::new(SimDisk::new(0), options());
    let synced = node.log.synced();
    node.publish(&[GroupId(1)], 10);
    node.disk.fail_after(1);
    assert_eq!(
        node.writer.flush().unwrap_err().to_string(),
        "cannot sync 0000000001.segment: simulated failure"
    );
    node.disk.heal();
    assert!(matches!(node.writer.flush(), Err(Error::Stopped)));
    assert_eq!(node.log.synced(), synced);
    node.check_blobs().unwrap();
}
