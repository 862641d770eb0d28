use std::fmt;

use leveret_amqp::ReplyCode;
use serde::{Deserialize, Serialize};

/// Why a request changed nothing. It displays as a whole AMQP reply text: `NOT_FOUND - no queue...`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{} - {text}", self.code().name())]
pub struct Refusal {
    pub cause: Cause,
    /// In RabbitMQ's words where it has them, since clients match on these.
    pub text: String,
}

/// Finer than a reply code, because the HTTP API tells more cases apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The user may not open the vhost.
    NotAllowed,
    /// The user may not use the object.
    Forbidden,
    /// No user may do this to the object.
    Reserved,
    NotFound,
    /// The queue is exclusive to another connection, or is not exclusive.
    Locked,
    Invalid,
    /// The object exists, and differs in something that the request cannot change.
    Inequivalent,
    InUse,
    NotOwner,
}

impl Refusal {
    pub fn new(cause: Cause, text: impl ToString) -> Self {
        Self { cause, text: text.to_string() }
    }

    pub(crate) fn no_vhost(name: &str) -> Self {
        Self::new(Cause::NotFound, format!("vhost {name} not found"))
    }

    pub fn code(&self) -> ReplyCode {
        match self.cause {
            Cause::NotAllowed => ReplyCode::NotAllowed,
            Cause::Forbidden | Cause::Reserved => ReplyCode::AccessRefused,
            Cause::NotFound => ReplyCode::NotFound,
            Cause::Locked => ReplyCode::ResourceLocked,
            Cause::Invalid | Cause::Inequivalent | Cause::InUse | Cause::NotOwner => {
                ReplyCode::PreconditionFailed
            }
        }
    }
}

/// Names a queue, an exchange or a policy. It displays as in reply texts: `queue 'a' in vhost '/'`.
#[derive(Clone, Copy, Debug)]
pub struct Object<'a> {
    kind: &'static str,
    pub(crate) vhost: &'a str,
    pub(crate) name: &'a str,
}

impl<'a> Object<'a> {
    pub fn queue(vhost: &'a str, name: &'a str) -> Self {
        Self { kind: "queue", vhost, name }
    }

    pub fn exchange(vhost: &'a str, name: &'a str) -> Self {
        Self { kind: "exchange", vhost, name }
    }

    pub(crate) fn policy(vhost: &'a str, name: &'a str) -> Self {
        Self { kind: "policy", vhost, name }
    }

    pub fn not_found(self) -> Refusal {
        Refusal::new(Cause::NotFound, format!("no {self}"))
    }

    pub(crate) fn locked(self) -> Refusal {
        let text = format!(
            "cannot obtain exclusive access to locked {self}. It could be originally declared on another \
             connection or the exclusive property value does not match that of the original declaration."
        );
        Refusal::new(Cause::Locked, text)
    }

    pub(crate) fn in_use(self) -> Refusal {
        Refusal::new(Cause::InUse, format!("{self} in use"))
    }

    pub(crate) fn invalid_argument(self, key: &str, why: impl fmt::Display) -> Refusal {
        Refusal::new(Cause::Invalid, format!("invalid arg '{key}' for {self}: {why}"))
    }

    pub(crate) fn is_reserved(self) -> bool {
        self.name.starts_with("amq.")
    }

    /// Checks a name that someone chose for a new object.
    pub(crate) fn check_name(self) -> Result<(), Refusal> {
        if self.is_reserved() {
            let text = format!("{} name '{}' contains reserved prefix 'amq.*'", self.kind, self.name);
            return Err(Refusal::new(Cause::Reserved, text));
        }
        check_name_length(self.kind, self.name)
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} '{}' in vhost '{}'", self.kind, self.name, self.vhost)
    }
}

/// The most that an AMQP short string holds.
pub(crate) const MAX_NAME_BYTES: usize = 255;

pub(crate) fn check_name_length(kind: &str, name: &str) -> Result<(), Refusal> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    let text = format!("the {kind} name has {} bytes; it needs 1 to {MAX_NAME_BYTES}", name.len());
    Err(Refusal::new(Cause::Invalid, text))
}

/// Every node holds the catalog in memory, so no record may be large.
pub(crate) fn check_text_length(what: &str, bytes: usize) -> Result<(), Refusal> {
    const MAX_BYTES: usize = 128 * 1024;
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(Refusal::new(Cause::Invalid, format!("{what} would take {bytes} bytes; the limit is {MAX_BYTES}")))
}
