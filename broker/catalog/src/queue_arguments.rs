//! A queue's `x-` arguments, checked in RabbitMQ's words and read into [`Settings`].

use std::time::Duration;

use leveret_amqp::{FieldTable, FieldValue};
use leveret_queue::{DeadLetter, Overflow, Settings};

use crate::refusal::MAX_NAME_BYTES;
use crate::terms::check_table;
use crate::{Cause, Object, QueueKind, Refusal};

pub(crate) const TYPE: &str = "x-queue-type";
pub(crate) const DEAD_LETTER_EXCHANGE: &str = "x-dead-letter-exchange";
const GROUP_SIZE: &str = "x-quorum-initial-group-size";

/// The arguments that a redeclare must repeat.
pub(crate) const COMPARED: &[&str] = &[
    "x-expires",
    "x-message-ttl",
    DEAD_LETTER_EXCHANGE,
    "x-dead-letter-routing-key",
    "x-dead-letter-strategy",
    "x-max-length",
    "x-max-length-bytes",
    "x-max-priority",
    "x-overflow",
    "x-queue-mode",
    "x-queue-version",
    "x-single-active-consumer",
    "x-delivery-limit",
    GROUP_SIZE,
    "x-queue-leader-locator",
];

/// Arguments that would promise something that the broker does not do, by the start of their names.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("x-max-age", "streams are"),
    ("x-stream-", "streams are"),
    ("x-initial-cluster-size", "streams are"),
    ("x-delayed-retry-", "delayed retries are"),
    ("x-deduplication-window", "deduplication is"),
    ("x-message-deduplication", "deduplication is"),
    ("x-ordering-header", "ordering by key is"),
];

/// RabbitMQ's limit on a TTL: ten years.
const MAX_MILLISECONDS: u64 = 315_360_000_000;
const DEFAULT_DELIVERY_LIMIT: u32 = 20;

/// The type that the arguments name, if any.
pub(crate) fn kind(queue: Object<'_>, table: &FieldTable) -> Result<Option<QueueKind>, Refusal> {
    let invalid = |why: String| Err(queue.invalid_argument(TYPE, why));
    match (Arguments { queue, table }).bytes(TYPE)? {
        None | Some(b"undefined") => Ok(None),
        Some(b"classic") => Ok(Some(QueueKind::Classic)),
        Some(b"quorum") => Ok(Some(QueueKind::Quorum)),
        Some(b"stream") => invalid("streams are not supported; use classic or quorum".to_owned()),
        Some(other) => invalid(format!("\"unsupported queue type '{}'\"", String::from_utf8_lossy(other))),
    }
}

pub(crate) fn settings(
    queue: Object<'_>,
    kind: QueueKind,
    auto_delete: bool,
    table: &FieldTable,
) -> Result<Settings, Refusal> {
    check_table(queue, table)?;
    let arguments = Arguments { queue, table };
    arguments.check_supported()?;
    arguments.check_hints(kind)?;
    let dead_letter = arguments.dead_letter()?;
    let delivery_limit = match arguments.integer("x-delivery-limit")? {
        // A negative limit is RabbitMQ's way to ask for none.
        Some(limit) => u32::try_from(limit).ok(),
        // A default must never drop a message.
        None => (kind == QueueKind::Quorum && dead_letter.is_some()).then_some(DEFAULT_DELIVERY_LIMIT),
    };
    Ok(Settings {
        auto_delete,
        message_ttl: arguments.duration("x-message-ttl", Arguments::count)?,
        expires: arguments.duration("x-expires", Arguments::positive)?,
        max_length: arguments.count("x-max-length")?,
        max_length_bytes: arguments.count("x-max-length-bytes")?,
        overflow: arguments.overflow()?,
        dead_letter,
        max_priority: arguments.max_priority()?,
        delivery_limit,
        single_active_consumer: arguments.flag("x-single-active-consumer")?,
        consumer_timeout: arguments.duration("x-consumer-timeout", Arguments::positive)?,
        stream: None,
    })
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

type Read<T> = Result<Option<T>, Refusal>;

struct Arguments<'a> {
    queue: Object<'a>,
    table: &'a FieldTable,
}

impl<'a> Arguments<'a> {
    fn check_supported(&self) -> Result<(), Refusal> {
        for (key, _) in self.table.iter() {
            if let Some((_, feature)) =
                UNSUPPORTED.iter().find(|(start, _)| key.starts_with(start.as_bytes()))
            {
                return self
                    .invalid(&String::from_utf8_lossy(key), format!("{feature} not supported; remove it"));
            }
        }
        Ok(())
    }

    /// Arguments that change no setting. Every queue is paged, and dead-letters at least once.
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
        if self.positive(GROUP_SIZE)?.is_some() && kind == QueueKind::Classic {
            return self.invalid(GROUP_SIZE, "a classic queue has one member; set x-queue-type to quorum");
        }
        Ok(())
    }

    fn dead_letter(&self) -> Read<DeadLetter> {
        const KEY: &str = "x-dead-letter-routing-key";
        match (exchange_argument(self.queue, self.table, DEAD_LETTER_EXCHANGE)?, self.bytes(KEY)?) {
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

    fn duration(&self, key: &str, read: fn(&Self, &str) -> Read<u64>) -> Read<Duration> {
        match read(self, key)? {
            Some(value) if value > MAX_MILLISECONDS => {
                self.invalid(key, format!("{{value_too_large,{value}}}"))
            }
            milliseconds => Ok(milliseconds.map(Duration::from_millis)),
        }
    }

    fn positive(&self, key: &str) -> Read<u64> {
        match self.count(key)? {
            Some(0) => self.invalid(key, "{value_zero,0}"),
            value => Ok(value),
        }
    }

    fn count(&self, key: &str) -> Read<u64> {
        let unsigned = |value| {
            u64::try_from(value).or_else(|_| self.invalid(key, format!("{{value_negative,{value}}}")))
        };
        self.integer(key)?.map(unsigned).transpose()
    }

    fn integer(&self, key: &str) -> Read<i64> {
        let Some(value) = self.table.get(key.as_bytes()) else { return Ok(None) };
        match value.as_i64() {
            None => self.invalid(key, format!("\"expected integer, got {}\"", value.type_name())),
            integer => Ok(integer),
        }
    }

    fn flag(&self, key: &str) -> Result<bool, Refusal> {
        match self.table.get(key.as_bytes()) {
            None => Ok(false),
            Some(FieldValue::Bool(flag)) => Ok(*flag),
            Some(other) => self.wrong_type(key, other),
        }
    }

    fn one_of(&self, key: &str, allowed: &[&str], complaint: &str) -> Result<(), Refusal> {
        match self.bytes(key)?.map(String::from_utf8_lossy) {
            Some(value) if !allowed.contains(&&*value) => self.invalid(key, format!("{complaint} '{value}'")),
            _ => Ok(()),
        }
    }

    fn bytes(&self, key: &str) -> Read<&'a [u8]> {
        match self.table.get(key.as_bytes()) {
            None => Ok(None),
            Some(FieldValue::String(bytes)) => Ok(Some(bytes)),
            Some(other) => self.wrong_type(key, other),
        }
    }

    fn wrong_type<T>(&self, key: &str, value: &FieldValue) -> Result<T, Refusal> {
        self.invalid(key, format!("{{unacceptable_type,{}}}", value.type_name()))
    }

    fn invalid<T>(&self, key: &str, why: impl std::fmt::Display) -> Result<T, Refusal> {
        Err(self.queue.invalid_argument(key, why))
    }
}
