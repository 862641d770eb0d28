//! Pure functions from a Cluster to its children, one file for each kind.

mod names;
mod secret;
mod service;
mod stateful_set;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Secret, Service};
use leveret_crds::Cluster;

pub use self::names::{Names, children_selector, labelled_parent};
pub use self::secret::Credentials;

/// What a Cluster's children depend on besides its spec.
pub struct Inputs {
    pub image: String,
    pub admin: Credentials,
    pub default_user: Credentials,
}

pub struct Children {
    pub secrets: [Secret; 2],
    pub services: [Service; 2],
    pub stateful_set: StatefulSet,
}

pub fn children(cluster: &Cluster, inputs: &Inputs) -> Children {
    Children {
        secrets: [secret::admin(cluster, &inputs.admin), secret::default_user(cluster, &inputs.default_user)],
        services: [service::client(cluster), service::headless(cluster)],
        stateful_set: stateful_set::build(cluster, &inputs.image),
    }
}
