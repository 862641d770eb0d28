//! A lapin channel, with a short blocking call for each thing that tests do often.

use std::sync::Arc;

use lapin::options::{
    BasicConsumeOptions, BasicGetOptions, BasicPublishOptions, ExchangeDeclareOptions, QueueDeclareOptions,
};
use lapin::{BasicProperties, Channel, Confirmation, Connection, ExchangeKind, Queue};
use serde_json::{Value, json};

use crate::{Closed, Consumer, Message, QueueType, eventually, eventually_eq, succeed, table, unique, wait};

/// The properties of a persistent message.
pub fn persistent() -> BasicProperties {
    BasicProperties::default().with_delivery_mode(2)
}

/// One channel, in confirm mode.
pub struct Client {
    pub channel: Channel,
    connection: Arc<Connection>,
    queue_type: QueueType,
}

impl Client {
    pub(crate) fn connect(uri: &str, queue_type: QueueType) -> lapin::Result<Self> {
        Ok(Self::open(Arc::new(wait(Connection::connect(uri, Default::default()))?), queue_type))
    }

    fn open(connection: Arc<Connection>, queue_type: QueueType) -> Self {
        let channel = succeed(connection.create_channel());
        succeed(channel.confirm_select(Default::default()));
        Self { channel, connection, queue_type }
    }

    /// Another channel of the same connection.
    pub fn sibling(&self) -> Self {
        Self::open(self.connection.clone(), self.queue_type)
    }

    #[track_caller]
    pub fn close_channel(&self) {
        succeed(self.channel.close(200, "done".into()));
    }

    #[track_caller]
    pub fn disconnect(&self) {
        succeed(self.connection.close(200, "done".into()));
    }

    /// Declares a new durable queue of the endpoint's type.
    #[track_caller]
    pub fn queue(&self, arguments: Value) -> String {
        let name = unique("queue");
        self.declare(&name, arguments).unwrap();
        name
    }

    /// Declares a durable queue of the endpoint's type.
    pub fn declare(&self, name: &str, mut arguments: Value) -> Result<Queue, Closed> {
        arguments["x-queue-type"] = self.queue_type.name().into();
        self.declare_with(name, QueueDeclareOptions::durable(), arguments)
    }

    pub fn declare_with(
        &self,
        name: &str,
        options: QueueDeclareOptions,
        arguments: Value,
    ) -> Result<Queue, Closed> {
        Ok(wait(self.channel.queue_declare(name.into(), options, table(arguments)))?)
    }

    /// Declares an exclusive queue that the broker names.
    #[track_caller]
    pub fn exclusive_queue(&self) -> String {
        self.declare_with("", QueueDeclareOptions::exclusive(), json!({})).unwrap().name().to_string()
    }

    /// A passive declare.
    pub fn inspect(&self, queue: &str) -> Result<Queue, Closed> {
        self.declare_with(queue, QueueDeclareOptions::default().passive(), json!({}))
    }

    /// Asks on a channel of its own, since a missing queue closes it.
    pub fn has_queue(&self, queue: &str) -> bool {
        !self.sibling().inspect(queue).is_err_and(|closed| closed.code == 404)
    }

    #[track_caller]
    pub fn await_ready(&self, queue: &str, count: u32) {
        eventually_eq(|| self.inspect(queue).unwrap().message_count(), count);
    }

    /// Returns how many messages were ready.
    #[track_caller]
    pub fn delete_queue(&self, queue: &str) -> u32 {
        succeed(self.channel.queue_delete(queue.into(), Default::default()))
    }

    /// Declares a new durable exchange.
    #[track_caller]
    pub fn exchange(&self, kind: &str) -> String {
        let name = unique(kind);
        self.declare_exchange(&name, kind, json!({})).unwrap();
        name
    }

    pub fn declare_exchange(&self, name: &str, kind: &str, arguments: Value) -> Result<(), Closed> {
        let options = ExchangeDeclareOptions { durable: true, ..Default::default() };
        let kind = ExchangeKind::Custom(kind.into());
        Ok(wait(self.channel.exchange_declare(name.into(), kind, options, table(arguments)))?)
    }

    /// Asks on a channel of its own, since a missing exchange closes it.
    pub fn has_exchange(&self, name: &str) -> bool {
        let options = ExchangeDeclareOptions { passive: true, ..Default::default() };
        let channel = self.sibling().channel;
        let declare =
            channel.exchange_declare(name.into(), ExchangeKind::Direct, options, Default::default());
        !wait(declare).is_err_and(|error| Closed::from(error).code == 404)
    }

    #[track_caller]
    pub fn bind(&self, queue: &str, exchange: &str, key: &str) {
        self.bind_with(queue, exchange, key, json!({})).unwrap();
    }

    pub fn bind_with(&self, queue: &str, exchange: &str, key: &str, arguments: Value) -> Result<(), Closed> {
        let arguments = table(arguments);
        Ok(wait(self.channel.queue_bind(
            queue.into(),
            exchange.into(),
            key.into(),
            Default::default(),
            arguments,
        ))?)
    }

    #[track_caller]
    pub fn unbind(&self, queue: &str, exchange: &str, key: &str) {
        succeed(self.channel.queue_unbind(queue.into(), exchange.into(), key.into(), Default::default()));
    }

    /// Declares a new queue and binds it.
    #[track_caller]
    pub fn bound_queue(&self, exchange: &str, key: &str) -> String {
        let queue = self.queue(json!({}));
        self.bind(&queue, exchange, key);
        queue
    }

    #[track_caller]
    pub fn bind_exchange(&self, destination: &str, source: &str, key: &str) {
        let (options, arguments) = Default::default();
        succeed(self.channel.exchange_bind(
            destination.into(),
            source.into(),
            key.into(),
            options,
            arguments,
        ));
    }

    /// Puts persistent messages in a queue, each confirmed.
    #[track_caller]
    pub fn send(&self, queue: &str, bodies: &[&str]) {
        for body in bodies {
            self.publish("", queue, body);
        }
    }

    /// Publishes a persistent message, which must be confirmed.
    #[track_caller]
    pub fn publish(&self, exchange: &str, key: &str, body: &str) {
        self.publish_with(exchange, key, body, persistent());
    }

    #[track_caller]
    pub fn publish_with(&self, exchange: &str, key: &str, body: &str, properties: BasicProperties) {
        let outcome = self.try_publish(exchange, key, body, properties).unwrap();
        assert!(outcome.is_ack(), "{body:?} got {outcome:?}");
    }

    /// Publishes with `mandatory`, so that the outcome tells whether the message was routed.
    pub fn try_publish(
        &self,
        exchange: &str,
        key: &str,
        body: &str,
        properties: BasicProperties,
    ) -> Result<Confirmation, Closed> {
        let options = BasicPublishOptions { mandatory: true, immediate: false };
        let publish =
            self.channel.basic_publish(exchange.into(), key.into(), options, body.as_bytes(), properties);
        Ok(wait(async { publish.await?.await })?)
    }

    /// Gets a message as soon as there is one, and leaves it unsettled.
    #[track_caller]
    pub fn get(&self, queue: &str) -> Message {
        let get = || succeed(self.channel.basic_get(queue.into(), Default::default()));
        Message(eventually("a message to get", get).delivery)
    }

    /// Takes all that is ready now, and returns the bodies.
    pub fn drain(&self, queue: &str) -> Vec<String> {
        std::iter::from_fn(|| succeed(self.channel.basic_get(queue.into(), BasicGetOptions { no_ack: true })))
            .map(|message| Message(message.delivery).body().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn prefetch(&self, count: u16) {
        succeed(self.channel.basic_qos(count, Default::default()));
    }

    /// A consumer that must ack.
    #[track_caller]
    pub fn consume(&self, queue: &str) -> Consumer {
        self.consume_with(queue, Default::default(), json!({})).unwrap()
    }

    pub fn consume_with(
        &self,
        queue: &str,
        options: BasicConsumeOptions,
        arguments: Value,
    ) -> Result<Consumer, Closed> {
        Ok(Consumer(wait(self.channel.basic_consume(queue.into(), "".into(), options, table(arguments)))?))
    }

    #[track_caller]
    pub fn cancel(&self, consumer: &Consumer) {
        succeed(self.channel.basic_cancel(consumer.0.tag(), Default::default()));
    }
}
