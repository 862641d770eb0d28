//! The body of every answer that is not a success.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub error: RefusalKind,
    /// For people: the cause, the object, and what to do.
    pub reason: String,
    /// With `WouldDiscard`, how many messages are at stake.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub messages: Option<u64>,
}

impl Refusal {
    pub fn new(error: RefusalKind, reason: impl Into<String>) -> Self {
        Self { error, reason: reason.into(), messages: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalKind {
    BadRequest,
    NotAuthorized,
    /// A page of another site sent the request.
    CrossSite,
    MethodNotAllowed,
    TooLarge,
    #[serde(rename = "Object Not Found")]
    NotFound,
    /// The object exists, and differs in something that cannot change.
    Immutable,
    WouldDiscard,
    InUse,
    NotOwner,
    /// Stopping the node now would cost a queue, or the catalog, its quorum.
    QuorumCritical,
    /// The vhost is protected from deletion.
    PreconditionFailed,
    /// Logins of this user from this address have failed too often just now.
    TooManyAttempts,
    Unavailable,
    /// Also what a kind from a newer broker is read as.
    #[serde(other)]
    Internal,
}

impl RefusalKind {
    pub fn http_status(self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::NotAuthorized => 401,
            Self::CrossSite => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::Immutable | Self::WouldDiscard | Self::InUse | Self::NotOwner | Self::QuorumCritical => 409,
            Self::PreconditionFailed => 412,
            Self::TooLarge => 413,
            Self::TooManyAttempts => 429,
            Self::Internal => 500,
            Self::Unavailable => 503,
        }
    }
}
