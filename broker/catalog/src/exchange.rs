use std::sync::Arc;

use leveret_amqp::{FieldTable, FieldValue};
use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::exchange_arguments::{ALTERNATE, DELAYED_TYPE, rules};
use crate::policy::Policies;
use crate::terms::{Declaration, Existing};
use crate::{
    Applied, Catalog, Cause, Change, Command, Deletion, Destination, Difference, Effect, ExchangeKind, Name,
    NodeId, Object, Refusal, Rules, Terms,
};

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
    pub policies: Applied,
    /// What its arguments and its policy mean.
    pub rules: Rules,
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
    /// Where the queue goes that an exchange with delays keeps its messages in.
    pub members: Vec<NodeId>,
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

    /// The type by which it matches its bindings.
    pub fn routing_kind(&self) -> ExchangeKind {
        self.rules.routing_kind(self.kind)
    }

    pub fn differences(&self) -> Vec<Difference> {
        self.terms.differences(&self.existing().properties)
    }

    /// The command that deletes this exchange, and no successor of its name.
    pub fn deletion(&self, if_unused: bool) -> Command {
        let (vhost, name) = (self.vhost.clone(), self.name.clone());
        let deletion = Deletion { vhost, name, id: Some(self.id), owner: None };
        Command::DeleteExchange { deletion, if_unused }
    }

    pub(crate) fn first_bound(&self) -> Option<Change> {
        let marked = || Change::ExchangeConfigured(Arc::new(Self { was_bound: true, ..self.clone() }));
        (self.auto_delete && !self.was_bound).then(marked)
    }

    /// The exchange under these policies, if they change it.
    pub(crate) fn governed_by(&self, policies: &Policies) -> Option<Arc<Self>> {
        let policies =
            Some(Applied::find(policies, &self.name, None)).filter(|found| *found != self.policies)?;
        let rules =
            rules(self.object(), self.kind, self.terms.in_force(), &policies).expect("both were checked");
        Some(Arc::new(Self { policies, rules, ..self.clone() }))
    }

    fn existing(&self) -> Existing<'_> {
        let properties = properties(self.kind.name(), self.durable, self.auto_delete, self.internal);
        let compared = [ALTERNATE].into_iter().chain(self.rules.delayed_type.map(|_| DELAYED_TYPE)).collect();
        Existing { object: self.object(), properties, compared }
    }

    fn with_terms(&self, terms: Terms, effect: Effect) -> Result<Decision, Refusal> {
        if terms == self.terms {
            return Ok(Decision::unchanged());
        }
        let rules = rules(self.object(), self.kind, terms.in_force(), &self.policies)?;
        if rules.delayed_type != self.rules.delayed_type {
            let text = format!(
                "'{DELAYED_TYPE}' of {} cannot change in place: match it, or delete the exchange",
                self.object()
            );
            return Err(Refusal::new(Cause::Inequivalent, text));
        }
        Ok(Decision::new(
            effect,
            [Change::ExchangeConfigured(Arc::new(Self { terms, rules, ..self.clone() }))],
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

    fn create(&self, catalog: &Catalog, terms: Terms) -> Result<Decision, Refusal> {
        self.object().check_name()?;
        let Self { vhost, name, durable, auto_delete, internal, .. } = self.clone();
        let (id, kind) = (catalog.next_exchange_id, self.kind()?);
        let policies = Applied::find(&catalog.store.vhost(&vhost)?.policies, &name, None);
        let rules = rules(self.object(), kind, terms.in_force(), &policies)?;
        let exchange = Exchange {
            id,
            vhost,
            name,
            kind,
            durable,
            auto_delete,
            internal,
            terms,
            policies,
            rules,
            was_bound: false,
        };
        let queue = catalog.new_delay_queue(&exchange, &self.members)?.map(Change::QueueCreated);
        Ok(Decision::new(
            Effect::Created,
            [Change::ExchangeCreated(Arc::new(exchange))].into_iter().chain(queue),
        ))
    }
}

impl Catalog {
    pub(crate) fn declare_exchange(&self, declare: &DeclareExchange) -> Result<Decision, Refusal> {
        match self.declared_exchange(declare)? {
            None => declare.create(self, Terms::of_client(declare.arguments.clone())),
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
            None => declare.create(self, Terms::of_owner(owner, &declare.arguments)),
            Some(exchange) => {
                let (terms, effect) =
                    exchange.terms.managed(&exchange.existing(), owner, &declare.declaration())?;
                exchange.with_terms(terms, effect)
            }
        }
    }

    /// Checks a declare by itself, and finds the exchange that it names.
    fn declared_exchange(&self, declare: &DeclareExchange) -> Result<Option<&Arc<Exchange>>, Refusal> {
        let kind = declare.kind()?;
        check_not_default(&declare.name)?;
        rules(declare.object(), kind, &declare.arguments, &Applied::default())?;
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
        let queue = exchange.delay_queue().and_then(|name| self.store.queue(vhost, &name)).cloned();
        Ok(Decision::new(
            Effect::Deleted,
            unbound.chain(queue.map(Change::QueueDeleted)).chain([Change::ExchangeDeleted(exchange.clone())]),
        ))
    }
}

fn properties(kind: &str, durable: bool, auto_delete: bool, internal: bool) -> FieldTable {
    let flags = [("durable", durable), ("auto_delete", auto_delete), ("internal", internal)];
    [("type", FieldValue::from(kind))]
        .into_iter()
        .chain(flags.map(|(key, flag)| (key, flag.into())))
        .collect()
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
            policies: Applied::default(),
            rules: Rules::default(),
            was_bound: false,
        })
    })
}
