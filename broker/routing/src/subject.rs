use leveret_amqp::{Properties, TableRef};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::choice::scramble;
use crate::headers::put_comparable;

/// What routing may read of a message, apart from its keys.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// For a message that has no other properties.
    Headers(TableRef<'a>),
    Properties(&'a Properties<'a>),
}

impl<'a> From<TableRef<'a>> for Subject<'a> {
    fn from(headers: TableRef<'a>) -> Self {
        Self::Headers(headers)
    }
}

impl<'a> From<&'a Properties<'a>> for Subject<'a> {
    fn from(properties: &'a Properties<'a>) -> Self {
        Self::Properties(properties)
    }
}

/// What a consistent-hash exchange hashes. Messages that lack it all go one way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HashOn {
    #[default]
    RoutingKey,
    Header(Vec<u8>),
    MessageId,
    CorrelationId,
    Timestamp,
}

impl<'a> Subject<'a> {
    #[inline]
    pub(crate) fn headers(self) -> TableRef<'a> {
        match self {
            Self::Headers(headers) => headers,
            Self::Properties(properties) => properties.headers.unwrap_or_default(),
        }
    }

    pub(crate) fn hash(self, on: &HashOn, keys: &[&[u8]], scratch: &mut Vec<u8>) -> u64 {
        let hash = match (on, self) {
            (HashOn::RoutingKey, _) => keys.first().copied().map(xxh3_64),
            (HashOn::Header(name), _) => self.headers().get(name).map(|value| {
                scratch.clear();
                put_comparable(value, scratch);
                xxh3_64(scratch)
            }),
            (_, Self::Headers(_)) => None,
            (HashOn::MessageId, Self::Properties(properties)) => properties.message_id.map(xxh3_64),
            (HashOn::CorrelationId, Self::Properties(properties)) => properties.correlation_id.map(xxh3_64),
            (HashOn::Timestamp, Self::Properties(properties)) => properties.timestamp.map(scramble),
        };
        hash.unwrap_or(0)
    }
}
