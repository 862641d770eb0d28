//! The catalog keeps each shovel's definition, which it gives no meaning, the one node that runs it,
//! and how far it has come in a stream.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::refusal::{check_name_length, check_text_length};
use crate::{Catalog, Change, Name, NodeId, Refusal, Topology};

/// The user that shovels are on their own broker. It may do anything, and no one can log in as it.
pub const SHOVEL_USER: &str = "leveret-shovel";

/// A vhost and a name.
pub type ShovelKey = (Name, Name);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shovel {
    pub definition: SecretJson,
    pub node: Option<NodeId>,
    /// The offset and the checksum of the message up to which a stream has been moved under this definition.
    pub bookmark: Option<(u64, u64)>,
}

/// It holds passwords, so its `Debug` shows nothing.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SecretJson(pub Arc<str>);

impl fmt::Debug for SecretJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Topology {
    pub fn shovels(&self) -> impl Iterator<Item = (&ShovelKey, &Shovel)> {
        self.catalog.store.shovels.iter()
    }

    pub fn shovel(&self, key: &ShovelKey) -> Option<&Shovel> {
        self.catalog.store.shovels.get(key)
    }
}

impl Catalog {
    pub(crate) fn set_shovel(
        &self,
        key: &ShovelKey,
        definition: Option<&SecretJson>,
    ) -> Result<Decision, Refusal> {
        if let Some(SecretJson(text)) = definition {
            self.store.vhost(&key.0)?;
            check_name_length("shovel", &key.1)?;
            check_text_length("a shovel's definition", text.len())?;
        }
        let old = self.store.shovels.get(key);
        let shovel = definition.map(|definition| Shovel {
            definition: definition.clone(),
            node: old.and_then(|old| old.node),
            bookmark: old.filter(|old| old.definition == *definition).and_then(|old| old.bookmark),
        });
        Ok(self.replace_shovel(key, shovel))
    }

    pub(crate) fn claim_shovel(&self, key: &ShovelKey, from: Option<NodeId>, to: NodeId) -> Decision {
        match self.store.shovels.get(key) {
            Some(old) if old.node == from => {
                self.replace_shovel(key, Some(Shovel { node: Some(to), ..old.clone() }))
            }
            _ => Decision::unchanged(),
        }
    }

    pub(crate) fn mark_shovel(
        &self,
        key: &ShovelKey,
        definition: &SecretJson,
        bookmark: Option<(u64, u64)>,
    ) -> Decision {
        match self.store.shovels.get(key) {
            Some(old) if old.definition == *definition => {
                self.replace_shovel(key, Some(Shovel { bookmark, ..old.clone() }))
            }
            _ => Decision::unchanged(),
        }
    }

    fn replace_shovel(&self, key: &ShovelKey, shovel: Option<Shovel>) -> Decision {
        let change = Change::ShovelSet { key: key.clone(), shovel: shovel.clone() };
        Decision::set(self.store.shovels.get(key), shovel.as_ref(), change)
    }
}
