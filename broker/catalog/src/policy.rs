//! Policies give settings to the queues and exchanges whose names they match, now and later.

use std::cmp::Reverse;
use std::str::FromStr;
use std::sync::Arc;

use imbl::OrdMap;
use leveret_amqp::FieldTable;
use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::refusal::check_name_length;
use crate::store::Contents;
use crate::{Catalog, Cause, Change, Effect, Name, Pattern, QueueKind, Refusal, policy_keys};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub vhost: Name,
    pub name: Name,
    /// An operator policy applies beside an ordinary one, and caps what that and the arguments ask for.
    pub operator: bool,
    pub pattern: Pattern,
    pub apply_to: ApplyTo,
    /// Of the policies that match, only the highest applies, and of equals the first by name.
    pub priority: i64,
    pub definition: FieldTable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ApplyTo {
    All,
    Exchanges,
    Queues,
    ClassicQueues,
    QuorumQueues,
    Streams,
}

/// The policies that apply to a queue or an exchange.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub policy: Option<Name>,
    pub operator_policy: Option<Name>,
    /// The two merged, without the keys that mean nothing to this object.
    pub definition: FieldTable,
}

/// By whether they are operator policies, then by name.
pub(crate) type Policies = OrdMap<(bool, Name), Arc<Policy>>;

impl ApplyTo {
    const ALL: [Self; 6] =
        [Self::All, Self::Exchanges, Self::Queues, Self::ClassicQueues, Self::QuorumQueues, Self::Streams];

    pub fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Exchanges => "exchanges",
            Self::Queues => "queues",
            Self::ClassicQueues => "classic_queues",
            Self::QuorumQueues => "quorum_queues",
            Self::Streams => "streams",
        }
    }

    fn covers(self, queue: Option<QueueKind>) -> bool {
        match self {
            Self::All => true,
            Self::Exchanges => queue.is_none(),
            Self::Queues => queue.is_some(),
            Self::ClassicQueues => queue == Some(QueueKind::Classic),
            Self::QuorumQueues => queue == Some(QueueKind::Quorum),
            Self::Streams => queue == Some(QueueKind::Stream),
        }
    }
}

impl FromStr for ApplyTo {
    type Err = Refusal;

    fn from_str(name: &str) -> Result<Self, Refusal> {
        Self::ALL.into_iter().find(|known| known.name() == name).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            Refusal::new(Cause::Invalid, format!("apply-to '{name}' unrecognised; use one of {known}"))
        })
    }
}

impl Policy {
    pub(crate) fn key(&self) -> (bool, Name) {
        (self.operator, self.name.clone())
    }
}

impl Applied {
    /// For a queue of this kind, or with none, an exchange.
    pub(crate) fn find(policies: &Policies, name: &str, queue: Option<QueueKind>) -> Self {
        let best = |operator: bool| {
            let covering = policies
                .values()
                .filter(|policy| policy.operator == operator && policy.apply_to.covers(queue));
            // The default exchange obeys none.
            let matching = covering.filter(|policy| !name.is_empty() && policy.pattern.is_found_in(name));
            matching.min_by_key(|policy| Reverse(policy.priority))
        };
        let (policy, operator) = (best(false), best(true).filter(|_| queue.is_some()));
        let definitions = [policy, operator].map(|policy| policy.map(|policy| &policy.definition));
        Self {
            policy: policy.map(|policy| policy.name.clone()),
            operator_policy: operator.map(|policy| policy.name.clone()),
            definition: policy_keys::merged(definitions, queue),
        }
    }
}

impl Catalog {
    pub(crate) fn put_policy(&self, policy: &Policy) -> Result<Decision, Refusal> {
        check_name_length("policy", &policy.name)?;
        policy_keys::check(policy)?;
        let vhost = self.store.vhost(&policy.vhost)?;
        let mut decision = Decision::put(vhost.policies.get(&policy.key()), policy, Change::PolicyPut);
        if !decision.changes.is_empty() {
            decision
                .changes
                .extend(vhost.governed_by(&vhost.policies.update(policy.key(), Arc::new(policy.clone()))));
        }
        Ok(decision)
    }

    pub(crate) fn delete_policy(&self, vhost: &str, key: (bool, Name)) -> Decision {
        let Some(vhost) = self.store.vhosts.get(vhost) else { return Decision::unchanged() };
        let Some((policy, others)) = vhost.policies.extract(&key) else { return Decision::unchanged() };
        Decision::new(
            Effect::Deleted,
            [Change::PolicyDeleted(policy)].into_iter().chain(vhost.governed_by(&others)),
        )
    }
}

impl Contents {
    /// The changes that bring every queue and exchange under these policies.
    pub fn governed_by(&self, policies: &Policies) -> Vec<Change> {
        let exchanges = self.exchanges.values().filter_map(|exchange| exchange.governed_by(policies));
        let queues = self.queues.values().filter_map(|queue| queue.governed_by(policies));
        exchanges.map(Change::ExchangeConfigured).chain(queues.map(Change::QueueConfigured)).collect()
    }
}
