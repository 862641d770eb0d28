use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::refusal::check_text_length;
use crate::{Cause, Name, Object, PasswordHash, Refusal};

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

impl Access {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Configure => "configure",
            Self::Write => "write",
            Self::Read => "read",
        }
    }
}

/// Refuses unless `permissions`, which are `user`'s in the object's vhost, give this access.
pub(crate) fn permit(
    permissions: Option<&Permissions>,
    user: &str,
    access: Access,
    object: Object<'_>,
) -> Result<(), Refusal> {
    let object = if object.name.is_empty() { Object::exchange(object.vhost, "amq.default") } else { object };
    let pattern = permissions.map(|granted| match access {
        Access::Configure => &granted.configure,
        Access::Write => &granted.write,
        Access::Read => &granted.read,
    });
    let verb = access.name();
    if pattern.is_some_and(|pattern| pattern.allows(object.name)) {
        return Ok(());
    }
    Err(Refusal::new(Cause::Forbidden, format!("{verb} access to {object} refused for user '{user}'")))
}

/// A regular expression that is searched for in names. As a permission, the empty one allows nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Pattern(Regex);

impl Pattern {
    const EVERYTHING: &str = ".*";

    pub fn everything() -> Self {
        Self(Regex::new(Self::EVERYTHING).expect("the pattern is valid"))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(crate) fn allows(&self, name: &str) -> bool {
        !self.as_str().is_empty() && self.is_found_in(name)
    }

    pub(crate) fn is_found_in(&self, name: &str) -> bool {
        match self.0.as_str() {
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
        check_text_length("a regular expression", source.len())?;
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
