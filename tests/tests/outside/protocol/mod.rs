//! AMQP as any RabbitMQ client expects it. These tests need nothing but the AMQP port.

mod acknowledgements;
pub mod bad_input;
mod confirms;
pub mod consumers;
pub mod dead_letters;
pub mod declaring;
mod expiry;
mod handshake;
pub mod messages;
pub mod overflow;
pub mod prefetch;
pub mod request_reply;
mod routing;
pub mod streams;
mod transactions;
