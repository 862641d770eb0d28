use std::time::Duration;

use leveret_api::{Client, Deletion, Error, ManagedExchange};
use leveret_crds::{DeletionPolicy, Exchange, ExchangeStatus, Progress};

use super::object::{Object, reconciled_as_object};
use super::{arguments, managed};
use crate::change::{Change, Placed};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{Step, Verdict};

impl Reconciler for Exchange {
    reconciled_as_object!(exchanges);

    fn progress(status: &mut ExchangeStatus) -> &mut Progress {
        &mut status.progress
    }

    fn interests(&self) -> Vec<Change> {
        vec![self.topic()]
    }

    fn vhosts(&self) -> Vec<&str> {
        vec![self.vhost()]
    }
}

impl Object for Exchange {
    type Request = ManagedExchange;

    /// One `kubectl delete -f` reaches an Exchange a moment before its Bindings.
    const GRACE: Duration = Duration::from_secs(5);

    fn given_name(&self) -> Option<&str> {
        self.spec.name.as_deref()
    }

    fn topic(&self) -> Change {
        Change::Exchange(self.key())
    }

    fn deletion_policy(&self) -> DeletionPolicy {
        self.spec.deletion_policy
    }

    fn build(&self) -> Step<ManagedExchange> {
        let spec = &self.spec;
        let alternate =
            ("alternateExchange", "alternate-exchange", spec.alternate_exchange.clone().map(Into::into));
        let delayed = ("delayed", "x-delayed-type", spec.delayed.then(|| spec.kind.as_str().into()));
        let [by_header, by_property] = ["hash-header", "hash-property"].map(|key| ("arguments", key, None));
        Ok(ManagedExchange {
            claim: managed::unowned(self),
            kind: if spec.delayed { "x-delayed-message" } else { spec.kind.as_str() }.to_owned(),
            durable: spec.durable,
            internal: spec.internal,
            arguments: arguments::join(&spec.arguments, [alternate, delayed, by_header, by_property])?,
        })
    }

    async fn put(&mut self, request: ManagedExchange, broker: &Client, context: &Context) -> Step<Verdict> {
        let applied =
            broker.put_exchange(&ManagedExchange { claim: managed::claim(self), ..request }).await?;
        let (verdict, differences) = managed::report(self, &applied, context).await;
        self.status_or_default().differences = differences;
        Ok(verdict)
    }

    async fn release(&self, broker: &Client) -> Result<(), Error> {
        broker.release_exchange(&managed::claim(self)).await
    }

    async fn delete(&self, if_unused: bool, broker: &Client) -> Result<(), Error> {
        broker.delete_exchange(&Deletion { claim: managed::claim(self), if_unused }).await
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
        let expected = "{vhost: /, name: orders, owner: '', type: topic, durable: true, \
                        arguments: {alternate-exchange: audit}}";
        assert_eq!(exchange.build(), Ok(parse(expected)));
    }
}
