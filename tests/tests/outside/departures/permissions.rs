//! What an administrator changes holds at once on connections that are open.

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

const APP: Login = Login { response: b"\0app\0secret", ..Login::GUEST };

fn broker_with_app() -> (Broker, Client) {
    let broker = Broker::start();
    broker.api().add_user("app", [".*"; 3]);
    let app = broker.endpoint(QueueType::Classic).client_as("app", "secret", "%2F").unwrap();
    (broker, app)
}

#[test]
fn a_consumer_that_may_read_no_more_gets_nothing_more() {
    let (broker, app) = broker_with_app();
    let queue = app.queue(json!({}));
    let mut wire = Wire::open(broker.address("amqp"), &APP);
    wire.consume(&queue);
    broker.api().add_user("app", [".*", ".*", "^$"]);
    app.send(&queue, &["secret"]);
    wire.channel_closed().assert(403, "read access to queue");
    assert!(!broker.client().get(&queue).redelivered);
}

#[test]
fn topic_permissions_bound_the_keys_of_publishes_copies_and_bindings() {
    let (broker, app) = broker_with_app();
    let queue = app.bound_queue("amq.topic", "#");
    app.publish("amq.topic", "other.a", "before");
    let rights = json!({"exchange": "amq.topic", "write": "^{username}\\.", "read": "^app\\."});
    broker.api().set("/api/topic-permissions/%2F/app", rights);
    let (sibling, copied) = (app.sibling(), persistent().with_headers(table(json!({"BCC": ["other.a"]}))));
    sibling.publish("amq.topic", "app.a", "allowed");
    sibling.bind(&queue, "amq.topic", "app.*");
    for closed in [
        app.try_publish("amq.topic", "other.a", "after", persistent()).unwrap_err(),
        sibling.try_publish("amq.topic", "app.a", "copied", copied).unwrap_err(),
        app.sibling().bind_with(&queue, "amq.topic", "other.a", json!({})).unwrap_err(),
    ] {
        closed.assert(403, "access to topic 'other.a' in exchange 'amq.topic'");
    }
    assert_eq!(app.sibling().drain(&queue), ["before", "allowed"]);
}

#[test]
fn deleting_a_user_or_a_vhost_closes_its_connections_alone() {
    let (broker, _) = broker_with_app();
    let api = broker.api();
    api.set("/api/vhosts/shop", json!({}));
    api.set("/api/permissions/shop/guest", json!({"configure": ".*", "write": ".*", "read": ".*"}));
    let [mut app, mut shop, mut other] = [APP, Login { vhost: "shop", ..Login::GUEST }, Login::GUEST]
        .map(|login| Wire::open(broker.address("amqp"), &login));
    api.delete("/api/users/app");
    app.connection_closed().assert(320, "user 'app' is deleted");
    api.delete("/api/vhosts/shop");
    shop.connection_closed().assert(320, "vhost 'shop' is deleted");
    other.call(BasicQos::default(), BasicQosOk::ID);
}

#[test]
fn only_an_impersonator_may_publish_under_another_user_id() {
    let (broker, app) = broker_with_app();
    let as_guest = || persistent().with_user_id("guest".into());
    let tag = |tags| broker.api().set("/api/users/app", json!({"password": "secret", "tags": tags}));
    tag("impersonator");
    app.publish_with("amq.fanout", "", "allowed", as_guest());
    tag("");
    app.try_publish("amq.fanout", "", "refused", as_guest()).unwrap_err().assert(406, "user_id");
}

#[test]
fn a_paused_consumer_gets_nothing_until_it_is_resumed_or_its_lease_ends() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (api, client) = (broker.api(), endpoint.client());
        let queue = client.queue(json!({}));
        let mut consumer = client.consume(&queue);
        let listed =
            || api.post("/api/leveret/consumers/list", &json!({"vhost": "/", "queues": [queue]})).1[0].take();
        let ids = [listed()["id"].take()];
        let pause =
            |lease_ms| api.post("/api/leveret/consumers/pause", &json!({"ids": ids, "lease_ms": lease_ms}));

        pause(60_000);
        client.send(&queue, &["a"]);
        client.await_ready(&queue, 1);
        assert_eq!((&listed()["paused"], &listed()["unacked"]), (&json!(true), &json!(0)));
        api.post("/api/leveret/consumers/resume", &json!({"ids": ids}));
        consumer.expect(["a"]);

        pause(60_000);
        client.send(&queue, &["b"]);
        pause(50);
        assert!(!consumer.expect(["b"])[0].redelivered);
    });
}

#[test]
fn a_user_who_has_lost_the_vhost_cannot_declare_passively() {
    let (broker, app) = broker_with_app();
    let queue = app.queue(json!({}));
    broker.api().add_user("app", ["^$"; 3]);
    app.inspect(&queue).unwrap();
    let mut wire = Wire::open(broker.address("amqp"), &APP);
    assert_eq!(broker.api().delete("/api/permissions/%2F/app").0, 204);
    app.inspect(&queue).unwrap_err().assert(403, "access to vhost '/' refused");
    wire.send(ExchangeDeclare { exchange: b"amq.topic", passive: true, ..Default::default() });
    wire.channel_closed().assert(403, "access to vhost '/' refused");
}
