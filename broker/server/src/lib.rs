//! `leveret-broker`: the `amqp`, `http` and `metrics` listeners around one cluster node. `life` takes the
//! process from its `options` to an orderly stop. It is a library so that the fuzz targets can reach it.

mod access;
mod alarms;
mod amqp;
mod broker;
mod deposit;
mod embedded;
mod http;
pub mod life;
mod metrics;
pub mod options;
mod pace;
mod peers;
pub mod repair;
mod scrub;
mod shovels;
mod sidecar;
mod storage;
pub mod survival;
mod tls;

pub use broker::Broker;
pub use embedded::Embedded;
