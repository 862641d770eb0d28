//! The routes that RabbitMQ also has.

use leveret_tests::*;
use serde_json::{Value, json};

/// Only the fields of `object` that `like` has.
pub fn fields(object: &Value, like: &Value) -> Value {
    like.as_object().unwrap().keys().map(|key| (key, object[key].clone())).collect()
}

#[test]
fn a_queue_shows_its_settings_and_counts_whatever_its_name_holds() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (client, queue_type) = (endpoint.client(), endpoint.queue_type.name());
        let queue = format!("50%/é {queue_type}");
        client.declare(&queue, json!({"x-max-length": 9})).unwrap();
        client.prefetch(1);
        let _consumer = client.consume(&queue);
        client.send(&queue, &["a", "b", "c"]);
        let expected = json!({
            "vhost": "/", "name": queue, "type": queue_type, "durable": true, "auto_delete": false,
            "exclusive": false, "messages": 3, "messages_ready": 2, "messages_unacknowledged": 1, "consumers": 1,
        });
        let path = format!("/api/queues/%2F/50%25%2F%C3%A9%20{queue_type}");
        eventually_eq(|| fields(&broker.api().get(&path).1, &expected), expected.clone());
        assert_eq!(broker.api().get(&path).1["arguments"]["x-max-length"], 9);
        for list in ["/api/queues", "/api/queues/%2F"] {
            eventually("the queue in the list", || {
                let (_, queues) = broker.api().get(list);
                queues
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|listed| fields(listed, &expected) == expected)
                    .map(drop)
            });
        }
    });
}

#[test]
fn the_overview_adds_everything_up() {
    let broker = Broker::start();
    let client = broker.client();
    let (first, second) = (client.queue(json!({})), client.exclusive_queue());
    let _consumer = client.consume(&second);
    client.send(&first, &["a", "b"]);
    client.send(&second, &["c"]);
    let api =
        leveret_api::Client::new(&format!("http://{}", broker.address("http")), "guest", "guest").unwrap();
    let totals = || {
        let leveret_api::Overview { object_totals: objects, queue_totals: messages, .. } =
            succeed(api.overview());
        let objects = [objects.connections, objects.channels, objects.queues, objects.consumers];
        (objects, [messages.messages, messages.messages_ready, messages.messages_unacknowledged])
    };
    eventually_eq(totals, ([1, 1, 2, 1], [3, 2, 1]));
    assert_eq!(succeed(api.overview()).product_name, "Leveret");
    assert_eq!(succeed(api.queues(None)).len(), 2);
}

#[test]
fn an_error_has_a_kind_and_names_its_cause() {
    let broker = Broker::start();
    let api = broker.api();
    let rights = |pattern| json!({"configure": pattern, "write": "", "read": ""});
    for ((status, body), expected, cause) in [
        (api.get("/api/queues/%2F/absent"), (404, "Object Not Found"), "absent"),
        (api.get("/api/queues/nowhere"), (404, "Object Not Found"), "nowhere"),
        (api.put("/api/permissions/%2F/nobody", &rights("")), (404, "Object Not Found"), "nobody"),
        (api.put("/api/permissions/%2F/guest", &rights("(")), (400, "bad_request"), "("),
        (
            api.put("/api/permissions/%2F/guest", &json!({"write": "", "read": ""})),
            (400, "bad_request"),
            "configure",
        ),
    ] {
        assert_eq!((status, body["error"].as_str().unwrap()), expected, "{body}");
        assert!(body["reason"].as_str().unwrap().contains(cause), "{body}");
    }
}
