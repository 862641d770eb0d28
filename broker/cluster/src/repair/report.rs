//! What a repair finds, and what it makes of it.

use leveret_log::Flaw;
use leveret_queue::Timestamp;

#[derive(Debug)]
pub struct Report {
    pub flaws: Vec<Flaw>,
    /// Only those that the damage has hit, by name and vhost.
    pub queues: Vec<(String, Fate)>,
    pub node: NodeFate,
    /// A queue that was declared late may be gone without a trace.
    pub may_hide_queues: bool,
    /// That is so, on a node that is known to be used for only copies.
    pub may_hide_only_copies: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// This replica is given up, and its peers fill another.
    Refilled,
    /// A replicated queue, of which nothing here says where else it is.
    Unplaced,
    /// It is given up, though another replica was away or being refilled when this node last heard.
    Endangered,
    /// It is given up. The only other replica has all, but is no majority.
    Stranded,
    /// This was the only copy.
    Rebuilt {
        kept: u64,
        /// A lost batch that the queue had not indexed yet counts as one.
        lost: u64,
        /// After this time, messages may be missing too, and acknowledged ones may be back.
        doubt_since: Option<Timestamp>,
    },
}

#[derive(Debug, PartialEq)]
pub enum NodeFate {
    Unchanged,
    /// It joins as a new member, has every shared replica refilled, and keeps its only copies.
    Reborn {
        has_majority: bool,
    },
    /// A lone node's catalog lacks changes after this time. The queues that it forgot have these names.
    CatalogCut {
        since: Timestamp,
        recovered: Vec<String>,
    },
}

impl Report {
    /// Whether the repair loses nothing known that peers do not have, and leaves nothing to an administrator.
    pub fn is_harmless(&self) -> bool {
        matches!(self.node, NodeFate::Unchanged | NodeFate::Reborn { has_majority: true })
            && self.queues.iter().all(|(_, fate)| matches!(fate, Fate::Refilled | Fate::Unplaced))
            && !self.may_hide_only_copies
    }
}
