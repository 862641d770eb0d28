//! How a subscription begins and ends.

use leveret_amqp::method::{BasicCancel, BasicCancelOk, BasicConsume, BasicConsumeOk, QueueDelete};
use leveret_catalog::{Access, Object, Queue};
use leveret_queue::{Command, ConsumerId, Reply, Subscription};

use super::Channel;
use super::consumer::{Consumer, Source};
use super::options::Options;
use super::queues::{await_removal, generated_name};
use super::wait::{Wait, objection};
use crate::amqp::exception::Result;
use crate::amqp::link::Link;
use crate::amqp::{Exception, reply_to};

impl Channel {
    /// The queue that a consume, a get or a purge names.
    pub(super) fn readable_queue(&self, link: &Link, name: &[u8]) -> Result<Source> {
        let (name, client, topology) = (self.queue_name(name)?, &link.caller.client, &link.view.topology);
        topology.permit(&client.user, Access::Read, Object::queue(&client.vhost, &name))?;
        let queue = topology.find_queue(link.caller.asker(), &client.vhost, &name)?.clone();
        let handle = link.view.queue(queue.id).ok_or_else(|| queue.object().not_found())?.clone();
        Ok(Source { queue, handle })
    }

    pub(super) fn consume(&mut self, link: &mut Link, consume: BasicConsume<'_>) -> Result {
        let tag = match consume.consumer_tag {
            [] => generated_name("amq.ctag-").into_bytes(),
            tag if self.consumers.tagged(tag).is_none() => tag.to_vec(),
            tag => {
                let text = format!("attempt to reuse consumer tag '{}'", String::from_utf8_lossy(tag));
                return Err(Exception::not_allowed(text));
            }
        };
        let answer = self.encoded(consume.no_wait, BasicConsumeOk { consumer_tag: &tag });
        let id = link.caller.broker.node.consumer_id();
        let mut consumer = Consumer { tag, no_ack: consume.no_ack, ..Consumer::new(id, None) };
        if consume.queue == reply_to::QUEUE {
            self.consume_replies(link, consumer)?;
            return self.finish_operation(link, Ok(answer));
        }
        let Source { queue, handle } =
            consumer.source.insert(self.readable_queue(link, consume.queue)?).clone();
        let Options { priority, timeout, reading } =
            Options::of(&consume, &queue, &self.qos, link.caller.broker.node.now())?;
        (consumer.exclusive, consumer.arguments) = (consume.exclusive, consume.arguments);
        (consumer.prefetch, consumer.own_timeout) = (self.qos.prefetch, timeout);
        consumer.review(link)?;
        let terms @ (prefetch, paused) = consumer.terms(&self.qos, self.consumers.subscribed() == 0);
        (consumer.told, self.qos.follow_at) = (terms, None);
        self.consumers.add(link, self.key, consumer);
        let options = Subscription { prefetch, priority, exclusive: consume.exclusive, paused };
        handle.request(
            Command::Subscribe { consumer: id, options, first: 0, reading },
            link.reply_to(self.key),
        );
        self.wait(link, BasicConsume::ID, Wait::Subscribe { consumer: id, queue, answer });
        Ok(())
    }

    fn consume_replies(&mut self, link: &mut Link, consumer: Consumer) -> Result {
        if self.consumers.reply_address.is_some() {
            return Err(Exception::precondition("reply consumer already set"));
        }
        if !consumer.no_ack {
            return Err(Exception::precondition("reply consumer cannot acknowledge"));
        }
        let requesters = &link.caller.broker.connections.requesters;
        self.consumers.reply_address = Some(requesters.add(consumer.id, link.mailbox.clone()));
        self.consumers.add(link, self.key, consumer);
        Ok(())
    }

    pub(super) fn subscribed(&mut self, id: ConsumerId, queue: &Queue, reply: &Reply) -> Result {
        match reply {
            Reply::Done if self.consumers.get(id).is_some_and(|consumer| consumer.is_live) => Ok(()),
            Reply::Done => Err(queue.object().not_found().into()),
            other => Err(objection(queue.object(), other)),
        }
    }

    pub(super) fn cancel(&mut self, link: &mut Link, cancel: BasicCancel<'_>) -> Result {
        let answer = self.encoded(cancel.no_wait, BasicCancelOk { consumer_tag: cancel.consumer_tag });
        match self.consumers.tagged(cancel.consumer_tag).and_then(|id| self.consumers.get(id)) {
            Some(&Consumer { id, source: Some(ref source), .. }) => {
                source.handle.request(Command::Cancel(id), link.reply_to(self.key));
                self.wait(link, BasicCancel::ID, Wait::Cancel { consumer: id, answer });
                Ok(())
            }
            Some(&Consumer { id, .. }) => self.cancelled(link, id, answer),
            None => self.finish_operation(link, Ok(answer)),
        }
    }

    /// What a client that does not read cannot be sent now goes back to the queue.
    pub(super) fn cancelled(&mut self, link: &mut Link, id: ConsumerId, answer: Vec<u8>) -> Result {
        while !link.output.is_backed_up() && self.deliver_parcel(link, id)? {}
        let source = self.consumers.end(link, id).and_then(|consumer| consumer.source.clone());
        let Some(Source { queue, handle }) = source.filter(|source| source.queue.auto_delete) else {
            return self.finish_operation(link, Ok(answer));
        };
        // If this was its last consumer, the queue is gone for everyone before the client is answered.
        let node = link.caller.broker.node.clone();
        self.await_operation(link, BasicCancel::ID, async move {
            if handle.ask(Command::Inspect { is_use: false }).await == Reply::Gone {
                await_removal(&node, queue.id).await;
            }
            Ok(answer)
        });
        Ok(())
    }

    /// The queue has ended the subscription by itself.
    pub fn lose_consumer(&mut self, link: &mut Link, id: ConsumerId) {
        let is_expected = self.waiting.as_ref().is_some_and(|waiting| {
            matches!(waiting.on, Wait::Subscribe { consumer, .. } | Wait::Cancel { consumer, .. } if consumer == id)
        });
        if let Some(consumer) = self.consumers.end(link, id)
            && !is_expected
            && link.caller.client.is_capable_of("consumer_cancel_notify")
        {
            // A client that deletes its own consumer's queue expects the answer first.
            let frames = match &mut self.waiting {
                Some(waiting) if waiting.method == QueueDelete::ID => &mut waiting.afterwards,
                _ => &mut link.output.frames,
            };
            BasicCancel { consumer_tag: &consumer.tag, no_wait: true }.encode(self.key.number, frames);
        }
    }
}
