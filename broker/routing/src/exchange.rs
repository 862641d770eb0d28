use std::sync::Arc;

use leveret_amqp::FieldTable;
use serde::{Deserialize, Serialize};

use crate::choice::{self, Candidates};
use crate::compact_map::CompactMap;
use crate::targets::{Edit, QueueKey, Target, Targets};
use crate::trie::{Node, Word};
use crate::{ExchangeKind, HashOn, headers, topic};

#[derive(Clone)]
pub(crate) struct Exchange<Q> {
    pub bindings: Bindings<Q>,
    pub rules: Rules,
    /// Takes the messages that ask for a delay.
    pub delay_queue: Option<Q>,
}

/// What an exchange's arguments and policy say about routing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    /// Takes what matches no binding. It need not exist.
    pub alternate: Option<Arc<str>>,
    pub hash_on: HashOn,
    pub delayed_type: Option<ExchangeKind>,
}

impl Rules {
    /// The type by which an exchange of this kind matches its bindings.
    pub fn routing_kind(&self, kind: ExchangeKind) -> ExchangeKind {
        self.delayed_type.unwrap_or(kind)
    }
}

/// An exchange's bindings, in the index that suits its type.
#[derive(Clone)]
pub(crate) enum Bindings<Q> {
    Direct(CompactMap<Word, Arc<Targets<Q>>>),
    Fanout(Targets<Q>),
    Topic(Node<Q>),
    Headers(Node<Q>),
    ConsistentHash(Candidates<Q>),
    Random(Candidates<Q>),
    LocalRandom(Candidates<Q>),
}

impl<Q: QueueKey> Bindings<Q> {
    pub fn new(kind: ExchangeKind) -> Self {
        match kind {
            ExchangeKind::Direct | ExchangeKind::Delayed => Self::Direct(CompactMap::Empty),
            ExchangeKind::Fanout => Self::Fanout(Targets::new()),
            ExchangeKind::Topic => Self::Topic(Node::new()),
            ExchangeKind::Headers => Self::Headers(Node::new()),
            ExchangeKind::ConsistentHash => Self::ConsistentHash(Candidates::new()),
            ExchangeKind::Random => Self::Random(Candidates::new()),
            ExchangeKind::LocalRandom => Self::LocalRandom(Candidates::new()),
        }
    }

    pub fn edit(&mut self, edit: Edit, key: &[u8], arguments: &FieldTable, name: &str, target: &Target<Q>) {
        match self {
            Self::Direct(keys) => {
                let targets = keys.get_or_insert_with(Word::from_slice(key), || Arc::new(Targets::new()));
                Arc::make_mut(targets).edit(edit, target);
                if targets.is_empty() {
                    keys.remove(key);
                }
            }
            Self::Fanout(targets) => targets.edit(edit, target),
            Self::Topic(root) => root.edit(edit, topic::pattern(key), target),
            Self::Headers(root) => headers::edit(root, edit, arguments, target),
            Self::ConsistentHash(candidates) => {
                let weight = choice::weight(key).expect("a binding is checked before it is added");
                candidates.edit(edit, weight, name, target);
            }
            Self::Random(candidates) | Self::LocalRandom(candidates) => {
                candidates.edit(edit, 1, name, target)
            }
        }
    }
}
