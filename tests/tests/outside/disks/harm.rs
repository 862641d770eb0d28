//! What can happen to a file.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread;

use leveret_tests::Broker;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    FlippedBit,
    Truncated,
    Missing,
}

impl Harm {
    pub const ALL: [Self; 3] = [Self::FlippedBit, Self::Truncated, Self::Missing];

    pub fn inflict(self, (file, offset): &(PathBuf, u64)) {
        match self {
            Self::FlippedBit => {
                let mut byte = [0];
                // `lock` is empty, and gains a byte.
                File::open(file).unwrap().read_at(&mut byte, *offset).unwrap();
                overwrite(file, *offset, &[byte[0] ^ 4]);
            }
            Self::Truncated => File::options().write(true).open(file).unwrap().set_len(*offset).unwrap(),
            Self::Missing => fs::remove_file(file).unwrap(),
        }
    }
}

pub fn with_each_harm(test: impl Fn(Harm) + Sync) {
    thread::scope(|scope| {
        for harm in Harm::ALL {
            let test = &test;
            thread::Builder::new().name(format!("{harm:?}")).spawn_scoped(scope, move || test(harm)).unwrap();
        }
    });
}

pub fn overwrite(file: &Path, offset: u64, bytes: &[u8]) {
    File::options().write(true).open(file).unwrap().write_all_at(bytes, offset).unwrap();
}

/// Oldest first.
pub fn segments(broker: &Broker) -> Vec<PathBuf> {
    let files = fs::read_dir(&broker.data_dir).unwrap().map(|entry| entry.unwrap().path());
    let mut segments: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|it| it == "segment")).collect();
    segments.sort();
    segments
}

/// The first segment that has this text, and where.
#[track_caller]
pub fn locate(broker: &Broker, text: &str) -> (PathBuf, u64) {
    let search = |file: PathBuf| {
        let offset = fs::read(&file).ok()?.windows(text.len()).position(|bytes| bytes == text.as_bytes())?;
        Some((file, offset as u64))
    };
    segments(broker).into_iter().find_map(search).expect("the text is on the disk")
}

pub fn name_of((file, _): &(PathBuf, u64)) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}

/// Returns what a node says that has stopped over damage.
#[track_caller]
pub fn refusal_to_start(broker: &mut Broker) -> String {
    broker.spawn();
    assert!(!broker.await_exit().success());
    broker.log()
}

#[track_caller]
pub fn assert_mentions(said: &str, texts: &[&str]) {
    texts.iter().for_each(|text| assert!(said.contains(text), "{text:?} is not in:\n{said}"));
}

#[track_caller]
pub fn repair(broker: &Broker) -> String {
    let (is_done, report) = broker.offline(&["repair"]);
    assert!(is_done, "{report}");
    assert_eq!(broker.offline(&["check"]), (true, "No damage was found.\n".to_owned()), "after:\n{report}");
    report
}
