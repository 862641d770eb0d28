//! Of several replicas, only the holder of a Lease reconciles.

use std::time::Duration;

use anyhow::Context as _;
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder};

const LEASE_SECONDS: u64 = 15;
/// The leader renews this long before its lease ends.
const GRACE_SECONDS: u64 = 9;
/// A connection's read timeout runs from its last answer, idle time included. So this ends a leader that is
/// cut off just before its lease does, and lets a slow renewal use nearly all of the grace.
const SILENCE: Duration = Duration::from_secs(LEASE_SECONDS - 1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct Leadership(LeaseManager);

impl Leadership {
    /// The Lease is in the operator's own namespace.
    pub async fn seek(mut config: kube::Config, lease: &str, identity: &str) -> anyhow::Result<Self> {
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(SILENCE);
        let namespace = config.default_namespace.clone();
        let manager = LeaseManagerBuilder::new(config.try_into()?, lease)
            .with_namespace(&namespace)
            .with_identity(identity)
            .with_duration(LEASE_SECONDS)
            .with_grace(GRACE_SECONDS)
            .build();
        Ok(Self(manager.await.with_context(|| format!("cannot use the Lease {namespace}/{lease}"))?))
    }

    pub async fn won(&self) {
        while let Err(error) = self.0.changed().await {
            tracing::warn!(%error, "cannot read the Lease, and will try again");
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    /// Renews the lease for as long as that works, and returns why it no longer does.
    pub async fn lost(&self) -> anyhow::Error {
        match self.0.changed().await {
            Ok(_) => anyhow::anyhow!("another replica took the Lease"),
            Err(error) => anyhow::Error::new(error).context("cannot renew the Lease"),
        }
    }

    pub async fn give_up(&self) {
        if let Err(error) = self.0.release().await {
            tracing::warn!(%error, "cannot release the Lease, which will expire");
        }
    }
}
