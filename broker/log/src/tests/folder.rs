use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;

use super::{body, options};
use crate::{Disk, Error, FileDisk, FileName, GroupId, Log, Recovered, Writer};

fn open(folder: &Path) -> (Log, Writer, Vec<Recovered>) {
    Log::open(Arc::new(FileDisk::open(folder).unwrap()), options()).unwrap()
}

#[test]
fn a_running_writer_syncs_on_request_by_itself_and_on_close() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().join("made/on/demand");
    let (log, writer, _) = open(&folder);
    let (sender, flushes) = mpsc::channel();
    let writer = thread::spawn(move || writer.run(|flushed| sender.send(flushed.synced).unwrap()));
    let mut group = log.group(GroupId(1));
    let requested = group.append(b"requested");
    log.request_sync(requested);
    assert!(flushes.iter().any(|synced| synced >= requested));
    // More segments than open handles.
    let places: Vec<_> = (0..300).map(|serial| group.put(body(serial, 17_000))).collect();
    let lazy = group.snapshot(body(0, 5));
    assert!(flushes.iter().any(|synced| synced >= lazy));
    group.append(b"last");
    log.close();
    writer.join().unwrap().unwrap();
    drop((log, group));

    let (_log, _writer, groups) = open(&folder);
    assert_eq!(groups[0].snapshot, Some(body(0, 5)));
    assert_eq!(groups[0].records, [&b"last"[..]]);
    for (serial, place) in (0..).zip(places) {
        assert_eq!(groups[0].group.read(place).unwrap(), body(serial, 17_000));
    }
}

#[test]
fn a_round_may_have_more_parts_than_one_system_call_takes() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Arc::new(FileDisk::open(folder.path()).unwrap());
    let (log, mut writer, _) = Log::open(disk, crate::Options::default()).unwrap();
    let mut group = log.group(GroupId(1));
    let places: Vec<_> = (0..1500).map(|serial| group.put(body(serial, 2048))).collect();
    writer.flush().unwrap();
    assert_eq!(group.read(places[1499]).unwrap(), body(1499, 2048));
}

#[test]
fn a_folder_is_locked_while_it_is_open() {
    let folder = tempfile::tempdir().unwrap();
    let first = FileDisk::open(folder.path()).unwrap();
    assert!(matches!(FileDisk::open(folder.path()), Err(Error::Locked { .. })));
    drop(first);
    assert!(FileDisk::open(folder.path()).is_ok());
}

#[test]
fn a_read_that_the_cache_cannot_serve_goes_through_the_hook() {
    static HOOKED: AtomicBool = AtomicBool::new(false);
    let folder = tempfile::tempdir().unwrap();
    let disk = FileDisk::open(folder.path()).unwrap().with_blocking_hook(|read| {
        HOOKED.store(true, Relaxed);
        read();
    });
    disk.create(FileName::Head).unwrap();
    let error = disk.read(FileName::Head, 0, &mut [0]).unwrap_err();
    assert!(HOOKED.load(Relaxed) && error.kind() == std::io::ErrorKind::UnexpectedEof);
}
