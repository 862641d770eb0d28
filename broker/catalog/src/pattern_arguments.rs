//! The arguments of retries, deduplication and order by key.

use leveret_queue::{Backoff, Deduplication, Retry};

use crate::arguments::{Arguments, Read};
use crate::refusal::MAX_NAME_BYTES;

pub(crate) const RETRY_TYPE: &str = "x-delayed-retry-type";
pub(crate) const RETRY_MIN: &str = "x-delayed-retry-min";
pub(crate) const RETRY_MAX: &str = "x-delayed-retry-max";
pub(crate) const RETRY_BACKOFF: &str = "x-delayed-retry-backoff";
pub(crate) const WINDOW: &str = "x-deduplication-window";
pub(crate) const MAX_IDS: &str = "x-deduplication-max-ids";
pub(crate) const ORDERING_HEADER: &str = "x-ordering-header";

/// Each takes 15 to 30 bytes on every replica.
const DEFAULT_MAX_IDS: u64 = 1_000_000;
const HIGHEST_MAX_IDS: u64 = 100_000_000;

impl Arguments<'_> {
    pub fn retry(&self) -> Read<Retry> {
        let (min, max) =
            (self.duration(RETRY_MIN, Self::positive)?, self.duration(RETRY_MAX, Self::positive)?);
        let backoff = match self.bytes(RETRY_BACKOFF)? {
            None | Some(b"linear") => Backoff::Linear,
            Some(b"exponential") if max.is_some() => Backoff::Exponential,
            Some(b"exponential") => return self.invalid(RETRY_BACKOFF, format!("it needs {RETRY_MAX}")),
            Some(_) => return self.invalid(RETRY_BACKOFF, "use linear or exponential"),
        };
        let (failed, returned) = match self.bytes(RETRY_TYPE)? {
            Some(b"all") => (true, true),
            Some(b"failed") => (true, false),
            Some(b"returned") => (false, true),
            None if min.or(max).is_some() || self.bytes(RETRY_BACKOFF)?.is_some() => {
                return self.invalid(RETRY_TYPE, "a retry delay needs it: use all, failed or returned");
            }
            None | Some(b"disabled") => return Ok(None),
            Some(_) => return self.invalid(RETRY_TYPE, "use all, failed, returned or disabled"),
        };
        match (min, max.or(min)) {
            (Some(min), Some(max)) if min <= max => Ok(Some(Retry { failed, returned, min, max, backoff })),
            (Some(_), _) => self.invalid(RETRY_MAX, format!("it is less than {RETRY_MIN}")),
            (None, _) => self.invalid(RETRY_TYPE, format!("it needs {RETRY_MIN}")),
        }
    }

    pub fn deduplication(&self) -> Read<Deduplication> {
        match (self.duration(WINDOW, Self::positive)?, self.positive(MAX_IDS)?) {
            (None, None) => Ok(None),
            (None, Some(_)) => self.invalid(MAX_IDS, format!("it needs {WINDOW}")),
            (_, Some(ids)) if ids > HIGHEST_MAX_IDS => {
                self.invalid(MAX_IDS, format!("the limit is {HIGHEST_MAX_IDS}"))
            }
            (Some(window), ids) => {
                Ok(Some(Deduplication { window, max_ids: ids.unwrap_or(DEFAULT_MAX_IDS) }))
            }
        }
    }

    pub fn ordering_header(&self, max_priority: u8) -> Read<&[u8]> {
        match self.bytes(ORDERING_HEADER)? {
            Some(name) if !(1..=MAX_NAME_BYTES).contains(&name.len()) => {
                self.invalid(ORDERING_HEADER, "a header's name has 1 to 255 bytes")
            }
            Some(_) if max_priority > 0 => {
                self.invalid(ORDERING_HEADER, "it keeps the order of publishing, so remove x-max-priority")
            }
            name => Ok(name),
        }
    }
}
