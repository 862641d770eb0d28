//! Tags and vhost permissions. The server's own tests fail if a route has no row in the table read here.

use leveret_tests::*;
use serde_json::{Value, json};

const ROUTES: &str = include_str!("../../../../docs/http-routes.md");

/// Each tag, with the tags whose routes it opens.
const TAGS: [(&str, &[&str]); 5] = [
    ("impersonator", &[]),
    ("management", &["management"]),
    ("policymaker", &["management", "policymaker"]),
    ("monitoring", &["management", "monitoring"]),
    ("administrator", &["management", "policymaker", "monitoring", "administrator"]),
];

/// A user named after its tag, with these rights in `/` and none elsewhere.
fn user(broker: &Broker, tag: &str, pattern: &str) -> Http {
    broker.api().put(&format!("/api/users/{tag}"), &json!({"password": "secret", "tags": tag}));
    let rights = json!({"configure": pattern, "write": pattern, "read": pattern});
    assert!(broker.api().put(&format!("/api/permissions/%2F/{tag}"), &rights).0 < 300);
    Http::new(broker.address("http")).login(tag, "secret")
}

/// The method, the path and the tag of each route.
fn routes() -> Vec<(&'static str, &'static str, &'static str)> {
    let rows = ROUTES.lines().filter(|line| line.starts_with("| `/"));
    let rows = rows.map(|row| row.split('|').map(|cell| cell.trim().trim_matches('`')).collect::<Vec<_>>());
    rows.flat_map(|cells| cells[2].split(", ").map(move |method| (method, cells[1], cells[3]))).collect()
}

fn status(api: &Http, method: &str, path: &str, vhost: &str) -> u16 {
    let segment = |part| {
        if part == "{vhost}" {
            vhost
        } else if str::starts_with(part, '{') {
            "x"
        } else {
            part
        }
    };
    let path = path.split('/').map(segment).collect::<Vec<_>>().join("/");
    api.send(method, &format!("/api{path}"), &[], "").status().as_u16()
}

#[test]
fn every_route_is_open_to_its_tags_and_to_no_one_else() {
    let broker = Broker::start();
    let strangers =
        [Http::new(broker.address("http")), Http::new(broker.address("http")).login("guest", "wrong")];
    let users = TAGS.map(|(tag, opened)| (user(&broker, tag, ".*"), tag, opened));
    assert!(routes().len() > 100);
    for (method, path, needed) in routes() {
        for stranger in &strangers {
            assert_eq!(status(stranger, method, path, "%2F"), 401, "{method} {path} with no login");
        }
        for (api, tag, opened) in &users {
            // The administrator would otherwise delete the vhost that the others need.
            let vhost = if (method, path) == ("DELETE", "/vhosts/{vhost}") { "absent" } else { "%2F" };
            match status(api, method, path, vhost) {
                401 => assert!(!opened.contains(&needed), "{method} {path} is closed to {tag}"),
                status => {
                    assert!(opened.contains(&needed), "{method} {path} is open to {tag}");
                    assert!(![405, 500].contains(&status), "{method} {path} gave {status}");
                }
            }
        }
    }
}

#[test]
fn no_route_reaches_into_a_vhost_without_permissions() {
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
            if path.contains("{vhost}") {
                assert_eq!(status(&api, method, path, "private"), 401, "{method} {path} as {tag}");
            } else if method == "GET" && !path.contains('{') {
                let is_monitored =
                    tag == "monitoring" && ["/vhosts", "/connections", "/channels"].contains(&path);
                let body = api.get(&format!("/api{path}")).1.to_string();
                assert_eq!(body.contains("\"private\""), is_monitored, "{path} as {tag}: {body}");
            }
        }
        let trace = json!({"vhost": "private", "exchange": "amq.topic", "routing_key": "a"});
        assert_eq!(api.post("/api/leveret/trace", &trace).0, 401);
        assert_eq!(api.get("/api/overview").1["object_totals"]["queues"], u8::from(tag == "monitoring"));
    }
}

#[test]
fn permissions_on_names_hold_as_they_do_over_amqp() {
    let broker = Broker::start();
    let (client, api) = (broker.client(), user(&broker, "administrator", "^own"));
    client.declare("other", json!({})).unwrap();
    client.declare_exchange("other", "fanout", json!({})).unwrap();
    client.bind("other", "other", "");
    client.send("other", &["kept"]);
    assert_eq!(
        [api.put("/api/queues/%2F/own", &json!({})).0, api.put("/api/exchanges/%2F/own", &json!({})).0],
        [201; 2]
    );
    for (status, body) in [
        api.put("/api/queues/%2F/new", &json!({})),
        api.put("/api/exchanges/%2F/new", &json!({})),
        api.post("/api/bindings/%2F/e/other/q/own", &json!({})),
        api.post("/api/bindings/%2F/e/own/q/other", &json!({})),
        api.post("/api/exchanges/%2F/other/publish", &json!({"routing_key": "", "payload": "a"})),
        api.post("/api/queues/%2F/other/get", &json!({"count": 1, "ackmode": "ack_requeue_false"})),
        api.delete("/api/bindings/%2F/e/other/q/other/~"),
        api.delete("/api/queues/%2F/other/contents"),
        api.delete("/api/queues/%2F/other"),
        api.delete("/api/exchanges/%2F/other"),
    ] {
        assert_eq!((status, &body["error"]), (401, &json!("not_authorized")), "{body}");
    }
    assert_eq!(client.drain("other"), ["kept"]);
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
