//! Making and deleting things, as Terraform and rabbit-hole do.

use leveret_tests::*;
use serde_json::json;

use super::management::fields;

#[test]
fn a_binding_is_found_and_deleted_at_the_location_that_its_post_gave() {
    let broker = Broker::start();
    let api = broker.api();
    api.put("/api/queues/%2F/a%2Fq", &json!({}));
    let base = "/api/bindings/%2F/e/amq.headers/q";
    let bindings = [
        (json!({"routing_key": "", "arguments": {}}), "a%2Fq/~"),
        (json!({"routing_key": "a b/~_.#é", "arguments": {}}), "a%2Fq/a%2Bb%252F%257E_.%2523%25C3%25A9"),
        (json!({"routing_key": "k", "arguments": {"b": 1, "a": [true]}}), "a%2Fq/k~"),
        (json!({"routing_key": "k", "arguments": {"b": 2}}), "a%2Fq/k~"),
    ];
    let paths = bindings.each_ref().map(|(body, start)| {
        let response = api.send("POST", &format!("{base}/a%2Fq"), &[], &body.to_string());
        let location = response.headers()["location"].to_str().unwrap();
        assert!(response.status() == 201 && location.starts_with(start), "{response:?}");
        format!("{base}/{location}")
    });
    for ((body, _), path) in bindings.iter().zip(paths) {
        assert_eq!(fields(&api.get(&path).1, body), *body);
        assert_eq!([api.delete(&path).0, api.delete(&path).0], [204, 404]);
    }
    let left = api.get("/api/queues/%2F/a%2Fq/bindings?columns=source,routing_key").1;
    assert_eq!(left, json!([{"source": "", "routing_key": "a/q"}]));
}

#[test]
fn a_conditional_delete_spares_what_is_in_use() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), broker.api());
    let exchange = client.exchange("fanout");
    let queue = client.bound_queue(&exchange, "");
    let path = format!("/api/queues/%2F/{queue}");
    assert_eq!(api.put(&path, &json!({"durable": false})).0, 400);
    assert_eq!(api.delete(&format!("/api/exchanges/%2F/{exchange}?if-unused=true")).0, 400);
    let consumer = client.consume(&queue);
    assert_eq!(api.delete(&format!("{path}?if-unused=true")).0, 400);
    client.cancel(&consumer);
    client.send(&queue, &["a"]);
    assert_eq!(
        [api.delete(&format!("{path}?if-empty=true")).0, api.delete(&format!("{path}?if-empty=1")).0],
        [400; 2]
    );
    assert_eq!(api.delete(&format!("{path}/contents")).0, 204);
    assert_eq!([api.delete(&format!("{path}?if-empty=true")).0, api.delete(&path).0], [204, 404]);
}

#[test]
fn a_vhost_that_is_protected_or_in_use_loses_nothing() {
    let broker = Broker::start();
    let api = broker.api();
    api.put("/api/vhosts/v", &json!({}));
    let client = broker.endpoint(QueueType::Quorum).client_as("guest", "guest", "v").unwrap();
    ["empty", "full"].into_iter().for_each(|queue| drop(client.declare(queue, json!({})).unwrap()));
    client.send("full", &["a"]);
    assert_eq!(api.post("/api/vhosts/v/deletion/protection", &json!({})).0, 204);
    api.put("/api/vhosts/v", &json!({"description": "still protected"}));
    assert_eq!(api.delete("/api/vhosts/v").0, 412);
    assert_eq!(api.delete("/api/vhosts/v/deletion/protection").0, 204);
    assert_eq!(api.delete("/api/vhosts/v?if-unused=true").1["error"], "in_use");
    assert!(client.has_queue("empty"));
    assert_eq!(client.drain("full"), ["a"]);
    eventually_eq(|| api.delete("/api/vhosts/v?if-unused=true").0, 204);
    assert_eq!(api.get("/api/vhosts/v").0, 404);
}

#[test]
fn a_policy_takes_hold_and_shows_on_its_queues() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), broker.api());
    client.declare("capped", json!({})).unwrap();
    let policy =
        json!({"pattern": "^cap", "definition": {"max-length": 1}, "apply-to": "queues", "priority": 3});
    assert_eq!(
        [api.put("/api/policies/%2F/cap", &policy).0, api.put("/api/policies/%2F/cap", &policy).0],
        [201, 204]
    );
    assert_eq!(fields(&api.get("/api/policies/%2F/cap").1, &policy), policy);
    let shown = json!({"policy": "cap", "effective_policy_definition": {"max-length": 1}});
    assert_eq!(fields(&api.get("/api/queues/%2F/capped").1, &shown), shown);
    client.send("capped", &["a", "b"]);
    assert_eq!(client.drain("capped"), ["b"]);
    assert_eq!([api.delete("/api/policies/%2F/cap").0, api.delete("/api/policies/%2F/cap").0], [204, 404]);
}

#[test]
fn a_body_past_the_limit_or_of_the_wrong_shape_is_refused() {
    let broker = Broker::start();
    let mut socket = std::net::TcpStream::connect(broker.address("http")).unwrap();
    let head = "PUT /api/queues/%2F/q HTTP/1.1\r\nauthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\ncontent-length: 1048577\r\n\r\n";
    std::io::Write::write_all(&mut socket, head.as_bytes()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let answer = std::io::read_to_string(socket).unwrap();
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("1048576 bytes"), "{answer}");

    let deep = format!(r#"{{"arguments": {{"a": {}1{}}}}}"#, "[".repeat(100), "]".repeat(100));
    for body in ["{", "7", r#"{"durable": "yes"}"#, r#"{"arguments": 1}"#, &deep] {
        assert_eq!(broker.api().send("PUT", "/api/queues/%2F/q", &[], body).status(), 400, "{body}");
    }
    assert_eq!(broker.api().get("/api/queues/%2F/%FF").0, 400);
    assert_eq!(broker.api().get("/api/queues").1, json!([]));
}

#[test]
fn a_vhost_keeps_its_default_queue_type_until_a_put_names_another() {
    let broker = Broker::start();
    for (body, expected) in [
        (json!({"default_queue_type": "quorum"}), "quorum"),
        (json!({"description": "new"}), "quorum"),
        (json!({"default_queue_type": "undefined"}), "undefined"),
    ] {
        broker.api().set("/api/vhosts/shop", body);
        assert_eq!(broker.api().get("/api/vhosts/shop").1["default_queue_type"], expected);
    }
}

#[test]
fn a_queue_that_is_exclusive_or_on_an_unknown_node_is_refused() {
    let broker = Broker::start();
    let (api, path) = (broker.api(), "/api/queues/%2F/wanted");
    for (body, cause) in [(json!({"exclusive": true}), "exclusive"), (json!({"node": "nowhere"}), "nowhere")]
    {
        let (status, answer) = api.put(path, &body);
        assert!(status == 400 && answer["reason"].as_str().unwrap().contains(cause), "{answer}");
    }
    let node = api.get("/api/nodes").1[0]["name"].take();
    assert_eq!(api.put(path, &json!({"exclusive": false, "node": node.as_str().unwrap()})).0, 201);
}
