//! A harness for tests that see the broker only as its users do: as a process with ports and a folder.
//!
//! [`Broker`] runs the real binary, and [`Cluster`] several of them. An [`Endpoint`] is where clients
//! connect: a [`Client`] is lapin, a [`Wire`] sends what lapin cannot, and [`Traffic`] keeps confirmed
//! messages flowing while a test breaks something. [`Http`] and [`Watch`] speak to the other two ports.
//!
//! Every call blocks, and fails the test after [`PATIENCE`]. Tests wait with [`eventually`], not by sleeping.

mod broker;
mod client;
mod closed;
mod cluster;
mod confirms;
mod consumer;
mod endpoint;
mod http;
mod table;
mod tls;
mod traffic;
mod waiting;
mod wire;

pub use broker::Broker;
pub use client::{Client, persistent};
pub use closed::{Closed, refusal};
pub use cluster::Cluster;
pub use confirms::Confirms;
pub use consumer::{Consumer, Message};
pub use endpoint::{
    Endpoint, QueueType, on_any_broker, on_each_leveret_queue_type, on_each_queue_type, unique,
};
pub use http::{Http, Metrics, Watch};
pub use table::table;
pub use tls::{Authority, Identity, Tunnel};
pub use traffic::{Publisher, Traffic, assert_arrived, assert_kept, assert_passed_on};
pub use waiting::{PATIENCE, eventually, eventually_eq, succeed, wait};
pub use wire::{Incoming, Login, Wire};
