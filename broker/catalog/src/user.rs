use std::fmt;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::{Cause, Name, Object, Refusal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub name: Name,
    /// Without one, no password logs the user in.
    pub password: Option<PasswordHash>,
    pub tags: Vec<String>,
}

impl User {
    pub const ADMINISTRATOR: &str = "administrator";

    pub fn is_administrator(&self) -> bool {
        self.tags.iter().any(|tag| tag == Self::ADMINISTRATOR)
    }
}

/// RabbitMQ's form: the digest is of the salt followed by the password.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum PasswordHash {
    Sha256 { salt: [u8; 4], digest: [u8; 32] },
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PasswordHash(..)")
    }
}

/// What one user may do in one vhost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Permissions {
    pub vhost: Name,
    pub user: Name,
    pub configure: Pattern,
    pub write: Pattern,
    pub read: Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Configure,
    Write,
    Read,
}

/// Refuses unless `permissions`, which are `user`'s in the object's vhost, give this access.
pub(crate) fn permit(
    permissions: Option<&Permissions>,
    user: &str,
    access: Access,
    object: Object<'_>,
) -> Result<(), Refusal> {
    let object = if object.name.is_empty() { Object::exchange(object.vhost, "amq.default") } else { object };
    let (verb, pattern) = match access {
        Access::Configure => ("configure", permissions.map(|granted| &granted.configure)),
        Access::Write => ("write", permissions.map(|granted| &granted.write)),
        Access::Read => ("read", permissions.map(|granted| &granted.read)),
    };
    if pattern.is_some_and(|pattern| pattern.allows(object.name)) {
        return Ok(());
    }
    Err(Refusal::new(Cause::Forbidden, format!("{verb} access to {object} refused for user '{user}'")))
}

/// A regular expression that is searched for in names. The empty one allows nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Pattern(Regex);

impl Pattern {
    const EVERYTHING: &str = ".*";

    pub fn everything() -> Self {
        Self(Regex::new(Self::EVERYTHING).expect("the pattern is valid"))
    }

    fn allows(&self, name: &str) -> bool {
        match self.0.as_str() {
            "" => false,
            // Nearly every user has this one, and it is checked on the message path.
            Self::EVERYTHING => true,
            _ => self.0.is_match(name),
        }
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl TryFrom<String> for Pattern {
    type Error = Refusal;

    fn try_from(source: String) -> Result<Self, Refusal> {
        let invalid =
            |error| Refusal::new(Cause::Invalid, format!("invalid regular expression '{source}': {error}"));
        Regex::new(&source).map(Self).map_err(invalid)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}
