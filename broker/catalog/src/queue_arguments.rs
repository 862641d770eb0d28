//! A queue's `x-` arguments, checked in RabbitMQ's words and read into [`Settings`].

use std::time::Duration;

use leveret_amqp::{FieldTable, FieldValue};
use leveret_queue::{DeadLetter, Overflow, Retention, Settings};

use crate::arguments::{Arguments, Read};
use crate::pattern_arguments::{
    MAX_IDS, ORDERING_HEADER, RETRY_BACKOFF, RETRY_MAX, RETRY_MIN, RETRY_TYPE, WINDOW,
};
use crate::refusal::MAX_NAME_BYTES;
use crate::{Cause, Object, QueueKind, Refusal};

pub(crate) const TYPE: &str = "x-queue-type";
pub(crate) const DEAD_LETTER_EXCHANGE: &str = "x-dead-letter-exchange";
pub(crate) const DEAD_LETTER_ROUTING_KEY: &str = "x-dead-letter-routing-key";
const MAX_AGE: &str = "x-max-age";
const SEGMENT_SIZE: &str = "x-stream-max-segment-size-bytes";
const FILTER_SIZE: &str = "x-stream-filter-size-bytes";
const CLUSTER_SIZE: &str = "x-initial-cluster-size";
const GROUP_SIZE: &str = "x-quorum-initial-group-size";

/// The arguments of classic and quorum queues that a stream refuses.
const OF_QUEUES: &[&str] = &[
    "x-expires",
    "x-message-ttl",
    DEAD_LETTER_EXCHANGE,
    DEAD_LETTER_ROUTING_KEY,
    "x-dead-letter-strategy",
    "x-max-length",
    "x-max-priority",
    "x-overflow",
    "x-queue-mode",
    "x-queue-version",
    "x-single-active-consumer",
    "x-delivery-limit",
    GROUP_SIZE,
    RETRY_TYPE,
    RETRY_MIN,
    RETRY_MAX,
    RETRY_BACKOFF,
    WINDOW,
    MAX_IDS,
    ORDERING_HEADER,
];

const OF_STREAMS: &[&str] = &[MAX_AGE, SEGMENT_SIZE, FILTER_SIZE, CLUSTER_SIZE];

/// Other brokers' arguments, which would promise something that this one does not do, and its own way.
const UNSUPPORTED: &[(&str, &str)] =
    &[("x-message-deduplication", WINDOW), ("x-delayed-retry-multiplier", RETRY_BACKOFF)];

const DEFAULT_DELIVERY_LIMIT: u32 = 20;

/// The type that the arguments name, if any.
pub(crate) fn kind(queue: Object<'_>, table: &FieldTable) -> Result<Option<QueueKind>, Refusal> {
    match (Arguments { object: queue, table }).bytes(TYPE)?.map(String::from_utf8_lossy).as_deref() {
        None | Some("undefined") => Ok(None),
        Some(name) => name
            .parse()
            .map(Some)
            .map_err(|why: Refusal| queue.invalid_argument(TYPE, format!("\"{}\"", why.text))),
    }
}

/// How many members the arguments ask for.
pub(crate) fn group_size(table: &FieldTable) -> Option<usize> {
    let size = [GROUP_SIZE, CLUSTER_SIZE].iter().find_map(|key| table.get(key.as_bytes()))?;
    size.as_i64()?.try_into().ok()
}

/// Whether a queue of this kind may have the argument. Unknown ones suit any.
pub(crate) fn suits(key: &[u8], kind: QueueKind) -> bool {
    let foreign = if kind == QueueKind::Stream { OF_QUEUES } else { OF_STREAMS };
    !foreign.iter().any(|foreign| foreign.as_bytes() == key)
}

/// The arguments that a redeclare must repeat.
pub(crate) fn compared(kind: QueueKind) -> impl Iterator<Item = &'static str> {
    let own = if kind == QueueKind::Stream { OF_STREAMS } else { OF_QUEUES };
    own.iter().copied().chain(["x-max-length-bytes", "x-queue-leader-locator"])
}

pub(crate) fn settings(
    queue: Object<'_>,
    kind: QueueKind,
    auto_delete: bool,
    table: &FieldTable,
) -> Result<Settings, Refusal> {
    let arguments = Arguments { object: queue, table };
    arguments.check_supported(kind)?;
    arguments.check_hints(kind)?;
    let dead_letter = arguments.dead_letter()?;
    let delivery_limit = match arguments.integer("x-delivery-limit")? {
        // A negative limit is RabbitMQ's way to ask for none.
        Some(limit) => u32::try_from(limit).ok(),
        // A default must never drop a message.
        None => (kind == QueueKind::Quorum && dead_letter.is_some()).then_some(DEFAULT_DELIVERY_LIMIT),
    };
    let max_bytes = arguments.count("x-max-length-bytes")?;
    let stream =
        (kind == QueueKind::Stream).then_some(Retention { max_age: arguments.max_age()?, max_bytes });
    let max_priority = arguments.max_priority()?;
    Ok(Settings {
        auto_delete,
        message_ttl: arguments.duration("x-message-ttl", Arguments::count)?,
        expires: arguments.duration("x-expires", Arguments::positive)?,
        max_length: arguments.count("x-max-length")?,
        max_length_bytes: max_bytes.filter(|_| stream.is_none()),
        overflow: arguments.overflow()?,
        dead_letter,
        max_priority,
        delivery_limit,
        single_active_consumer: arguments.flag("x-single-active-consumer")?,
        consumer_timeout: arguments.duration("x-consumer-timeout", Arguments::positive)?,
        stream,
        retry: arguments.retry()?,
        deduplication: arguments.deduplication()?,
        ordering_header: arguments.ordering_header(max_priority)?.map(|name| name.to_vec().into()),
        delays: false,
    })
}

/// Reads a length of time as `x-max-age` and `x-stream-offset` write it: `7D`, `90m`.
pub fn parse_interval(text: &[u8]) -> Option<Duration> {
    const DAY: u64 = 24 * 60 * 60;
    let (unit, digits) = text.split_last()?;
    let units = [(b'Y', 365 * DAY), (b'M', 30 * DAY), (b'D', DAY), (b'h', 60 * 60), (b'm', 60), (b's', 1)];
    let (_, seconds) = units.into_iter().find(|(letter, _)| letter == unit)?;
    seconds.checked_mul(str::from_utf8(digits).ok()?.parse().ok()?).map(Duration::from_secs)
}

/// An argument that names an exchange.
pub(crate) fn exchange_argument<'a>(
    object: Object<'_>,
    table: &'a FieldTable,
    key: &str,
) -> Result<Option<&'a str>, Refusal> {
    match table.get(key.as_bytes()) {
        None => Ok(None),
        Some(FieldValue::String(name)) => match str::from_utf8(name) {
            Ok(name) if name.len() <= MAX_NAME_BYTES => Ok(Some(name)),
            _ => Err(object.invalid_argument(key, "an exchange's name is UTF-8 of at most 255 bytes")),
        },
        Some(other) => Err(Refusal::new(
            Cause::Invalid,
            format!("invalid type '{}' for arg '{key}' in {object}", other.type_name()),
        )),
    }
}

impl Arguments<'_> {
    fn check_supported(&self, kind: QueueKind) -> Result<(), Refusal> {
        for (key, _) in self.table.iter() {
            if !suits(key, kind) {
                let (key, queue, kind) = (String::from_utf8_lossy(key), self.object, kind.name());
                let text = format!("invalid arg '{key}' for {queue} of queue type rabbit_{kind}_queue");
                return Err(Refusal::new(Cause::Invalid, text));
            }
            if let Some((key, other)) = UNSUPPORTED.iter().find(|(name, _)| key == name.as_bytes()) {
                return self.invalid(key, format!("it is not supported; use {other}"));
            }
        }
        Ok(())
    }

    /// Arguments that change no setting. Every queue is paged and dead-letters at least once, and a
    /// stream has no segments of its own and filters by a hash of each value.
    fn check_hints(&self, kind: QueueKind) -> Result<(), Refusal> {
        self.one_of("x-queue-mode", &["default", "lazy"], "unsupported queue mode")?;
        self.one_of("x-dead-letter-strategy", &["at-most-once", "at-least-once"], "invalid_dlx_strategy")?;
        self.one_of(
            "x-queue-leader-locator",
            &["client-local", "balanced", "random", "least-leaders"],
            "invalid_queue_locator_arg",
        )?;
        if let Some(version) = self.count("x-queue-version")?.filter(|version| !(1..=2).contains(version)) {
            return self.invalid("x-queue-version", format!("\"unsupported queue version '{version}'\""));
        }
        for key in ["x-max-in-memory-length", "x-max-in-memory-bytes", SEGMENT_SIZE] {
            self.count(key)?;
        }
        self.positive(CLUSTER_SIZE)?;
        if self.count(FILTER_SIZE)?.is_some_and(|bytes| !(16..=255).contains(&bytes)) {
            return self.invalid(FILTER_SIZE, "it must be from 16 to 255");
        }
        if self.positive(GROUP_SIZE)?.is_some() && kind == QueueKind::Classic {
            return self.invalid(GROUP_SIZE, "a classic queue has one member; set x-queue-type to quorum");
        }
        Ok(())
    }

    fn dead_letter(&self) -> Read<DeadLetter> {
        const KEY: &str = DEAD_LETTER_ROUTING_KEY;
        match (exchange_argument(self.object, self.table, DEAD_LETTER_EXCHANGE)?, self.bytes(KEY)?) {
            (None, None) => Ok(None),
            (None, Some(_)) => self.invalid(KEY, "routing_key_but_no_dlx_defined"),
            (_, Some(key)) if key.len() > MAX_NAME_BYTES => {
                self.invalid(KEY, "a routing key has at most 255 bytes")
            }
            (Some(exchange), key) => Ok(Some(DeadLetter {
                exchange: exchange.to_owned(),
                routing_key: key.map(|key| key.to_vec().into()),
            })),
        }
    }

    fn max_age(&self) -> Read<Duration> {
        let Some(text) = self.bytes(MAX_AGE)? else { return Ok(None) };
        match parse_interval(text) {
            Some(age) if !age.is_zero() => Ok(Some(age)),
            _ => self
                .invalid(MAX_AGE, "invalid_max_age; write a number and one of Y, M, D, h, m or s, as in 7D"),
        }
    }

    fn overflow(&self) -> Result<Overflow, Refusal> {
        match self.bytes("x-overflow")? {
            None | Some(b"drop-head") => Ok(Overflow::DropHead),
            Some(b"reject-publish") => Ok(Overflow::RejectPublish),
            Some(b"reject-publish-dlx") => Ok(Overflow::RejectPublishDlx),
            Some(_) => self.invalid("x-overflow", "invalid_overflow"),
        }
    }

    fn max_priority(&self) -> Result<u8, Refusal> {
        let priority = self.count("x-max-priority")?.unwrap_or(0);
        u8::try_from(priority)
            .or_else(|_| self.invalid("x-max-priority", format!("{{max_value_exceeded,{priority}}}")))
    }
}
