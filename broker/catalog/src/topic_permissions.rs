use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::{Access, Catalog, Cause, Change, Effect, Name, Object, Pattern, Refusal};

/// The routing keys that one user may publish and bind with on one topic exchange. Without such a
/// record, all are allowed. In a pattern, `{username}` and `{vhost}` stand for those names, as text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TopicPermissions {
    pub vhost: Name,
    pub user: Name,
    pub exchange: Name,
    write: Template,
    read: Template,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Template {
    source: String,
    expanded: Pattern,
}

impl TopicPermissions {
    pub fn new(vhost: Name, user: Name, exchange: Name, write: &str, read: &str) -> Result<Self, Refusal> {
        let template = |source: &str| -> Result<_, Refusal> {
            let parts =
                source.split("{username}").map(|part| part.replace("{vhost}", &regex_lite::escape(&vhost)));
            let expanded = Vec::from_iter(parts).join(&regex_lite::escape(&user));
            Ok(Template { source: source.to_owned(), expanded: expanded.try_into()? })
        };
        Ok(Self { write: template(write)?, read: template(read)?, vhost, user, exchange })
    }

    pub fn write(&self) -> &str {
        &self.write.source
    }

    pub fn read(&self) -> &str {
        &self.read.source
    }

    /// Publishing needs [`Access::Write`], and binding [`Access::Read`].
    pub fn permit(&self, access: Access, routing_key: &[u8]) -> Result<(), Refusal> {
        let template = if access == Access::Read { &self.read } else { &self.write };
        let key = String::from_utf8_lossy(routing_key);
        if template.expanded.allows(&key) {
            return Ok(());
        }
        let (verb, exchange, user) =
            (access.name(), Object::exchange(&self.vhost, &self.exchange), &self.user);
        let text = format!("{verb} access to topic '{key}' in {exchange} refused for user '{user}'");
        Err(Refusal::new(Cause::Forbidden, text))
    }

    pub(crate) fn key(&self) -> (Name, Name) {
        (self.user.clone(), self.exchange.clone())
    }
}

impl Catalog {
    pub(crate) fn put_topic_permissions(&self, granted: &TopicPermissions) -> Result<Decision, Refusal> {
        let vhost = self.store.vhost(&granted.vhost)?;
        self.store.user(&granted.user)?;
        Ok(Decision::put(vhost.topic_permissions.get(&granted.key()), granted, Change::TopicPermissionsPut))
    }

    pub(crate) fn delete_topic_permissions(
        &self,
        vhost: &str,
        user: &Name,
        exchange: Option<&Name>,
    ) -> Decision {
        let granted = self.store.vhosts.get(vhost).into_iter().flat_map(|vhost| {
            let later = vhost.topic_permissions.range((user.clone(), Name::default())..);
            later.map(|(_, granted)| granted).take_while(|granted| granted.user == *user)
        });
        let chosen = granted.filter(|granted| exchange.is_none_or(|exchange| *exchange == granted.exchange));
        Decision::new(Effect::Deleted, chosen.cloned().map(Change::TopicPermissionsDeleted))
    }
}
