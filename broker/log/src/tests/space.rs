use std::sync::Arc;

use bytes::Bytes;

use super::model::Node;
use super::{SEGMENT_BYTES, body, open, options};
use crate::{Chore, Disk, FileName, GroupId, Options, SimDisk};

const QUEUE: GroupId = GroupId(1);
const OTHER: GroupId = GroupId(2);
const SEGMENT: u64 = SEGMENT_BYTES as u64;

fn new_node() -> Node {
    Node::new(SimDisk::new(0), options())
}

fn fill(node: &mut Node, messages: usize) {
    for _ in 0..messages {
        node.publish(&[QUEUE], 3000);
        node.flush().unwrap();
    }
}

/// Publishes and acks through a queue that stays empty.
fn pass(node: &mut Node, id: GroupId, messages: usize, len: u32) {
    for _ in 0..messages {
        node.publish(&[id], len);
        node.ack(id, 0);
        node.flush().unwrap();
    }
}

#[test]
fn space_comes_back_after_a_drain_although_one_old_message_stays() {
    let mut node = new_node();
    node.publish(&[QUEUE], 100);
    fill(&mut node, 200);
    assert!(node.disk.used_bytes() > 30 * SEGMENT);
    while node.ack(QUEUE, 1) {}
    node.idle(12);
    assert!(node.disk.used_bytes() < 2 * SEGMENT, "{:?}", node.log.stats());
    assert_eq!(node.evacuated_bytes, 100);
    assert_eq!(node.log.stats().disk_bytes + 32, node.disk.used_bytes());
    node.disk.crash();
    node.restart().unwrap();
    assert_eq!(node.queue(QUEUE).blobs.len(), 1);
}

#[test]
fn an_idle_log_stops_writing() {
    let mut node = new_node();
    for id in (10..2000).map(GroupId) {
        node.publish(&[id], 10);
    }
    pass(&mut node, OTHER, 100, 3000);
    node.idle(80);
    let syncs = node.log.stats().syncs;
    node.idle(80);
    assert_eq!(node.log.stats().syncs, syncs);
}

#[test]
fn a_backlog_that_is_drained_in_order_is_not_moved() {
    let mut node = new_node();
    fill(&mut node, 100);
    while node.ack(QUEUE, 0) {
        node.do_chores(true).unwrap();
        node.flush().unwrap();
    }
    assert_eq!(node.evacuated_bytes, 0);
    assert!(node.log.stats().written_bytes < 100 * 3000 * 11 / 10);
    assert!(node.disk.used_bytes() < 12 * SEGMENT);
}

#[test]
fn old_messages_in_a_busy_log_pin_few_segments() {
    let mut node = new_node();
    for _ in 0..100 {
        node.publish(&[QUEUE], 50);
        pass(&mut node, OTHER, 6, 3000);
    }
    assert!(node.log.stats().segments < 24, "{:?}", node.log.stats());
    assert!(node.log.stats().written_bytes < 600 * 3000 * 11 / 10);
    node.check_blobs().unwrap();
}

#[test]
fn churn_without_messages_does_not_fill_the_disk() {
    let mut node = new_node();
    for _ in 0..20_000 {
        node.clear(QUEUE);
        node.flush().unwrap();
    }
    assert!(node.log.stats().written_bytes > 40 * SEGMENT);
    assert!(node.log.stats().segments <= 4, "{:?}", node.log.stats());
}

#[test]
fn a_group_that_only_released_is_asked_for_a_snapshot_once() {
    let mut node = new_node();
    fill(&mut node, 10);
    node.idle(3);
    node.snapshot(QUEUE);
    node.forget(QUEUE, 0);
    let asked: Vec<_> = (0..20).flat_map(|_| node.log.chores(true)).collect();
    assert_eq!(asked, [(QUEUE, Chore::Snapshot)]);
}

#[test]
fn snapshots_of_many_busy_groups_do_not_dominate_the_writes() {
    let mut node = new_node();
    for id in (0..300).cycle().take(3000) {
        pass(&mut node, GroupId(id), 1, 1000);
    }
    let checkpoints_bytes = 300 * 16 * u64::from(node.log.synced().segment().0);
    assert!(node.log.stats().written_bytes - checkpoints_bytes < 3000 * 1000 * 12 / 10);
}

#[test]
fn a_restart_reads_only_the_tail() {
    let mut node = new_node();
    fill(&mut node, 600);
    node.disk.fail_after(30);
    assert!(node.log.stats().segments > 100 && node.try_open().is_ok());
}

#[test]
fn restarts_do_not_pile_up_files() {
    let mut node = new_node();
    for id in (0..40).map(GroupId) {
        node.publish(&[id], 10);
        node.idle(4);
        node.restart().unwrap();
    }
    assert!(node.log.stats().segments < 16, "{:?}", node.log.stats());
}

#[test]
fn a_full_disk_still_lets_consumers_drain_and_the_reserve_comes_back() {
    let mut node = Node::new(SimDisk::new(0), Options { reserve_bytes: SEGMENT / 2, ..options() });
    let has_reserve = |node: &Node| node.disk.list().unwrap().contains_key(&FileName::Reserve);
    fill(&mut node, 100);
    node.disk.set_capacity(node.disk.used_bytes());
    node.restart().unwrap();
    let mut used_reserve = false;
    while node.ack(QUEUE, 0) {
        node.do_chores(true).unwrap();
        node.flush().unwrap();
        used_reserve |= !has_reserve(&node);
    }
    node.idle(8);
    assert!(used_reserve && has_reserve(&node));
    assert!(node.disk.used_bytes() < 3 * SEGMENT);
}

#[test]
fn a_fan_out_is_written_once_and_lives_until_its_last_holder_lets_go() {
    let mut node = new_node();
    node.publish(&[QUEUE, OTHER], 8000);
    assert!((8000..8200).contains(&node.log.unwritten_bytes()));
    node.destroy(QUEUE);
    pass(&mut node, QUEUE, 100, 3000);
    node.idle(8);
    node.disk.crash();
    node.restart().unwrap();
    assert_eq!((node.queue(OTHER).blobs.len(), node.log.unwritten_bytes()), (1, 0));
}

#[test]
fn a_blob_larger_than_a_segment_is_kept_and_then_freed() {
    let mut node = new_node();
    node.publish(&[QUEUE], 20 * SEGMENT_BYTES);
    node.flush().unwrap();
    node.restart().unwrap();
    assert!(node.ack(QUEUE, 0));
    node.idle(8);
    assert!(node.disk.used_bytes() < 2 * SEGMENT);
}

#[test]
fn a_group_that_never_wrote_costs_nothing() {
    let (log, _writer, _) = open(&Arc::new(SimDisk::new(0))).unwrap();
    assert!(log.group(QUEUE).destroy() <= log.synced());
    assert_eq!(log.unwritten_bytes(), 0);
}

#[test]
fn blobs_that_nothing_names_are_freed_by_a_restart() {
    let disk = Arc::new(SimDisk::new(0));
    let (log, mut writer, _) = open(&disk).unwrap();
    let (mut transient, mut durable) = (log.group(QUEUE), log.group(OTHER));
    transient.put(body(1, 4 * SEGMENT_BYTES));
    durable.snapshot(Bytes::new());
    writer.flush().unwrap();
    let (log, _writer, groups) = open(&disk).unwrap();
    assert_eq!(groups.iter().map(|found| found.group.id()).collect::<Vec<_>>(), [OTHER]);
    assert!(log.0.state.lock().tail.ledger.segments.len() <= 2);
}
