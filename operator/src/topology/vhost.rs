use std::time::Duration;

use leveret_api::{Client, Error};
use leveret_crds::{ClusterRef, DeletionPolicy, Progress, QueueType, Vhost, VhostLimits};

use super::object::{Object, reconciled_as_object};
use crate::change::{Change, Placed};
use crate::context::Context;
use crate::controller::Reconciler;
use crate::tenancy;
use crate::verdict::{Step, Verdict};

impl Placed for Vhost {
    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn vhost(&self) -> &str {
        self.broker_name()
    }
}

impl Reconciler for Vhost {
    reconciled_as_object!(vhosts);

    fn progress(status: &mut Progress) -> &mut Progress {
        status
    }

    fn interests(&self) -> Vec<Change> {
        vec![self.topic()]
    }

    fn vhosts(&self) -> Vec<&str> {
        vec![self.vhost()]
    }
}

impl Object for Vhost {
    type Request = (leveret_api::Vhost, VhostLimits);

    /// One `kubectl delete -f` also stops the workers that keep it in use.
    const GRACE: Duration = Duration::from_secs(5);

    fn given_name(&self) -> Option<&str> {
        self.spec.name.as_deref()
    }

    fn topic(&self) -> Change {
        Change::Vhost(self.key())
    }

    /// A tenant that could delete its vhost could make it again without its limits. `/` is the Cluster's.
    fn deletion_policy(&self) -> DeletionPolicy {
        if self.is_tenant() || self.broker_name() == "/" {
            DeletionPolicy::Retain
        } else {
            self.spec.deletion_policy
        }
    }

    fn build(&self) -> Step<Self::Request> {
        let spec = &self.spec;
        tenancy::reserve(self, spec.limits.is_some(), "set a vhost's limits")?;
        tenancy::reserve(self, spec.deletion_policy == DeletionPolicy::Delete, "delete a vhost")?;
        let vhost = leveret_api::Vhost {
            description: spec.description.clone().unwrap_or_default(),
            default_queue_type: Some(spec.default_queue_type.map_or("", QueueType::as_str).to_owned()),
            tags: Vec::new(),
        };
        Ok((vhost, spec.limits.clone().unwrap_or_default()))
    }

    async fn put(&mut self, (vhost, limits): Self::Request, broker: &Client, _: &Context) -> Step<Verdict> {
        broker.put_vhost(self.broker_name(), &vhost).await?;
        if !self.is_tenant() {
            for (limit, value) in limits.named() {
                broker.set_vhost_limit(self.broker_name(), limit, value).await?;
            }
        }
        Ok(self.applied())
    }

    async fn delete(&self, if_unused: bool, broker: &Client) -> Result<(), Error> {
        broker.delete_vhost(self.broker_name(), if_unused).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::resource;

    #[test]
    fn a_default_queue_type_that_is_taken_out_of_the_spec_is_lifted() {
        let vhost: Vhost = resource("red", "clusterRef: {name: shop}");
        assert_eq!(vhost.build().unwrap().0.default_queue_type.as_deref(), Some(""));
    }
}
