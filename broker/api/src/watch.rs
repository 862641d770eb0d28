//! The lines of `GET /api/leveret/watch`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Binding, Difference};

/// The longest that a healthy watch stays silent.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);

/// Each event states what now holds, so a repeated one is harmless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum WatchEvent {
    /// The vhost exists: it is new, or its settings or limits changed.
    Vhost {
        name: String,
    },
    VhostDeleted {
        name: String,
    },
    /// The exchange exists: it is new, or its settings, owner or differences changed.
    Exchange(ObjectState),
    ExchangeDeleted {
        vhost: String,
        name: String,
    },
    /// The same for a queue. Its counts come in `Depth` events.
    Queue(ObjectState),
    /// The queue's counts, or none while the broker cannot tell them.
    Depth {
        vhost: String,
        name: String,
        depth: Option<Depth>,
    },
    QueueDeleted {
        vhost: String,
        name: String,
    },
    Binding(Binding),
    BindingDeleted(Binding),
    /// The user, its limits or its permissions changed or went. Sent only after `Synced`.
    User {
        name: String,
    },
    /// The policy changed or went. Sent only after `Synced`.
    Policy {
        vhost: String,
        name: String,
    },
    /// All that existed when the watch began has been sent.
    Synced,
    /// Also what an event from a newer broker is read as.
    #[serde(other)]
    Heartbeat,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObjectState {
    pub vhost: String,
    pub name: String,
    pub owner: Option<String>,
    #[serde(default)]
    pub differences: Vec<Difference>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Depth {
    pub ready: u64,
    pub unacked: u64,
    pub consumers: u64,
    /// Messages in the queue's life so far, as is `acknowledged`.
    pub published: u64,
    pub acknowledged: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_in_the_documentation_reads_and_writes_back_the_same() {
        let lines: Vec<_> = include_str!("../../../docs/http-api.md")
            .lines()
            .filter(|line| line.starts_with(r#"{"event""#))
            .collect();
        assert!(lines.len() >= 10);
        for line in lines {
            let event: WatchEvent = serde_json::from_str(line).unwrap();
            assert_eq!(serde_json::to_string(&event).unwrap(), line);
        }
    }

    #[test]
    fn an_event_from_a_newer_broker_does_not_end_the_watch() {
        let event: WatchEvent = serde_json::from_str(r#"{"event":"shovel","name":"p"}"#).unwrap();
        assert_eq!(event, WatchEvent::Heartbeat);
    }
}
