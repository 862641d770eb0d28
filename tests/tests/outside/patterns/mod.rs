//! What Leveret adds to the protocol through arguments and headers, as `docs/patterns.md` describes it.

mod browsing;
mod conversion;
mod deduplication;
mod delays;
mod ordering;
mod retries;
mod survival;

use lapin::BasicProperties;
use leveret_tests::*;
use serde_json::{Value, json};

fn with_headers(headers: Value) -> BasicProperties {
    persistent().with_headers(table(headers))
}

fn with_id(id: &str) -> BasicProperties {
    persistent().with_message_id(id.into())
}

/// A new delayed exchange, and a queue to which it routes every key.
fn delayed_route(client: &Client) -> (String, String) {
    let exchange = unique("delayed");
    client.declare_exchange(&exchange, "x-delayed-message", json!({"x-delayed-type": "topic"})).unwrap();
    let queue = client.bound_queue(&exchange, "#");
    (exchange, queue)
}

fn messages_path(queue: &str) -> String {
    format!("/api/leveret/queues/%2F/{queue}/messages")
}

/// One field of each waiting message.
fn browse(broker: &Broker, queue: &str, field: &str) -> Value {
    let (status, page) = broker.api().get(&messages_path(queue));
    assert_eq!(status, 200, "{page}");
    page["messages"].as_array().unwrap().iter().map(|message| message[field].clone()).collect()
}
