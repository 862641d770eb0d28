use std::sync::Arc;

use leveret_amqp::FieldTable;
use serde::{Deserialize, Serialize};

use crate::ExchangeKind;
use crate::compact_map::CompactMap;
use crate::exchange::{Bindings, Exchange, Rules};
use crate::targets::{Edit, QueueKey, Target};
use crate::trie::Word;

/// Where a binding leads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Destination {
    Queue(Arc<str>),
    Exchange(Arc<str>),
}

impl Destination {
    pub fn name(&self) -> &Arc<str> {
        let (Self::Queue(name) | Self::Exchange(name)) = self;
        name
    }
}

/// One vhost's exchanges and bindings.
///
/// The table is an index, and its caller keeps the record. So the caller adds a binding once, after
/// both of its ends and [`ExchangeKind::check_binding`], and removes it before either end.
#[derive(Clone)]
pub struct Table<Q> {
    /// The default exchange.
    pub(crate) queues: CompactMap<Word, Q>,
    pub(crate) exchanges: CompactMap<Word, Arc<Exchange<Q>>>,
}

impl<Q> Default for Table<Q> {
    fn default() -> Self {
        Self { queues: CompactMap::Empty, exchanges: CompactMap::Empty }
    }
}

impl<Q: QueueKey> Table<Q> {
    /// Makes a queue reachable through the default exchange, and by bindings.
    pub fn add_queue(&mut self, name: &str, queue: Q) {
        self.queues.insert(Word::from_slice(name.as_bytes()), queue);
    }

    pub fn remove_queue(&mut self, name: &str) {
        self.queues.remove(name.as_bytes());
    }

    /// Adds an exchange, or changes the rules of one that exists.
    pub fn put_exchange(&mut self, name: &str, kind: ExchangeKind, rules: Rules) {
        let new = || {
            Arc::new(Exchange {
                bindings: Bindings::new(rules.routing_kind(kind)),
                rules: Rules::default(),
                delay_queue: None,
            })
        };
        let exchange = self.exchanges.get_or_insert_with(Word::from_slice(name.as_bytes()), new);
        Arc::make_mut(exchange).rules = rules;
    }

    /// Gives an exchange the queue for its delayed messages, which nothing else can reach.
    pub fn set_delay_queue(&mut self, exchange: &str, queue: Q) {
        let exchange = self.exchanges.get_mut(exchange.as_bytes()).expect("an exchange precedes its queue");
        Arc::make_mut(exchange).delay_queue = Some(queue);
    }

    pub fn remove_exchange(&mut self, name: &str) {
        self.exchanges.remove(name.as_bytes());
    }

    pub fn bind(&mut self, source: &str, destination: &Destination, key: &[u8], arguments: &FieldTable) {
        self.edit(Edit::Add, source, destination, key, arguments);
    }

    pub fn unbind(&mut self, source: &str, destination: &Destination, key: &[u8], arguments: &FieldTable) {
        self.edit(Edit::Remove, source, destination, key, arguments);
    }

    fn edit(
        &mut self,
        edit: Edit,
        source: &str,
        destination: &Destination,
        key: &[u8],
        arguments: &FieldTable,
    ) {
        let target = match destination {
            Destination::Queue(name) => {
                Target::Queue(*self.queues.get(name.as_bytes()).expect("a binding's queue exists"))
            }
            Destination::Exchange(name) => Target::Exchange(name.clone()),
        };
        let source = self.exchanges.get_mut(source.as_bytes()).expect("a binding's source exists");
        Arc::make_mut(source).bindings.edit(edit, key, arguments, destination.name(), &target);
    }
}
