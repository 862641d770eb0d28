//! One channel. It reads frames and mail, and writes to its connection's `Link`.
//!
//! A method that needs an answer from a queue or the catalog makes the channel wait: it takes no
//! further frame until then, but goes on delivering and confirming.

mod confirms;
mod consume;
mod consumer;
mod consumers;
mod deliver;
mod gathering;
mod get;
mod options;
mod parcels;
mod publish;
mod qos;
mod queues;
mod settle;
mod topology;
mod transaction;
mod unacked;
mod wait;

use leveret_amqp::ReplyCode;
use leveret_amqp::method::*;
use leveret_catalog::{Limit, Name};

use self::confirms::Confirms;
use self::consumers::Consumers;
use self::publish::Publisher;
use self::qos::Qos;
use self::transaction::Transaction;
use self::unacked::{DeliveryTag, Unacked};
use self::wait::Waiting;
use super::exception::Result;
use super::link::{ChannelKey, Link};
use super::{ChannelInfo, Counter, Exception, quota};

/// Of a channel that has published, and holds nothing.
const UPKEEP_BYTES: usize = size_of::<Channel>() + 512;

/// What the client is told of its publishes.
enum Mode {
    Plain,
    Confirms(Confirms),
    Transactions(Box<Transaction>),
}

pub struct Channel {
    pub key: ChannelKey,
    /// These two are for the session's lists.
    pub is_touched: bool,
    pub is_serving: bool,
    mode: Mode,
    publisher: Publisher,
    consumers: Consumers,
    qos: Qos,
    unacked: Unacked,
    last_tag: DeliveryTag,
    acknowledged: u64,
    /// What an empty queue name stands for.
    last_declared: Option<Name>,
    waiting: Option<Waiting>,
    /// As its link counts it.
    upkeep_bytes: usize,
}

impl Channel {
    pub fn new(key: ChannelKey) -> Self {
        Self {
            key,
            is_touched: false,
            is_serving: false,
            mode: Mode::Plain,
            publisher: Publisher::default(),
            consumers: Consumers::default(),
            qos: Qos::default(),
            unacked: Unacked::default(),
            last_tag: 0,
            acknowledged: 0,
            last_declared: None,
            waiting: None,
            upkeep_bytes: 0,
        }
    }

    pub fn open(&mut self, link: &mut Link) {
        link.tally.add(Counter::ChannelsOpened, 1);
        let Some(limit) = link.view.topology.limit(Limit::UserChannels, &link.caller.client.user) else {
            return self.answer(link, ChannelOpenOk {});
        };
        let (caller, answer) = (link.caller.clone(), self.encoded(false, ChannelOpenOk {}));
        self.await_operation(link, ChannelOpen::ID, async move {
            quota::check_channel(&caller.broker, &caller.client.user, limit).await.map(|()| answer)
        });
    }

    /// Any method but `basic.publish` and `channel.close`.
    #[inline]
    pub fn take_method(&mut self, link: &mut Link, payload: &[u8]) -> Result {
        self.publisher.expect_method()?;
        match MethodId::of(payload) {
            Some(BasicAck::ID) => self.ack(link, BasicAck::parse(payload)?),
            Some(BasicNack::ID) => self.nack(link, BasicNack::parse(payload)?),
            Some(BasicReject::ID) => self.reject(link, BasicReject::parse(payload)?),
            _ => {
                // What came before it takes effect before it.
                link.send_publishes();
                self.flush(link);
                self.take_request(link, Method::parse(payload)?)
            }
        }
    }

    fn take_request(&mut self, link: &mut Link, method: Method<'_>) -> Result {
        match method {
            Method::ExchangeDeclare(declare) => self.declare_exchange(link, declare),
            Method::ExchangeDelete(delete) => self.delete_exchange(link, delete),
            Method::ExchangeBind(bind) => self.bind_exchange(link, bind),
            Method::ExchangeUnbind(unbind) => self.unbind_exchange(link, unbind),
            Method::QueueDeclare(declare) => self.declare_queue(link, declare),
            Method::QueueBind(bind) => self.bind_queue(link, bind),
            Method::QueueUnbind(unbind) => self.unbind_queue(link, unbind),
            Method::QueuePurge(purge) => self.purge_queue(link, purge),
            Method::QueueDelete(delete) => self.delete_queue(link, delete),
            Method::BasicQos(qos) => self.set_qos(link, qos),
            Method::ChannelFlow(flow) => self.set_flow(link, flow),
            Method::BasicConsume(consume) => self.consume(link, consume),
            Method::BasicCancel(cancel) => self.cancel(link, cancel),
            Method::BasicGet(get) => self.get(link, get),
            Method::BasicRecoverAsync(recover) => self.recover(link, recover.requeue),
            Method::BasicRecover(recover) => {
                self.recover(link, recover.requeue).map(|()| self.answer(link, BasicRecoverOk {}))
            }
            Method::ConfirmSelect(select) => self.select_confirms(link, select),
            Method::TxSelect(_) => self.select_transactions(link),
            Method::TxCommit(_) => self.commit(link),
            Method::TxRollback(_) => self.roll_back(link),
            Method::AccessRequest(_) => {
                self.answer(link, AccessRequestOk { ticket: 1 });
                Ok(())
            }
            // Clients answer the broker's own cancel notice, although it asks for no answer.
            Method::BasicCancelOk(_) => Ok(()),
            Method::ChannelOpen(_) => {
                Err(Exception::new(ReplyCode::ChannelError, "second 'channel.open' seen"))
            }
            other => {
                let text = format!("a client cannot send '{}' on channel {}", other.name(), self.key.number);
                Err(Exception::new(ReplyCode::CommandInvalid, text))
            }
        }
    }

    fn answer<'a>(&self, link: &mut Link, method: impl Into<Method<'a>>) {
        method.into().encode(self.key.number, &mut link.output.frames);
    }

    /// An answer for later.
    fn encoded<'a>(&self, no_wait: bool, method: impl Into<Method<'a>>) -> Vec<u8> {
        encoded(self.key, no_wait, method)
    }

    /// Passes on what has gathered for the queues and for the client. Publishes must have gone first.
    pub fn flush(&mut self, link: &mut Link) {
        if let Mode::Confirms(confirms) = &mut self.mode {
            link.tally.add(Counter::Confirmed, confirms.encode(self.key.number, &mut link.output.frames));
        }
        self.consumers.flush(link, &self.qos);
        let settled =
            if let Mode::Transactions(open) = &self.mode { size_of_val(&open.settled[..]) } else { 0 };
        let bytes = UPKEEP_BYTES + self.consumers.upkeep_bytes + self.unacked.upkeep_bytes() + settled;
        link.channel_bytes = link.channel_bytes + bytes - std::mem::replace(&mut self.upkeep_bytes, bytes);
    }

    pub fn tick(&mut self, link: &mut Link) -> Result {
        self.check_wait(link)?;
        self.tick_qos(link);
        self.check_consumer_timeout(link)
    }

    pub fn close(mut self, link: &mut Link) {
        self.flush(link);
        link.channel_bytes -= self.upkeep_bytes;
        self.consumers.detach_all(link);
        self.publisher.stop(link);
        if let Mode::Transactions(transaction) = &self.mode {
            link.release_unfinished(transaction.bytes);
        }
        link.tally.add(Counter::ChannelsClosed, 1);
    }

    pub fn release_memory(&mut self) {
        self.publisher.release_memory();
    }

    #[inline]
    pub fn has_confirms(&self) -> bool {
        matches!(self.mode, Mode::Confirms(_))
    }

    pub fn is_transactional(&self) -> bool {
        matches!(self.mode, Mode::Transactions(_))
    }

    pub fn has_unacked(&self) -> bool {
        !self.unacked.is_empty()
    }

    pub fn consumer_count(&self) -> u64 {
        self.consumers.subscribed()
    }

    pub fn info(&self) -> ChannelInfo {
        let transaction = if let Mode::Transactions(open) = &self.mode { Some(open) } else { None };
        let mut consumers: Vec<_> = self.consumers.iter().filter_map(|consumer| consumer.info()).collect();
        consumers.sort_by_key(|consumer| consumer.id);
        ChannelInfo {
            number: self.key.number,
            confirms: self.has_confirms(),
            transactional: transaction.is_some(),
            prefetch: self.qos.prefetch,
            global_prefetch: self.qos.global_prefetch,
            unacked: self.consumers.iter().map(|consumer| consumer.unacked).sum(),
            unconfirmed: if self.has_confirms() { self.publisher.unanswered } else { 0 },
            uncommitted_messages: transaction.map_or(0, |open| open.messages),
            uncommitted_acks: transaction.map_or(0, |open| open.settled_count()),
            published: self.publisher.count,
            delivered: self.last_tag,
            acknowledged: self.acknowledged,
            consumers,
        }
    }
}

fn encoded<'a>(channel: ChannelKey, no_wait: bool, method: impl Into<Method<'a>>) -> Vec<u8> {
    let mut frame = Vec::new();
    if !no_wait {
        method.into().encode(channel.number, &mut frame);
    }
    frame
}
