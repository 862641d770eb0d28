//! Exporting and importing definitions.

use leveret_tests::*;
use serde_json::{Value, json};

/// With the quirks of a file that RabbitMQ wrote.
fn file() -> Value {
    let policy =
        json!({"pattern": ".*", "definition": {"max-length": 5}, "priority": 0, "apply-to": "queues"});
    json!({
        "users": [{"name": "app", "password": "secret", "tags": "management", "limits": {"max-channels": 4}}],
        "vhosts": [{"name": "v", "metadata": {"description": "d", "tags": ["a"], "default_queue_type": "undefined"}}],
        "permissions": [{"user": "app", "vhost": "v", "configure": ".*", "write": ".*", "read": ".*"}],
        "topic_permissions": [{"user": "app", "vhost": "v", "exchange": "amq.topic", "write": "a", "read": "b"}],
        "global_parameters": [{"name": "cluster_name", "value": "shop"}, {"name": "internal_cluster_id", "value": "x"}],
        "parameters": [
            {"vhost": "v", "component": "vhost-limits", "name": "limits", "value": {"max-queues": 9}},
            {"vhost": "v", "component": "operator_policy", "name": "cap", "value": policy},
        ],
        "policies": [{"vhost": "v", "name": "ttl", "pattern": "^bill", "definition": {"message-ttl": 60000}}],
        "queues": [{"vhost": "v", "name": "billing", "durable": true, "arguments": {"x-queue-type": "quorum"}}],
        "exchanges": [{"vhost": "v", "name": "orders", "type": "topic", "durable": true, "arguments": []}],
        "bindings": [{"vhost": "v", "source": "orders", "destination": "billing", "destination_type": "queue", "routing_key": "#"}],
    })
}

#[test]
fn an_import_works_and_its_export_builds_the_same_broker() {
    let [first, second] = [Broker::start(), Broker::start()];
    assert_eq!(
        [first.api().post("/api/definitions", &file()).0, first.api().post("/api/definitions", &file()).0],
        [204; 2]
    );
    let (_, export) = first.api().get("/api/definitions");
    assert_eq!(second.api().post("/api/definitions", &export).0, 204);
    assert_eq!(second.api().get("/api/definitions").1, export);

    let client = second.endpoint(QueueType::Quorum).client_as("app", "secret", "v").unwrap();
    client.publish("orders", "order.created", "routed");
    assert_eq!(client.drain("billing"), ["routed"]);
    let get = |path: &str| second.api().get(&format!("/api/{path}")).1;
    assert_eq!(
        get("queues/v/billing")["effective_policy_definition"],
        json!({"max-length": 5, "message-ttl": 60000})
    );
    assert_eq!(get("vhost-limits"), json!([{"vhost": "v", "value": {"max-queues": 9}}]));
    assert_eq!(get("user-limits"), json!([{"user": "app", "value": {"max-channels": 4}}]));
    assert_eq!(get("topic-permissions"), file()["topic_permissions"]);
    assert_eq!([&get("vhosts/v")["description"], &get("overview")["cluster_name"]], ["d", "shop"]);

    assert_eq!(second.api().post("/api/definitions/%2F", &get("definitions/v")).0, 204);
    for section in ["parameters", "policies", "queues", "exchanges", "bindings"] {
        assert_eq!(get("definitions/%2F")[section], get("definitions/v")[section]);
    }
}

#[test]
fn a_file_with_one_fault_changes_nothing() {
    let broker = Broker::start();
    let (_, before) = broker.api().get("/api/definitions");
    for (place, value, cause) in [
        ("/bindings/0/destination", json!("absent"), "absent"),
        ("/queues/0/arguments", json!({"x-max-length": "many"}), "billing"),
        ("/parameters/0/component", json!("shovel"), "shovel"),
        ("/users/0/password", json!(1234), "password"),
        ("/queues/0/vhost", Value::Null, "names no vhost"),
    ] {
        let mut file = file();
        *file.pointer_mut(place).unwrap() = value;
        let (status, body) = broker.api().post("/api/definitions", &file);
        assert!(status == 400 && body["reason"].as_str().unwrap().contains(cause), "{place}: {body}");
    }
    assert_eq!(broker.api().get("/api/definitions").1, before);
}

#[test]
fn a_cluster_judges_a_queue_with_no_type_as_the_quorum_queue_that_it_becomes() {
    let cluster = Cluster::start(1);
    let api = cluster.nodes[0].api();
    let queue = json!({"name": "wide", "durable": true, "arguments": {"x-quorum-initial-group-size": 5}});
    assert_eq!(api.post("/api/definitions/%2F", &json!({"queues": [queue]})), (204, json!(null)));
    assert_eq!(api.get("/api/queues/%2F/wide").1["type"], "quorum");
}
