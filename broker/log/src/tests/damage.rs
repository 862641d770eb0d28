use std::io::IoSlice;

use super::model::Node;
use super::options;
use crate::{Disk, Error, FileName, GroupId, SegmentId, SimDisk};

pub const QUEUE: GroupId = GroupId(9);

pub fn segment(number: u32) -> FileName {
    FileName::Segment(SegmentId(number))
}

pub fn flip(node: &Node, file: FileName, offset: u32) {
    let mut byte = [0];
    node.disk.read(file, offset.into(), &mut byte).unwrap();
    node.disk.write(file, offset.into(), &[IoSlice::new(&[byte[0] ^ 0x10])]).unwrap();
}

/// Three segments, of which the last is short. Each message was synced, and the log then fell idle.
pub fn node_with_backlog() -> Node {
    let mut node = Node::new(SimDisk::new(0), options());
    for len in [17_000, 17_000, 40, 40] {
        node.publish(&[QUEUE], len);
        node.writer.flush().unwrap();
    }
    node.writer.flush().unwrap();
    node
}

fn open_error(node: &Node) -> String {
    node.try_open().err().expect("the damage went unnoticed").to_string()
}

#[test]
fn a_flipped_bit_anywhere_names_the_file() {
    let mut node = node_with_backlog();
    let end = node.log.synced().offset();
    for (file, end, stride) in [(FileName::Head, 32, 1), (segment(1), 17_000, 97), (segment(3), end, 1)] {
        for offset in (0..end).step_by(stride) {
            flip(&node, file, offset);
            let error = open_error(&node);
            assert!(error.starts_with(&file.to_string()), "byte {offset} of {file}: {error}");
            flip(&node, file, offset);
        }
    }
    node.restart().unwrap();
}

#[test]
fn a_missing_or_emptied_file_is_named() {
    for file in [FileName::Head, segment(1), segment(2), segment(3)] {
        let node = node_with_backlog();
        node.disk.truncate(file, 0).unwrap();
        assert!(open_error(&node).starts_with(&format!("{file} is damaged")));
        node.disk.remove(file).unwrap();
        assert!(open_error(&node).starts_with(&format!("{file} is missing")));
    }
}

#[test]
fn a_newest_segment_that_was_shortened_is_not_taken_for_a_tear() {
    let node = node_with_backlog();
    for len in (0..node.log.synced().offset()).rev() {
        node.disk.truncate(segment(3), len.into()).unwrap();
        assert!(open_error(&node).starts_with("0000000003.segment is damaged"), "cut at {len}");
    }
}

#[test]
fn a_missing_segment_is_noticed_although_it_is_not_replayed() {
    let mut node = node_with_backlog();
    node.snapshot(QUEUE);
    node.flush().unwrap();
    node.disk.remove(segment(1)).unwrap();
    assert!(open_error(&node).starts_with("0000000001.segment is missing, and it holds blobs of group 9"));
}

#[test]
fn damage_in_an_old_blob_shows_when_it_is_read() {
    let mut node = node_with_backlog();
    node.snapshot(QUEUE);
    node.flush().unwrap();
    flip(&node, segment(1), 9000);
    assert!(node.try_open().is_ok());
    let error = node.check_blobs().unwrap_err();
    assert!(
        error.starts_with("0000000001.segment is damaged") && error.contains("a blob of group 9"),
        "{error}"
    );
}

#[test]
fn a_newest_file_that_is_empty_or_stale_is_passed_over() {
    let mut node = node_with_backlog();
    let mut stale = vec![0; 17_000];
    node.disk.read(segment(1), 0, &mut stale).unwrap();
    node.disk.create(segment(4)).unwrap();
    node.disk.create(segment(5)).unwrap();
    node.disk.write(segment(5), 0, &[IoSlice::new(&stale)]).unwrap();
    node.restart().unwrap();
    assert_eq!(node.log.synced().segment(), SegmentId(6));
    node.restart().unwrap();
}

#[test]
fn records_beyond_a_tear_never_come_back() {
    let mut node = node_with_backlog();
    let torn_at = node.log.synced().bits() as u32 + 20;
    node.publish(&[QUEUE, QUEUE], 40);
    node.disk.fail_after(1);
    node.flush().unwrap_err();
    node.disk.heal();
    flip(&node, segment(3), torn_at);
    node.restart().unwrap();
    node.publish(&[QUEUE], 40);
    node.flush().unwrap();
    node.restart().unwrap();
    assert_eq!(node.queue(QUEUE).blobs.len(), 5);
}

#[test]
fn a_later_format_is_refused() {
    let node = node_with_backlog();
    let mut head = [0; 28];
    node.disk.read(FileName::Head, 0, &mut head).unwrap();
    head[8] = 2;
    let crc = crc32fast::hash(&head).to_le_bytes();
    node.disk.write(FileName::Head, 0, &[IoSlice::new(&head), IoSlice::new(&crc)]).unwrap();
    assert!(matches!(node.try_open(), Err(Error::Version { found: 2, .. })));
}
