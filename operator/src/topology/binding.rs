//! A binding has no name on the broker, so the resource's status remembers which routes are its own.

use leveret_api::Client;
use leveret_crds::{Binding, BindingStatus, DestinationType, Placement, Progress, Route};

use super::deletion;
use crate::cache::{Cache, Caches};
use crate::change::{Change, ClusterKey, ObjectKey, Placed, name};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::verdict::{Step, Verdict};
use crate::{finalizer, report};

impl Placed for Binding {
    fn placement(&self) -> &Placement {
        &self.spec.placement
    }
}

impl Reconciler for Binding {
    fn cache(caches: &Caches) -> &Cache<Self> {
        &caches.bindings
    }

    fn cluster(&self) -> ClusterKey {
        ClusterKey::of(self)
    }

    fn progress(status: &mut BindingStatus) -> &mut Progress {
        &mut status.progress
    }

    fn news(&self) -> Option<Change> {
        None
    }

    fn is_concerned(&self, change: &Change) -> bool {
        let route = &self.spec.route;
        let ends_at =
            |object: &ObjectKey, kind| route.destination_type == kind && object.is(self, &route.destination);
        match change {
            Change::Cluster(cluster) => cluster.holds(self),
            Change::Queue(queue) => ends_at(queue, DestinationType::Queue),
            Change::Exchange(exchange) => {
                exchange.is(self, &route.source) || ends_at(exchange, DestinationType::Exchange)
            }
            Change::Unbound { source, destination } => {
                *destination == route.destination && source.is(self, &route.source)
            }
            _ => false,
        }
    }

    async fn reconcile(&mut self, context: &Context) -> Step<Verdict> {
        if deletion::age(self).is_some() {
            let deleted = self.clone();
            let clean_up =
                async { unbind(&deleted, None, &context.broker(&deleted.cluster())?, context).await };
            return deletion::finish(self, clean_up, context).await;
        }
        let route = self.spec.route.clone();
        let broker = context.broker(&self.cluster())?;
        finalizer::add(self, &context.kube).await?;
        // Recorded before it is made, so that no crash or quick edit leaves a route that nothing remembers.
        if !self.status_or_default().routes.contains(&route) {
            self.status_or_default().routes.push(route.clone());
            report::status(self, context).await?;
        }
        // The new route first, so that no message goes unrouted during an edit.
        broker.bind(&build(self, &route)).await?;
        unbind(self, Some(&route), &broker, context).await?;
        let message = format!("{:?} routes to {:?}", route.source, route.destination);
        self.status_or_default().routes = vec![route];
        Ok(Verdict::ready("Bound", message))
    }
}

/// Removes the resource's routes, but for `keep` and those that another resource describes.
async fn unbind(binding: &Binding, keep: Option<&Route>, broker: &Client, context: &Context) -> Step<()> {
    let routes = binding.status.iter().flat_map(|status| &status.routes);
    for route in routes.filter(|route| Some(*route) != keep) {
        let source = ObjectKey::of(binding, &route.source);
        let shares = |other: &Binding| {
            other.spec.route == *route && source.is(other, &route.source) && name(other) != name(binding)
        };
        if context.caches.bindings.living(shares).is_empty() {
            broker.unbind(&build(binding, route)).await?;
        }
    }
    Ok(())
}

fn build(binding: &Binding, route: &Route) -> leveret_api::Binding {
    leveret_api::Binding {
        vhost: binding.spec.placement.vhost.clone(),
        source: route.source.clone(),
        destination: route.destination.clone(),
        destination_type: match route.destination_type {
            DestinationType::Queue => leveret_api::DestinationType::Queue,
            DestinationType::Exchange => leveret_api::DestinationType::Exchange,
        },
        routing_key: route.routing_key.clone(),
        arguments: route.arguments.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::resource;

    #[test]
    fn a_binding_hears_of_its_own_ends_and_no_others() {
        let binding: Binding =
            resource("b", "clusterRef: {name: shop}, source: orders, destination: billing");
        let key = |name| ObjectKey::of(&binding, name);
        assert!(binding.is_concerned(&Change::Exchange(key("orders"))));
        assert!(binding.is_concerned(&Change::Queue(key("billing"))));
        assert!(
            binding.is_concerned(&Change::Unbound { source: key("orders"), destination: "billing".into() })
        );
        assert!(!binding.is_concerned(&Change::Exchange(key("billing"))));
        assert!(!binding.is_concerned(&Change::Queue(ObjectKey { vhost: "other".into(), ..key("billing") })));
    }
}
