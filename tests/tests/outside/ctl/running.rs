use std::fs;

use leveret_tests::{Broker, eventually};
use serde_json::json;

use super::{assert_fails, command, has_row, outcome, run, run_json};

#[test]
fn in_a_pod_it_logs_in_as_the_administrator_with_no_flags() {
    let mut broker = Broker::stopped();
    let folder = broker.path("admin");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("username"), "admin").unwrap();
    fs::write(folder.join("password"), "p@ss: w/örd\n").unwrap();
    broker.set("--admin-credentials-dir", folder.display());
    broker.set("--node-name", "shop-0");
    broker.resume();
    let in_pod =
        |arguments| outcome(command(&broker, arguments).env("LEVERET_ADMIN_CREDENTIALS_DIR", &folder), b"");

    let status = in_pod(&["status"]).unwrap();
    assert!(has_row(&status, &["Queues", "0"]) && has_row(&status, &["shop-0", "running"]), "{status}");
    let report = in_pod(&["perf", "--messages", "100"]).unwrap();
    assert!(report.contains("100"), "{report}");
    assert_fails(&broker, &["status"], r#"refused the user "guest""#);
}

#[test]
fn perf_checks_every_message_whichever_way_it_travels() {
    let broker = Broker::start();
    let address = broker.address("amqp").to_string();
    for way in ["--size=0", "--answer=commit", "--answer=reply", "--get", "--dead-letter"] {
        let arguments =
            ["perf", "--address", &address, "--messages=30", "--confirm-window=7", "--queues=2", way];
        let report = run(&broker, &arguments);
        assert!(report.contains("30 checked: none lost"), "{way}: {report}");
    }
}

#[test]
fn each_kind_of_object_is_listed_with_a_value_in_its_columns() {
    let broker = Broker::start();
    let client = broker.client();
    client.declare("jobs", json!({})).unwrap();
    client.bind("jobs", "amq.topic", "job.#");
    client.send("jobs", &["a", "b", "c"]);
    client.prefetch(1);
    let _consumer = client.consume("jobs");
    let policy = json!({"pattern": "^j", "apply-to": "queues", "definition": {"max-length": 9}});
    assert_eq!(broker.api().put("/api/policies/%2F/short", &policy).0, 201);

    let rows: [(&str, &[&str]); 11] = [
        ("queues", &["/", "jobs", "classic", "2", "1", "1"]),
        ("exchanges", &["/", "amq.topic", "topic", "true"]),
        ("bindings", &["/", "amq.topic", "job.#", "queue", "jobs"]),
        ("connections", &["/"]),
        ("channels", &["/"]),
        ("consumers", &["/", "jobs"]),
        ("permissions", &["/", "guest", ".*", ".*", ".*"]),
        ("policies", &["/", "short", "^j", "queues", "0", r#"{"max-length":9}"#]),
        ("vhosts", &["/", "2", "1"]),
        ("users", &["guest", "administrator"]),
        ("nodes", &["NAME"]),
    ];
    for (kind, row) in rows {
        let table =
            eventually(kind, || Some(run(&broker, &["list", kind])).filter(|table| has_row(table, row)));
        let unknown = table.lines().last().unwrap().split_whitespace().filter(|&cell| cell == "-").count();
        // No owner, no arguments and no name of the client's own.
        let expected = ["queues", "exchanges", "bindings", "connections"].contains(&kind);
        assert_eq!(unknown, usize::from(expected), "{table}");
        match kind {
            "vhosts" | "users" | "nodes" => {
                assert_fails(&broker, &["list", kind, "--vhost", "/"], "no vhost")
            }
            _ => assert!(has_row(&run(&broker, &["list", kind, "--vhost", "/"]), row), "{kind}"),
        }
    }
    assert_fails(&broker, &["list", "queues", "--vhost", "absent"], "absent");
}

#[test]
fn no_name_or_body_reaches_the_terminal_as_an_escape() {
    let broker = Broker::start();
    let name = "a/%2F?\x1b[2J\u{9b}\x07\u{202e}";
    broker.client().declare(name, json!({})).unwrap();
    run(&broker, &["publish", name, name]);
    let missing = outcome(&mut command(&broker, &["purge", &format!("{name}!")]), b"").unwrap_err();
    let shown = [
        &["list", "queues"][..],
        &["list", "queues", "-o", "json"],
        &["get", name],
        &["definitions", "export"],
    ];
    for text in shown.map(|arguments| run(&broker, arguments)).into_iter().chain([missing]) {
        assert!(
            text.contains("a/%2F?") && !text.contains(['\x1b', '\u{9b}', '\x07', '\u{202e}']),
            "{text:?}"
        );
    }
    assert_eq!(run_json(&broker, &["list", "queues"])[0]["name"], name);
}

#[test]
fn a_stopped_broker_is_an_error_and_completions_need_none() {
    let mut broker = Broker::start();
    broker.kill();
    assert_fails(&broker, &["status"], "--url");
    for shell in ["bash", "zsh", "fish"] {
        assert!(run(&broker, &["completions", shell]).contains("definitions"));
    }
}
