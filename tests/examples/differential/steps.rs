//! The random steps. They leave out what Leveret does otherwise on purpose, and what RabbitMQ leaves
//! to chance: a channel has one consumer, a queue has one, and each queue has its own dead-letter queue.

use std::ops::Range;

use leveret_amqp::method::*;
use leveret_amqp::{Content, FieldTable, FieldValue, Properties, TableRef};
use rand::prelude::*;

use crate::peer::{CHANNELS, Peer, TRANSACTIONAL, shown, text};

pub const QUEUES: [&str; 4] = ["q0", "q1", "q2", "quorum"];
pub const EXCHANGES: [&str; 4] = ["direct", "fanout", "topic", "headers"];
const KEYS: [&str; 6] = ["", "a", "b", "a.b", "a.b.c", "a..b"];
const PATTERNS: [&str; 10] = ["", "a", "b", "a.b", "#", "*", "a.*", "a.#", "#.b", "*.#.*"];

#[derive(Default)]
pub struct Step {
    pub channel: u16,
    pub description: String,
    pub frames: Vec<u8>,
    pub is_answered: bool,
    /// Whether it is a get and not a consume, and whether it acks by itself.
    pub takes: Option<(bool, bool)>,
    pub settles: Range<u64>,
    pub holds_quorum_message: bool,
}

pub struct Steps {
    seed: u64,
    random: StdRng,
    prefix: String,
    count: usize,
    channel: u16,
    /// Whether the open transaction, if any, is of publishes.
    uncommitted: Option<bool>,
}

impl Steps {
    pub fn new(seed: u64, prefix: &str) -> Self {
        Self {
            seed,
            random: StdRng::seed_from_u64(seed),
            prefix: prefix.to_owned(),
            count: 0,
            channel: 0,
            uncommitted: None,
        }
    }

    /// A transaction holds publishes or settlements, not both, since Leveret settles only after it has
    /// stored. No queue is made during it, since Leveret takes a successor for another queue.
    pub fn next(&mut self, reference: &Peer) -> Step {
        let step = self.draw(reference);
        let method = MethodId::of(&step.frames[7..]).unwrap();
        let is_publish = method == BasicPublish::ID;
        let joins = step.channel == TRANSACTIONAL && !step.is_answered;
        if self
            .uncommitted
            .is_some_and(|publishes| if joins { publishes != is_publish } else { method == QueueDeclare::ID })
        {
            (self.channel, self.uncommitted) = (TRANSACTIONAL, None);
            return self.request(TxCommit {});
        }
        if joins {
            self.uncommitted = Some(is_publish);
        } else if step.channel == TRANSACTIONAL && method == TxCommit::ID {
            self.uncommitted = None;
        }
        step
    }

    fn draw(&mut self, reference: &Peer) -> Step {
        self.count += 1;
        self.channel = self.pick(&CHANNELS);
        let (channel, is_consuming) = (self.channel, reference.consuming.contains(&self.channel));
        let (short, exchange) = (self.queue(), self.exchange());
        let name = self.prefix.clone() + &short;
        let (queue, is_classic) = (name.as_bytes(), short != "quorum");
        let is_free = reference.depths.get(&short).is_none_or(|(_, consumers)| *consumers == 0)
            && (is_classic || reference.quorum_get.is_none());
        // A sequence begins by building a topology.
        let kind = match self.count {
            ..12 => self.random.random_range(0..8),
            12..30 => self.random.random_range(0..22),
            _ => self.random.random_range(0..100),
        };
        match kind {
            0..5 => self.declare_queue(&short),
            5..8 => self.declare_exchange(),
            8..22 => self.binding(queue),
            22..33 => {
                // RabbitMQ's quorum queues do not put requeued messages back in order, so one is held at a time.
                let may_hold = is_classic || reference.quorum_get.is_none() && channel != TRANSACTIONAL;
                let no_ack = self.chance(0.3) || !may_hold;
                Step {
                    takes: Some((true, no_ack)),
                    holds_quorum_message: !is_classic && !no_ack,
                    ..self.request(BasicGet { queue, no_ack })
                }
            }
            33..48 => self.settle(reference),
            48..53 if !is_consuming && is_free => {
                let (no_ack, consumer_tag) = (self.chance(0.3) || !is_classic, &b"c"[..]);
                let consume = BasicConsume { queue, consumer_tag, no_ack, ..Default::default() };
                Step { takes: Some((false, no_ack)), ..self.request(consume) }
            }
            53..55 => self.request(BasicCancel { consumer_tag: b"c", no_wait: false }),
            55..58 if !is_consuming => {
                let prefetch_count = self.pick(&[0, 1, 2]);
                self.request(BasicQos { prefetch_count, ..Default::default() })
            }
            58 => self.request(QueuePurge { queue, no_wait: false }),
            59 => {
                let (if_unused, if_empty) = (is_classic && self.chance(0.4), is_classic && self.chance(0.4));
                self.request(QueueDelete { queue, if_unused, if_empty, no_wait: false })
            }
            60 => {
                let if_unused = self.chance(0.5);
                self.request(ExchangeDelete { exchange: exchange.as_bytes(), if_unused, no_wait: false })
            }
            61 => self.request(ChannelClose::default()),
            62 if !is_consuming => {
                Step { settles: 0..u64::MAX, ..self.request(BasicRecover { requeue: true }) }
            }
            63..75 if channel == TRANSACTIONAL => self.request(TxCommit {}),
            75 => self.request(TxRollback {}),
            _ => self.publish(&name),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    fn queue(&mut self) -> String {
        self.pick(&QUEUES).to_owned() + self.pick(&["", "", "", "-dead"])
    }

    fn exchange(&mut self) -> String {
        self.prefix.clone() + self.pick(&EXCHANGES)
    }

    fn request<'a>(&self, method: impl Into<Method<'a>>) -> Step {
        let (method, mut frames) = (method.into(), Vec::new());
        method.encode(self.channel, &mut frames);
        Step {
            channel: self.channel,
            description: readable(&method),
            frames,
            is_answered: true,
            ..Step::default()
        }
    }

    /// Mostly the same for one name, so that most declares succeed.
    fn habit(&mut self, name: &str) -> StdRng {
        let usual = name.bytes().fold(self.seed, |sum, byte| sum.wrapping_mul(31) + u64::from(byte));
        StdRng::seed_from_u64(if self.chance(0.9) { usual } else { self.random.random() })
    }

    fn declare_queue(&mut self, short: &str) -> Step {
        let (name, mut habit, is_classic) =
            (self.prefix.clone() + short, self.habit(short), short != "quorum");
        let mut arguments =
            FieldTable::from_iter([("x-queue-type", if is_classic { "classic" } else { "quorum" })]);
        let mut maybe = |probability, key: &str, choices: &[FieldValue]| {
            let value = choices.choose(&mut habit).filter(|_| habit.random_bool(probability));
            value.map(|value| arguments.insert(key, value.clone())).is_some()
        };
        if !short.ends_with("-dead") {
            if maybe(0.7, "x-dead-letter-exchange", &["".into()]) {
                maybe(1.0, "x-dead-letter-routing-key", &[(name.clone() + "-dead").into()]);
            }
            maybe(0.4, "x-max-length", &[0.into(), 1.into(), 3.into(), FieldValue::Byte(3)]);
            maybe(0.2, "x-max-length-bytes", &[7.into(), 15.into()]);
            maybe(0.1, "x-message-ttl", &[600_000.into(), (-1).into()]);
            if is_classic {
                maybe(
                    0.4,
                    "x-overflow",
                    &["drop-head".into(), "reject-publish".into(), "reject-publish-dlx".into()],
                );
                maybe(0.3, "x-max-priority", &[1.into(), 5.into()]);
            } else {
                maybe(0.5, "x-delivery-limit", &[0.into(), 1.into(), 3.into()]);
            }
        }
        let [durable, exclusive, auto_delete] =
            [0.7, 0.15, 0.15].map(|probability| habit.random_bool(probability));
        self.request(QueueDeclare {
            queue: name.as_bytes(),
            durable: durable || !is_classic,
            exclusive: exclusive && is_classic,
            auto_delete: auto_delete && is_classic,
            arguments,
            ..Default::default()
        })
    }

    fn declare_exchange(&mut self) -> Step {
        let kind = self.pick(&EXCHANGES);
        let (name, mut habit) = (self.prefix.clone() + kind, self.habit(kind));
        let [durable, auto_delete, internal, has_alternate] =
            [0.5, 0.2, 0.1, 0.3].map(|chance| habit.random_bool(chance));
        let alternate = self.prefix.clone() + EXCHANGES.choose(&mut habit).unwrap();
        let arguments = has_alternate.then_some(("alternate-exchange", alternate)).into_iter().collect();
        let (exchange, kind) = (name.as_bytes(), kind.as_bytes());
        self.request(ExchangeDeclare {
            exchange,
            kind,
            durable,
            auto_delete,
            internal,
            arguments,
            ..Default::default()
        })
    }

    fn headers(&mut self) -> FieldTable {
        let values = [1.into(), FieldValue::Int(1), "1".into(), true.into(), FieldValue::Void];
        let keys = ["h", "i", "x-h"].into_iter();
        keys.filter_map(|key| {
            self.chance(0.4).then(|| (key, values.choose(&mut self.random).unwrap().clone()))
        })
        .collect()
    }

    /// Nothing but its source sends to a dead-letter queue.
    fn binding(&mut self, queue: &[u8]) -> Step {
        let queue = queue.strip_suffix(b"-dead").unwrap_or(queue);
        let (source, destination, mut arguments) = (self.exchange(), self.exchange(), FieldTable::new());
        let has_keys = !source.ends_with("fanout") && !source.ends_with("headers");
        let routing_key = if has_keys || self.chance(0.2) { self.pick(&PATTERNS).as_bytes() } else { b"" };
        if source.ends_with("headers") {
            arguments = self.headers();
            arguments.insert("x-match", self.pick(&["all", "any", "all-with-x", "any-with-x"]));
        }
        let (source, destination, no_wait) = (source.as_bytes(), destination.as_bytes(), false);
        match self.random.random_range(0..10) {
            0..6 => self.request(QueueBind { queue, exchange: source, routing_key, no_wait, arguments }),
            6 => self.request(QueueUnbind { queue, exchange: source, routing_key, arguments }),
            7..9 => self.request(ExchangeBind { destination, source, routing_key, no_wait, arguments }),
            _ => self.request(ExchangeUnbind { destination, source, routing_key, no_wait, arguments }),
        }
    }

    fn settle(&mut self, reference: &Peer) -> Step {
        let held = reference.unacked.iter().copied().choose(&mut self.random);
        let Some((channel, delivery_tag)) = held.or(self.chance(0.1).then_some((self.channel, 99))) else {
            let queue = self.prefix.clone() + self.pick(&QUEUES);
            return self.publish(&queue);
        };
        self.channel = channel;
        let (multiple, requeue) = (self.chance(0.2), self.chance(0.5));
        let step = match self.random.random_range(0..3) {
            0 => self.request(BasicAck { delivery_tag, multiple }),
            1 if !multiple => self.request(BasicReject { delivery_tag, requeue }),
            _ => self.request(BasicNack { delivery_tag, multiple, requeue }),
        };
        Step {
            is_answered: false,
            settles: if multiple { 0 } else { delivery_tag }..delivery_tag + 1,
            ..step
        }
    }

    fn publish(&mut self, queue: &str) -> Step {
        let queue = queue.strip_suffix("-dead").unwrap_or(queue);
        let (exchange, key) =
            if self.chance(0.5) { (String::new(), queue) } else { (self.exchange(), self.pick(&KEYS)) };
        let mut headers = self.headers();
        for name in ["CC", "BCC"] {
            if self.chance(0.1) {
                let other = if exchange.is_empty() {
                    self.prefix.clone() + self.pick(&QUEUES)
                } else {
                    self.pick(&KEYS).into()
                };
                headers.insert(name, vec![FieldValue::from(other)]);
            }
        }
        let bytes = headers.to_bytes();
        let properties = Properties {
            headers: (!headers.is_empty()).then(|| TableRef::parse(&bytes).unwrap()),
            delivery_mode: self.pick(&[None, Some(1), Some(2)]),
            priority: self.pick(&[None, None, Some(0), Some(1), Some(4)]),
            expiration: self.chance(0.1).then(|| self.pick(&["600000", "600000", "-1", "x"]).as_bytes()),
            ..Properties::default()
        };
        let (exchange, routing_key, mandatory) = (exchange.as_bytes(), key.as_bytes(), self.chance(0.5));
        let mut step = self.request(BasicPublish { exchange, routing_key, mandatory, immediate: false });
        let body = format!("m{}", self.count);
        Content { properties: &properties.to_bytes(), body: body.as_bytes() }.encode(
            self.channel,
            4096,
            &mut step.frames,
        );
        let Properties { priority, expiration, .. } = properties;
        step.description +=
            &format!(" {body} {priority:?} {:?} {}", expiration.map(text), shown(&headers.into()));
        Step { is_answered: false, ..step }
    }
}

/// The method, with its lists of bytes as text.
fn readable(method: &Method<'_>) -> String {
    let debug = format!("{method:?}");
    let mut parts = debug.split('[');
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (list, rest) = part.split_once(']').unwrap_or((part, ""));
        out += &format!("'{}'{rest}", text(&list.split(", ").flat_map(str::parse).collect::<Vec<_>>()));
    }
    out
}
