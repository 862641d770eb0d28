//! The routes that have types. Any other is reached by its path, as through [`Client::get`].

use std::time::Duration;

use serde_json::json;

use super::{Client, Error, Method, send};
use crate::{
    Applied, Binding, Claim, ClusterInfo, Consumer, ConsumerQuery, Deletion, ManagedExchange, ManagedQueue,
    Overview, Pause, Permissions, QueueInfo, Refusal, RefusalKind, Resume, User, Vhost,
};

impl Client {
    pub async fn overview(&self) -> Result<Overview, Error> {
        self.get(&["overview"]).await
    }

    /// The queues of one vhost, or of all.
    pub async fn queues(&self, vhost: Option<&str>) -> Result<Vec<QueueInfo>, Error> {
        match vhost {
            Some(vhost) => self.get(&["queues", vhost]).await,
            None => self.get(&["queues"]).await,
        }
    }

    pub async fn queue(&self, vhost: &str, name: &str) -> Result<QueueInfo, Error> {
        self.get(&["queues", vhost, name]).await
    }

    /// Makes the vhost, or replaces its settings.
    pub async fn put_vhost(&self, name: &str, vhost: &Vhost) -> Result<(), Error> {
        self.put(&["vhosts", name], vhost).await
    }

    /// Deletes the vhost with all that is in it. With `if_unused`, a queue in use refuses.
    pub async fn delete_vhost(&self, name: &str, if_unused: bool) -> Result<(), Error> {
        self.delete(&["vhosts", name], &[("if-unused", if_unused)]).await
    }

    /// Sets a limit such as `max-queues`, or with none lifts it.
    pub async fn set_vhost_limit(&self, vhost: &str, limit: &str, value: Option<u64>) -> Result<(), Error> {
        self.set_limit(["vhost-limits", vhost, limit], value).await
    }

    pub async fn set_user_limit(&self, user: &str, limit: &str, value: Option<u64>) -> Result<(), Error> {
        self.set_limit(["user-limits", user, limit], value).await
    }

    async fn set_limit(&self, path: [&str; 3], value: Option<u64>) -> Result<(), Error> {
        match value {
            Some(value) => self.put(&path, &json!({"value": value})).await,
            None => self.delete(&path, &[]).await,
        }
    }

    pub async fn delete_policy(&self, vhost: &str, name: &str) -> Result<(), Error> {
        self.delete(&["policies", vhost, name], &[]).await
    }

    pub async fn delete_user(&self, name: &str) -> Result<(), Error> {
        self.delete(&["users", name], &[]).await
    }

    pub async fn delete_permissions(&self, vhost: &str, user: &str) -> Result<(), Error> {
        self.delete(&["permissions", vhost, user], &[]).await
    }

    pub async fn put_user(&self, name: &str, user: &User) -> Result<(), Error> {
        self.put(&["users", name], user).await
    }

    pub async fn put_permissions(&self, vhost: &str, user: &str, rights: &Permissions) -> Result<(), Error> {
        self.put(&["permissions", vhost, user], rights).await
    }

    pub async fn put_queue(&self, queue: &ManagedQueue) -> Result<Applied, Error> {
        self.ask(Method::PUT, &["leveret", "queues"], queue).await
    }

    pub async fn release_queue(&self, claim: &Claim) -> Result<(), Error> {
        self.post(&["leveret", "queues", "release"], claim).await
    }

    pub async fn delete_queue(&self, deletion: &Deletion) -> Result<(), Error> {
        self.post(&["leveret", "queues", "delete"], deletion).await
    }

    pub async fn put_exchange(&self, exchange: &ManagedExchange) -> Result<Applied, Error> {
        self.ask(Method::PUT, &["leveret", "exchanges"], exchange).await
    }

    pub async fn release_exchange(&self, claim: &Claim) -> Result<(), Error> {
        self.post(&["leveret", "exchanges", "release"], claim).await
    }

    pub async fn delete_exchange(&self, deletion: &Deletion) -> Result<(), Error> {
        self.post(&["leveret", "exchanges", "delete"], deletion).await
    }

    pub async fn bind(&self, binding: &Binding) -> Result<(), Error> {
        self.post(&["leveret", "bind"], binding).await
    }

    pub async fn unbind(&self, binding: &Binding) -> Result<(), Error> {
        self.post(&["leveret", "unbind"], binding).await
    }

    pub async fn cluster(&self) -> Result<ClusterInfo, Error> {
        self.get(&["leveret", "cluster"]).await
    }

    /// Starts to move everything off the node. It leaves [`ClusterInfo::members`] when that is done.
    pub async fn retire(&self, node: &str) -> Result<(), Error> {
        self.post(&["leveret", "nodes", node, "retire"], &json!({})).await
    }

    /// Refused unless every member knows that version. Releases that do not can no longer run.
    pub async fn raise_format_version(&self, version: u32) -> Result<(), Error> {
        self.put(&["leveret", "format-version"], &crate::FormatVersion { version }).await
    }

    /// None if the node may stop now, or else the reason why not.
    pub async fn objection_to_stopping(&self, node: &str) -> Result<Option<String>, Error> {
        match send(self.request(Method::GET, &["leveret", "nodes", node, "may-stop"])?).await {
            Ok(_) => Ok(None),
            Err(Error::Refused(Refusal { error: RefusalKind::QuorumCritical, reason, .. })) => {
                Ok(Some(reason))
            }
            Err(error) => Err(error),
        }
    }

    /// The consumers of these queues, on every node that answers.
    pub async fn consumers(&self, vhost: &str, queues: &[String]) -> Result<Vec<Consumer>, Error> {
        let query = ConsumerQuery { vhost: vhost.to_owned(), queues: queues.to_vec() };
        self.ask(Method::POST, &["leveret", "consumers", "list"], &query).await
    }

    /// Stops deliveries to these consumers until the lease ends. A repeat renews it.
    pub async fn pause_consumers(&self, ids: &[String], lease: Duration) -> Result<(), Error> {
        let pause = Pause { ids: ids.to_vec(), lease_ms: lease.as_millis().try_into().unwrap_or(u64::MAX) };
        self.post(&["leveret", "consumers", "pause"], &pause).await
    }

    pub async fn resume_consumers(&self, ids: &[String]) -> Result<(), Error> {
        self.post(&["leveret", "consumers", "resume"], &Resume { ids: ids.to_vec() }).await
    }
}
