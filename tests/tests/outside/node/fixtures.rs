//! `tests/fixtures` has a data folder of each format version, and every later build must open them all.
//! `make fixture` writes the current version's.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use lapin::options::QueueDeclareOptions;
use leveret_tests::*;
use serde_json::json;

use crate::protocol::dead_letters::{dead_letters_to, deaths};
use crate::protocol::streams::read;

/// Each has a full set of objects. What the first holds is in snapshots, and the second is only in the tail.
const ERAS: [&str; 2] = ["early", "late"];
/// The most that a delay or a window can be. A fixture is good for that long.
const TEN_YEARS_MS: u64 = 315_360_000_000;
/// Enough for an index of several pages.
const BACKLOG: usize = 600;
/// A log that is idle this long has had every queue take a snapshot.
const IDLE: Duration = Duration::from_secs(8);

#[test]
fn a_folder_of_every_format_version_opens_with_all_that_it_held() {
    let current = Broker::start().api().get("/api/leveret/cluster").1["format_version"].as_u64().unwrap();
    if env::var_os("LEVERET_MAKE_FIXTURE").is_some() {
        make(&archive(current));
    }
    for version in 1..=current {
        assert!(archive(version).exists(), "format {version} has no fixture: run `make fixture`");
        let mut broker = unstarted();
        fs::create_dir(&broker.data_dir).unwrap();
        tar(&broker, "-xzf", &archive(version), &[]);
        broker.resume();
        ERAS.iter().for_each(|era| check(&broker, era));
    }
}

fn archive(version: u64) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/format-{version}.tar.gz"))
}

fn unstarted() -> Broker {
    let mut broker = Broker::stopped();
    broker.set("--node-name", "fixture");
    broker
}

fn tar(broker: &Broker, mode: &str, archive: &Path, rest: &[&str]) {
    let mut command = Command::new("tar");
    command.arg(mode).arg(archive).arg("-C").arg(&broker.data_dir).args(rest);
    assert!(command.status().expect("this test needs tar").success(), "{command:?} failed");
}

fn make(archive: &Path) {
    let mut broker = unstarted();
    broker.resume();
    let _holding = fill(&broker, ERAS[0]);
    thread::sleep(IDLE);
    let _holding = fill(&broker, ERAS[1]);
    broker.kill();
    tar(&broker, "-czf", archive, &["--exclude=reserve", "--exclude=lock", "."]);
}

/// Returns the clients that hold unacked messages.
fn fill(broker: &Broker, era: &str) -> [Client; 2] {
    let (api, client) = (broker.api(), broker.client());
    api.add_user(era, ["^$", "^$", &format!("^{era}")]);
    api.set(&format!("/api/vhosts/{era}"), json!({"description": "kept"}));
    let limit = json!({"max-length": 1, "overflow": "reject-publish"});
    api.set(
        &format!("/api/policies/%2F/{era}"),
        json!({"pattern": format!("^{era}.*limited"), "definition": limit}),
    );

    let stream = format!("{era}-stream");
    client.declare_with(&stream, QueueDeclareOptions::durable(), json!({"x-queue-type": "stream"})).unwrap();
    client.send(&stream, &["first", "second"]);

    let later = format!("{era}-later");
    client.declare_exchange(&later, "x-delayed-message", json!({"x-delayed-type": "topic"})).unwrap();
    client.declare(&later, json!({})).unwrap();
    client.bind(&later, &later, "a.#");
    for (body, delay_ms) in [("distant", TEN_YEARS_MS), ("soon", 2000)] {
        client.publish_with(
            &later,
            "a.b",
            body,
            persistent().with_headers(table(json!({"x-delay": delay_ms}))),
        );
    }
    QueueType::ALL.map(|queue_type| fill_queues(broker.endpoint(queue_type), era))
}

fn fill_queues(endpoint: Endpoint, era: &str) -> Client {
    let client = endpoint.client();
    let queue = |role, arguments, bodies: &[&str]| {
        let name = format!("{era}-{}-{role}", endpoint.queue_type.name());
        client.declare(&name, arguments).unwrap();
        client.send(&name, bodies);
        name
    };
    let work = queue("work", json!({}), &["acked", "unacked", "ready"]);
    client.get(&work).ack();
    client.get(&work);
    // Its confirm shows that what came before is on disk.
    client.send(&work, &["last"]);

    let dead = queue("dead", json!({}), &[]);
    client.get(&queue("dying", dead_letters_to(&dead, json!({})), &["rejected"])).reject();
    client.await_ready(&dead, 1);
    let stuck = queue("stuck", json!({"x-dead-letter-exchange": format!("{dead}-to-be")}), &["on its way"]);
    client.get(&stuck).reject();
    client.send(&stuck, &["last"]);

    let once = queue("once", json!({"x-deduplication-window": TEN_YEARS_MS}), &[]);
    client.publish_with("", &once, "original", persistent().with_message_id("1".into()));
    let ranked = queue("ranked", json!({"x-max-priority": 5}), &["low"]);
    client.publish_with("", &ranked, "high", persistent().with_priority(5));
    let keyed = queue("keyed", json!({"x-ordering-header": "key"}), &[]);
    for body in ["a1", "a2", "b1"] {
        client.publish_with("", &keyed, body, persistent().with_headers(table(json!({"key": body[..1]}))));
    }
    queue("limited", json!({}), &["only"]);

    let (backlog, mut wire) = (queue("backlog", json!({}), &[]), endpoint.wire());
    wire.select_confirms();
    wire.write(&numbers().flat_map(|body| wire.message(&backlog, body.as_bytes())).collect::<Vec<_>>())
        .unwrap();
    assert_eq!(Confirms::of(&mut wire, BACKLOG).acked().count(), BACKLOG);
    client
}

fn numbers() -> impl Iterator<Item = String> {
    (0..BACKLOG).map(|number| number.to_string())
}

fn check(broker: &Broker, era: &str) {
    assert_eq!(broker.api().get(&format!("/api/vhosts/{era}")).1["description"], "kept");
    let reader = broker.endpoint(QueueType::Classic).client_as(era, "secret", "%2F").unwrap();
    reader.prefetch(10);
    let [_, second] = read(&reader, &format!("{era}-stream"), json!("first")).expect(["first", "second"]);
    assert_eq!(second.headers()["x-stream-offset"], 1);
    assert_eq!(reader.declare("forbidden", json!({})).unwrap_err().code, 403);

    assert_eq!(broker.client().get(&format!("{era}-later")).body(), "soon");
    eventually_eq(
        || broker.api().get(&format!("/api/queues/%2F/amq.delayed.{era}-later")).1["messages_delayed"].take(),
        1,
    );
    QueueType::ALL.into_iter().for_each(|queue_type| check_queues(broker, queue_type, era));
}

fn check_queues(broker: &Broker, queue_type: QueueType, era: &str) {
    let (client, name) = (broker.client(), |role| format!("{era}-{}-{role}", queue_type.name()));
    assert_eq!(broker.api().get(&format!("/api/queues/%2F/{}", name("work"))).1["type"], queue_type.name());
    let [unacked, ..] = client.consume(&name("work")).expect(["unacked", "ready", "last"]);
    assert!(unacked.redelivered);

    let rejected = client.get(&name("dead"));
    assert_eq!((rejected.body(), deaths(&rejected)), ("rejected", json!([[name("dying"), "rejected", 1]])));
    // The letter leaves as soon as its exchange exists, so that must lead somewhere from the start.
    let catcher = client.exchange("fanout");
    let caught = client.bound_queue(&catcher, "");
    client.declare_exchange(&name("dead-to-be"), "direct", json!({"alternate-exchange": catcher})).unwrap();
    assert_eq!(client.get(&caught).body(), "on its way");

    client.publish_with("", &name("once"), "repeat", persistent().with_message_id("1".into()));
    assert_eq!(client.drain(&name("once")), ["original"]);
    assert_eq!(client.drain(&name("ranked")), ["high", "low"]);
    let mut keyed = client.consume(&name("keyed"));
    keyed.expect(["a1", "b1"])[0].ack();
    keyed.expect(["a2"]);
    assert!(client.try_publish("", &name("limited"), "too many", persistent()).unwrap().is_nack());
    let mut backlog = client.consume(&name("backlog"));
    numbers().for_each(|body| assert_eq!(backlog.receive().body(), body));
}
