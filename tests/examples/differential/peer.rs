//! One broker, and what it has said since the last step.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, FieldValue, Properties};
use leveret_tests::{Incoming, Login, Wire};

use crate::steps::{EXCHANGES, QUEUES, Step};

pub const CHANNELS: [u16; 3] = [1, 2, 3];
/// This one has transactions, and the others confirms.
pub const TRANSACTIONAL: u16 = 3;
const OBSERVER: u16 = 9;

pub struct Peer {
    wire: Wire,
    prefix: String,
    /// By channel and kind, since the order between kinds is not fixed.
    pub heard: BTreeMap<(u16, &'static str), Vec<String>>,
    /// Those of `channel.close`.
    pub texts: Vec<String>,
    /// The ready messages and the consumers of each queue that exists.
    pub depths: BTreeMap<String, (u32, u32)>,
    pub unacked: BTreeSet<(u16, u64)>,
    /// The channels that have a consumer.
    pub consuming: BTreeSet<u16>,
    /// The queues that may exist.
    declared: BTreeSet<String>,
    /// By channel, and whether it is for gets.
    is_auto_ack: BTreeMap<(u16, bool), bool>,
    closed: Vec<u16>,
    /// The channel and the tag of an unsettled get from the quorum queue.
    pub quorum_get: Option<(u16, u64)>,
}

impl Peer {
    pub fn connect(address: SocketAddr, prefix: &str) -> Self {
        let mut peer = Self {
            wire: Wire::open(address, &Login::GUEST),
            prefix: prefix.to_owned(),
            heard: BTreeMap::new(),
            texts: Vec::new(),
            depths: BTreeMap::new(),
            unacked: BTreeSet::new(),
            consuming: BTreeSet::new(),
            declared: BTreeSet::new(),
            is_auto_ack: BTreeMap::new(),
            closed: Vec::new(),
            quorum_get: None,
        };
        peer.call(1, ChannelClose::default());
        CHANNELS.into_iter().chain([OBSERVER]).for_each(|channel| peer.open(channel));
        peer
    }

    fn open(&mut self, channel: u16) {
        self.call(channel, ChannelOpen {});
        let mode = if channel == TRANSACTIONAL {
            Method::from(TxSelect {})
        } else {
            ConfirmSelect::default().into()
        };
        self.call(channel, mode);
        self.unacked.retain(|(holder, _)| *holder != channel);
        self.consuming.remove(&channel);
    }

    pub fn perform(&mut self, step: &Step) {
        let channel = step.channel;
        self.wire.write(&step.frames).unwrap();
        if let Some((is_get, no_ack)) = step.takes {
            self.is_auto_ack.insert((channel, is_get), no_ack);
        }
        self.unacked.retain(|(holder, tag)| *holder != channel || !step.settles.contains(tag));
        // A request on the same channel is answered only after the step has been taken.
        let answer = if step.is_answered { self.answer(channel) } else { self.barrier(channel) };
        match answer.method() {
            Method::ChannelCloseOk(_) => self.closed.push(channel),
            Method::BasicGetOk(ok) if step.holds_quorum_message => {
                self.quorum_get = Some((channel, ok.delivery_tag))
            }
            Method::QueueDeclareOk(ok) => drop(self.declared.insert(text(ok.queue))),
            Method::BasicConsumeOk(_) => drop(self.consuming.insert(channel)),
            Method::BasicCancelOk(_) => drop(self.consuming.remove(&channel)),
            _ => {}
        }
        if step.is_answered && answer.closed().is_none() {
            self.note(&answer, "answer");
        }
        self.reopen();
    }

    fn reopen(&mut self) {
        std::mem::take(&mut self.closed).into_iter().for_each(|channel| self.open(channel));
    }

    fn barrier(&mut self, channel: u16) -> Incoming {
        self.call(channel, ExchangeDeclare { exchange: b"amq.direct", passive: true, ..Default::default() })
    }

    pub fn look(&mut self) {
        self.quorum_get.take_if(|held| !self.unacked.contains(held));
        self.depths.clear();
        for name in self.declared.clone() {
            let declare = QueueDeclare { queue: name.as_bytes(), passive: true, ..Default::default() };
            match self.call(OBSERVER, declare).method() {
                Method::QueueDeclareOk(ok) => {
                    self.depths
                        .insert(name.replace(&self.prefix, ""), (ok.message_count, self.consumers(&ok)));
                }
                _ => drop(self.declared.remove(&name)),
            }
            self.reopen();
        }
        CHANNELS.into_iter().for_each(|channel| drop(self.barrier(channel)));
        self.reopen();
    }

    fn call<'a>(&mut self, channel: u16, method: impl Into<Method<'a>>) -> Incoming {
        self.wire.channel = channel;
        self.wire.send(method);
        self.answer(channel)
    }

    fn answer(&mut self, channel: u16) -> Incoming {
        loop {
            let incoming = self.wire.receive();
            match incoming.method() {
                Method::BasicDeliver(_) => self.note(&incoming, "delivery"),
                Method::BasicReturn(_) | Method::BasicAck(_) | Method::BasicNack(_) => {
                    self.note(&incoming, "outcome")
                }
                Method::BasicCancel(_) => {
                    self.consuming.remove(&incoming.channel);
                    self.note(&incoming, "notice");
                }
                Method::ConnectionClose(_) => panic!("{incoming:?}"),
                Method::ChannelClose(_) => {
                    self.wire.channel = incoming.channel;
                    self.wire.send(ChannelCloseOk {});
                    self.closed.push(incoming.channel);
                    if incoming.channel != OBSERVER {
                        self.note(&incoming, "answer");
                    }
                    if incoming.channel == channel {
                        return incoming;
                    }
                }
                _ => return incoming,
            }
        }
    }

    fn note(&mut self, incoming: &Incoming, kind: &'static str) {
        let channel = incoming.channel;
        let mut message = |is_get, tag, rest: String| {
            if !self.is_auto_ack[&(channel, is_get)] {
                self.unacked.insert((channel, tag));
            }
            format!("tag {tag} {rest} {}", content(incoming))
        };
        let line = match incoming.method() {
            Method::ChannelClose(ChannelClose { reply_code, reply_text, class_id, method_id }) => {
                self.texts.push(text(reply_text).replace(&self.prefix, "").replace(char::is_numeric, ""));
                format!("closed with {reply_code} by {class_id}.{method_id}")
            }
            Method::BasicDeliver(BasicDeliver {
                delivery_tag, redelivered, exchange, routing_key, ..
            }) => message(
                false,
                delivery_tag,
                format!("{redelivered} {}/{}", text(exchange), text(routing_key)),
            ),
            Method::BasicGetOk(BasicGetOk {
                delivery_tag,
                redelivered,
                exchange,
                routing_key,
                message_count,
            }) => {
                let (exchange, routing_key) = (text(exchange), text(routing_key));
                message(
                    true,
                    delivery_tag,
                    format!("{redelivered} {exchange}/{routing_key} {message_count} left"),
                )
            }
            Method::BasicReturn(returned) => {
                format!("returned with {} {}", returned.reply_code, content(incoming))
            }
            Method::BasicAck(ack) => format!("ack {}", ack.delivery_tag),
            Method::BasicNack(nack) => format!("nack {}", nack.delivery_tag),
            Method::QueueDeclareOk(ok) => {
                format!("declared with {} and {}", ok.message_count, self.consumers(&ok))
            }
            other => format!("{other:?}"),
        };
        self.heard.entry((channel, kind)).or_default().push(line.replace(&self.prefix, ""));
    }

    /// RabbitMQ counts a channel that holds a get from a quorum queue as a consumer.
    fn consumers(&self, declared: &QueueDeclareOk<'_>) -> u32 {
        if declared.queue.ends_with(b"quorum") && self.quorum_get.is_some() {
            0
        } else {
            declared.consumer_count
        }
    }

    pub fn clean_up(mut self) {
        let name = |name: &str| format!("{}{name}", self.prefix);
        let (queues, exchanges) = (QUEUES.map(name), EXCHANGES.map(name));
        for queue in queues.iter().flat_map(|queue| [queue.clone(), queue.clone() + "-dead"]) {
            self.call(OBSERVER, QueueDelete { queue: queue.as_bytes(), ..Default::default() });
        }
        for exchange in exchanges {
            self.call(OBSERVER, ExchangeDelete { exchange: exchange.as_bytes(), ..Default::default() });
        }
        self.call(0, ConnectionClose::default());
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn content(incoming: &Incoming) -> String {
    let properties = Properties::parse(&incoming.properties).unwrap();
    let Properties { delivery_mode, priority, expiration, headers, .. } = properties;
    let mut headers = FieldTable::from(headers.unwrap_or_default());
    // Leveret drops it when a dead letter gets another key, and RabbitMQ keeps it unused.
    if headers.get(b"x-death").is_some() {
        headers.remove(b"CC");
    }
    let headers = shown(&headers.into());
    format!("{:?} {delivery_mode:?} {priority:?} {:?} {headers}", text(&incoming.body), expiration.map(text))
}

/// Without what may differ: times, and the order in a table.
pub fn shown(value: &FieldValue) -> String {
    let list = |items: Vec<String>| format!("[{}]", items.join(", "));
    match value {
        FieldValue::Timestamp(_) => "time".to_owned(),
        FieldValue::String(bytes) => text(bytes),
        FieldValue::Array(items) => list(items.iter().map(shown).collect()),
        FieldValue::Table(table) => {
            let mut table = table.clone();
            table.sort();
            list(table.iter().map(|(key, value)| format!("{}={}", text(key), shown(value))).collect())
        }
        other => format!("{other:?}"),
    }
}
