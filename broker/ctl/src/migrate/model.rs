//! The broker's own catalog, to ask whether it takes an object and which policy then applies.

use leveret_api::Arguments;
use leveret_catalog::{
    Applied, Command, DeclareExchange, DeclareQueue, NodeId, QueueKind, Refusal, Topology,
};

use super::source::{Exchange, Policy};

#[derive(Default)]
pub struct Models {
    /// RabbitMQ's policies, without their settings.
    pub before: Model,
    pub after: Model,
    /// The vhost and name of each policy that mirrors queues.
    pub mirroring: Vec<(String, String)>,
}

#[derive(Default)]
pub struct Model(Topology);

impl Model {
    pub fn put_policy(
        &mut self,
        vhost: &str,
        policy: &Policy,
        definition: &Arguments,
    ) -> Result<(), Refusal> {
        let policy = leveret_catalog::Policy {
            vhost: vhost.into(),
            name: policy.name.as_str().into(),
            operator: policy.is_operator,
            pattern: policy.pattern.clone().try_into()?,
            apply_to: policy.scope().parse()?,
            priority: policy.priority.into(),
            definition: definition.iter().collect(),
        };
        self.apply(vhost, Command::PutPolicy(policy))
    }

    pub fn has_policy(&self, vhost: &str, name: &str) -> bool {
        [false, true].iter().any(|&is_operator| self.0.policy(vhost, name, is_operator).is_some())
    }

    pub fn put_queue(
        &mut self,
        vhost: &str,
        name: &str,
        kind: QueueKind,
        durable: bool,
        mut arguments: Arguments,
    ) -> Result<Applied, Refusal> {
        arguments.insert("x-queue-type".to_owned(), kind.name().into());
        let queue = DeclareQueue {
            vhost: vhost.into(),
            name: name.into(),
            server_named: false,
            durable,
            auto_delete: false,
            arguments: arguments.iter().collect(),
            default_kind: kind,
            members: vec![NodeId(1)],
        };
        self.apply(vhost, Command::DeclareQueue(queue))?;
        Ok(self.0.queue(vhost, name).map(|queue| queue.policies.clone()).unwrap_or_default())
    }

    pub fn has_builtin_exchange(name: &str) -> bool {
        let is_reserved = name.is_empty() || name.starts_with("amq.");
        let mut empty = Self::default();
        is_reserved
            && empty.apply("/", Command::PutVhost { name: "/".into() }).is_ok()
            && empty.0.exchange("/", name).is_some()
    }

    pub fn put_exchange(&mut self, vhost: &str, kind: &str, exchange: &Exchange) -> Result<(), Refusal> {
        let exchange = DeclareExchange {
            vhost: vhost.into(),
            name: exchange.name.as_str().into(),
            kind: kind.to_owned(),
            durable: true,
            auto_delete: false,
            internal: exchange.internal,
            arguments: exchange.arguments.iter().collect(),
            members: vec![NodeId(1)],
        };
        self.apply(vhost, Command::DeclareExchange(exchange))
    }

    fn apply(&mut self, vhost: &str, command: Command) -> Result<(), Refusal> {
        if self.0.vhost(vhost).is_none() {
            self.0.apply(&Command::PutVhost { name: vhost.into() }, &mut Vec::new())?;
        }
        self.0.apply(&command, &mut Vec::new()).map(drop)
    }
}
