//! The HTTP API of `docs/http-api.md`, and the console's pages.
//!
//! `listener` accepts connections. `gate` logs the caller in, finds the row in `routes`, and checks
//! the tag and the vhost that it asks for; only then is the body read and a handler run. A handler
//! takes a [`Request`] and gives an [`Answer`], and there is a file of them for each kind of object.
//! What only another node knows comes through `remote`, and what needs a past from `rates`.

mod answer;
mod backup;
mod bindings;
mod browse;
mod connections;
mod console;
mod definitions;
mod discards;
mod draining;
mod exchanges;
pub(crate) mod gate;
mod health;
mod import;
mod limits;
pub mod listener;
mod listing;
mod managed;
mod messages;
mod nodes;
mod overview;
mod parameters;
mod permissions;
mod policies;
mod properties;
mod queue_row;
mod queues;
mod rates;
mod remote;
mod request;
mod routes;
mod shovels;
mod table;
mod trace;
mod users;
mod vhosts;
mod watch;

use std::sync::Arc;

use tokio::net::TcpListener;

use self::answer::{Answer, Problem};
pub use self::health::is_in_service;
pub use self::parameters::cluster_name;
pub use self::rates::{DELIVERED, Rates as State};
use self::request::Request;
use crate::broker::Broker;
use crate::tls;

/// Tools choose their requests by this version of RabbitMQ, whose API and metrics ours follow.
pub const RABBITMQ_VERSION: &str = "4.2.5";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const PRODUCT: &str = "Leveret";

/// Starts to answer other nodes, and to measure rates.
pub fn register(broker: &Arc<Broker>) {
    remote::register(broker);
    tokio::spawn(rates::follow(broker.clone()));
}

/// Ends soon after the broker starts to stop.
pub async fn serve(broker: Arc<Broker>, listener: TcpListener, tls: Option<tls::Acceptor>) {
    let stopping = broker.stopping.clone();
    let router = console::routes().fallback(gate::handle).with_state(broker);
    listener::serve(listener, tls, router, stopping).await;
}
