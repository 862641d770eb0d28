use serde::{Deserialize, Serialize};

use crate::change::Decision;
use crate::store::Store;
use crate::{Catalog, Cause, Change, Name, Object, Refusal};

/// The catalog enforces the limit on queues. The others are for whoever accepts connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Limit {
    VhostConnections,
    VhostQueues,
    UserConnections,
    UserChannels,
    /// Of the bodies that are ready in all of a vhost's queues.
    VhostQueuedBytes,
    /// These four count what is published in a second.
    VhostMessageRate,
    VhostByteRate,
    UserMessageRate,
    UserByteRate,
}

impl Limit {
    pub const ALL: [Self; 9] = [
        Self::VhostConnections,
        Self::VhostQueues,
        Self::UserConnections,
        Self::UserChannels,
        Self::VhostQueuedBytes,
        Self::VhostMessageRate,
        Self::VhostByteRate,
        Self::UserMessageRate,
        Self::UserByteRate,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::VhostConnections | Self::UserConnections => "max-connections",
            Self::VhostQueues => "max-queues",
            Self::UserChannels => "max-channels",
            Self::VhostQueuedBytes => "max-queued-bytes",
            Self::VhostMessageRate | Self::UserMessageRate => "max-messages-per-second",
            Self::VhostByteRate | Self::UserByteRate => "max-bytes-per-second",
        }
    }

    /// If not, it is a user's.
    pub fn is_of_vhost(self) -> bool {
        !matches!(
            self,
            Self::UserConnections | Self::UserChannels | Self::UserMessageRate | Self::UserByteRate
        )
    }

    pub fn is_message_rate(self) -> bool {
        matches!(self, Self::VhostMessageRate | Self::UserMessageRate)
    }

    pub fn is_byte_rate(self) -> bool {
        matches!(self, Self::VhostByteRate | Self::UserByteRate)
    }

    /// Whether it holds publishers back. The others refuse what exceeds them.
    pub fn slows(self) -> bool {
        self == Self::VhostQueuedBytes || self.is_message_rate() || self.is_byte_rate()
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
        if limit.slows() && value == Some(0) {
            let text = format!(
                "{} must be at least 1; to stop all publishing, take away the write permission",
                limit.name()
            );
            return Err(Refusal::new(Cause::Invalid, text));
        }
        let change = Change::LimitSet { limit, of: of.clone(), value };
        Ok(Decision::set(self.store.limit(limit, of), value, change))
    }
}
