use std::collections::{BTreeMap, BTreeSet};
use std::io::IoSlice;
use std::sync::Arc;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::damage::{QUEUE, flip, node_with_backlog, segment};
use super::model::{Node, Queue, replay};
use super::{body, open, options};
use crate::{Disk, Error, FileName, Flaw, GroupId, Harm, Manner, Salvage, SimDisk};

const MENDING: Manner = Manner { writes: true, mends: true };
const UNMENDED: Manner = Manner { writes: true, mends: false };

type Messages = BTreeMap<GroupId, BTreeSet<u64>>;

struct Repaired {
    flaws: Vec<Flaw>,
    /// The groups that were told of a gap, or could not read a blob.
    warned: BTreeSet<GroupId>,
    may_hide_groups: bool,
}

/// Keeps each group's records up to its gap, and the blobs that can be read.
fn repair(disk: &Arc<SimDisk>, manner: Manner) -> Result<Repaired, Error> {
    let (salvage, groups) = Salvage::open(disk.clone(), &options(), manner)?;
    let mut warned = BTreeSet::new();
    for mut remains in groups {
        remains.found.records.truncate(remains.gap_after.unwrap_or(usize::MAX));
        let Queue { mut log, mut blobs } = replay(remains.found);
        let count = blobs.len();
        blobs.retain(|_, (_, place)| {
            if !salvage.condemned.contains(&place.segment) {
                return true;
            }
            let blob = log.read(*place);
            log.release(*place);
            blob.map(|blob| *place = log.put(blob)).is_ok()
        });
        warned.extend((remains.gap_after.is_some() || blobs.len() < count).then_some(log.id()));
        log.snapshot(postcard::to_stdvec(&(0u64, &blobs)).unwrap().into());
    }
    let repaired =
        Repaired { flaws: salvage.flaws.clone(), warned, may_hide_groups: salvage.may_hide_groups };
    salvage.commit().map(|()| repaired)
}

fn messages<'a>(queues: impl Iterator<Item = &'a Queue>) -> Messages {
    let held = queues.filter(|queue| !queue.blobs.is_empty());
    held.map(|queue| (queue.log.id(), queue.blobs.keys().copied().collect())).collect()
}

/// Recovers in the ordinary way, and reads every blob.
fn recovered(disk: &Arc<SimDisk>) -> Messages {
    let queues: Vec<_> = open(disk).unwrap().2.into_iter().map(replay).collect();
    for Queue { log, blobs } in &queues {
        assert!(blobs.values().all(|(serial, place)| log.read(*place).unwrap() == body(*serial, place.len)));
    }
    messages(queues.iter())
}

fn busy_node(dice: &mut Xoshiro256PlusPlus) -> Node {
    let mut node = Node::new(SimDisk::new(dice.random()), options());
    for _ in 0..dice.random_range(20..300) {
        let group = GroupId(dice.random_range(0..5));
        match dice.random_range(0..20) {
            0..10 => node.publish(&[group], dice.random_range(1..3000)),
            10..16 => drop(node.ack(group, 0)),
            16 => node.snapshot(group),
            _ => node.flush().unwrap(),
        }
    }
    node.writer.flush().unwrap();
    node
}

fn some_byte(node: &Node, dice: &mut Xoshiro256PlusPlus) -> (FileName, u32) {
    let files = Vec::from_iter(node.disk.list().unwrap());
    let (file, len) = files[dice.random_range(0..files.len())];
    // Checkpoints and small frames deserve as many tries as bodies.
    let len = if dice.random() { len.min(200) } else { len };
    (file, dice.random_range(0..len as u32))
}

#[test]
fn any_one_flipped_bit_is_mended() {
    for seed in 0..150 {
        let dice = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let node = busy_node(dice);
        let (file, offset) = some_byte(&node, dice);
        flip(&node, file, offset);
        let repaired = repair(&node.disk, MENDING).unwrap();
        assert!(repaired.warned.is_empty() && !repaired.may_hide_groups, "seed {seed}: {:?}", repaired.flaws);
        assert_eq!(recovered(&node.disk), messages(node.queues.values()), "seed {seed}");
    }
}

#[test]
fn no_group_changes_without_a_warning_whatever_the_damage() {
    let mut spared = 0;
    for seed in 0..400 {
        let dice = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let node = busy_node(dice);
        let (file, offset) = some_byte(&node, dice);
        match seed % 4 {
            0 => flip(&node, file, offset),
            1 => node.disk.truncate(file, offset.into()).unwrap(),
            2 => node.disk.remove(file).unwrap(),
            _ => node.disk.write(file, offset.into(), &[IoSlice::new(&[0; 512])]).unwrap(),
        }
        let Repaired { flaws, warned, may_hide_groups } = repair(&node.disk, UNMENDED).unwrap();
        let (before, after) = (messages(node.queues.values()), recovered(&node.disk));
        for group in before.keys().chain(after.keys()).filter(|group| !warned.contains(group)) {
            let is_hidden = may_hide_groups && !after.contains_key(group);
            assert!(
                is_hidden || before.get(group) == after.get(group),
                "seed {seed}: {group:?} after {flaws:?}"
            );
            spared += usize::from(!flaws.is_empty() && !is_hidden);
        }
        assert!(before == after || flaws.iter().any(|flaw| flaw.file == file), "seed {seed}: {flaws:?}");
        assert_eq!(repair(&node.disk, UNMENDED).unwrap().flaws, [], "seed {seed}");
    }
    assert!(spared > 400, "only {spared} groups were spared");
}

#[test]
fn a_repair_that_is_cut_short_leaves_the_damage_or_its_result() {
    for operations in 0.. {
        let node = node_with_backlog();
        node.disk.remove(segment(2)).unwrap();
        node.disk.sync_folder().unwrap();
        node.disk.fail_after(operations);
        let is_done = repair(&node.disk, MENDING).is_ok();
        node.disk.crash();
        if open(&node.disk).is_err() {
            let again = repair(&node.disk, MENDING).unwrap();
            assert_eq!(again.flaws, [Flaw { file: segment(2), harm: Harm::Missing }]);
            assert!(!is_done && again.warned.contains(&QUEUE));
        }
        // The record of the first message opens the second segment.
        assert_eq!(recovered(&node.disk), Messages::new());
        if is_done {
            return assert!(operations > 10);
        }
    }
}

#[test]
fn a_lost_snapshot_gives_way_to_the_one_before() {
    let mut node = node_with_backlog();
    node.snapshot(QUEUE);
    let before = messages(node.queues.values());
    node.publish(&[GroupId(10)], 17_000);
    node.flush().unwrap();
    node.publish(&[GroupId(10)], 1);
    node.snapshot(QUEUE);
    node.publish(&[GroupId(10)], 17_000);
    node.publish(&[GroupId(10)], 1);
    node.writer.flush().unwrap();
    let lost = node.log.0.state.lock().tail.ledger.groups[&QUEUE].standing.snapshot.unwrap();
    flip(&node, FileName::Segment(lost.segment), lost.offset + 20);
    assert_eq!(repair(&node.disk, UNMENDED).unwrap().warned, [QUEUE].into());
    assert_eq!(recovered(&node.disk)[&QUEUE], before[&QUEUE]);
}

#[test]
fn a_dry_run_changes_nothing() {
    let node = node_with_backlog();
    flip(&node, segment(1), 9000);
    node.disk.remove(FileName::Head).unwrap();
    let files = node.disk.list().unwrap();
    let flaws = repair(&node.disk, Manner { writes: false, mends: true }).unwrap().flaws;
    let flipped = Flaw { file: segment(1), harm: Harm::FlippedBit { offset: 9000 } };
    assert_eq!(flaws, [Flaw { file: FileName::Head, harm: Harm::Missing }, flipped]);
    assert_eq!(node.disk.list().unwrap(), files);
}
