//! Who may log in, and do what.

use std::fs;

use leveret_tests::*;
use serde_json::json;

const CLASSIC: QueueType = QueueType::Classic;
/// Of the password `secret`, with the salt `salt`.
const HASHES: [(&str, &str); 3] = [
    ("rabbit_password_hashing_sha256", "c2FsdL7ekDhtRQzqi3e4IviIcGXk5avxMsL53M/Mf71Mul41"),
    (
        "rabbit_password_hashing_sha512",
        "c2FsdJkBhH/4x2vV+0c7e9Lk9N3REDMqUqiI/WnesnZhOIXd84LlzxIQ7Q3s24AQrjmUMxqeBjnDyn6eixEN1Ql4znY=",
    ),
    ("rabbit_password_hashing_md5", "c2FsdNQqD3Qv/Bvk4cwIRcJCnJc="),
];

fn login_refusal(broker: &Broker, user: &str, password: &str, vhost: &str) -> Closed {
    broker.endpoint(CLASSIC).client_as(user, password, vhost).err().expect("a refusal").into()
}

#[test]
fn a_configured_administrator_replaces_guest_and_follows_its_files() {
    let mut broker = Broker::start();
    broker.terminate();
    let folder = broker.path("administrator");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("username"), "admin").unwrap();
    fs::write(folder.join("password"), "first-password").unwrap();
    broker.set("--admin-credentials-dir", folder.display());
    broker.resume();
    let status = |password| Http::new(broker.address("http")).login("admin", password).get("/api/overview").0;
    assert_eq!(status("first-password"), 200);
    assert_eq!(broker.api().get("/api/overview").0, 401);
    login_refusal(&broker, "guest", "guest", "%2F").assert(403, "ACCESS_REFUSED");

    fs::write(broker.path("next"), "second-password").unwrap();
    fs::rename(broker.path("next"), folder.join("password")).unwrap();
    eventually_eq(|| status("second-password"), 200);
    assert_eq!(status("first-password"), 401);
    let api = Http::new(broker.address("http")).login("admin", "second-password");
    assert_eq!(api.delete("/api/users/admin").0, 400);
    let user = json!({"name": "admin", "password": "imported-password", "tags": []});
    assert_eq!(api.post("/api/definitions", &json!({"users": [user]})).0, 204);
    assert_eq!(status("second-password"), 200);

    fs::write(broker.path("next"), "successor").unwrap();
    fs::rename(broker.path("next"), folder.join("username")).unwrap();
    eventually_eq(|| status("second-password"), 401);
    let api = Http::new(broker.address("http")).login("successor", "second-password");
    assert_eq!(api.get("/api/users/admin").0, 404);
    assert!(!broker.log().contains("-password"), "a password is in the log");
}

#[test]
fn a_user_reaches_only_its_vhosts_and_survives_a_kill() {
    let mut broker = Broker::start();
    let api = broker.api();
    let (user, rights) =
        (json!({"password": "p@ss/é", "tags": ""}), json!({"configure": ".*", "write": ".*", "read": ".*"}));
    for (path, body) in
        [("/api/vhosts/a%2Fb", json!({})), ("/api/users/app", user), ("/api/permissions/a%2Fb/app", rights)]
    {
        assert_eq!([api.put(path, &body).0, api.put(path, &body).0], [201, 204], "{path}");
    }
    broker.kill();
    broker.resume();
    let password = "p%40ss%2F%C3%A9";
    let queue = broker.endpoint(CLASSIC).client_as("app", password, "a%2Fb").unwrap().queue(json!({}));
    assert!(!broker.client().has_queue(&queue));
    login_refusal(&broker, "app", password, "%2F").assert(530, "refused for user 'app'");
    login_refusal(&broker, "app", "wrong", "a%2Fb").assert(403, "ACCESS_REFUSED");
}

#[test]
fn a_permission_holds_for_the_names_that_match_its_pattern() {
    let broker = Broker::start();
    broker.api().add_user("app", ["^own"; 3]);
    let app = broker.endpoint(CLASSIC).client_as("app", "secret", "%2F").unwrap();
    app.declare("own", json!({})).unwrap();
    app.declare_exchange("own", "fanout", json!({})).unwrap();
    let (queue, exchange) = (broker.client().queue(json!({})), broker.client().exchange("fanout"));
    let name = || queue.as_str().into();
    for closed in [
        app.sibling().declare("other", json!({})).unwrap_err(),
        app.sibling().declare("own-2", json!({"x-dead-letter-exchange": exchange})).unwrap_err(),
        app.sibling().declare_exchange("other", "fanout", json!({})).unwrap_err(),
        app.sibling()
            .declare_exchange("own-2", "fanout", json!({"alternate-exchange": exchange}))
            .unwrap_err(),
        app.sibling().bind_with("own", &exchange, "", json!({})).unwrap_err(),
        app.sibling().bind_with(&queue, "own", "", json!({})).unwrap_err(),
        app.sibling().try_publish(&exchange, "", "a", persistent()).unwrap_err(),
        app.sibling().try_publish("", &queue, "a", persistent()).unwrap_err(),
        app.sibling().consume_with(&queue, Default::default(), json!({})).unwrap_err(),
        refusal(app.sibling().channel.basic_get(name(), Default::default())),
        refusal(app.sibling().channel.queue_purge(name(), Default::default())),
        refusal(app.sibling().channel.queue_delete(name(), Default::default())),
        refusal(app.sibling().channel.exchange_delete(exchange.as_str().into(), Default::default())),
    ] {
        closed.assert(403, "refused for user 'app'");
    }
}

#[test]
fn a_changed_permission_holds_at_once_on_an_open_connection() {
    let broker = Broker::start();
    broker.api().add_user("app", [".*"; 3]);
    let app = broker.endpoint(CLASSIC).client_as("app", "secret", "%2F").unwrap();
    app.publish("amq.fanout", "", "allowed");
    broker.api().add_user("app", [".*", "^$", ".*"]);
    app.try_publish("amq.fanout", "", "refused", persistent()).unwrap_err().assert(403, "write access");
}

#[test]
fn a_hash_in_each_of_rabbitmqs_forms_logs_its_user_in() {
    let broker = Broker::start();
    for (algorithm, hash) in HASHES {
        let user = json!({"password_hash": hash, "hashing_algorithm": algorithm, "tags": ["management"]});
        assert!(broker.api().put("/api/users/moved", &user).0 < 300);
        let status =
            |password| Http::new(broker.address("http")).login("moved", password).get("/api/whoami").0;
        assert_eq!([status("secret"), status("wrong"), status("")], [200, 401, 401], "{algorithm}");
        assert_eq!(broker.api().get("/api/users/moved").1["password_hash"], hash);
    }
}

#[test]
fn another_site_can_neither_change_the_broker_nor_be_guest() {
    let broker = Broker::start();
    let (api, own) = (broker.api(), format!("http://{}", broker.address("http")));
    let put = |header| api.send("PUT", "/api/queues/%2F/q", &[header], "").status().as_u16();
    for header in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://other.test"),
        ("origin", "null"),
    ] {
        assert_eq!(put(header), 403, "{header:?}");
    }
    assert_eq!(api.send("GET", "/api/definitions", &[("host", "other.test:15672")], "").status(), 401);
    assert!(!broker.client().has_queue("q"));
    assert_eq!([put(("sec-fetch-site", "same-origin")), put(("origin", &own))], [201, 204]);
}
