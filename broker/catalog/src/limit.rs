use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::store::Store;
use crate::{Catalog, Cause, Change, Name, Object, Refusal};

/// The catalog enforces the limit on queues. The others are for whoever accepts connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Limit {
    VhostConnections,
    VhostQueues,
    UserConnections,
    UserChannels,
}

impl Limit {
    pub const ALL: [Self; 4] =
        [Self::VhostConnections, Self::VhostQueues, Self::UserConnections, Self::UserChannels];

    pub fn name(self) -> &'static str {
        match self {
            Self::VhostConnections | Self::UserConnections => "max-connections",
            Self::VhostQueues => "max-queues",
            Self::UserChannels => "max-channels",
        }
    }

    /// If not, it is a user's.
    pub fn is_of_vhost(self) -> bool {
        matches!(self, Self::VhostConnections | Self::VhostQueues)
    }
}

impl Store {
    pub fn limit(&self, limit: Limit, of: &str) -> Option<u64> {
        self.limits.get(&(limit, Name::from(of))).copied()
    }

    pub fn check_room_for(&self, queue: Object<'_>, queues: usize) -> Result<(), Refusal> {
        let Object { vhost, name, .. } = queue;
        match self.limit(Limit::VhostQueues, vhost) {
            Some(limit) if queues as u64 >= limit => Err(Refusal::new(
                Cause::Invalid,
                format!("cannot declare queue '{name}': queue limit in vhost '{vhost}' ({limit}) is reached"),
            )),
            _ => Ok(()),
        }
    }
}

impl Catalog {
    pub(crate) fn set_limit(&self, limit: Limit, of: &Name, value: Option<u64>) -> Result<Decision, Refusal> {
        if limit.is_of_vhost() {
            self.store.vhost(of)?;
        } else {
            self.store.user(of)?;
        }
        let change = Change::LimitSet { limit, of: of.clone(), value };
        Ok(Decision::set(self.store.limit(limit, of), value, change))
    }
}
