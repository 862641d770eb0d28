//! One watch for each Cluster, which turns the broker's events into changes and remembers queue depths.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use leveret_api::{Client, Depth, WatchEvent};
use leveret_crds::Cluster;
use parking_lot::{Mutex, RwLock};
use tokio::task::AbortHandle;

use crate::change::{Change, Changes, ClusterKey, ObjectKey};
use crate::verdict::with_causes;

const RECONNECT_AFTER: Duration = Duration::from_secs(1);

/// Where a broker is, and its administrator. It has no `Debug`, for it holds a password.
#[derive(Clone, PartialEq)]
pub struct Access {
    pub address: String,
    pub username: String,
    pub password: String,
}

/// What the operator knows of a queue's counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Known(Depth),
    Unknown,
    NoSuchQueue,
}

pub struct Links {
    changes: Changes,
    links: Mutex<HashMap<ClusterKey, Link>>,
}

struct Link {
    access: Access,
    client: Client,
    state: Arc<RwLock<LinkState>>,
    task: AbortHandle,
}

/// The depths while the watch is in step with the broker, or else why it is not.
type LinkState = Result<Depths, String>;

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Links {
    pub fn new(changes: Changes) -> Self {
        Self { changes, links: Mutex::default() }
    }

    /// Starts to watch a Cluster, or starts again if `access` has changed.
    pub fn maintain(&self, cluster: &ClusterKey, access: Access) -> Result<(), leveret_api::Error> {
        let mut links = self.links.lock();
        if links.get(cluster).is_some_and(|link| link.access == access) {
            return Ok(());
        }
        let client = Client::new(&access.address, &access.username, &access.password)?;
        let state = Arc::new(RwLock::new(Err("connecting".to_owned())));
        let watch = Watch { cluster: cluster.clone(), state: state.clone(), changes: self.changes.clone() };
        let task = tokio::spawn(watch.run(client.clone())).abort_handle();
        links.insert(cluster.clone(), Link { access, client, state, task });
        self.changes.announce(Change::Cluster(cluster.clone()));
        Ok(())
    }

    pub fn retain(&self, keep: impl Fn(&ClusterKey) -> bool) {
        self.links.lock().retain(|cluster, _| keep(cluster));
    }

    /// The client of a connected Cluster, or why there is none.
    pub fn client(&self, cluster: &ClusterKey) -> Result<Client, String> {
        let links = self.links.lock();
        let link = links.get(cluster).ok_or("not yet connecting")?;
        link.state.read().as_ref().map(|_| link.client.clone()).map_err(String::clone)
    }

    pub fn reading(&self, queue: &ObjectKey) -> Reading {
        let links = self.links.lock();
        let state = links.get(&queue.cluster).map(|link| link.state.read());
        match state.as_deref() {
            Some(Ok(depths)) => depths.reading(queue),
            _ => Reading::Unknown,
        }
    }

    pub fn connected(&self) -> Vec<(ClusterKey, bool)> {
        self.links.lock().iter().map(|(cluster, link)| (cluster.clone(), link.state.read().is_ok())).collect()
    }
}

struct Watch {
    cluster: ClusterKey,
    state: Arc<RwLock<LinkState>>,
    changes: Changes,
}

impl Watch {
    async fn run(self, client: Client) {
        loop {
            let cause =
                self.follow(&client).await.map_or_else(with_causes, |()| "the broker ended the watch".into());
            let before = std::mem::replace(&mut *self.state.write(), Err(cause.clone()));
            let ClusterKey { namespace, name } = &self.cluster;
            match before {
                Ok(_) => {
                    tracing::warn!(namespace, name, cause, "lost the Cluster");
                    self.changes.announce(Change::Cluster(self.cluster.clone()));
                }
                // Only the Cluster's own status shows the cause.
                Err(old) if old != cause => {
                    self.changes.announce(Change::resource::<Cluster>(namespace, name))
                }
                Err(_) => {}
            }
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }

    async fn follow(&self, client: &Client) -> Result<(), leveret_api::Error> {
        let mut events = pin!(client.watch().await?);
        // Half of the initial state would make the other half look deleted.
        let mut initial = Some(Depths::default());
        while let Some(event) = events.try_next().await? {
            if let Some(depths) = initial.take_if(|_| event == WatchEvent::Synced) {
                *self.state.write() = Ok(depths);
                self.changes.announce(Change::Cluster(self.cluster.clone()));
            } else if let Some(depths) = &mut initial {
                depths.apply(&self.cluster, event);
            } else {
                let change =
                    self.state.write().as_mut().ok().and_then(|depths| depths.apply(&self.cluster, event));
                change.into_iter().for_each(|change| self.changes.announce(change));
            }
        }
        Ok(())
    }
}

/// By vhost and name.
#[derive(Default)]
struct Depths(HashMap<(String, String), Option<Depth>>);

impl Depths {
    fn reading(&self, queue: &ObjectKey) -> Reading {
        match self.0.get(&(queue.vhost.clone(), queue.name.clone())) {
            Some(&Some(depth)) => Reading::Known(depth),
            Some(None) => Reading::Unknown,
            None => Reading::NoSuchQueue,
        }
    }

    fn apply(&mut self, cluster: &ClusterKey, event: WatchEvent) -> Option<Change> {
        let key = |vhost, name| ObjectKey { cluster: cluster.clone(), vhost, name };
        Some(match event {
            WatchEvent::Vhost { .. } => Change::Cluster(cluster.clone()),
            WatchEvent::VhostDeleted { name } => {
                self.0.retain(|(vhost, _), _| *vhost != name);
                Change::Cluster(cluster.clone())
            }
            WatchEvent::Exchange(exchange) => Change::Exchange(key(exchange.vhost, exchange.name)),
            WatchEvent::ExchangeDeleted { vhost, name } => Change::Exchange(key(vhost, name)),
            WatchEvent::Queue(queue) => {
                self.0.entry((queue.vhost.clone(), queue.name.clone())).or_default();
                Change::Queue(key(queue.vhost, queue.name))
            }
            WatchEvent::Depth { vhost, name, depth } => {
                // A coalesced depth can trail its queue's deletion, and must not revive the queue.
                *self.0.get_mut(&(vhost.clone(), name.clone()))? = depth;
                Change::Depth(key(vhost, name))
            }
            WatchEvent::QueueDeleted { vhost, name } => {
                self.0.remove(&(vhost.clone(), name.clone()));
                Change::Queue(key(vhost, name))
            }
            WatchEvent::BindingDeleted(binding) => Change::Unbound {
                source: key(binding.vhost, binding.source),
                destination: binding.destination,
            },
            WatchEvent::Binding(_) | WatchEvent::Synced | WatchEvent::Heartbeat => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::parse;

    const QUEUE: &str = "{event: queue, vhost: /, name: billing}";
    const DEPTH: &str =
        "{event: depth, vhost: /, name: billing, depth: {ready: 3, unacked: 1, consumers: 1}}";
    const KNOWN: Reading = Reading::Known(Depth { ready: 3, unacked: 1, consumers: 1 });

    fn billing() -> ObjectKey {
        let cluster = ClusterKey { namespace: "store".into(), name: "shop".into() };
        ObjectKey { cluster, vhost: "/".into(), name: "billing".into() }
    }

    fn after(events: &[&str]) -> Reading {
        let mut depths = Depths::default();
        for event in events {
            depths.apply(&billing().cluster, parse(event));
        }
        depths.reading(&billing())
    }

    #[test]
    fn a_depth_is_unknown_until_the_broker_tells_it() {
        assert_eq!(Links::new(Changes::new()).reading(&billing()), Reading::Unknown);
        assert_eq!(after(&[QUEUE]), Reading::Unknown);
        assert_eq!(after(&[QUEUE, DEPTH]), KNOWN);
        assert_eq!(
            after(&[QUEUE, DEPTH, "{event: depth, vhost: /, name: billing, depth: null}"]),
            Reading::Unknown
        );
    }

    #[test]
    fn an_edit_of_a_queue_keeps_its_depth() {
        assert_eq!(after(&[QUEUE, DEPTH, QUEUE]), KNOWN);
    }

    #[test]
    fn a_deleted_queue_stays_deleted() {
        assert_eq!(
            after(&[QUEUE, "{event: queue_deleted, vhost: /, name: billing}", DEPTH]),
            Reading::NoSuchQueue
        );
        assert_eq!(after(&[QUEUE, DEPTH, "{event: vhost_deleted, name: /}"]), Reading::NoSuchQueue);
    }
}
