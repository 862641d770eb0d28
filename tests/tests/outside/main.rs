//! What users see of the real `leveret-broker`. Build it first: `cargo build --bin leveret-broker`.
//!
//! With `LEVERET_TEST_AMQP_ADDRESS=IP:PORT`, the tests in `protocol` go to that broker, which checks the
//! tests themselves. RabbitMQ 4.2.5 passes them. What Leveret does otherwise on purpose is in `departures`.

mod access;
mod cluster;
mod ctl;
mod departures;
mod disks;
mod http;
mod link;
mod node;
#[cfg(target_os = "linux")]
mod overload;
mod patterns;
mod protocol;
