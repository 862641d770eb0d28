//! Exchanges and bindings. The rules are the catalog's.

use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, ReplyCode};
use leveret_catalog::{Binding, Command, DeclareExchange, Deletion, Destination, Name};

use super::Channel;
use crate::amqp::Exception;
use crate::amqp::exception::{Result, utf8};
use crate::amqp::link::Link;

impl Channel {
    fn request(&mut self, link: &mut Link, method: MethodId, command: Command, answer: Vec<u8>) -> Result {
        let caller = link.caller.clone();
        self.await_operation(link, method, async move {
            caller.broker.node.request(caller.asker(), command).await?;
            Ok(answer)
        });
        Ok(())
    }

    pub(super) fn declare_exchange(&mut self, link: &mut Link, declare: ExchangeDeclare<'_>) -> Result {
        let ExchangeDeclare { exchange, kind, passive, durable, auto_delete, internal, no_wait, arguments } =
            declare;
        let (vhost, name) = (link.caller.client.vhost.clone(), name(exchange)?);
        let answer = self.encoded(no_wait, ExchangeDeclareOk {});
        if passive {
            check_may_look(link)?;
            link.view.topology.find_exchange(&vhost, &name)?;
            return self.finish_operation(link, Ok(answer));
        }
        let (kind, members) = (String::from_utf8_lossy(kind).into_owned(), Vec::new());
        let declare =
            DeclareExchange { vhost, name, kind, durable, auto_delete, internal, arguments, members };
        self.request(link, ExchangeDeclare::ID, Command::DeclareExchange(declare), answer)
    }

    pub(super) fn delete_exchange(&mut self, link: &mut Link, delete: ExchangeDelete<'_>) -> Result {
        let command = Command::DeleteExchange {
            deletion: deletion(link, name(delete.exchange)?),
            if_unused: delete.if_unused,
        };
        self.request(link, ExchangeDelete::ID, command, self.encoded(delete.no_wait, ExchangeDeleteOk {}))
    }

    pub(super) fn bind_exchange(&mut self, link: &mut Link, bind: ExchangeBind<'_>) -> Result {
        let destination = Destination::Exchange(name(bind.destination)?);
        let binding = binding(link, bind.source, destination, bind.routing_key, bind.arguments)?;
        self.request(
            link,
            ExchangeBind::ID,
            Command::Bind(binding),
            self.encoded(bind.no_wait, ExchangeBindOk {}),
        )
    }

    pub(super) fn unbind_exchange(&mut self, link: &mut Link, unbind: ExchangeUnbind<'_>) -> Result {
        let destination = Destination::Exchange(name(unbind.destination)?);
        let binding = binding(link, unbind.source, destination, unbind.routing_key, unbind.arguments)?;
        let answer = self.encoded(unbind.no_wait, ExchangeUnbindOk {});
        self.request(link, ExchangeUnbind::ID, Command::Unbind(binding), answer)
    }

    pub(super) fn bind_queue(&mut self, link: &mut Link, bind: QueueBind<'_>) -> Result {
        let binding =
            self.queue_binding(link, bind.exchange, bind.queue, bind.routing_key, bind.arguments)?;
        self.request(link, QueueBind::ID, Command::Bind(binding), self.encoded(bind.no_wait, QueueBindOk {}))
    }

    pub(super) fn unbind_queue(&mut self, link: &mut Link, unbind: QueueUnbind<'_>) -> Result {
        let binding =
            self.queue_binding(link, unbind.exchange, unbind.queue, unbind.routing_key, unbind.arguments)?;
        self.request(link, QueueUnbind::ID, Command::Unbind(binding), self.encoded(false, QueueUnbindOk {}))
    }

    /// With no queue name, an empty key too stands for the queue that was declared last.
    fn queue_binding(
        &self,
        link: &Link,
        exchange: &[u8],
        queue: &[u8],
        key: &[u8],
        arguments: FieldTable,
    ) -> Result<Binding> {
        let name = self.queue_name(queue)?;
        let key = if queue.is_empty() && key.is_empty() { name.as_bytes() } else { key };
        binding(link, exchange, Destination::Queue(name.clone()), key, arguments)
    }
}

/// As in RabbitMQ, line breaks are no part of a name.
pub fn name(given: &[u8]) -> Result<Name> {
    Ok(utf8(given)?.replace(['\r', '\n'], "").into())
}

pub fn deletion<Id>(link: &Link, name: Name) -> Deletion<Id> {
    Deletion { vhost: link.caller.client.vhost.clone(), name, id: None, owner: None }
}

fn binding(
    link: &Link,
    source: &[u8],
    destination: Destination,
    key: &[u8],
    arguments: FieldTable,
) -> Result<Binding> {
    let vhost = link.caller.client.vhost.clone();
    Ok(Binding { vhost, source: name(source)?, destination, routing_key: key.to_vec(), arguments })
}

/// A passive declare needs no particular right, but the user must still be let into the vhost.
pub fn check_may_look(link: &Link) -> Result {
    let client = &link.caller.client;
    let allowed = link.view.topology.check_open(&client.user, &client.vhost);
    allowed.map_err(|refusal| Exception::new(ReplyCode::AccessRefused, refusal.text))
}
