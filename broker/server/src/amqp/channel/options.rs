//! The arguments of `basic.consume`.

use std::time::Duration;

use bytes::Bytes;
use leveret_amqp::FieldValue;
use leveret_amqp::method::BasicConsume;
use leveret_catalog::{Queue, QueueKind, parse_interval};
use leveret_queue::{Reading, Refusal, Reply, StreamOffset, Timestamp};

use super::qos::Qos;
use super::wait::objection;
use crate::amqp::Exception;
use crate::amqp::exception::Result;

const OFFSET: &str = "x-stream-offset";
const FILTER: &str = "x-stream-filter";
const MATCH_UNFILTERED: &str = "x-stream-match-unfiltered";

pub struct Options {
    pub priority: i32,
    pub timeout: Option<Duration>,
    pub reading: Option<Box<Reading>>,
}

struct Arguments<'a> {
    consume: &'a BasicConsume<'a>,
    queue: &'a Queue,
}

impl Arguments<'_> {
    fn read<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&FieldValue) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.consume.arguments.get(name.as_bytes()) else { return Ok(None) };
        read(value)
            .map(Some)
            .ok_or_else(|| self.invalid(name, format!("expected {expected}, got {}", value.type_name())))
    }

    fn invalid(&self, name: &str, why: String) -> Exception {
        Exception::precondition(format!("invalid arg '{name}' for {}: {why}", self.queue.object()))
    }

    fn reading(&self, qos: &Qos, now: Timestamp) -> Result<Option<Box<Reading>>> {
        let queue = self.queue.object();
        if self.queue.kind != QueueKind::Stream {
            let given = |name: &&str| self.consume.arguments.get(name.as_bytes()).is_some();
            return match [OFFSET, FILTER, MATCH_UNFILTERED].into_iter().find(given) {
                Some(name) => Err(self.invalid(name, "only a stream takes it".to_owned())),
                None => Ok(None),
            };
        }
        if self.consume.no_ack {
            let text = format!("automatic acknowledgement not supported by stream queues {queue}");
            return Err(Exception::not_implemented(text));
        }
        if qos.prefetch == 0 && qos.global_prefetch == 0 {
            return Err(Exception::precondition(format!(
                "consumer prefetch count is not set for stream {queue}"
            )));
        }
        let offsets = "first, last, next, an offset, a timestamp or an interval such as 1h";
        Ok(Some(Box::new(Reading {
            from: self.read(OFFSET, offsets, |value| offset(value, now))?.unwrap_or(StreamOffset::Next),
            filters: self.read(FILTER, "a string or an array of strings", filters)?.unwrap_or_default(),
            match_unfiltered: self.read(MATCH_UNFILTERED, "a boolean", flag)?.unwrap_or(false),
        })))
    }
}

impl Options {
    pub fn of(consume: &BasicConsume<'_>, queue: &Queue, qos: &Qos, now: Timestamp) -> Result<Self> {
        let arguments = Arguments { consume, queue };
        if consume.exclusive && queue.settings.single_active_consumer {
            return Err(objection(queue.object(), &Reply::Refused(Refusal::ExclusiveUse)));
        }
        let priority = arguments.read("x-priority", "integer", FieldValue::as_i64)?.unwrap_or(0);
        let milliseconds = |value: &FieldValue| u64::try_from(value.as_i64()?).ok().filter(|ms| *ms > 0);
        let timeout = arguments.read("x-consumer-timeout", "a positive integer", milliseconds)?;
        Ok(Self {
            priority: priority.clamp(i32::MIN.into(), i32::MAX.into()) as i32,
            timeout: timeout.map(Duration::from_millis),
            reading: arguments.reading(qos, now)?,
        })
    }
}

fn offset(value: &FieldValue, now: Timestamp) -> Option<StreamOffset> {
    if let FieldValue::Timestamp(seconds) = value {
        return Some(StreamOffset::Time(Timestamp(seconds.saturating_mul(1000))));
    }
    Some(match value.as_bytes() {
        None => StreamOffset::Number(value.as_i64()?.max(0) as u64),
        Some(b"first") => StreamOffset::First,
        Some(b"last") => StreamOffset::Last,
        Some(b"next") => StreamOffset::Next,
        Some(interval) => {
            let ago = u64::try_from(parse_interval(interval)?.as_millis()).unwrap_or(u64::MAX);
            StreamOffset::Time(Timestamp(now.0.saturating_sub(ago)))
        }
    })
}

fn filters(value: &FieldValue) -> Option<Vec<Bytes>> {
    let values = if let FieldValue::Array(values) = value { values } else { std::slice::from_ref(value) };
    values.iter().map(|value| value.as_bytes().map(Bytes::copy_from_slice)).collect()
}

fn flag(value: &FieldValue) -> Option<bool> {
    if let FieldValue::Bool(flag) = value { Some(*flag) } else { None }
}
