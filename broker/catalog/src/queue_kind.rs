use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Cause, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueKind {
    Classic,
    Quorum,
    Stream,
}

impl QueueKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Quorum => "quorum",
            Self::Stream => "stream",
        }
    }

    pub fn is_replicated(self) -> bool {
        self != Self::Classic
    }
}

impl FromStr for QueueKind {
    type Err = Refusal;

    fn from_str(name: &str) -> Result<Self, Refusal> {
        let found = [Self::Classic, Self::Quorum, Self::Stream].into_iter().find(|kind| kind.name() == name);
        found.ok_or_else(|| Refusal::new(Cause::Invalid, format!("unsupported queue type '{name}'")))
    }
}
