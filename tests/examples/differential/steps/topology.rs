//! The steps that declare and bind.

use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, FieldValue};
use rand::prelude::*;

use super::{EXCHANGES, PATTERNS, Step, Steps, UNLIMITED};

impl Steps {
    /// Mostly the same for one name, so that most declares succeed.
    fn habit(&mut self, name: &str) -> StdRng {
        let usual = name.bytes().fold(self.seed, |sum, byte| sum.wrapping_mul(31) + u64::from(byte));
        StdRng::seed_from_u64(if self.chance(0.9) { usual } else { self.random.random() })
    }

    pub(super) fn declare_queue(&mut self, short: &str) -> Step {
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
            let is_limited = f64::from(short != UNLIMITED);
            maybe(0.4 * is_limited, "x-max-length", &[0.into(), 1.into(), 3.into(), FieldValue::Byte(3)]);
            maybe(0.2 * is_limited, "x-max-length-bytes", &[7.into(), 15.into()]);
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
            // RabbitMQ closes the connection at a commit if a queue of the transaction has gone.
            auto_delete: auto_delete && is_classic && short != UNLIMITED,
            arguments,
            ..Default::default()
        })
    }

    pub(super) fn declare_exchange(&mut self) -> Step {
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

    pub(super) fn headers(&mut self) -> FieldTable {
        let values = [1.into(), FieldValue::Int(1), "1".into(), true.into(), FieldValue::Void];
        let mut headers = FieldTable::new();
        for key in ["h", "i", "x-h"] {
            if self.chance(0.4) {
                headers.insert(key, values.choose(&mut self.random).unwrap().clone());
            }
        }
        headers
    }

    /// Nothing but its source sends to a dead-letter queue.
    pub(super) fn binding(&mut self, queue: &[u8]) -> Step {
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
}
