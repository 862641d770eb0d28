use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::shovel::Bookmark;

/// What can be in trouble, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Destination,
    Source,
    /// The destination has blocked publishers.
    Flow,
    /// It refused or returned a message, which is kept.
    Messages,
}

/// How a shovel or a sidecar fares. Each trouble is logged once, as is its end.
#[derive(Default)]
pub struct Report {
    name: String,
    /// Confirmed by the destination.
    pub forwarded: AtomicU64,
    /// Taken in, and not yet confirmed.
    pub pending: AtomicU64,
    /// Refusals and returns. One message can count many times.
    pub refused: AtomicU64,
    pub has_started: AtomicBool,
    /// How far a shovel has moved a stream. It goes on from there at each connection, its first too.
    pub bookmark: Mutex<Option<Bookmark>>,
    troubles: Mutex<BTreeMap<Part, String>>,
}

impl Report {
    pub fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn trouble(&self) -> Option<(Part, String)> {
        self.troubles.lock().first_key_value().map(|(part, text)| (*part, text.clone()))
    }

    pub(crate) fn complain(&self, part: Part, text: String) {
        let text = match part {
            Part::Destination => format!("no connection to the destination: {text}"),
            Part::Source => format!("no connection to the source: {text}"),
            Part::Flow => format!("the destination blocks publishers: {text}"),
            Part::Messages => format!("a message is kept, and tried again: {text}"),
        };
        if self.troubles.lock().insert(part, text.clone()).as_ref() != Some(&text) {
            tracing::warn!(reason = ?text, "{} is held up", self.name);
        }
    }

    pub(crate) fn clear(&self, part: Part) {
        if let Some(text) = self.troubles.lock().remove(&part) {
            tracing::info!(was = ?text, "{} goes on", self.name);
        }
    }

    /// Several connections share a report, so each accounts for its own part of `pending`.
    pub(crate) fn set_pending(&self, told: &mut usize, count: usize) {
        let change = count.wrapping_sub(std::mem::replace(told, count));
        self.pending.fetch_add(change as i64 as u64, Relaxed);
    }
}
