//! A binding has no name on the broker, so the resource's status remembers which routes are its own.

use leveret_api::Client;
use leveret_crds::{Binding, BindingStatus, DestinationType, Progress, Route};

use super::deletion;
use crate::cache::Caches;
use crate::change::{Change, ClusterKey, ObjectKey, Placed};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::mirror::Cache;
use crate::verdict::{Step, Verdict};
use crate::{finalizer, report, tenancy};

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

    fn interests(&self) -> Vec<Change> {
        let route = &self.spec.route;
        let destination = ObjectKey::of(self, &route.destination);
        let destination = match route.destination_type {
            DestinationType::Queue => Change::Queue(destination),
            DestinationType::Exchange => Change::Exchange(destination),
        };
        vec![Change::Exchange(ObjectKey::of(self, &route.source)), destination, unbound(self, route)]
    }

    fn vhosts(&self) -> Vec<&str> {
        vec![self.vhost()]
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
        let shares = |other: &Binding| {
            other.spec.route == *route
                && other.metadata.uid != binding.metadata.uid
                && tenancy::check(other, context).is_ok()
        };
        if context.caches.bindings.living_among(&unbound(binding, route), shares).is_empty() {
            broker.unbind(&build(binding, route)).await?;
        }
    }
    Ok(())
}

fn unbound(binding: &Binding, route: &Route) -> Change {
    Change::Unbound { source: ObjectKey::of(binding, &route.source), destination: route.destination.clone() }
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
        let unbound = Change::Unbound { source: key("orders"), destination: "billing".into() };
        assert_eq!(
            binding.interests(),
            [Change::Exchange(key("orders")), Change::Queue(key("billing")), unbound]
        );
    }
}
