//! News from Kubernetes and from brokers. A change names what to look at again, never its new state.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use futures::Stream;
use kube::Resource;
use leveret_crds::ClusterRef;
use tokio::sync::broadcast::{self, error::RecvError};

/// A listener that falls further behind looks at everything again.
const BACKLOG: usize = 8192;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    Everything,
    /// One resource, or a child of it.
    Resource {
        kind: Cow<'static, str>,
        namespace: String,
        name: String,
    },
    /// A namespace's labels.
    Namespace(String),
    /// A Cluster, the link to it, or its vhosts.
    Cluster(ClusterKey),
    /// The object on the broker, or a resource for it.
    Vhost(ObjectKey),
    User(ObjectKey),
    Policy(ObjectKey),
    Shovel(ObjectKey),
    Exchange(ObjectKey),
    Queue(ObjectKey),
    Unbound {
        source: ObjectKey,
        destination: String,
    },
    /// A queue's counts, or its existence. With the empty name, those of any queue in the vhost.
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

    /// The wider interest that this change also meets.
    pub fn widened(&self) -> Option<Self> {
        let Self::Depth(queue) = self else { return None };
        Some(Self::Depth(ObjectKey { name: String::new(), ..queue.clone() }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClusterKey {
    pub namespace: String,
    pub name: String,
}

impl ClusterKey {
    pub fn of(resource: &impl Placed) -> Self {
        let ClusterRef { name, namespace: elsewhere } = resource.cluster_ref();
        Self { namespace: elsewhere.as_deref().unwrap_or(namespace(resource)).to_owned(), name: name.clone() }
    }
}

impl fmt::Display for ClusterKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Cluster {}/{}", self.namespace, self.name)
    }
}

/// Something with a name on a broker. What belongs to no vhost has the empty one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectKey {
    pub cluster: ClusterKey,
    pub vhost: String,
    pub name: String,
}

impl ObjectKey {
    /// What `name` means in the spec of `resource`.
    pub fn of(resource: &impl Placed, name: &str) -> Self {
        Self { cluster: ClusterKey::of(resource), vhost: resource.vhost().to_owned(), name: name.to_owned() }
    }
}

/// A resource whose names belong to one vhost of one Cluster.
pub trait Placed: Resource {
    fn cluster_ref(&self) -> &ClusterRef;

    fn vhost(&self) -> &str;
}

macro_rules! placed {
    ($($kind:ident),*) => {$(
        impl Placed for leveret_crds::$kind {
            fn cluster_ref(&self) -> &ClusterRef {
                &self.spec.placement.cluster_ref
            }

            fn vhost(&self) -> &str {
                &self.spec.placement.vhost
            }
        }
    )*};
}
placed!(Autoscaler, Binding, Exchange, Policy, Queue, Shovel);

pub fn namespace(resource: &impl Resource) -> &str {
    resource.meta().namespace.as_deref().unwrap_or_default()
}

pub fn name(resource: &impl Resource) -> &str {
    resource.meta().name.as_deref().unwrap_or_default()
}

/// Such as `store/billing`.
pub fn full_name(resource: &impl Resource) -> String {
    format!("{}/{}", namespace(resource), name(resource))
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
