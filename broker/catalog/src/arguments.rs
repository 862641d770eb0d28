//! Typed values out of a table of arguments, refused in RabbitMQ's words.

use std::time::Duration;

use leveret_amqp::{FieldTable, FieldValue};

use crate::{Object, Refusal};

/// RabbitMQ's limit on a TTL: ten years.
const MAX_MILLISECONDS: u64 = 315_360_000_000;

pub(crate) type Read<T> = Result<Option<T>, Refusal>;

pub(crate) struct Arguments<'a> {
    pub object: Object<'a>,
    pub table: &'a FieldTable,
}

impl<'a> Arguments<'a> {
    pub fn duration(&self, key: &str, read: fn(&Self, &str) -> Read<u64>) -> Read<Duration> {
        match read(self, key)? {
            Some(value) if value > MAX_MILLISECONDS => {
                self.invalid(key, format!("{{value_too_large,{value}}}"))
            }
            milliseconds => Ok(milliseconds.map(Duration::from_millis)),
        }
    }

    pub fn positive(&self, key: &str) -> Read<u64> {
        match self.count(key)? {
            Some(0) => self.invalid(key, "{value_zero,0}"),
            value => Ok(value),
        }
    }

    pub fn count(&self, key: &str) -> Read<u64> {
        let unsigned = |value| {
            u64::try_from(value).or_else(|_| self.invalid(key, format!("{{value_negative,{value}}}")))
        };
        self.integer(key)?.map(unsigned).transpose()
    }

    pub fn integer(&self, key: &str) -> Read<i64> {
        let Some(value) = self.table.get(key.as_bytes()) else { return Ok(None) };
        match value.as_i64() {
            None => self.invalid(key, format!("\"expected integer, got {}\"", value.type_name())),
            integer => Ok(integer),
        }
    }

    pub fn flag(&self, key: &str) -> Result<bool, Refusal> {
        match self.table.get(key.as_bytes()) {
            None => Ok(false),
            Some(FieldValue::Bool(flag)) => Ok(*flag),
            Some(other) => self.wrong_type(key, other),
        }
    }

    pub fn one_of(&self, key: &str, allowed: &[&str], complaint: &str) -> Result<(), Refusal> {
        match self.bytes(key)?.map(String::from_utf8_lossy) {
            Some(value) if !allowed.contains(&&*value) => self.invalid(key, format!("{complaint} '{value}'")),
            _ => Ok(()),
        }
    }

    pub fn bytes(&self, key: &str) -> Read<&'a [u8]> {
        match self.table.get(key.as_bytes()) {
            None => Ok(None),
            Some(FieldValue::String(bytes)) => Ok(Some(bytes)),
            Some(other) => self.wrong_type(key, other),
        }
    }

    pub fn wrong_type<T>(&self, key: &str, value: &FieldValue) -> Result<T, Refusal> {
        self.invalid(key, format!("{{unacceptable_type,{}}}", value.type_name()))
    }

    pub fn invalid<T>(&self, key: &str, why: impl std::fmt::Display) -> Result<T, Refusal> {
        Err(self.object.invalid_argument(key, why))
    }
}
