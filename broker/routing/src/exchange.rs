use std::sync::Arc;

use leveret_amqp::FieldTable;

use crate::compact_map::CompactMap;
use crate::targets::{Edit, QueueKey, Target, Targets};
use crate::trie::{Node, Word};
use crate::{ExchangeKind, headers, topic};

#[derive(Clone)]
pub(crate) struct Exchange<Q> {
    pub bindings: Bindings<Q>,
    /// Takes what matches no binding. It need not exist.
    pub alternate: Option<Arc<str>>,
}

/// An exchange's bindings, in the index that suits its type.
#[derive(Clone)]
pub(crate) enum Bindings<Q> {
    Direct(CompactMap<Word, Arc<Targets<Q>>>),
    Fanout(Targets<Q>),
    Topic(Node<Q>),
    Headers(Node<Q>),
}

impl<Q: QueueKey> Bindings<Q> {
    pub fn new(kind: ExchangeKind) -> Self {
        match kind {
            ExchangeKind::Direct => Self::Direct(CompactMap::Empty),
            ExchangeKind::Fanout => Self::Fanout(Targets::new()),
            ExchangeKind::Topic => Self::Topic(Node::new()),
            ExchangeKind::Headers => Self::Headers(Node::new()),
        }
    }

    pub fn edit(&mut self, edit: Edit, key: &[u8], arguments: &FieldTable, target: &Target<Q>) {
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
        }
    }
}
