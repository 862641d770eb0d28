//! What each user is shown. Which routes are open to whom is in `access`.

use leveret_tests::*;
use serde_json::{Value, json};

use crate::access::routes::routes;

/// A user named after its tag, with these rights in `/` and none elsewhere.
fn user(broker: &Broker, tag: &str, pattern: &str) -> Http {
    broker.api().put(&format!("/api/users/{tag}"), &json!({"password": "secret", "tags": tag}));
    let rights = json!({"configure": pattern, "write": pattern, "read": pattern});
    assert!(broker.api().put(&format!("/api/permissions/%2F/{tag}"), &rights).0 < 300);
    Http::new(broker.address("http")).login(tag, "secret")
}

#[test]
fn no_list_shows_a_vhost_without_permissions() {
    let broker = Broker::start();
    let api = broker.api();
    api.put("/api/vhosts/private", &json!({}));
    api.put("/api/vhost-limits/private/max-queues", &json!({"value": 9}));
    api.put("/api/policies/private/p", &json!({"pattern": "", "definition": {"max-length": 9}}));
    api.put("/api/operator-policies/private/p", &json!({"pattern": "", "definition": {"max-length": 9}}));
    let client = broker.endpoint(QueueType::Classic).client_as("guest", "guest", "private").unwrap();
    let _consumer = client.consume(&client.bound_queue("amq.topic", "#"));
    for tag in ["management", "policymaker", "monitoring"] {
        let api = user(&broker, tag, ".*");
        for (method, path, _) in routes() {
            if method == "GET" && !path.contains('{') {
                let is_monitored =
                    tag == "monitoring" && ["/vhosts", "/connections", "/channels"].contains(&path);
                let body = api.get(&format!("/api{path}")).1.to_string();
                assert_eq!(body.contains("\"private\""), is_monitored, "{path} as {tag}: {body}");
            }
        }
        assert_eq!(api.get("/api/overview").1["object_totals"]["queues"], u8::from(tag == "monitoring"));
    }
}

#[test]
fn only_an_administrator_closes_another_users_connection() {
    let broker = Broker::start();
    let client = broker.client();
    let (manager, monitor) = (user(&broker, "management", ".*"), user(&broker, "monitoring", ".*"));
    let _own = broker.endpoint(QueueType::Classic).client_as("management", "secret", "%2F").unwrap();
    let users = |api: &Http| api.get("/api/connections?columns=user&sort=user").1;
    assert_eq!(users(&manager), json!([{"user": "management"}]));
    assert_eq!(users(&monitor), json!([{"user": "guest"}, {"user": "management"}]));

    let name = monitor.get("/api/connections/username/guest").1[0]["name"].clone();
    let path = format!("/api/connections/{}", Value::as_str(&name).unwrap());
    assert_eq!([manager.get(&path).0, manager.delete(&path).0, monitor.delete(&path).0], [404, 404, 401]);
    assert_eq!(manager.delete("/api/connections/username/management").0, 204);
    eventually_eq(|| users(&monitor), json!([{"user": "guest"}]));
    client.queue(json!({}));
}
