use std::str::FromStr;

use leveret_amqp::FieldTable;
use serde::{Deserialize, Serialize};

use crate::headers::{InvalidMatch, Mode};
use crate::{Destination, choice};

/// An exchange's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExchangeKind {
    Direct,
    Fanout,
    Topic,
    Headers,
    ConsistentHash,
    Random,
    /// Chooses among the queues that have a member on the node that routes.
    LocalRandom,
    /// Holds a message for its `x-delay`, then routes it as its [`Rules::delayed_type`](crate::Rules).
    Delayed,
}

/// Why a name is not an [`ExchangeKind`].
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UnknownKind {
    /// RabbitMQ or one of its plugins has this type.
    #[error("exchange type '{0}' is not supported; use one of {known}", known = ExchangeKind::ALL.map(ExchangeKind::name).join(", "))]
    Unsupported(String),
    #[error("invalid exchange type '{0}'")]
    Unknown(String),
}

/// Why an exchange cannot take a binding.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidBinding {
    #[error(transparent)]
    Match(#[from] InvalidMatch),
    #[error("The binding key must be an integer greater than 0, its weight: '{0}'")]
    Weight(String),
    #[error("Non empty binding '{0}' key not permitted")]
    Key(String),
    #[error("an x-local-random exchange can only be bound to queues")]
    NotAQueue,
}

impl ExchangeKind {
    pub const ALL: [Self; 8] = [
        Self::Direct,
        Self::Fanout,
        Self::Topic,
        Self::Headers,
        Self::ConsistentHash,
        Self::Random,
        Self::LocalRandom,
        Self::Delayed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Fanout => "fanout",
            Self::Topic => "topic",
            Self::Headers => "headers",
            Self::ConsistentHash => "x-consistent-hash",
            Self::Random => "x-random",
            Self::LocalRandom => "x-local-random",
            Self::Delayed => "x-delayed-message",
        }
    }

    /// Whether an exchange of this type can take such a binding.
    pub fn check_binding(
        self,
        destination: &Destination,
        key: &[u8],
        arguments: &FieldTable,
    ) -> Result<(), InvalidBinding> {
        let text = || String::from_utf8_lossy(key).into_owned();
        match self {
            Self::Headers => Ok(Mode::of(arguments).map(drop)?),
            Self::ConsistentHash if choice::weight(key).is_none() => Err(InvalidBinding::Weight(text())),
            Self::LocalRandom if !key.is_empty() => Err(InvalidBinding::Key(text())),
            Self::LocalRandom if matches!(destination, Destination::Exchange(_)) => {
                Err(InvalidBinding::NotAQueue)
            }
            _ => Ok(()),
        }
    }
}

impl FromStr for ExchangeKind {
    type Err = UnknownKind;

    fn from_str(name: &str) -> Result<Self, UnknownKind> {
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| match name {
            "x-modulus-hash" | "x-recent-history" | "x-jms-topic" | "x-message-deduplication" => {
                UnknownKind::Unsupported(name.to_owned())
            }
            _ => UnknownKind::Unknown(name.to_owned()),
        })
    }
}
