use std::time::Duration;

use crate::{FieldRef, TableRef};

pub const DELAY_HEADER: &[u8] = b"x-delay";

/// What a message's `x-delay` header asks for: a positive number of milliseconds, as an integer, a
/// float or text. Anything else means no delay.
pub fn requested_delay(headers: TableRef<'_>) -> Option<Duration> {
    let milliseconds = match headers.get(DELAY_HEADER)? {
        FieldRef::String(text) | FieldRef::Binary(text) => str::from_utf8(text).ok()?.parse().ok()?,
        number => number.as_i64().or_else(|| Some(number.as_f64()? as i64))?,
    };
    (milliseconds > 0).then(|| Duration::from_millis(milliseconds.unsigned_abs()))
}
