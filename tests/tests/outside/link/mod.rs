//! Shovels and the sidecar, between real processes.

mod refusals;
mod shovels;
mod sidecar;
mod sidecar_calls;
mod streams;

use leveret_amqp::method::{BasicAck, BasicPublish};
use leveret_amqp::{FieldTable, FieldValue, Properties, TableRef};
use leveret_tests::*;
use serde_json::{Value, json};

const PASSWORD: &str = "hunter2";

/// A broker that comes back on its port, with the user `link` and the queue `far`.
fn far_broker() -> Broker {
    let mut broker = Broker::stopped();
    broker.keep_amqp_port();
    broker.resume();
    broker.api().set("/api/users/link", json!({"password": PASSWORD, "tags": "impersonator"}));
    broker.api().set("/api/permissions/%2F/link", json!({"configure": ".*", "write": ".*", "read": ".*"}));
    broker.client().declare("far", json!({})).unwrap();
    broker
}

fn uri(broker: &Broker) -> String {
    format!("amqp://link:{PASSWORD}@{}", broker.address("amqp"))
}

fn sidecar_of(upstream: &Broker, flags: &[&str]) -> Broker {
    let mut sidecar = Broker::stopped();
    sidecar.set("--upstream", uri(upstream));
    sidecar.flags.extend(flags.iter().map(|flag| flag.to_string()));
    sidecar.resume();
    sidecar
}

fn put_shovel(broker: &Broker, value: Value) {
    broker.api().set("/api/parameters/shovel/%2F/move", json!({"value": value}));
}

fn status(broker: &Broker) -> Value {
    broker.api().get("/api/shovels/vhost/%2F/move").1
}

fn wire(broker: &Broker) -> Wire {
    broker.endpoint(QueueType::Classic).wire()
}

/// Publishes what a general client library would alter or refuse, and returns its properties and body.
pub fn publish_odd_message(wire: &mut Wire, to: BasicPublish) -> (Vec<u8>, Vec<u8>) {
    let headers =
        [("z", FieldValue::Binary(vec![255, 0])), ("a", FieldValue::Decimal { scale: 2, value: 5 })];
    let headers = FieldTable::from_iter(headers).to_bytes();
    let properties = Properties {
        headers: Some(TableRef::parse(&headers).unwrap()),
        correlation_id: Some(&[0xff, 0xfe]),
        delivery_mode: Some(2),
        expiration: Some(b"600000"),
        priority: Some(3),
        user_id: Some(b"guest"),
        ..Properties::default()
    };
    let body: Vec<u8> = (0..300_000u32).map(|index| (index % 251) as u8).collect();
    wire.select_confirms();
    wire.write(&wire.frames(to, &properties, &body)).unwrap();
    wire.expect(BasicAck::ID);
    (properties.to_bytes(), body)
}

pub fn first_of(broker: &Broker, queue: &str) -> Incoming {
    let mut wire = wire(broker);
    wire.consume(queue);
    wire.receive()
}
