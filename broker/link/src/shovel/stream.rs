//! Where a shovel is in a stream, which keeps no place for its readers. No I/O.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use leveret_amqp::{Content, Properties};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub const OFFSET: &str = "x-stream-offset";
/// The largest prefetch. More pile up only behind a refused message, and to leave one out costs at most a repeat.
const MOST_NOTED: usize = 1 << 16;

/// A message that was confirmed, as were all before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bookmark {
    pub offset: u64,
    /// Of properties and body: in a stream that was made anew, the offset is another message's.
    pub checksum: u64,
}

/// Follows the deliveries of one subscription.
pub struct Reader {
    /// The subscription starts at this message itself, to see that it is still there.
    awaited: Option<Bookmark>,
    /// By delivery tag.
    noted: VecDeque<(u64, Bookmark)>,
}

impl Bookmark {
    fn of(content: Content) -> Option<Self> {
        let offset = Properties::parse(content.properties).ok()?.headers?.get(OFFSET.as_bytes())?.as_i64()?;
        let checksum = xxh3_64_with_seed(content.body, xxh3_64(content.properties));
        Some(Self { offset: offset.try_into().ok()?, checksum })
    }
}

impl Reader {
    pub fn new(start: Option<Bookmark>) -> Self {
        Self { awaited: start, noted: VecDeque::new() }
    }

    /// Returns whether the message is still to be moved. After an error the bookmark is of no use.
    pub fn take(&mut self, tag: u64, content: Content) -> Result<bool> {
        let found = Bookmark::of(content);
        if let Some(awaited) = self.awaited.take() {
            ensure!(
                found == Some(awaited),
                "the stream no longer has what was moved from offset {}, so it is read from the start",
                awaited.offset
            );
            return Ok(false);
        }
        self.noted.extend(found.filter(|_| self.noted.len() < MOST_NOTED).map(|found| (tag, found)));
        Ok(true)
    }

    /// The new bookmark, if it has moved, now that this is the oldest tag without a confirm.
    pub fn advance(&mut self, unconfirmed: Option<u64>) -> Option<Bookmark> {
        let count = self.noted.partition_point(|(tag, _)| unconfirmed.is_none_or(|oldest| *tag < oldest));
        self.noted.drain(..count).next_back().map(|(_, bookmark)| bookmark)
    }
}
