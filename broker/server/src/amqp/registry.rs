//! This node's open connections. The registry is never locked while a session is, nor the reverse.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use leveret_amqp::ReplyCode;
use leveret_catalog::{Change, ConnectionId};
use leveret_queue::ConsumerId;
use parking_lot::Mutex;
use tokio::sync::broadcast::error::RecvError;

use super::exception::Result;
use super::link::Caller;
use super::reply_to::Requesters;
use super::session::Session;
use super::throttle::Meters;
use super::{Client, ConnectionInfo, Counts, Exception};
use crate::broker::Broker;

/// Its own task locks it for each turn.
pub(super) type SharedSession = Arc<Mutex<Session>>;

#[derive(Default)]
pub struct Connections {
    open: Mutex<BTreeMap<ConnectionId, (Arc<Client>, SharedSession)>>,
    pub(super) requesters: Requesters,
    pub meters: Meters,
}

impl Connections {
    /// Oldest first.
    pub fn list(&self) -> Vec<ConnectionInfo> {
        self.matching(|_| true).iter().map(|session| session.lock().info()).collect()
    }

    pub fn counts(&self) -> Counts {
        self.matching(|_| true).iter().fold(Counts::default(), |sum, session| {
            let session = session.lock();
            Counts {
                connections: sum.connections + 1,
                channels: sum.channels + session.channel_count(),
                consumers: sum.consumers + session.consumer_count(),
            }
        })
    }

    /// Returns whether this node has such a connection.
    pub fn close(&self, name: &str, reason: &str) -> bool {
        self.force_close(|client| client.name == name, reason)
    }

    /// Sends the consumer nothing more until the lease ends. Returns whether it is on this node.
    pub fn pause(&self, consumer: ConsumerId, lease: Duration) -> bool {
        self.set_pause(consumer, Some(Instant::now() + lease.min(Duration::from_secs(24 * 3600))))
    }

    pub fn resume(&self, consumer: ConsumerId) -> bool {
        self.set_pause(consumer, None)
    }

    fn set_pause(&self, consumer: ConsumerId, until: Option<Instant>) -> bool {
        self.matching(|_| true).iter().any(|session| session.lock().pause(consumer, until))
    }

    fn force_close(&self, matches: impl Fn(&Client) -> bool, reason: &str) -> bool {
        let sessions = self.matching(matches);
        sessions.iter().for_each(|session| session.lock().dismiss(Exception::forced(reason)));
        !sessions.is_empty()
    }

    pub(super) fn wake(&self, matches: impl Fn(&Client) -> bool) {
        self.matching(matches).iter().for_each(|session| session.lock().wake());
    }

    /// Closes those that hold most, until the others are well within the limit.
    fn close_heaviest(&self, limit_bytes: usize) {
        let weigh = |session: SharedSession| {
            let bytes = session.lock().upkeep_bytes();
            (bytes, session)
        };
        let mut sessions: Vec<_> = self.matching(|_| true).into_iter().map(weigh).collect();
        sessions.sort_unstable_by_key(|(bytes, _)| *bytes);
        let mut total: usize = sessions.iter().map(|(bytes, _)| bytes).sum();
        while total > limit_bytes / 8 * 7
            && let Some((bytes, session)) = sessions.pop()
        {
            total -= bytes;
            let text = format!(
                "the node is short of memory, and this connection holds most: {bytes} bytes for its channels, \
                 consumers, unacknowledged deliveries and unfinished frames"
            );
            session.lock().dismiss(Exception::new(ReplyCode::ResourceError, text));
        }
    }

    pub(super) fn matching(&self, matches: impl Fn(&Client) -> bool) -> Vec<SharedSession> {
        let open = self.open.lock();
        open.values().filter(|(client, _)| matches(client)).map(|(_, session)| session.clone()).collect()
    }

    pub(super) fn add(&self, Caller { broker, client, id }: &Caller, session: SharedSession) -> Result {
        let (mut open, limit) = (self.open.lock(), broker.limits.max_connections);
        if open.len() >= limit {
            let text = format!("connection refused: node connection limit ({limit}) is reached");
            return Err(Exception::not_allowed(text));
        }
        open.insert(*id, (client.clone(), session));
        Ok(())
    }

    pub(super) fn remove(&self, id: ConnectionId) {
        self.open.lock().remove(&id);
    }
}

pub(super) const SHUTDOWN: &str = "broker forced connection closure with reason 'shutdown'";

/// Passes on what concerns all connections, so that each need not listen for it.
pub(super) async fn watch_over(broker: Arc<Broker>) {
    let connections = &broker.connections;
    let (mut changes, mut alarms) = (broker.node.changes(), broker.alarms.subscribe());
    loop {
        tokio::select! {
            () = broker.stopping.cancelled() => break,
            Ok(()) = alarms.changed() => connections.wake(|_| true),
            () = broker.room.overrun.notified() => connections.close_heaviest(broker.room.upkeep.limit_bytes),
            changes = changes.recv() => match changes {
                Ok(changes) => changes.iter().for_each(|change| follow(connections, change)),
                Err(RecvError::Lagged(_)) => {
                    let topology = &broker.node.view().topology;
                    let is_orphan = |client: &Client| {
                        topology.user(&client.user).is_none() && *client.user != *leveret_catalog::SHOVEL_USER || topology.check_vhost(&client.vhost).is_err()
                    };
                    connections.force_close(is_orphan, "the user or the vhost is deleted");
                    connections.wake(|_| true);
                }
                Err(RecvError::Closed) => break,
            },
        }
    }
    connections.force_close(|_| true, SHUTDOWN);
}

fn follow(connections: &Connections, change: &Change) {
    match change {
        Change::UserDeleted(user) => {
            connections.force_close(|client| client.user == *user, &format!("user '{user}' is deleted"));
        }
        Change::VhostDeleted(vhost) => {
            connections.force_close(|client| client.vhost == *vhost, &format!("vhost '{vhost}' is deleted"));
        }
        Change::LimitSet { limit, of, .. } if limit.slows() => {
            connections.wake(|client| *of == *if limit.is_of_vhost() { &client.vhost } else { &client.user });
        }
        _ => {}
    }
}
