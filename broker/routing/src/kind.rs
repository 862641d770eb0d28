use std::str::FromStr;

use leveret_amqp::FieldTable;
use serde::{Deserialize, Serialize};

use crate::headers::{InvalidMatch, Mode};

/// An exchange's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExchangeKind {
    Direct,
    Fanout,
    Topic,
    Headers,
}

/// Why a name is not an [`ExchangeKind`].
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UnknownKind {
    /// RabbitMQ or one of its plugins has this type.
    #[error("exchange type '{0}' is not supported; use direct, fanout, topic or headers")]
    Unsupported(String),
    #[error("invalid exchange type '{0}'")]
    Unknown(String),
}

impl ExchangeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Fanout => "fanout",
            Self::Topic => "topic",
            Self::Headers => "headers",
        }
    }

    /// Whether an exchange of this type can take a binding with these arguments.
    pub fn check_binding(self, arguments: &FieldTable) -> Result<(), InvalidMatch> {
        match self {
            Self::Headers => Mode::of(arguments).map(drop),
            Self::Direct | Self::Fanout | Self::Topic => Ok(()),
        }
    }
}

impl FromStr for ExchangeKind {
    type Err = UnknownKind;

    fn from_str(name: &str) -> Result<Self, UnknownKind> {
        match name {
            "direct" => Ok(Self::Direct),
            "fanout" => Ok(Self::Fanout),
            "topic" => Ok(Self::Topic),
            "headers" => Ok(Self::Headers),
            "x-consistent-hash"
            | "x-modulus-hash"
            | "x-random"
            | "x-local-random"
            | "x-delayed-message"
            | "x-recent-history"
            | "x-jms-topic"
            | "x-message-deduplication" => Err(UnknownKind::Unsupported(name.to_owned())),
            _ => Err(UnknownKind::Unknown(name.to_owned())),
        }
    }
}
