//! From a request to what must be done about it. Whatever depends on who asks, or on both layers, is
//! checked here and not when the log is applied.

use std::sync::Arc;

use leveret_amqp::FieldTable;
use leveret_queue::QueueId;

use crate::exchange::check_not_default;
use crate::exchange_arguments::ALTERNATE;
use crate::queue_arguments::{DEAD_LETTER_EXCHANGE, exchange_argument};
use crate::{
    Access, Binding, Cause, Change, Command, ConnectionId, DeclareQueue, Destination, Exchange, ExchangeKind,
    ExclusiveCommand, Object, Outcome, Queue, Refusal, TopicPermissions, Topology, user,
};

/// Who makes a request.
#[derive(Clone, Copy, Debug)]
pub enum Asker<'a> {
    /// An AMQP connection, held to its user's permissions and kept from others' exclusive queues.
    Client { user: &'a str, connection: ConnectionId },
    /// The broker itself, or an administrator.
    Broker,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Plan {
    /// Nothing needs to change.
    Done(Outcome),
    /// Log it, and answer with what [`Topology::apply`] says, which can still be a refusal.
    Log(Command),
    /// Answer with what [`Topology::apply_exclusive`] says.
    Exclusive(ExclusiveCommand),
}

impl Topology {
    /// Plans any request but the declare of an exclusive queue. Permissions are checked for what AMQP
    /// can ask: declares, deletes, binds and unbinds.
    pub fn plan(&self, asker: Asker<'_>, command: Command) -> Result<Plan, Refusal> {
        self.authorize(asker, &command)?;
        if let Some(exclusive) = self.for_exclusive_layer(asker, &command)? {
            let decision = self.exclusive.decide(&self.catalog, &exclusive)?;
            return Ok(if decision.changes.is_empty() {
                Plan::Done(decision.outcome)
            } else {
                Plan::Exclusive(exclusive)
            });
        }
        let decision = self.catalog.decide(&command)?;
        if decision.changes.is_empty() {
            return Ok(Plan::Done(decision.outcome));
        }
        if let Command::DeleteExchange { deletion, if_unused: true } = &command
            && let Some(exchange) = self.exchange(&deletion.vhost, &deletion.name)
            && self.is_source(exchange)
        {
            return Err(exchange.object().in_use());
        }
        if let Command::DeleteVhost { name, if_no_queues: true } = &command
            && let Some(queue) = self.queues_in(name).find(|queue| !queue.settings.delays)
        {
            return Err(queue.object().in_use());
        }
        if let [Change::QueueCreated(queue)] = &decision.changes[..] {
            self.check_room_for(queue.object())?;
        }
        Ok(Plan::Log(command))
    }

    /// Plans a `queue.declare` with the exclusive flag. A new queue gets `id`, which has its top bit set.
    pub fn plan_exclusive_queue(
        &self,
        user: &str,
        connection: ConnectionId,
        declare: &DeclareQueue,
        id: QueueId,
    ) -> Result<Plan, Refusal> {
        assert!(id.0 >> 63 == 1, "an exclusive queue's id must lie apart from the logged ones");
        declare.check_name()?;
        self.permit_declare(user, declare.object(), &declare.arguments, DEAD_LETTER_EXCHANGE)?;
        match self.queue(&declare.vhost, &declare.name) {
            None => {
                self.check_room_for(declare.object())?;
                let queue = declare.new_queue(
                    self.catalog.store.vhost(&declare.vhost)?,
                    id,
                    Some(connection),
                    None,
                )?;
                Ok(Plan::Exclusive(ExclusiveCommand::Declare(queue)))
            }
            Some(queue) if queue.exclusive == Some(connection) => {
                Ok(Plan::Done(queue.redeclare(declare, true)?.outcome))
            }
            Some(queue) => Err(queue.object().locked()),
        }
    }

    /// The queue that a passive declare, a consume, a get or a purge names.
    pub fn find_queue(&self, asker: Asker<'_>, vhost: &str, name: &str) -> Result<&Arc<Queue>, Refusal> {
        let queue = self.queue(vhost, name).ok_or_else(|| Object::queue(vhost, name).not_found())?;
        check_lock(asker, queue)?;
        Ok(queue)
    }

    /// The exchange that a passive declare names.
    pub fn find_exchange(&self, vhost: &str, name: &str) -> Result<&Arc<Exchange>, Refusal> {
        check_not_default(name)?;
        self.exchange(vhost, name).ok_or_else(|| Object::exchange(vhost, name).not_found())
    }

    /// Whether a user may open a connection to the vhost.
    pub fn check_open(&self, user: &str, vhost: &str) -> Result<(), Refusal> {
        let found = self
            .catalog
            .store
            .vhost(vhost)
            .map_err(|refusal| Refusal::new(Cause::NotAllowed, refusal.text))?;
        if found.permissions.contains_key(user) || user == crate::SHOVEL_USER {
            return Ok(());
        }
        Err(Refusal::new(Cause::NotAllowed, format!("access to vhost '{vhost}' refused for user '{user}'")))
    }

    /// Whether a user may publish to the exchange. The answer holds as long as this topology does.
    pub fn check_publish(&self, user: &str, vhost: &str, exchange: &str) -> Result<(), Refusal> {
        let object = Object::exchange(vhost, exchange);
        self.permit(user, Access::Write, object)?;
        if self.exchange(vhost, exchange).ok_or_else(|| object.not_found())?.internal {
            return Err(Refusal::new(Cause::Reserved, format!("cannot publish to internal {object}")));
        }
        Ok(())
    }

    /// Consuming, getting and purging need [`Access::Read`] on the queue.
    pub fn permit(&self, user: &str, access: Access, object: Object<'_>) -> Result<(), Refusal> {
        if user == crate::SHOVEL_USER {
            return Ok(());
        }
        user::permit(self.permissions_of(object.vhost, user).map(Arc::as_ref), user, access, object)
    }

    /// What restricts the user's routing keys on this exchange, if anything does.
    pub fn topic_guard(&self, user: &str, vhost: &str, exchange: &str) -> Option<&Arc<TopicPermissions>> {
        let vhost =
            self.catalog.store.vhost_if_any(vhost).filter(|vhost| !vhost.topic_permissions.is_empty())?;
        let exchange = vhost
            .exchanges
            .get(exchange)
            .filter(|exchange| exchange.routing_kind() == ExchangeKind::Topic)?;
        vhost.topic_permissions.get(&(user.into(), exchange.name.clone()))
    }

    fn check_room_for(&self, queue: Object<'_>) -> Result<(), Refusal> {
        self.catalog.store.check_room_for(queue, self.queue_count_in(queue.vhost))
    }

    fn authorize(&self, asker: Asker<'_>, command: &Command) -> Result<(), Refusal> {
        let Asker::Client { user, .. } = asker else { return Ok(()) };
        match command {
            Command::DeclareQueue(declare) => {
                self.permit_declare(user, declare.object(), &declare.arguments, DEAD_LETTER_EXCHANGE)
            }
            Command::DeclareExchange(declare) => {
                self.permit_declare(user, declare.object(), &declare.arguments, ALTERNATE)
            }
            Command::DeleteQueue(deletion) => {
                self.permit(user, Access::Configure, Object::queue(&deletion.vhost, &deletion.name))
            }
            Command::DeleteExchange { deletion, .. } => {
                self.permit(user, Access::Configure, Object::exchange(&deletion.vhost, &deletion.name))
            }
            Command::Bind(binding) | Command::Unbind(binding) => {
                self.permit(user, Access::Write, binding.destination_object())?;
                self.permit(user, Access::Read, binding.source_object())?;
                let guard = self.topic_guard(user, &binding.vhost, &binding.source);
                guard.map_or(Ok(()), |guard| guard.permit(Access::Read, &binding.routing_key))
            }
            _ => {
                Err(Refusal::new(Cause::Forbidden, "only an administrator may do this, through the HTTP API"))
            }
        }
    }

    /// An object whose argument `onward` sends messages to an exchange needs the rights of such a binding.
    fn permit_declare(
        &self,
        user: &str,
        object: Object<'_>,
        arguments: &FieldTable,
        onward: &str,
    ) -> Result<(), Refusal> {
        self.permit(user, Access::Configure, object)?;
        if let Some(exchange) = exchange_argument(object, arguments, onward)? {
            self.permit(user, Access::Read, object)?;
            self.permit(user, Access::Write, Object::exchange(object.vhost, exchange))?;
        }
        Ok(())
    }

    /// The command's counterpart, if it is about an exclusive queue.
    fn for_exclusive_layer(
        &self,
        asker: Asker<'_>,
        command: &Command,
    ) -> Result<Option<ExclusiveCommand>, Refusal> {
        let (vhost, name) = match command {
            Command::DeclareQueue(declare) => (&declare.vhost, &declare.name),
            Command::ManageQueue(manage) => (&manage.queue.vhost, &manage.queue.name),
            Command::DeleteQueue(deletion) => (&deletion.vhost, &deletion.name),
            Command::Bind(Binding { vhost, destination: Destination::Queue(name), .. })
            | Command::Unbind(Binding { vhost, destination: Destination::Queue(name), .. }) => (vhost, name),
            _ => return Ok(None),
        };
        let Some(queue) = self.exclusive.store.queue(vhost, name) else { return Ok(None) };
        check_lock(asker, queue)?;
        match command {
            Command::DeleteQueue(deletion) if deletion.id.is_some_and(|id| id != queue.id) => Ok(None),
            Command::DeleteQueue(deletion) => {
                queue.terms.check_owner(queue.object(), deletion.owner.as_ref())?;
                Ok(Some(ExclusiveCommand::Delete(queue.id)))
            }
            Command::Bind(binding) => Ok(Some(ExclusiveCommand::Bind(queue.id, binding.clone()))),
            Command::Unbind(binding) => Ok(Some(ExclusiveCommand::Unbind(queue.id, binding.clone()))),
            _ => Err(queue.object().locked()),
        }
    }
}

fn check_lock(asker: Asker<'_>, queue: &Queue) -> Result<(), Refusal> {
    match (asker, queue.exclusive) {
        (Asker::Client { connection, .. }, Some(holder)) if connection != holder => {
            Err(queue.object().locked())
        }
        _ => Ok(()),
    }
}
