use std::sync::Arc;

use leveret_amqp::{FieldTable, FieldValue};
use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::queue_arguments::exchange_argument;
use crate::terms::{Declaration, Existing, check_table};
use crate::{
    Catalog, Cause, Change, Deletion, Destination, Difference, Effect, ExchangeKind, Name, Object, Refusal,
    Terms,
};

pub(crate) const ALTERNATE: &str = "alternate-exchange";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ExchangeId(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub id: ExchangeId,
    pub vhost: Name,
    pub name: Name,
    pub kind: ExchangeKind,
    pub durable: bool,
    pub auto_delete: bool,
    /// Clients cannot publish to it.
    pub internal: bool,
    pub terms: Terms,
    pub alternate: Option<Name>,
    /// It is auto-delete and has had a binding, so it goes when it has none.
    pub(crate) was_bound: bool,
}

/// A client's `exchange.declare`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeclareExchange {
    pub vhost: Name,
    pub name: Name,
    /// The type as the client wrote it.
    pub kind: String,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
    pub arguments: FieldTable,
}

/// Creates, adopts or edits an exchange for an owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManageExchange {
    pub owner: Name,
    pub exchange: DeclareExchange,
}

impl Exchange {
    pub fn object(&self) -> Object<'_> {
        Object::exchange(&self.vhost, &self.name)
    }

    pub fn differences(&self) -> Vec<Difference> {
        self.terms.differences(&self.existing().properties)
    }

    pub(crate) fn first_bound(&self) -> Option<Change> {
        let marked = || Change::ExchangeConfigured(Arc::new(Self { was_bound: true, ..self.clone() }));
        (self.auto_delete && !self.was_bound).then(marked)
    }

    fn existing(&self) -> Existing<'_> {
        let properties = properties(self.kind.name(), self.durable, self.auto_delete, self.internal);
        Existing { object: self.object(), properties, compared: &[ALTERNATE] }
    }

    fn with_terms(&self, terms: Terms, effect: Effect) -> Result<Decision, Refusal> {
        if terms == self.terms {
            return Ok(Decision::unchanged());
        }
        let alternate = alternate(self.object(), terms.in_force())?;
        Ok(Decision::new(
            effect,
            [Change::ExchangeConfigured(Arc::new(Self { terms, alternate, ..self.clone() }))],
        ))
    }
}

impl DeclareExchange {
    pub(crate) fn object(&self) -> Object<'_> {
        Object::exchange(&self.vhost, &self.name)
    }

    fn declaration(&self) -> Declaration {
        let properties = properties(&self.kind, self.durable, self.auto_delete, self.internal);
        Declaration { properties, arguments: self.arguments.clone() }
    }

    fn kind(&self) -> Result<ExchangeKind, Refusal> {
        self.kind.parse().map_err(|why| Refusal::new(Cause::Invalid, why))
    }

    fn create(&self, id: ExchangeId, terms: Terms) -> Result<Decision, Refusal> {
        self.object().check_name()?;
        let Self { vhost, name, durable, auto_delete, internal, .. } = self.clone();
        let (kind, alternate) = (self.kind()?, alternate(self.object(), terms.in_force())?);
        let exchange = Exchange {
            id,
            vhost,
            name,
            kind,
            durable,
            auto_delete,
            internal,
            terms,
            alternate,
            was_bound: false,
        };
        Ok(Decision::new(Effect::Created, [Change::ExchangeCreated(Arc::new(exchange))]))
    }
}

impl Catalog {
    pub(crate) fn declare_exchange(&self, declare: &DeclareExchange) -> Result<Decision, Refusal> {
        match self.declared_exchange(declare)? {
            None => declare.create(self.next_exchange_id, Terms::of_client(declare.arguments.clone())),
            Some(exchange) => {
                let terms = exchange.terms.redeclared(&exchange.existing(), declare.declaration())?;
                exchange.with_terms(terms, Effect::Updated)
            }
        }
    }

    pub(crate) fn manage_exchange(&self, manage: &ManageExchange) -> Result<Decision, Refusal> {
        let ManageExchange { owner, exchange: declare } = manage;
        let existing = self.declared_exchange(declare)?;
        declare.object().check_name()?;
        match existing {
            None => declare.create(self.next_exchange_id, Terms::of_owner(owner, &declare.arguments)),
            Some(exchange) => {
                let (terms, effect) =
                    exchange.terms.managed(&exchange.existing(), owner, &declare.declaration())?;
                exchange.with_terms(terms, effect)
            }
        }
    }

    /// Checks a declare by itself, and finds the exchange that it names.
    fn declared_exchange(&self, declare: &DeclareExchange) -> Result<Option<&Arc<Exchange>>, Refusal> {
        declare.kind()?;
        check_not_default(&declare.name)?;
        alternate(declare.object(), &declare.arguments)?;
        Ok(self.store.vhost(&declare.vhost)?.exchanges.get(&declare.name))
    }

    pub(crate) fn release_exchange(
        &self,
        vhost: &str,
        name: &str,
        owner: &Name,
    ) -> Result<Decision, Refusal> {
        let Some(exchange) = self.store.exchange(vhost, name) else { return Ok(Decision::unchanged()) };
        exchange.with_terms(exchange.terms.released(exchange.object(), owner)?, Effect::Updated)
    }

    pub(crate) fn delete_exchange(
        &self,
        deletion: &Deletion<ExchangeId>,
        if_unused: bool,
    ) -> Result<Decision, Refusal> {
        let Deletion { vhost, name, id, owner } = deletion;
        let object = Object::exchange(vhost, name);
        check_not_default(name)?;
        if object.is_reserved() {
            return Err(Refusal::new(Cause::Reserved, format!("deletion of system {object} not allowed")));
        }
        let found = self.store.exchange(vhost, name).filter(|exchange| id.is_none_or(|id| id == exchange.id));
        let Some(exchange) = found else { return Ok(Decision::unchanged()) };
        exchange.terms.check_owner(object, owner.as_ref())?;
        let bindings = &self.store.vhost(vhost)?.bindings;
        let mut outgoing = bindings.starting_at(name).peekable();
        let incoming = bindings.ending_at(Destination::Exchange(name.clone()));
        let mut incoming = incoming.filter(|binding| binding.source != *name).peekable();
        if if_unused && (outgoing.peek().is_some() || owner.is_some() && incoming.peek().is_some()) {
            return Err(object.in_use());
        }
        let unbound = outgoing.chain(incoming).cloned().map(Change::BindingDeleted);
        Ok(Decision::new(Effect::Deleted, unbound.chain([Change::ExchangeDeleted(exchange.clone())])))
    }
}

fn properties(kind: &str, durable: bool, auto_delete: bool, internal: bool) -> FieldTable {
    let flags = [("durable", durable), ("auto_delete", auto_delete), ("internal", internal)];
    [("type", FieldValue::from(kind))]
        .into_iter()
        .chain(flags.map(|(key, flag)| (key, flag.into())))
        .collect()
}

/// Checks an exchange's arguments, and reads the only one that has a meaning.
fn alternate(object: Object<'_>, arguments: &FieldTable) -> Result<Option<Name>, Refusal> {
    check_table(object, arguments)?;
    Ok(exchange_argument(object, arguments, ALTERNATE)?.map(Name::from))
}

pub(crate) fn check_not_default(exchange: &str) -> Result<(), Refusal> {
    if exchange.is_empty() {
        return Err(Refusal::new(Cause::Reserved, "operation not permitted on the default exchange"));
    }
    Ok(())
}

/// The exchanges that every vhost has.
pub(crate) fn built_in(vhost: &Name, first_id: ExchangeId) -> impl Iterator<Item = Arc<Exchange>> {
    let exchanges = [
        ("", ExchangeKind::Direct, false),
        ("amq.direct", ExchangeKind::Direct, false),
        ("amq.fanout", ExchangeKind::Fanout, false),
        ("amq.headers", ExchangeKind::Headers, false),
        ("amq.match", ExchangeKind::Headers, false),
        ("amq.rabbitmq.log", ExchangeKind::Topic, true),
        ("amq.rabbitmq.trace", ExchangeKind::Topic, true),
        ("amq.topic", ExchangeKind::Topic, false),
    ];
    exchanges.into_iter().zip(first_id.0..).map(|((name, kind, internal), id)| {
        Arc::new(Exchange {
            id: ExchangeId(id),
            vhost: vhost.clone(),
            name: name.into(),
            kind,
            durable: true,
            auto_delete: false,
            internal,
            terms: Terms::default(),
            alternate: None,
            was_bound: false,
        })
    })
}
