//! The resources of `leveret.dev/v1`, and the CustomResourceDefinitions generated from them.
//!
//! Each kind has a file. `reference`, `units` and `status` hold the fields that kinds share, and `rules`
//! their shared CEL rules. The doc comments on fields are what `kubectl explain` shows, and the rules run in
//! the API server, so there is no webhook.

// Clippy takes two printer columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

mod autoscaler;
mod binding;
mod cluster;
mod exchange;
mod generated;
mod policy;
mod queue;
mod reference;
mod rules;
mod shovel;
mod status;
mod units;
mod user;
mod vhost;

pub use autoscaler::{Autoscaler, AutoscalerSpec, AutoscalerStatus, ScaledQueue, TargetRef};
pub use binding::{Binding, BindingSpec, BindingStatus, DestinationType, Route};
pub use cluster::{Cluster, ClusterSpec, ClusterStatus, Grant, ServiceType, Storage};
pub use exchange::{Exchange, ExchangeSpec, ExchangeStatus, ExchangeType};
pub use generated::{definitions, definitions_yaml, field_reference};
pub use policy::Policy;
pub use queue::{ACCEPT_DISCARD_ANNOTATION, Overflow, Queue, QueueCounts, QueueSpec, QueueStatus, QueueType};
pub use reference::{Arguments, ClusterRef, DeletionPolicy, Placement};
pub use shovel::{Shovel, ShovelEnd, ShovelSpec, ShovelStatus};
pub use status::{PAUSED_ANNOTATION, Progress};
pub use units::{Size, Span};
pub use user::{User, UserSpec};
pub use vhost::{Vhost, VhostLimits};
