//! AMQP where Leveret goes beyond RabbitMQ, differs from it on purpose, or has words and flags of its own.

mod amplification;
mod choosing_exchanges;
mod dead_letters;
mod every_queue_type;
mod frames;
mod limits;
mod old_clients;
mod permissions;
mod policies;
mod quotas;
mod races;
mod streams;
mod throttling;
mod tls;
