use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::refusal::{check_name_length, check_text_length};
use crate::{Catalog, Cause, Change, Effect, Name, QueueKind, Refusal, exchange, snapshot};

/// What is said of a vhost, as against what it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vhost {
    pub name: Name,
    pub description: String,
    pub tags: Vec<String>,
    /// Overrules the broker's own default for a queue that names no type.
    pub default_kind: Option<QueueKind>,
    /// It cannot be deleted.
    pub protected: bool,
}

impl Vhost {
    pub fn named(name: Name) -> Self {
        Self { name, ..Self::default() }
    }
}

impl Catalog {
    pub(crate) fn put_vhost(&self, name: &Name) -> Result<Decision, Refusal> {
        check_name_length("vhost", name)?;
        if self.store.vhosts.contains_key(name) {
            return Ok(Decision::unchanged());
        }
        let exchanges = exchange::built_in(name, self.next_exchange_id).map(Change::ExchangeCreated);
        Ok(Decision::new(Effect::Created, [Change::VhostCreated(name.clone())].into_iter().chain(exchanges)))
    }

    pub(crate) fn describe_vhost(&self, vhost: &Vhost) -> Result<Decision, Refusal> {
        let tag_bytes: usize = vhost.tags.iter().map(|tag| tag.len() + 1).sum();
        check_text_length("a vhost's description and tags", vhost.description.len() + tag_bytes)?;
        let known = self.store.vhosts.get(&vhost.name).map(|contents| &*contents.record);
        let described = (known != Some(vhost)).then(|| Change::VhostDescribed(Arc::new(vhost.clone())));
        let effect = if known.is_some() { Effect::Updated } else { Effect::Created };
        Ok(Decision::new(effect, self.put_vhost(&vhost.name)?.changes.into_iter().chain(described)))
    }

    pub(crate) fn delete_vhost(&self, name: &Name, if_no_queues: bool) -> Result<Decision, Refusal> {
        let mut without = self.store.clone();
        let Some(contents) = without.vhosts.remove(name) else { return Ok(Decision::unchanged()) };
        if contents.record.protected {
            let text = format!("vhost '{name}' is protected from deletion; lift the protection first");
            return Err(Refusal::new(Cause::InUse, text));
        }
        if if_no_queues && let Some(queue) = contents.queues.values().find(|queue| !queue.settings.delays) {
            return Err(queue.object().in_use());
        }
        for limit in crate::Limit::ALL.into_iter().filter(|limit| limit.is_of_vhost()) {
            without.limits.remove(&(limit, name.clone()));
        }
        for key in self.store.shovels.keys().filter(|(vhost, _)| vhost == name) {
            without.shovels.remove(key);
        }
        Ok(Decision::new(Effect::Deleted, snapshot::changes_between(&self.store, &without)))
    }
}
