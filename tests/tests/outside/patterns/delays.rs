use std::time::{Duration, Instant};

use super::*;
use crate::protocol::dead_letters::with_dead_letters;

#[test]
fn delayed_messages_come_in_order_of_their_time_and_never_early() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let (exchange, queue) = delayed_route(&client);
        let start = Instant::now();
        client.publish_with(
            &exchange,
            "a.b",
            "next year",
            with_headers(json!({"x-delay": 31_536_000_000_u64})),
        );
        client.publish(&exchange, "a.b", "now");
        client.publish_with(&exchange, "a.b", "soon", with_headers(json!({"x-delay": 300})));
        let [_, soon] = client.consume(&queue).expect(["now", "soon"]);
        assert!(start.elapsed() >= Duration::from_millis(299));
        assert_eq!((soon.exchange.as_str(), soon.routing_key.as_str()), (&*exchange, "a.b"));
        assert_eq!(soon.headers(), json!({"x-delay": -300}));
    });
}

#[test]
fn delayed_messages_can_be_counted_and_cancelled_and_go_with_their_exchange() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), broker.api());
    let (exchange, _) = delayed_route(&client);
    let holder = format!("amq.delayed.{exchange}");
    for (body, delay) in [("later", 7_200_000), ("sooner", 3_600_000)] {
        client.publish_with(&exchange, "", body, with_headers(json!({"x-delay": delay})));
    }
    assert_eq!(api.get(&format!("/api/queues/%2F/{holder}")).1["messages_delayed"], 2);
    assert_eq!(browse(&broker, &holder, "payload"), json!(["sooner", "later"]));
    let cancel = json!({"tickets": [browse(&broker, &holder, "ticket")[0]]});
    assert_eq!(api.post(&format!("{}/delete", messages_path(&holder)), &cancel).1, json!({"count": 1}));

    assert_eq!(api.delete(&format!("/api/queues/%2F/{holder}")).0, 400);
    let definitions = api.get("/api/definitions").1;
    assert!(!definitions.to_string().contains(&holder) && api.post("/api/definitions", &definitions).0 < 300);
    assert_eq!(browse(&broker, &holder, "payload"), json!(["later"]));
    api.delete(&format!("/api/exchanges/%2F/{exchange}"));
    assert!(!client.has_queue(&holder));
}

#[test]
fn an_exchange_is_in_use_while_it_delays_a_message() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), broker.api());
    let exchange = json!({
        "vhost": "/", "name": "later", "owner": "shop/later", "type": "x-delayed-message", "durable": true,
        "arguments": {"x-delayed-type": "direct"}, "if_unused": true,
    });
    assert_eq!(api.put("/api/leveret/exchanges", &exchange).1["outcome"], "created");
    client.publish_with("later", "", "reminder", with_headers(json!({"x-delay": 3_600_000})));
    assert_eq!(api.post("/api/leveret/exchanges/delete", &exchange).0, 409);
    api.post(&format!("{}/delete", messages_path("amq.delayed.later")), &json!({"all": true}));
    assert_eq!(api.post("/api/leveret/exchanges/delete", &exchange).0, 204);
}

#[test]
fn a_short_ttl_behind_a_long_one_is_dead_lettered_when_it_is_due() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let (queue, dead) = with_dead_letters(&client, json!({}));
        for (body, ttl) in [("long", "3600000"), ("short", "50")] {
            client.publish_with("", &queue, body, persistent().with_expiration(ttl.into()));
        }
        client.consume(&dead).expect(["short"]);
        assert_eq!(client.drain(&queue), ["long"]);
    });
}
