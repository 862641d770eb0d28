//! Shovels that read a stream.

use rustix::process::Signal;

use super::*;

fn declare_stream(broker: &Broker, bodies: &[&str]) {
    broker
        .api()
        .set("/api/queues/%2F/log", json!({"durable": true, "arguments": {"x-queue-type": "stream"}}));
    broker.client().send("log", bodies);
}

/// With a prefetch of one, a delivery that is left unacked would stop it.
fn from_stream(far: &Broker, to: &str) -> Value {
    json!({"src-uri": uri(far), "src-queue": "log", "src-prefetch-count": 1, "dest-uri": "amqp://", "dest-queue": to})
}

/// Takes what has come to a queue, up to and with this body.
fn arrivals(near: &Broker, queue: &str, last: &str) -> Vec<String> {
    let (client, mut bodies) = (near.client(), Vec::new());
    eventually("the queue", || client.has_queue(queue).then_some(()));
    eventually(last, || {
        bodies.extend(client.drain(queue));
        bodies.last().filter(|body| *body == last).map(drop)
    });
    bodies
}

#[test]
fn a_stream_is_moved_whole_through_an_outage_a_restart_and_a_crash() {
    let (mut near, mut far) = (Broker::start(), far_broker());
    declare_stream(&far, &["a", "b"]);
    put_shovel(&near, from_stream(&far, "near"));
    eventually_eq(|| status(&near)["forwarded"].clone(), 2);

    near.signal(Signal::STOP);
    far.kill();
    far.resume();
    far.client().send("log", &["c"]);
    near.signal(Signal::CONT);
    assert_eq!(arrivals(&near, "near", "c"), ["a", "b", "c"]);

    near.terminate();
    far.client().send("log", &["d"]);
    near.resume();
    assert_eq!(arrivals(&near, "near", "d"), ["d"]);

    near.kill();
    far.client().send("log", &["e"]);
    near.resume();
    let bodies = arrivals(&near, "near", "e");
    assert!(bodies.iter().all(|body| body == "d" || body == "e"), "{bodies:?}");
}

#[test]
fn a_stream_that_was_made_anew_is_read_from_its_start_as_is_that_of_an_edited_shovel() {
    let (mut near, far) = (Broker::start(), far_broker());
    declare_stream(&far, &["a", "b"]);
    put_shovel(&near, from_stream(&far, "near"));
    assert_eq!(arrivals(&near, "near", "b"), ["a", "b"]);

    near.terminate();
    far.client().delete_queue("log");
    declare_stream(&far, &["x", "y", "z"]);
    near.resume();
    assert_eq!(arrivals(&near, "near", "z"), ["x", "y", "z"]);

    put_shovel(&near, from_stream(&far, "other"));
    assert_eq!(arrivals(&near, "other", "z"), ["x", "y", "z"]);
}

#[test]
fn a_refused_message_is_not_passed_over_when_later_ones_were_confirmed() {
    let (mut near, far) = (Broker::start(), far_broker());
    declare_stream(&far, &[]);
    near.client().declare("near", json!({})).unwrap();
    near.client().bind("near", "amq.topic", "open");
    far.client().bind("log", "amq.topic", "#");
    for (key, body) in [("open", "a"), ("shut", "b"), ("open", "c")] {
        far.client().publish("amq.topic", key, body);
    }
    put_shovel(&near, json!({"src-uri": uri(&far), "src-queue": "log", "dest-uri": "amqp://"}));
    assert_eq!(arrivals(&near, "near", "c"), ["a", "c"]);

    near.terminate();
    near.resume();
    near.client().bind("near", "amq.topic", "shut");
    eventually_eq(|| status(&near)["forwarded"].clone(), 2);
    let mut bodies = near.client().drain("near");
    bodies.sort();
    assert_eq!(bodies, ["b", "c"]);
}
