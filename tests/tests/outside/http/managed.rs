//! Topology that has an owner, and the clients that declare it too.

use leveret_tests::*;
use serde_json::{Value, json};

pub const QUEUES: &str = "/api/leveret/queues";
pub const EXCHANGES: &str = "/api/leveret/exchanges";

/// A body that serves to put, release and delete a queue or an exchange.
pub fn managed(name: &str, kind: &str, arguments: Value) -> Value {
    json!({
        "vhost": "/", "name": name, "owner": "shop/it", "type": kind, "durable": true, "arguments": arguments,
        "if_unused": true,
    })
}

pub fn binding(source: &str, destination: &str, key: &str) -> Value {
    json!({
        "vhost": "/", "source": source, "destination": destination, "destination_type": "queue",
        "routing_key": key, "arguments": {},
    })
}

fn with(body: &Value, field: &str, value: impl Into<Value>) -> Value {
    let mut body = body.clone();
    body[field] = value.into();
    body
}

#[track_caller]
fn assert_refused((status, body): (u16, Value), expected: (u16, &str)) {
    assert_eq!((status, body["error"].as_str().unwrap_or_default()), expected, "{body}");
}

#[test]
fn a_put_creates_edits_and_adopts_in_place() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (client, api, queue) = (endpoint.client(), broker.api(), unique("managed"));
        let outcome = |body: &Value| api.put(QUEUES, body).1["outcome"].clone();
        let unlimited = managed(&queue, endpoint.queue_type.name(), json!({}));
        assert_eq!([outcome(&unlimited), outcome(&unlimited)], ["created", "unchanged"]);
        client.prefetch(1);
        let mut consumer = client.consume(&queue);
        client.send(&queue, &["a", "b"]);

        let limited =
            with(&unlimited, "arguments", json!({"x-max-length": 1, "x-overflow": "reject-publish"}));
        assert_eq!(outcome(&limited), "updated");
        assert!(client.try_publish("", &queue, "refused", persistent()).unwrap().is_nack());
        assert_eq!(outcome(&with(&unlimited, "owner", "shop/other")), "adopted");
        client.send(&queue, &["c"]);
        ["a", "b", "c"].into_iter().for_each(|body| consumer.expect([body])[0].ack());
    });
}

#[test]
fn the_owner_wins_on_what_it_sets_and_a_client_gives_the_rest() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (client, api, queue) = (endpoint.client(), broker.api(), unique("managed"));
        let body = managed(&queue, endpoint.queue_type.name(), json!({"x-max-length": 2}));
        api.put(QUEUES, &body);
        let differences = || api.put(QUEUES, &body).1["differences"].clone();
        client.declare(&queue, json!({})).unwrap();
        assert_eq!(differences(), json!([{"setting": "x-max-length", "managed": 2, "declared": null}]));

        let failures = client.exchange("fanout");
        let dead = client.bound_queue(&failures, "");
        client.declare(&queue, json!({"x-max-length": 3, "x-dead-letter-exchange": failures})).unwrap();
        assert_eq!(differences(), json!([{"setting": "x-max-length", "managed": 2, "declared": 3}]));
        client.send(&queue, &["a", "b", "c"]);
        assert_eq!(client.get(&dead).body(), "a");

        assert_eq!(api.put(QUEUES, &with(&body, "arguments", json!({}))).1["differences"], json!([]));
        client.send(&queue, &["d", "e"]);
        assert_eq!(client.drain(&queue), ["c", "d", "e"]);
    });
}

#[test]
fn a_client_that_names_no_type_can_declare_a_managed_quorum_queue() {
    let broker = Broker::start();
    broker.api().put(QUEUES, &managed("billing", "quorum", json!({})));
    broker.client().declare_with("billing", Default::default(), json!({})).unwrap();
    let (_, queue) = broker.api().get("/api/queues/%2F/billing");
    assert_eq!((&queue["type"], &queue["durable"]), (&json!("quorum"), &json!(true)));
}

#[test]
fn a_policy_that_would_discard_messages_is_refused_on_request_and_so_is_uncovering_one() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), broker.api());
    let queues = [(); 2].map(|()| client.queue(json!({})));
    queues.iter().for_each(|queue| client.send(queue, &["a", "b", "c"]));
    let limit =
        |length, priority| json!({"pattern": "", "priority": priority, "definition": {"max-length": length}});
    let path = |name| format!("/api/policies/%2F/{name}?keep_messages=true");
    let (status, refusal) = api.put(&path("tight"), &limit(1, 0));
    assert_eq!((status, &refusal["error"], &refusal["messages"]), (409, &json!("would_discard"), &json!(4)));
    api.set(&path("loose"), limit(3, 1));
    api.set(&path("tight"), limit(1, 0));
    assert_eq!(api.delete(&path("loose")).1["messages"], 4);
    assert_eq!(client.drain(&queues[0]), ["a", "b", "c"]);
    assert_eq!(api.delete("/api/policies/%2F/loose").0, 204);
    assert_eq!(client.drain(&queues[1]), ["c"]);
}

#[test]
fn settings_that_would_discard_messages_wait_for_consent() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (client, api) = (endpoint.client(), broker.api());
        let queue = client.queue(json!({}));
        client.send(&queue, &["a", "b", "c"]);
        let shorter = managed(&queue, endpoint.queue_type.name(), json!({"x-max-length": 1}));
        for (body, count) in
            [(&shorter, 2), (&with(&shorter, "arguments", json!({"x-max-length-bytes": 0})), 3)]
        {
            let (status, refusal) = api.put(QUEUES, body);
            assert_eq!(
                (status, &refusal["error"], &refusal["messages"]),
                (409, &json!("would_discard"), &json!(count))
            );
        }
        // A TTL holds only for later messages.
        assert_eq!(
            api.put(QUEUES, &with(&shorter, "arguments", json!({"x-message-ttl": 0}))).1["outcome"],
            "adopted"
        );
        client.await_ready(&queue, 3);
        assert_eq!(api.put(QUEUES, &with(&shorter, "accept_discard", true)).1["outcome"], "updated");
        assert_eq!(client.drain(&queue), ["c"]);
    });
}

#[test]
fn a_put_that_cannot_be_obeyed_is_refused() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), broker.api());
    let queue = managed(&client.queue(json!({})), "classic", json!({}));
    assert_refused(api.put(QUEUES, &with(&queue, "type", "quorum")), (409, "immutable"));
    assert_refused(api.put(QUEUES, &with(&queue, "durable", false)), (409, "immutable"));
    assert_refused(api.put(QUEUES, &with(&queue, "type", "odd")), (400, "bad_request"));
    assert_refused(api.put(QUEUES, &with(&queue, "name", "amq.mine")), (400, "bad_request"));
    assert_refused(
        api.put(QUEUES, &with(&queue, "arguments", json!({"x-max-length": -1}))),
        (400, "bad_request"),
    );
    assert_refused(api.put(QUEUES, &with(&queue, "vhost", "nowhere")), (404, "Object Not Found"));
    client.declare_with("private", lapin::options::QueueDeclareOptions::exclusive(), json!({})).unwrap();
    assert_refused(api.put(QUEUES, &with(&queue, "name", "private")), (409, "immutable"));
    assert_refused(
        api.put(EXCHANGES, &managed(&client.exchange("topic"), "fanout", json!({}))),
        (409, "immutable"),
    );
    assert_refused(api.put(EXCHANGES, &managed("", "direct", json!({}))), (400, "bad_request"));
}

#[test]
fn a_queue_is_deleted_only_by_its_owner_and_only_when_unused() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (client, api, queue) = (endpoint.client(), broker.api(), unique("managed"));
        let body = managed(&queue, endpoint.queue_type.name(), json!({}));
        let delete = |body: &Value| api.post("/api/leveret/queues/delete", body);
        api.put(QUEUES, &body);
        assert_refused(delete(&with(&body, "owner", "shop/other")), (409, "not_owner"));
        let consumer = client.consume(&queue);
        assert_refused(delete(&body), (409, "in_use"));
        client.cancel(&consumer);
        client.send(&queue, &["a"]);
        assert_refused(delete(&body), (409, "in_use"));
        let unacked = client.get(&queue);
        assert_refused(delete(&body), (409, "in_use"));
        unacked.ack();
        eventually_eq(|| delete(&body).0, 204);
        assert!(!client.has_queue(&queue));
        assert_eq!([delete(&body).0, delete(&with(&body, "vhost", "nowhere")).0], [204, 204]);

        api.put(QUEUES, &body);
        client.send(&queue, &["given up"]);
        assert_eq!(delete(&with(&body, "if_unused", false)).0, 204);
        assert!(!client.has_queue(&queue));
    });
}

#[test]
fn a_released_queue_keeps_its_messages_and_settings_and_has_no_owner() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), broker.api());
    let body = managed("billing", "quorum", json!({"x-max-length": 2}));
    api.put(QUEUES, &body);
    client.send("billing", &["a", "b"]);
    assert_refused(
        api.post("/api/leveret/queues/release", &with(&body, "owner", "other")),
        (409, "not_owner"),
    );
    assert_eq!(api.post("/api/leveret/queues/release", &body).0, 204);
    assert_refused(api.post("/api/leveret/queues/delete", &body), (409, "not_owner"));
    client.send("billing", &["c"]);
    assert_eq!(client.drain("billing"), ["b", "c"]);
}

#[test]
fn managed_exchanges_and_bindings_route_and_survive_a_kill() {
    let mut broker = Broker::start();
    let (orders, route) = (managed("orders", "topic", json!({})), binding("orders", "billing", "order.#"));
    assert_eq!(broker.api().put(EXCHANGES, &orders).1["outcome"], "created");
    assert_refused(broker.api().post("/api/leveret/bind", &route), (404, "Object Not Found"));
    broker.api().put(QUEUES, &managed("billing", "quorum", json!({})));
    assert_eq!(broker.api().post("/api/leveret/bind", &route).0, 204);
    broker.kill();
    broker.resume();

    let (client, api) = (broker.client(), broker.api());
    assert_eq!(api.put(EXCHANGES, &orders).1["outcome"], "unchanged");
    client.declare_exchange("orders", "direct", json!({})).unwrap();
    let difference = json!({"setting": "type", "managed": "topic", "declared": "direct"});
    assert_eq!(api.put(EXCHANGES, &orders).1["differences"], json!([difference]));
    client.publish("orders", "order.created", "bound");
    assert_refused(api.post("/api/leveret/exchanges/delete", &orders), (409, "in_use"));
    assert_eq!(api.post("/api/leveret/unbind", &route).0, 204);
    client.publish("orders", "order.created", "unbound");
    assert_eq!(client.drain("billing"), ["bound"]);
    assert_eq!(api.post("/api/leveret/exchanges/delete", &orders).0, 204);
    assert_eq!(api.post("/api/leveret/unbind", &route).0, 204);
    assert!(!client.has_exchange("orders"));
}
