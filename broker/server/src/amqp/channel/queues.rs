//! Declaring, purging and deleting queues, which concerns both the catalog and the queue itself.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use leveret_amqp::ReplyCode;
use leveret_amqp::method::*;
use leveret_catalog::{Command, DeclareQueue, Effect, Name, Object, QueueKind};
use leveret_cluster::{Error, Node};
use leveret_queue::{Command as QueueCommand, Condition, Counts, QueueId, Reply};

use super::consumer::Source;
use super::topology::{check_may_look, deletion, name};
use super::wait::objection;
use super::{Channel, encoded};
use crate::amqp::exception::Result;
use crate::amqp::link::{Caller, Link};
use crate::amqp::reply_to::{self, Address};
use crate::amqp::{Counter, Exception};

impl Channel {
    pub(super) fn queue_name(&self, given: &[u8]) -> Result<Name> {
        if !given.is_empty() {
            return name(given);
        }
        let missing = || Exception::new(ReplyCode::NotFound, "no previously declared queue");
        self.last_declared.clone().ok_or_else(missing)
    }

    pub(super) fn declare_queue(&mut self, link: &mut Link, declare: QueueDeclare<'_>) -> Result {
        let QueueDeclare { queue, passive, durable, exclusive, auto_delete, no_wait, arguments } = declare;
        if passive {
            check_may_look(link)?;
        }
        let server_named = queue.is_empty() && !passive;
        let name = if server_named { generated_name("amq.gen-").into() } else { name(queue)? };
        let (caller, key, vhost) = (link.caller.clone(), self.key, link.caller.client.vhost.clone());
        let (default_kind, members) = (QueueKind::Classic, Vec::new());
        let declare = DeclareQueue {
            vhost,
            name: name.clone(),
            server_named,
            durable,
            auto_delete,
            arguments,
            default_kind,
            members,
        };
        self.last_declared = Some(name.clone());
        link.has_exclusive_queues |= exclusive;
        link.tally.add(Counter::QueuesDeclared, (!passive).into());
        self.await_operation(link, QueueDeclare::ID, async move {
            let counts = if name.as_bytes().starts_with(reply_to::QUEUE) {
                find_requester(&caller, &name).await?
            } else if passive {
                find_queue(&caller, &name).await?
            } else {
                make_queue(&caller, declare, exclusive).await?
            };
            let (message_count, consumer_count) = (clamped(counts.ready), clamped(counts.consumers));
            Ok(encoded(
                key,
                no_wait,
                QueueDeclareOk { queue: name.as_bytes(), message_count, consumer_count },
            ))
        });
        Ok(())
    }

    pub(super) fn purge_queue(
        &mut self,
        link: &mut Link,
        QueuePurge { queue, no_wait }: QueuePurge<'_>,
    ) -> Result {
        let (Source { queue, handle }, key) = (self.readable_queue(link, queue)?, self.key);
        if queue.kind == QueueKind::Stream {
            let text = format!("queue.purge not supported by stream queues {}", queue.object());
            return Err(Exception::not_implemented(text));
        }
        self.await_operation(link, QueuePurge::ID, async move {
            match handle.ask(QueueCommand::Purge).await {
                Reply::Counts(counts) => {
                    Ok(encoded(key, no_wait, QueuePurgeOk { message_count: clamped(counts.ready) }))
                }
                other => Err(objection(queue.object(), &other)),
            }
        });
        Ok(())
    }

    pub(super) fn delete_queue(&mut self, link: &mut Link, delete: QueueDelete<'_>) -> Result {
        let (name, caller, key) = (self.queue_name(delete.queue)?, link.caller.clone(), self.key);
        let condition =
            Condition { no_consumers: delete.if_unused, no_ready: delete.if_empty, no_pending: false };
        let (deletion, no_wait) = (deletion(link, name.clone()), delete.no_wait);
        self.await_operation(link, QueueDelete::ID, async move {
            let message_count =
                match caller.broker.node.delete_queue(caller.asker(), deletion, condition).await {
                    Ok(counts) => clamped(counts.unwrap_or_default().ready),
                    Err(Error::Queue(refusal)) => {
                        return Err(objection(
                            Object::queue(&caller.client.vhost, &name),
                            &Reply::Refused(refusal),
                        ));
                    }
                    Err(other) => return Err(other.into()),
                };
            Ok(encoded(key, no_wait, QueueDeleteOk { message_count }))
        });
        Ok(())
    }
}

/// A queue that is just deleting itself is waited out and made again.
async fn make_queue(caller: &Caller, declare: DeclareQueue, exclusive: bool) -> Result<Counts> {
    let node = &caller.broker.node;
    loop {
        let outcome = if exclusive {
            node.declare_exclusive_queue(&caller.client.user, caller.id, declare.clone()).await?
        } else {
            node.request(caller.asker(), Command::DeclareQueue(declare.clone())).await?
        };
        let Some(id) = outcome.queue.filter(|_| outcome.effect != Effect::Created) else {
            return Ok(Counts::default());
        };
        match inspect(node, id).await {
            Reply::Counts(counts) => return Ok(counts),
            Reply::Gone => await_removal(node, id).await,
            other => return Err(objection(Object::queue(&declare.vhost, &declare.name), &other)),
        }
    }
}

async fn find_queue(caller: &Caller, name: &str) -> Result<Counts> {
    let (node, vhost) = (&caller.broker.node, &caller.client.vhost);
    let id = node.view().topology.find_queue(caller.asker(), vhost, name)?.id;
    match inspect(node, id).await {
        Reply::Counts(counts) => Ok(counts),
        other => Err(objection(Object::queue(vhost, name), &other)),
    }
}

/// A server asks in this way whether anyone still waits for its reply.
async fn find_requester(caller: &Caller, name: &str) -> Result<Counts> {
    let is_listening = match Address::parse(name.as_bytes()) {
        Some(address) => reply_to::is_listening(&caller.broker, address).await,
        None => name.as_bytes() == reply_to::QUEUE,
    };
    if !is_listening {
        return Err(Object::queue(&caller.client.vhost, name).not_found().into());
    }
    Ok(Counts { consumers: 1, ..Counts::default() })
}

async fn inspect(node: &Node, id: QueueId) -> Reply {
    let Some(handle) = node.view().queue(id).cloned() else { return Reply::Gone };
    handle.ask(QueueCommand::Inspect { is_use: true }).await
}

pub async fn await_removal(node: &Node, id: QueueId) {
    loop {
        let view = node.view();
        if view.topology.queue_by_id(id).is_none() {
            return;
        }
        node.view_changed(&view).await;
    }
}

pub fn generated_name(prefix: &str) -> String {
    prefix.to_owned() + &URL_SAFE_NO_PAD.encode(rand::random::<[u8; 16]>())
}

pub fn clamped(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
