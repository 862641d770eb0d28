//! News from Kubernetes and from brokers. A change names what to look at again, never its new state.

use std::borrow::Cow;
use std::sync::Arc;

use futures::Stream;
use kube::Resource;
use leveret_crds::Placement;
use tokio::sync::broadcast::{self, error::RecvError};

/// A listener that falls further behind looks at everything again.
const BACKLOG: usize = 8192;

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Everything,
    /// One resource, or a child of it.
    Resource {
        kind: Cow<'static, str>,
        namespace: String,
        name: String,
    },
    /// A Cluster, the link to it, or its vhosts.
    Cluster(ClusterKey),
    /// The object on the broker, or a resource for it.
    Exchange(ObjectKey),
    Queue(ObjectKey),
    Unbound {
        source: ObjectKey,
        destination: String,
    },
    Depth(ObjectKey),
    /// Something in the namespace that scales or is scaled.
    Workloads {
        namespace: String,
    },
}

impl Change {
    pub fn resource<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> Self {
        Self::Resource { kind: K::kind(&()), namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClusterKey {
    pub namespace: String,
    pub name: String,
}

impl ClusterKey {
    pub fn of(resource: &impl Placed) -> Self {
        Self {
            namespace: namespace(resource).to_owned(),
            name: resource.placement().cluster_ref.name.clone(),
        }
    }

    pub fn holds(&self, resource: &impl Placed) -> bool {
        self.namespace == namespace(resource) && self.name == resource.placement().cluster_ref.name
    }
}

/// A queue or an exchange on a broker.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectKey {
    pub cluster: ClusterKey,
    pub vhost: String,
    pub name: String,
}

impl ObjectKey {
    /// What `name` means in the spec of `resource`.
    pub fn of(resource: &impl Placed, name: &str) -> Self {
        let vhost = resource.placement().vhost.clone();
        Self { cluster: ClusterKey::of(resource), vhost, name: name.to_owned() }
    }

    pub fn is(&self, resource: &impl Placed, name: &str) -> bool {
        self.name == name && self.vhost == resource.placement().vhost && self.cluster.holds(resource)
    }
}

/// A resource whose names belong to one vhost of one Cluster.
pub trait Placed: Resource {
    fn placement(&self) -> &Placement;
}

pub fn namespace(resource: &impl Resource) -> &str {
    resource.meta().namespace.as_deref().unwrap_or_default()
}

pub fn name(resource: &impl Resource) -> &str {
    resource.meta().name.as_deref().unwrap_or_default()
}

#[derive(Clone)]
pub struct Changes {
    all: broadcast::Sender<Arc<Change>>,
    /// Depths far outnumber other changes, and must not crowd them out for those who need none.
    without_depths: broadcast::Sender<Arc<Change>>,
}

impl Changes {
    pub fn new() -> Self {
        Self { all: broadcast::Sender::new(BACKLOG), without_depths: broadcast::Sender::new(BACKLOG) }
    }

    pub fn announce(&self, change: Change) {
        let change = Arc::new(change);
        // A send fails only before anyone listens, and each listener begins with everything.
        if !matches!(*change, Change::Depth(_)) {
            let _ = self.without_depths.send(change.clone());
        }
        let _ = self.all.send(change);
    }

    pub fn listen(&self, with_depths: bool) -> impl Stream<Item = Arc<Change>> + use<> {
        let receiver = if with_depths { self.all.subscribe() } else { self.without_depths.subscribe() };
        let later = futures::stream::unfold(receiver, |mut receiver| async {
            match receiver.recv().await {
                Ok(change) => Some((change, receiver)),
                Err(RecvError::Lagged(_)) => Some((Arc::new(Change::Everything), receiver.resubscribe())),
                Err(RecvError::Closed) => None,
            }
        });
        futures::StreamExt::chain(futures::stream::iter([Arc::new(Change::Everything)]), later)
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;

    fn flood_with_depths(changes: &Changes) {
        let cluster = ClusterKey { namespace: "store".into(), name: "shop".into() };
        let queue = ObjectKey { cluster, vhost: "/".into(), name: "billing".into() };
        (0..=BACKLOG).for_each(|_| changes.announce(Change::Depth(queue.clone())));
    }

    #[tokio::test]
    async fn a_listener_that_falls_behind_looks_at_everything_again() {
        let changes = Changes::new();
        let mut heard = changes.listen(true).skip(1).boxed();
        flood_with_depths(&changes);
        assert_eq!(*heard.next().await.unwrap(), Change::Everything);
    }

    #[tokio::test]
    async fn depths_crowd_out_no_other_change() {
        let changes = Changes::new();
        let mut heard = changes.listen(false).skip(1).boxed();
        let change = Change::Workloads { namespace: "store".into() };
        changes.announce(change.clone());
        flood_with_depths(&changes);
        assert_eq!(*heard.next().await.unwrap(), change);
    }
}
