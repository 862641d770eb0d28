//! The HTTP API of `docs/http-api.md`, the users that it makes, and the metrics.

mod access;
mod any_node;
mod definitions;
mod lists;
pub mod managed;
mod management;
mod messages;
mod metrics;
mod prometheus;
mod roles;
mod topology;
pub mod watch;
