use leveret_tests::Broker;
use serde_json::json;

use super::{assert_fails, command, has_row, outcome, run, run_json};

#[test]
fn a_published_message_reaches_a_client_with_its_bytes_headers_and_properties() {
    let broker = Broker::start();
    let client = broker.client();
    let queue = client.bound_queue("amq.topic", "order.#");
    let flags =
        ["publish", "-e", "amq.topic", "order.new", "-H", "zip=007", "-H", "tries:=2", "-p", "priority=3"];
    outcome(&mut command(&broker, &flags), b"\xff\x00\n").unwrap();

    assert_eq!(run_json(&broker, &["get", &queue])[0]["payload"], "/wAK");
    let message = client.get(&queue);
    assert_eq!(message.0.data, b"\xff\x00\n");
    assert_eq!(message.headers(), json!({"zip": "007", "tries": 2}));
    assert_eq!((*message.0.properties.priority(), *message.0.properties.delivery_mode()), (Some(3), Some(2)));
}

#[test]
fn a_publish_that_no_queue_takes_fails() {
    let broker = Broker::start();
    assert_fails(&broker, &["publish", "absent", "a"], r#"no queue "absent""#);
    assert_fails(&broker, &["publish", "-e", "amq.topic", "key", "a"], "nowhere");
    assert_fails(&broker, &["publish", "-e", "absent", "key", "a"], "absent");
    let full = broker.client().queue(json!({"x-max-length": 1, "x-overflow": "reject-publish"}));
    run(&broker, &["publish", &full, "a"]);
    assert_fails(&broker, &["publish", &full, "b"], "refused");
}

#[test]
fn get_puts_messages_back_unless_told_to_remove_them() {
    let broker = Broker::start();
    let client = broker.client();
    let queue = client.queue(json!({}));
    client.send(&queue, &["first", "second", "third"]);

    let table = run(&broker, &["get", &queue, "-n", "2"]);
    assert!(table.contains("first") && table.ends_with("second\n"), "{table}");
    assert_eq!(run_json(&broker, &["get", &queue, "--remove"])[0]["payload"], "first");
    assert_eq!(client.drain(&queue), ["second", "third"]);
    assert_eq!(run_json(&broker, &["get", &queue]), json!([]));
}

#[test]
fn purge_empties_only_its_queue() {
    let broker = Broker::start();
    let client = broker.client();
    let [purged, kept] = [(); 2].map(|()| client.bound_queue("amq.fanout", ""));
    client.publish("amq.fanout", "", "a");
    run(&broker, &["purge", &purged]);
    assert_eq!((client.drain(&purged).len(), client.drain(&kept).len()), (0, 1));
}

#[test]
fn dead_letters_are_browsed_removed_and_redriven_by_their_tickets() {
    let broker = Broker::start();
    let client = broker.client();
    let (queue, dead) = crate::protocol::dead_letters::with_dead_letters(&client, serde_json::json!({}));
    client.send(&queue, &["bad", "good"]);
    client.get(&queue).reject();
    client.get(&queue).reject();
    client.await_ready(&dead, 2);
    let first = run_json(&broker, &["browse", &dead, "-n", "1"]);
    let ticket = first[0]["ticket"].as_str().unwrap();
    assert!(has_row(&run(&broker, &["browse", &dead]), &[ticket, &dead, "0", &queue, "string", "bad"]));
    assert_fails(&broker, &["remove", &dead], "required");
    assert_eq!(run(&broker, &["remove", &dead, ticket]), "Messages deleted: 1.\n");
    assert!(run(&broker, &["redrive", &dead, "--all"]).starts_with("Messages redriven: 1."));
    assert_eq!(client.get(&queue).body(), "good");
}
