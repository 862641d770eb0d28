//! One watch for each Cluster, which turns the broker's events into changes.

mod picture;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use leveret_api::{Client, WatchEvent};
use leveret_crds::Cluster;
use parking_lot::{Mutex, RwLock};
use tokio::task::AbortHandle;

pub use self::picture::{Picture, Reading};
use crate::change::{Change, Changes, ClusterKey, ObjectKey};
use crate::credentials::Credentials;
use crate::verdict::with_causes;

const RECONNECT_AFTER: Duration = Duration::from_millis(500);

/// Where a Cluster's brokers are, and the users that the Cluster itself keeps.
#[derive(Clone, PartialEq)]
pub struct Access {
    pub address: String,
    pub admin: Credentials,
    pub default_username: String,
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

/// The picture while the watch is in step with the broker, or else why it is not.
type LinkState = Result<Picture, String>;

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
        let client = Client::new(&access.address, &access.admin.username, &access.admin.password)?;
        let state = Arc::new(RwLock::new(Err("connecting".to_owned())));
        let watch = Watch {
            cluster: cluster.clone(),
            default_username: access.default_username.clone(),
            state: state.clone(),
            changes: self.changes.clone(),
        };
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

    /// None while the Cluster is not connected.
    pub fn look<T>(&self, cluster: &ClusterKey, at: impl FnOnce(&Picture) -> T) -> Option<T> {
        let state = self.links.lock().get(cluster)?.state.clone();
        state.read().as_ref().ok().map(at)
    }

    pub fn reading(&self, queue: &ObjectKey) -> Reading {
        self.look(&queue.cluster, |picture| picture.reading(&queue.vhost, &queue.name))
            .unwrap_or(Reading::Unknown)
    }

    pub fn is_clusters_own_user(&self, cluster: &ClusterKey, user: &str) -> bool {
        let is_own =
            |Link { access, .. }: &Link| access.admin.username == user || access.default_username == user;
        self.links.lock().get(cluster).is_some_and(is_own)
    }

    pub fn connected(&self) -> Vec<(ClusterKey, bool)> {
        self.links.lock().iter().map(|(cluster, link)| (cluster.clone(), link.state.read().is_ok())).collect()
    }
}

struct Watch {
    cluster: ClusterKey,
    default_username: String,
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
        let mut initial = Some(Picture::default());
        while let Some(event) = events.try_next().await? {
            if let Some(picture) = initial.take_if(|_| event == WatchEvent::Synced) {
                *self.state.write() = Ok(picture);
                self.changes.announce(Change::Cluster(self.cluster.clone()));
            } else if let Some(picture) = &mut initial {
                picture.apply(&self.cluster, event);
            } else {
                self.hear(event);
            }
        }
        Ok(())
    }

    fn hear(&self, event: WatchEvent) {
        // The Cluster puts its user back, as after a restore that brought another password for it.
        if matches!(&event, WatchEvent::User { name } if *name == self.default_username) {
            self.changes.announce(Change::resource::<Cluster>(&self.cluster.namespace, &self.cluster.name));
        }
        let changes = self.state.write().as_mut().ok().map(|picture| picture.apply(&self.cluster, event));
        changes.into_iter().flatten().for_each(|change| self.changes.announce(change));
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};

    use super::*;
    use crate::fixture::shop;

    #[test]
    fn a_change_of_the_default_user_and_of_no_other_brings_a_pass_of_the_cluster() {
        for (name, is_announced) in [("default_user", true), ("billing", false)] {
            let state = Arc::new(RwLock::new(Ok(Picture::default())));
            let watch = Watch {
                cluster: shop(),
                default_username: "default_user".into(),
                state,
                changes: Changes::new(),
            };
            let mut heard = watch.changes.listen(false).boxed();
            watch.hear(WatchEvent::User { name: name.into() });
            let mut heard = std::iter::from_fn(|| heard.next().now_or_never()?);
            assert_eq!(
                heard.any(|change| *change == Change::resource::<Cluster>("store", "shop")),
                is_announced
            );
        }
    }
}
