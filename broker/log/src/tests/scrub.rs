use super::damage::{QUEUE, flip, node_with_backlog, segment};
use super::model::Node;
use crate::{Disk, FileName, GroupId, Options, Scrub, SimDisk};

fn scrub(node: &mut Node) {
    let mut scrub = Scrub::new(node.log.clone());
    scrub.count_files().unwrap();
    while scrub.step(1000).unwrap().is_some() {}
}

#[test]
fn a_sound_log_is_verified_whole_and_left_alone() {
    let mut node = node_with_backlog();
    scrub(&mut node);
    let stats = node.log.stats();
    assert_eq!((stats.scrubbed_bytes, stats.scrub_passes, stats.damaged_files), (stats.written_bytes, 1, 0));
}

#[test]
fn damage_to_what_memory_has_is_healed_and_the_file_removed() {
    let end = node_with_backlog().log.synced().offset();
    for offset in 0..end {
        let mut node = node_with_backlog();
        // The two short messages of the newest segment.
        assert!(node.ack(QUEUE, 2) && node.ack(QUEUE, 2));
        node.flush().unwrap();
        flip(&node, segment(3), offset);
        scrub(&mut node);
        assert_eq!(node.log.stats().damaged_segments, 1, "byte {offset}");
        node.idle(1);
        assert_eq!(node.log.stats().damaged_segments, 0);
        assert!(!node.disk.list().unwrap().contains_key(&segment(3)));
        node.restart().unwrap();
    }
}

#[test]
fn a_lost_live_blob_fails_its_group_alone() {
    let harms: [fn(&Node); 3] = [
        |node| flip(node, segment(1), 9000),
        |node| node.disk.truncate(segment(1), 9000).unwrap(),
        |node| node.disk.remove(segment(1)).unwrap(),
    ];
    for harm in harms {
        let mut node = node_with_backlog();
        node.publish(&[GroupId(10)], 40);
        node.flush().unwrap();
        harm(&node);
        scrub(&mut node);
        assert!(node.do_chores(true).unwrap_err().is_damage());
        node.destroy(QUEUE);
        node.idle(4);
        assert_eq!(node.log.stats().damaged_segments, 0);
        node.restart().unwrap();
        assert_eq!(node.queue(GroupId(10)).blobs.len(), 1);
    }
}

#[test]
fn a_read_that_meets_damage_condemns_the_segment() {
    let node = node_with_backlog();
    flip(&node, segment(2), 9000);
    node.check_blobs().unwrap_err();
    assert_eq!(node.log.stats().damaged_segments, 1);
}

#[test]
fn head_and_reserve_are_made_again() {
    let mut node = Node::new(SimDisk::new(0), Options { reserve_bytes: 5000, ..super::options() });
    node.publish(&[QUEUE], 40);
    node.idle(2);
    flip(&node, FileName::Head, 14);
    node.disk.truncate(FileName::Reserve, 10).unwrap();
    scrub(&mut node);
    node.flush().unwrap();
    assert_eq!((node.log.stats().damaged_files, node.disk.list().unwrap()[&FileName::Reserve]), (1, 5000));
    node.restart().unwrap();
}
