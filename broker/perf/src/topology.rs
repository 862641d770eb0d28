//! The queues and bindings of a load, and the routes that its messages take in turn.

use anyhow::Result;
use clap::ValueEnum;
use leveret_amqp::method::{
    BasicPublish, ExchangeDeclare, ExchangeDelete, QueueBind, QueueDeclare, QueueDelete,
};
use leveret_amqp::{FieldTable, Method, Properties, TableRef};

use crate::connection::{CHANNEL, Connection, unexpected};
use crate::{Answer, ExchangeType, Load, Pattern, QueueType, Target};

pub(crate) const REPLY_QUEUE: &[u8] = b"amq.rabbitmq.reply-to";

#[derive(Clone, Copy)]
pub(crate) struct Route {
    binding: u32,
    /// In a fan-out, the first queue stands for all.
    pub queue: u32,
    priority: u8,
}

impl Route {
    pub fn flow(self, load: &Load, publisher: u16) -> u16 {
        publisher * u16::from(load.priorities) + u16::from(self.priority)
    }
}

/// A publisher's first message takes the first route, and so on, round and round.
pub(crate) fn routes(load: &Load) -> impl Iterator<Item = Route> {
    let bindings = if load.exchange == ExchangeType::Fanout { 1 } else { load.binding_count() };
    (0..load.priorities).flat_map(move |priority| {
        (0..bindings).map(move |binding| Route { binding, queue: binding % load.queues, priority })
    })
}

/// The queues that one consumer reads.
pub(crate) fn subscriptions(load: &Load, consumer: u16) -> impl Iterator<Item = u32> {
    let pairs = load.queues.max(load.consumers.into());
    (consumer.into()..pairs).step_by(load.consumers.into()).map(|pair| pair % load.queues)
}

pub(crate) struct Topology {
    pub load: Load,
    /// The exchange's name, and the start of the queues'. It is random, so that a run touches nothing else.
    name: String,
}

impl Topology {
    pub fn new(load: &Load) -> Self {
        Self { load: load.clone(), name: format!("perf-{:08x}", rand::random::<u32>()) }
    }

    pub fn queue_name(&self, queue: u32) -> String {
        format!("{}-{queue}", self.name)
    }

    /// The queue to which that one's messages are routed.
    fn entrance(&self, queue: u32) -> String {
        self.queue_name(queue) + if self.load.dead_letter { "-before" } else { "" }
    }

    fn exchange(&self) -> Option<&[u8]> {
        (self.load.exchange != ExchangeType::Default || self.load.pattern == Some(Pattern::Delay))
            .then_some(self.name.as_bytes())
    }

    /// Declares the queues through each node in turn, which spreads their leaders.
    pub fn declare(&self, target: &Target) -> Result<()> {
        let nodes = (0..target.addresses.len().max(1)).map(|node| target.connect(node));
        let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
        for (queue, node) in (0..self.load.queues).zip((0..nodes.len()).cycle()) {
            let mut declare = |name: &str, arguments| {
                let queue = name.as_bytes();
                nodes[node]
                    .call(QueueDeclare { queue, durable: true, arguments, ..Default::default() })
                    .map(drop)
            };
            let (name, mut arguments) = (self.queue_name(queue), self.queue_arguments());
            declare(&name, arguments.clone())?;
            if self.load.dead_letter {
                arguments.insert("x-message-ttl", 0_i64);
                arguments.insert("x-dead-letter-exchange", "");
                arguments.insert("x-dead-letter-routing-key", name.as_str());
                declare(&self.entrance(queue), arguments)?;
            }
        }
        if let Some(exchange) = self.exchange() {
            self.bind(&mut nodes[0], exchange)?;
        }
        nodes.into_iter().try_for_each(Connection::close)
    }

    fn queue_arguments(&self) -> FieldTable {
        let load = &self.load;
        let mut arguments = FieldTable::from_iter([("x-queue-type", word(load.queue_type).as_str())]);
        if load.priorities > 1 && load.queue_type == QueueType::Classic {
            arguments.insert("x-max-priority", i64::from(load.priorities - 1));
        }
        for (name, value) in load.pattern_arguments() {
            arguments.insert(name, value);
        }
        for (name, value) in &load.queue_arguments {
            arguments.insert(name, value.clone());
        }
        arguments
    }

    fn bind(&self, connection: &mut Connection, exchange: &[u8]) -> Result<()> {
        let (kind, arguments) = match self.load.pattern {
            Some(Pattern::Delay) => {
                ("x-delayed-message".to_owned(), FieldTable::from_iter([("x-delayed-type", "direct")]))
            }
            _ => (word(self.load.exchange), FieldTable::new()),
        };
        let kind = kind.as_bytes();
        connection.call(ExchangeDeclare {
            exchange,
            kind,
            durable: true,
            arguments,
            ..Default::default()
        })?;
        for binding in 0..self.load.binding_count() {
            let queue = self.entrance(binding % self.load.queues);
            let key = self.key(binding, if binding % 2 == 0 { "*" } else { "#" });
            let mut arguments = self.headers(binding);
            if !arguments.is_empty() {
                arguments.insert("x-match", "all");
            }
            let (queue, routing_key) = (queue.as_bytes(), key.as_bytes());
            connection.call(QueueBind { queue, exchange, routing_key, no_wait: false, arguments })?;
        }
        Ok(())
    }

    fn key(&self, binding: u32, last_word: &str) -> String {
        match self.load.exchange {
            ExchangeType::Default => self.entrance(binding),
            ExchangeType::Direct => format!("key{binding}"),
            ExchangeType::Topic => format!("region{}.shop{}.{last_word}", binding / 100, binding % 100),
            ExchangeType::Fanout | ExchangeType::Headers => String::new(),
        }
    }

    fn headers(&self, binding: u32) -> FieldTable {
        if self.load.exchange != ExchangeType::Headers {
            return FieldTable::new();
        }
        let (region, shop) = (format!("region{}", binding / 100), format!("shop{}", binding % 100));
        FieldTable::from_iter([("region", region.as_str()), ("shop", shop.as_str())])
    }

    /// The method frame that publishes on a route.
    pub fn publish_frame(&self, route: Route) -> Vec<u8> {
        let (key, mut frame) = (self.key(route.binding, "order"), Vec::new());
        let (exchange, routing_key) = (self.exchange().unwrap_or_default(), key.as_bytes());
        BasicPublish { exchange, routing_key, ..Default::default() }.encode(CHANNEL, &mut frame);
        frame
    }

    pub fn properties(&self, route: Route) -> Result<Vec<u8>> {
        let mut headers = self.headers(route.binding);
        self.load.add_pattern_header(&mut headers);
        let headers = headers.to_bytes();
        let properties = Properties {
            headers: (!headers.is_empty()).then_some(TableRef::parse(&headers)?),
            delivery_mode: self.load.persistent.then_some(Properties::PERSISTENT),
            message_id: self.load.placeholder_if(Pattern::Deduplication),
            expiration: self.load.placeholder_if(Pattern::Expiry),
            reply_to: (self.load.answer == Answer::Reply).then_some(REPLY_QUEUE),
            priority: (self.load.priorities > 1).then_some(route.priority),
            ..Default::default()
        };
        Ok(properties.to_bytes())
    }

    /// The messages that are ready in all the queues.
    pub fn depth(&self, target: &Target) -> Result<u64> {
        let (mut connection, mut depth) = (target.connect(0)?, 0);
        for name in (0..self.load.queues).map(|queue| self.queue_name(queue)) {
            let queue = name.as_bytes();
            match connection.call(QueueDeclare { queue, passive: true, ..Default::default() })? {
                Method::QueueDeclareOk(answer) => depth += u64::from(answer.message_count),
                other => return Err(unexpected(&other)),
            }
        }
        connection.close().map(|()| depth)
    }

    pub fn delete(&self, target: &Target) -> Result<()> {
        let mut connection = target.connect(0)?;
        if let Some(exchange) = self.exchange() {
            connection.call(ExchangeDelete { exchange, ..Default::default() })?;
        }
        let entrances =
            (0..self.load.queues).filter(|_| self.load.dead_letter).map(|queue| self.entrance(queue));
        for name in entrances.chain((0..self.load.queues).map(|queue| self.queue_name(queue))) {
            connection.call(QueueDelete { queue: name.as_bytes(), ..Default::default() })?;
        }
        connection.close()
    }
}

/// A type has the same name on the command line as in the protocol.
fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no variant is hidden").get_name().to_owned()
}
