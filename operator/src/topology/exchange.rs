use std::time::Duration;

use leveret_api::{Applied, Claim, Client, Deletion, Error, ManagedExchange};
use leveret_crds::{DeletionPolicy, Exchange, ManagedStatus, Placement, Progress};

use super::arguments;
use super::managed::{self, Managed};
use crate::cache::{Cache, Caches};
use crate::change::{Change, ClusterKey, Placed, name};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{Step, Verdict};

impl Placed for Exchange {
    fn placement(&self) -> &Placement {
        &self.spec.placement
    }
}

impl Reconciler for Exchange {
    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.exchanges
    }

    fn cluster(&self) -> ClusterKey {
        ClusterKey::of(self)
    }

    fn progress(status: &mut ManagedStatus) -> &mut Progress {
        &mut status.progress
    }

    fn news(&self) -> Option<Change> {
        Some(Change::Exchange(self.key()))
    }

    fn is_concerned(&self, change: &Change) -> bool {
        match change {
            Change::Cluster(cluster) => cluster.holds(self),
            Change::Exchange(exchange) => exchange.is(self, self.broker_name()),
            _ => false,
        }
    }

    async fn reconcile(&mut self, context: &Context) -> Step<Verdict> {
        managed::reconcile(self, context).await
    }
}

impl Managed for Exchange {
    type Request = ManagedExchange;

    /// One `kubectl delete -f` reaches an Exchange a moment before its Bindings.
    const GRACE: Duration = Duration::from_secs(5);

    fn broker_name(&self) -> &str {
        self.spec.name.as_deref().unwrap_or(name(self))
    }

    fn deletion_policy(&self) -> DeletionPolicy {
        self.spec.deletion_policy
    }

    fn build(&self, claim: Claim) -> Step<ManagedExchange> {
        let spec = &self.spec;
        let alternate =
            ("alternateExchange", "alternate-exchange", spec.alternate_exchange.clone().map(Into::into));
        Ok(ManagedExchange {
            claim,
            kind: spec.kind.as_str().to_owned(),
            durable: spec.durable,
            internal: spec.internal,
            arguments: arguments::join(&spec.arguments, [alternate])?,
        })
    }

    async fn put(&self, request: ManagedExchange, broker: &Client) -> Step<Applied> {
        Ok(broker.put_exchange(&request).await?)
    }

    async fn release(claim: &Claim, broker: &Client) -> Result<(), Error> {
        broker.release_exchange(claim).await
    }

    async fn delete(deletion: &Deletion, broker: &Client) -> Result<(), Error> {
        broker.delete_exchange(deletion).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{parse, resource};

    #[test]
    fn an_exchange_is_durable_and_named_as_its_resource() {
        let exchange: Exchange =
            resource("orders", "clusterRef: {name: shop}, type: topic, alternateExchange: audit");
        let expected = "{vhost: /, name: orders, owner: store/orders, type: topic, durable: true, \
                        arguments: {alternate-exchange: audit}}";
        assert_eq!(exchange.build(exchange.claim()), Ok(parse(expected)));
    }
}
