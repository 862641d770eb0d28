//! Publishers and consumers. Each works through a random node, and takes another when that fails or at whim.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, Properties, TableRef};
use leveret_tests::{Confirms, Incoming, Login, Wire};
use parking_lot::Mutex;

use crate::cluster::PLACES;
use crate::lane::{Kind, Lane, Role};
use crate::ledger::{Ledger, Order};
use crate::{node, stamp};

const MEAN_BURST: u32 = 8;
const LONGEST_DELAY_MS: u64 = 3000;
const LONGEST_STAY_MS: u64 = 30_000;
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
const PREFETCH: u16 = 200;

/// What the clients of one lane share.
pub struct Clients {
    pub lane: &'static Lane,
    pub ledger: Mutex<Ledger>,
    pub may_publish: AtomicBool,
    pub may_consume: AtomicBool,
}

impl Clients {
    pub fn new(lane: &'static Lane) -> Self {
        Self {
            lane,
            ledger: Mutex::new(Ledger::new(lane.kind)),
            may_publish: true.into(),
            may_consume: true.into(),
        }
    }

    pub fn publish(&self, messages_a_second: f64) {
        let pause = Duration::from_secs(MEAN_BURST.into()).div_f64(messages_a_second);
        roam(&self.may_publish, |wire, stays| {
            let (mut numbers, mut confirms) = (Vec::new(), Confirms::default());
            wire.try_call(ConfirmSelect::default(), ConfirmSelectOk::ID)?;
            while stays() {
                let first = numbers.len();
                let burst =
                    (0..rand::random_range(1..2 * MEAN_BURST)).map(|_| self.message(wire, &mut numbers));
                let frames = burst.collect::<Vec<_>>().concat();
                confirms.outcomes.resize(numbers.len(), None);
                // Confirms are read at once: those that a node sends just before it dies matter most.
                let outcome = wire.write(&frames).and_then(|()| confirms.settle(wire, 0));
                let mut ledger = self.ledger.lock();
                let acked = (first..numbers.len()).filter(|&index| confirms.outcomes[index] == Some(true));
                acked.for_each(|index| ledger.confirm(numbers[index]));
                confirms.returned.drain(..).for_each(|_| ledger.breach("a message was returned".to_owned()));
                drop(ledger);
                outcome?;
                thread::sleep(pause.mul_f64(2.0 * rand::random::<f64>()));
            }
            Ok(())
        });
    }

    /// The frames of a new message, whose number joins those of its channel.
    fn message(&self, wire: &Wire, numbers: &mut Vec<usize>) -> Vec<u8> {
        let Lane { name, exchange, kind, .. } = self.lane;
        let delay_ms = if *kind == Kind::Delayed { rand::random_range(1..LONGEST_DELAY_MS) } else { 0 };
        // The broker's clock has whole milliseconds.
        let due = SystemTime::now() + Duration::from_millis(delay_ms.saturating_sub(1));
        let number = self.ledger.lock().send(numbers.first().copied(), due);
        numbers.push(number);
        let headers = FieldTable::from_iter([("x-delay", delay_ms as i64)]).to_bytes();
        let properties = Properties {
            delivery_mode: Some(Properties::PERSISTENT),
            headers: TableRef::parse(&headers).ok().filter(|_| delay_ms > 0),
            ..Default::default()
        };
        let (exchange, routing_key) = (exchange.as_bytes(), name.as_bytes());
        let publish = BasicPublish { exchange, routing_key, mandatory: true, immediate: false };
        wire.frames(publish, &properties, &stamp::body(name, number))
    }

    /// It leaves without closing, so what it holds is delivered again.
    pub fn consume(&self, queue: &str, role: Role) {
        let mut offset = 0;
        roam(&self.may_consume, |wire, stays| {
            let start = (self.lane.kind == Kind::Stream).then_some(("x-stream-offset", offset as i64));
            let (queue, arguments) = (queue.as_bytes(), start.into_iter().collect());
            wire.try_call(BasicQos { prefetch_count: PREFETCH, ..Default::default() }, BasicQosOk::ID)?;
            wire.try_call(BasicConsume { queue, arguments, ..Default::default() }, BasicConsumeOk::ID)?;
            let mut order = Order::default();
            while stays() {
                let incoming = wire.try_expect(BasicDeliver::ID)?;
                if let Err(breach) = self.record(&incoming, role, &mut offset, &mut order) {
                    let time = humantime::format_rfc3339_millis(SystemTime::now());
                    self.ledger.lock().breach(format!("at {time}, {breach}"));
                }
                let delivery_tag = incoming.delivery().delivery_tag;
                match role {
                    Role::Reject => wire.try_send(BasicReject { delivery_tag, requeue: false })?,
                    Role::Take | Role::Follow => wire.try_send(BasicAck { delivery_tag, multiple: false })?,
                }
            }
            Ok(())
        });
    }

    fn record(
        &self,
        incoming: &Incoming,
        role: Role,
        next_offset: &mut usize,
        order: &mut Order,
    ) -> Result<()> {
        let number = stamp::number(self.lane.name, &incoming.body).context("a body was damaged")?;
        let mut ledger = self.ledger.lock();
        if self.lane.kind == Kind::Stream {
            let headers = Properties::parse(&incoming.properties)?.headers;
            let offset = headers.and_then(|headers| headers.get(b"x-stream-offset")?.as_i64());
            let offset = offset.context("a delivery had no offset")? as usize;
            let expected = std::mem::replace(next_offset, offset + 1);
            ensure!(offset == expected, "offset {offset} came in place of {expected}");
            ledger.read(number, offset)?;
        }
        if role == Role::Take {
            ledger.deliver(number, incoming.delivery().redelivered, order)?;
        }
        Ok(())
    }
}

/// `visit` gets a connection, and a way to ask whether to go on with it.
fn roam(allowed: &AtomicBool, mut visit: impl FnMut(&mut Wire, &dyn Fn() -> bool) -> io::Result<()>) {
    let response = format!("\0{0}\0{0}", node::USER);
    let login = Login { response: response.as_bytes(), ..Login::GUEST };
    while allowed.load(Relaxed) {
        let until = Instant::now() + Duration::from_millis(rand::random_range(0..LONGEST_STAY_MS));
        let stays = || allowed.load(Relaxed) && Instant::now() < until;
        let address = node::amqp_address(rand::random_range(0..PLACES));
        if Wire::try_open(address, &login).and_then(|mut wire| visit(&mut wire, &stays)).is_err() {
            thread::sleep(RECONNECT_PAUSE);
        }
    }
}
