//! Pure functions from a Cluster to its children, one file for each kind.

mod container;
mod disruption_budget;
mod names;
mod peers;
mod pod;
mod service;
mod stateful_set;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

pub use self::disruption_budget::disruption_budget;
pub use self::names::{
    AMQP, CLUSTER_SECRET_KEY, NO_ZONE, Names, ZONE_ANNOTATION, ZONE_LABEL, host, metadata,
};
pub use self::peers::peers;
pub use self::service::{client_service, external_service, headless_service};
pub use self::stateful_set::stateful_set;

/// What a Cluster's children depend on besides its spec.
pub struct Inputs {
    pub image: String,
    /// It lags the spec during a shrink.
    pub replicas: i32,
    /// The size that the StatefulSet was made with.
    pub claim_size: Option<Quantity>,
}
