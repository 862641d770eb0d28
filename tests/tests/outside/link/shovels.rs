use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;
use std::{fs, io, thread};

use super::*;

#[test]
fn a_message_crosses_in_either_direction_with_every_byte_and_its_address() {
    let (near, far) = (Broker::start(), far_broker());
    for (broker, queue) in [(&near, "there"), (&far, "far")] {
        broker.client().declare(queue, json!({})).unwrap();
        broker.client().bind(queue, "amq.topic", "a.#");
    }
    let to = BasicPublish { exchange: b"amq.topic", routing_key: b"a.\xff", ..Default::default() };
    let sent = publish_odd_message(&mut wire(&near), to);
    put_shovel(&near, json!({"src-uri": "amqp://", "src-queue": "there", "dest-uri": uri(&far)}));
    eventually_eq(|| status(&near)["forwarded"].clone(), 1);
    assert_eq!(first_of(&far, "far").delivery().routing_key, b"a.\xff");

    put_shovel(
        &near,
        json!({"src-uri": uri(&far), "src-queue": "far", "dest-uri": "amqp://", "dest-queue": "back"}),
    );
    eventually_eq(|| status(&near)["dest_queue"] == "back" && status(&near)["forwarded"] == 1, true);
    let arrived = first_of(&near, "back");
    assert!((arrived.properties, arrived.body) == sent);
    assert_eq!(near.api().delete("/api/parameters/shovel/%2F/move").0, 204);
    eventually_eq(|| far.client().inspect("far").unwrap().consumer_count(), 0);
    assert_eq!(far.client().drain("far").len(), 0);
}

#[test]
fn nothing_is_lost_or_overtaken_when_either_side_is_killed_under_traffic() {
    let (mut near, mut far) = (Broker::start(), far_broker());
    near.client().declare("near", json!({})).unwrap();
    put_shovel(
        &near,
        json!({"src-uri": uri(&far), "src-queue": "far", "dest-uri": "amqp://", "dest-queue": "near"}),
    );
    let publisher = Publisher::start(far.endpoint(QueueType::Classic), "far");
    let moves =
        |near: &Broker| eventually("progress", || (status(near)["forwarded"].as_u64()? > 200).then_some(()));
    moves(&near);
    near.kill();
    near.resume();
    moves(&near);
    far.kill();
    let (confirms, _) = publisher.finish();
    eventually_eq(|| status(&near)["state"].clone(), "reconnecting");
    far.resume();
    assert_arrived(
        far.endpoint(QueueType::Classic),
        "far",
        near.endpoint(QueueType::Classic),
        "near",
        &confirms,
    );
}

/// Joins the next connection to the broker, and gives both sockets. The end of one does not reach the other.
fn relay(listener: &TcpListener, broker: &Broker) -> [TcpStream; 2] {
    let (near, _) = eventually("the shovel to connect", || listener.accept().ok());
    near.set_nonblocking(false).unwrap();
    let far = TcpStream::connect(broker.address("amqp")).unwrap();
    for ends in [[&near, &far], [&far, &near]] {
        let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
    }
    [near, far]
}

#[test]
fn nothing_overtakes_what_the_source_holds_for_a_connection_that_died_in_silence() {
    let (near, far, listener) = (Broker::start(), far_broker(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let source = format!("amqp://link:{PASSWORD}@{}", listener.local_addr().unwrap());
    let value = json!({
        "src-uri": source, "src-queue": "far", "src-prefetch-count": 1, "dest-uri": "amqp://", "dest-queue": "near",
    });
    put_shovel(&near, value);
    let [to_shovel, to_source] = relay(&listener, &far);
    eventually_eq(|| status(&near)["state"].clone(), "running");
    to_shovel.shutdown(Shutdown::Both).unwrap();
    far.client().send("far", &["a", "b"]);

    let _second = relay(&listener, &far);
    // Nothing tells that the shovel has chosen to wait.
    thread::sleep(Duration::from_millis(500));
    to_source.shutdown(Shutdown::Both).unwrap();
    eventually_eq(|| status(&near)["forwarded"].clone(), 2);
    assert_eq!(near.client().drain("near"), ["a", "b"]);
}

#[test]
fn a_shovel_runs_on_one_node_and_moves_when_that_dies() {
    let (mut cluster, far) = (Cluster::start(3), far_broker());
    cluster.nodes[0].endpoint(QueueType::Quorum).client().declare("near", json!({})).unwrap();
    let value =
        json!({"src-uri": uri(&far), "src-queue": "far", "dest-uri": "amqp://", "dest-queue": "near"});
    put_shovel(&cluster.nodes[0], value);
    let publisher = Publisher::start(far.endpoint(QueueType::Classic), "far");
    let runner = |asked: &Broker| {
        let status = Some(status(asked)).filter(|status| status["forwarded"].as_u64() > Some(100))?;
        status["node"].as_str()?.strip_prefix("node-")?.parse::<usize>().ok()
    };
    let first = eventually("it to run", || runner(&cluster.nodes[0]));
    assert_eq!(far.client().inspect("far").unwrap().consumer_count(), 1);
    cluster.nodes[first].kill();
    let other = (first + 1) % 3;
    let second = eventually("it to move", || runner(&cluster.nodes[other]));
    cluster.nodes[first].resume();
    publisher.await_progress();
    assert_eq!((runner(&cluster.nodes[first]), second != first), (Some(second), true));
    assert_eq!(far.client().inspect("far").unwrap().consumer_count(), 1);
    let near = cluster.nodes[other].endpoint(QueueType::Quorum);
    assert_arrived(far.endpoint(QueueType::Classic), "far", near, "near", &publisher.finish().0);
}

#[test]
fn a_shovel_with_an_end_moves_that_many_and_deletes_itself() {
    let broker = Broker::start();
    let client = broker.client();
    client.declare("from", json!({})).unwrap();
    client.send("from", &["a", "b", "c"]);
    for (end, moved) in [(json!(1), &["a"][..]), (json!("queue-length"), &["b", "c"])] {
        let ends = json!({"src-uri": "amqp://", "src-queue": "from", "dest-uri": "amqp://", "dest-queue": "to", "src-delete-after": end});
        put_shovel(&broker, ends);
        eventually_eq(|| broker.api().get("/api/shovels").1, json!([]));
        assert_eq!(client.drain("to"), moved);
    }
}

#[test]
fn only_an_administrator_makes_a_shovel_or_sees_its_password() {
    let (near, far) = (Broker::start(), far_broker());
    let wrong = uri(&far).replace(PASSWORD, "hunter2x");
    let value = json!({"src-uri": wrong, "src-queue": "far", "dest-uri": "amqp://", "dest-queue": "near"});
    near.api().set("/api/users/deputy", json!({"password": "deputy", "tags": "policymaker,monitoring"}));
    near.api().set("/api/permissions/%2F/deputy", json!({"configure": ".*", "write": ".*", "read": ".*"}));
    let deputy = Http::new(near.address("http")).login("deputy", "deputy");
    assert_eq!(deputy.put("/api/parameters/shovel/%2F/move", &json!({"value": value})).0, 401);
    put_shovel(&near, value.clone());
    eventually("the refusal", || {
        status(&near)["reason"].as_str()?.contains("403 ACCESS_REFUSED").then_some(())
    });
    let paths = ["shovels", "parameters", "parameters/shovel/%2F/move", "connections", "definitions"];
    let seen = paths.map(|path| deputy.get(&format!("/api/{path}")).1.to_string()).concat() + &near.log();
    assert!(seen.contains("reconnecting") && !seen.contains(PASSWORD), "{seen}");
    assert_eq!(near.api().get("/api/definitions").1["parameters"][0]["value"], value);
    assert_eq!(near.api().put("/api/users/leveret-shovel", &json!({"password": "x", "tags": ""})).0, 400);

    for (key, bad, cause) in [
        ("src-uri", json!("amqp://link:1/hunter2@far"), "percent-encode"),
        ("src-exchange", json!("both"), "either src-queue"),
        ("dest-protocol", json!("amqp10"), "dest-protocol"),
        ("dest-add-forward-headers", json!(true), "not supported"),
        ("src-consumer-args", json!({"x-stream-offset": "next"}), "takes first or a number"),
        ("src-queu", json!("typo"), "unknown"),
    ] {
        let mut value = value.clone();
        value[key] = bad;
        let (code, answer) = near.api().put("/api/parameters/shovel/%2F/bad", &json!({"value": value}));
        assert!(
            code == 400 && answer.to_string().contains(cause) && !answer.to_string().contains(PASSWORD),
            "{answer}"
        );
    }
}

#[test]
fn over_tls_a_shovel_trusts_only_the_authority_that_it_is_given() {
    let (near, mut far, authority) = (Broker::start(), far_broker(), Authority::new("far"));
    far.terminate();
    authority.issue("broker").install(&far.path("tls"));
    far.set("--tls-dir", far.path("tls").display());
    far.set("--amqps-listen", "127.0.0.1:0");
    far.resume();
    fs::write(near.path("ca.crt"), authority.pem()).unwrap();
    far.client().send("far", &["secret"]);
    let put = |more: &str| {
        let uri = format!(
            "amqps://link:{PASSWORD}@{}?server_name_indication=localhost{more}",
            far.address("amqps")
        );
        put_shovel(
            &near,
            json!({"src-uri": uri, "src-queue": "far", "dest-uri": "amqp://", "dest-queue": "near"}),
        );
    };
    put("");
    eventually("distrust", || status(&near)["reason"].as_str()?.contains("UnknownIssuer").then_some(()));
    put(&format!("&cacertfile={}", near.path("ca.crt").display()));
    assert_eq!(near.client().get("near").body(), "secret");
}

#[test]
fn a_header_does_not_choose_a_shovels_queue_and_no_shovel_feeds_itself() {
    let (near, far) = (Broker::start(), far_broker());
    near.client().declare("payroll", json!({})).unwrap();
    far.client().publish_with("", "far", "a", persistent().with_headers(table(json!({"CC": ["payroll"]}))));
    put_shovel(
        &near,
        json!({"src-uri": uri(&far), "src-queue": "far", "dest-uri": "amqp://", "dest-queue": "near"}),
    );
    eventually_eq(|| status(&near)["forwarded"].clone(), 1);
    assert_eq!(near.client().get("near").headers()["CC"], json!(["payroll"]));
    assert_eq!(near.client().drain("payroll").len(), 0);
    let circle = json!({"value": {"src-uri": "amqp://", "src-queue": "near", "dest-uri": "amqp:///%2F"}});
    assert_eq!(near.api().put("/api/parameters/shovel/%2F/circle", &circle).0, 400);
}
