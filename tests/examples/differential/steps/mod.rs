//! The random steps. They leave out what Leveret does otherwise on purpose, and what RabbitMQ leaves
//! to chance: a channel has one consumer, a queue has one, and each queue has its own dead-letter queue.

mod topology;

use std::ops::Range;

use leveret_amqp::method::*;
use leveret_amqp::{Content, FieldValue, Properties, TableRef};
use rand::prelude::*;

use crate::peer::{CHANNELS, Peer, TRANSACTIONAL, shown, text};

pub const QUEUES: [&str; 4] = ["q0", "q1", "q2", "quorum"];
pub const EXCHANGES: [&str; 4] = ["direct", "fanout", "topic", "headers"];
const UNLIMITED: &str = "q2";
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
    /// stored. No queue comes or goes during it, since Leveret takes a successor for another queue.
    pub fn next(&mut self, reference: &Peer) -> Step {
        let step = self.draw(reference);
        let method = MethodId::of(&step.frames[7..]).unwrap();
        let is_publish = method == BasicPublish::ID;
        let joins = step.channel == TRANSACTIONAL && !step.is_answered;
        // A failed commit closes its channel, and which of its messages the channel gets first is a race.
        if joins && is_publish && reference.consuming.contains(&TRANSACTIONAL) {
            return self.next(reference);
        }
        if self.uncommitted.is_some_and(|publishes| {
            if joins {
                publishes != is_publish
            } else {
                [QueueDeclare::ID, QueueDelete::ID, BasicConsume::ID].contains(&method)
            }
        }) {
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
            33..46 => self.settle(reference),
            // RabbitMQ drops a message that is requeued into a full queue even if a consumer has room for it.
            46..53
                if !is_consuming
                    && is_free
                    && (!is_classic || short == UNLIMITED || short.ends_with("-dead")) =>
            {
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
