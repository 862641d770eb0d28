//! Passwords and the cluster's secret, given rightly and wrongly, are repeated nowhere.

use std::fs;

use leveret_amqp::LongString;
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

use super::routes::routes;

/// Part of every secret here. Base64 gives it one of three shapes, by where it begins.
const MARK: &str = "hush-hush";
const SHAPES: [&str; 4] = [MARK, "aHVzaC1odXNo", "c2gtaHVz", "dXNoLWh1"];

#[test]
fn no_secret_is_in_a_log_a_metric_or_an_answer() {
    let mut cluster = Cluster::stopped(2);
    for node in &mut cluster.nodes {
        fs::write(node.path("secret"), format!("the-clusters-{MARK}")).unwrap();
        fs::write(node.path("username"), "admin").unwrap();
        fs::write(node.path("password"), format!("admin-{MARK}")).unwrap();
        node.set("--admin-credentials-dir", node.path("").display());
        node.variables.push(("LEVERET_LOG", "trace"));
    }
    cluster.resume();
    let stranger = cluster.add_node();
    fs::write(stranger.path("secret"), format!("another-long-{MARK}")).unwrap();
    stranger.variables.push(("LEVERET_LOG", "trace"));
    stranger.spawn();
    eventually("the other secret to be refused", || stranger.log().contains("secret").then_some(()));

    let (broker, mut heard) = (&cluster.nodes[0], Vec::new());
    let api = Http::new(broker.address("http")).login("admin", &format!("admin-{MARK}"));
    api.set("/api/users/app", json!({"password": MARK, "tags": ""}));
    api.set("/api/permissions/%2F/app", json!({"configure": "", "write": "", "read": ""}));
    for body in [
        json!(MARK),
        json!({"password": [MARK]}),
        json!({"password": MARK, "tags": 1}),
        json!({"password": MARK, "password_hash": MARK}),
        json!({"password_hash": MARK}),
        json!({"password_hash": SHAPES[1]}),
    ] {
        for (status, answer) in
            [api.put("/api/users/bad", &body), api.post("/api/definitions", &json!({"users": [body]}))]
        {
            assert_eq!(status, 400, "{body}");
            heard.push(answer.to_string());
        }
    }
    for (user, password) in [("app", MARK), ("admin", MARK), (MARK, "app")] {
        heard.push(Http::new(broker.address("http")).login(user, password).get("/api/whoami").1.to_string());
    }
    for (mechanism, response) in
        [("PLAIN", "\0admin\0#"), ("PLAIN", "\0#\0app"), ("PLAIN", "#"), ("AMQPLAIN", "#"), ("OTHER", "#")]
    {
        let (mut wire, response) = (Wire::connect(broker.address("amqp")), response.replace('#', MARK));
        wire.authenticate(&Login { mechanism, response: response.as_bytes(), ..Login::GUEST });
        heard.push(wire.connection_closed().text);
    }
    let response = format!("\0app\0{MARK}");
    let [mut open, mut confused] = [(); 2].map(|()| {
        Wire::open(broker.address("amqp"), &Login { response: response.as_bytes(), ..Login::GUEST })
    });
    let renewal = ConnectionUpdateSecret { new_secret: LongString(MARK.as_bytes()), reason: b"" };
    confused.send(renewal.clone());
    heard.push(confused.connection_closed().text);
    open.channel = 0;
    open.call(renewal, ConnectionUpdateSecretOk::ID);

    for (method, path, _) in routes() {
        if method == "GET" && !path.contains('{') && path != "/leveret/watch" {
            let answer = succeed(api.send(method, &format!("/api{path}"), &[], "").bytes());
            heard.push(String::from_utf8_lossy(&answer).into_owned());
        }
    }
    heard.extend(["/metrics", "/metrics/per-object"].map(|path| broker.probes().metrics(path).0));
    heard.extend(cluster.nodes.iter().map(Broker::log));
    assert!(broker.log().contains("a login failed"));
    for line in heard.iter().flat_map(|text| text.lines()) {
        assert!(!SHAPES.iter().any(|shape| line.contains(shape)), "{line}");
    }
}
