//! The chart, the operator and the broker together, in real Kubernetes. Run it by `make kind-test`.
//!
//! Each test has a `namespace` of its own, at the restricted Pod Security level. It acts as a user does:
//! through kubectl and helm (`commands`), and through AMQP and the HTTP API (`broker`).

mod billing;
mod broker;
mod commands;
mod namespace;
mod operator;
mod process;
mod rabbitmq;
mod traffic;

mod admission;
mod autoscaling;
mod cluster;
mod deletion;
mod link;
mod long;
mod migration;
mod patterns;
mod replication;
mod tenants;
mod topology;
