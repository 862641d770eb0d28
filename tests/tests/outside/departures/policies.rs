//! Policies and a vhost's default type, as a client sees them.

use lapin::options::QueueDeclareOptions;
use leveret_amqp::method::BasicDeliver;
use leveret_tests::*;
use serde_json::{Value, json};

/// `kind` is `policies` or `operator-policies`. Returns the policy's path.
fn apply(broker: &Broker, kind: &str, name: &str, definition: Value) -> String {
    let path = format!("/api/{kind}/%2F/{name}");
    let to = if kind == "policies" { "all" } else { "queues" };
    broker
        .api()
        .set(&path, json!({"pattern": format!("^{name}$"), "definition": definition, "apply-to": to}));
    path
}

#[test]
fn a_policy_changes_a_live_queue_until_it_is_deleted() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let client = endpoint.client();
        let (queue, dead) = (client.queue(json!({})), client.queue(json!({})));
        client.send(&queue, &["a", "b", "c"]);
        let definition =
            json!({"max-length": 1, "dead-letter-exchange": "", "dead-letter-routing-key": dead});
        let policy = apply(broker, "policies", &queue, definition);
        client.consume(&dead).expect(["a", "b"]);
        client.declare(&queue, json!({})).unwrap();
        broker.api().delete(&policy);
        client.send(&queue, &["d"]);
        assert_eq!(client.drain(&queue), ["c", "d"]);
    });
}

#[test]
fn an_operator_policy_caps_what_a_client_or_a_policy_asks_for() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-max-length": 4}));
        apply(broker, "policies", &queue, json!({"max-length": 3}));
        apply(broker, "operator-policies", &queue, json!({"max-length": 2}));
        client.send(&queue, &["a", "b", "c", "d"]);
        assert_eq!(client.drain(&queue), ["c", "d"]);
    });
}

#[test]
fn a_policy_gives_a_live_exchange_an_alternate() {
    let broker = Broker::start();
    let client = broker.client();
    let (exchange, audit) = (client.exchange("direct"), client.bound_queue("amq.fanout", ""));
    client.publish(&exchange, "key", "before");
    apply(&broker, "policies", &exchange, json!({"alternate-exchange": "amq.fanout"}));
    client.publish(&exchange, "key", "after");
    assert_eq!(client.drain(&audit), ["after"]);
}

#[test]
fn a_policy_sets_the_timeout_of_a_running_consumer() {
    let broker = Broker::start();
    let client = broker.client();
    let (queue, mut wire) = (client.queue(json!({})), broker.endpoint(QueueType::Classic).wire());
    wire.consume(&queue);
    apply(&broker, "policies", &queue, json!({"consumer-timeout": 50}));
    client.send(&queue, &["a"]);
    wire.expect(BasicDeliver::ID);
    wire.channel_closed().assert(406, "Timeout value used: 50 ms");
}

#[test]
fn a_queue_that_names_no_type_gets_its_vhosts_default() {
    let broker = Broker::start();
    broker.api().set("/api/vhosts/%2F", json!({"default_queue_type": "quorum"}));
    let client = broker.client();
    client.declare_with("shared", QueueDeclareOptions::durable(), json!({})).unwrap();
    let exclusive = client.exclusive_queue();
    let kind = |name: &str| broker.api().get(&format!("/api/queues/%2F/{name}")).1["type"].take();
    assert_eq!([kind("shared"), kind(&exclusive)], ["quorum", "classic"]);
}
