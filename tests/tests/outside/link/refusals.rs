//! What the other side returns or refuses is kept, reported, and moved once it is welcome.

use super::*;

#[track_caller]
fn await_blocked(broker: &Broker, cause: &str) {
    let is_told =
        |status: Value| status["state"] == "blocked" && status["reason"].to_string().contains(cause);
    eventually(cause, || is_told(status(broker)).then_some(()));
}

#[test]
fn a_shovel_keeps_what_has_no_exchange_and_then_no_route() {
    let (near, far) = (Broker::start(), far_broker());
    let client = far.client();
    near.client().declare("near", json!({})).unwrap();
    near.client().send("near", &["a", "b", "c"]);
    put_shovel(
        &near,
        json!({"src-uri": "amqp://", "src-queue": "near", "dest-uri": uri(&far), "dest-exchange": "late"}),
    );
    await_blocked(&near, "no exchange 'late'");
    client.declare_exchange("late", "fanout", json!({})).unwrap();
    await_blocked(&near, "no queue takes the key");
    assert_eq!(status(&near)["pending"], 3);
    client.bind("far", "late", "");
    eventually_eq(|| status(&near)["state"] == "running" && status(&near)["forwarded"] == 3, true);
    assert_eq!(client.drain("far"), ["a", "b", "c"]);
}

#[test]
fn a_shovel_waits_for_room_and_uses_up_no_delivery_limit_meanwhile() {
    let (near, mut far) = (Broker::start(), far_broker());
    far.client().declare("small", json!({"x-max-length": 2, "x-overflow": "reject-publish"})).unwrap();
    let source = near.endpoint(QueueType::Quorum).client();
    source.declare("near", json!({"x-delivery-limit": 0})).unwrap();
    source.send("near", &["a", "b", "c", "d"]);
    put_shovel(
        &near,
        json!({"src-uri": "amqp://", "src-queue": "near", "dest-uri": uri(&far), "dest-queue": "small"}),
    );
    await_blocked(&near, "full");
    eventually_eq(|| status(&near)["forwarded"].clone(), 2);
    far.kill();
    far.resume();
    far.client().consume("small").expect(["a", "b", "c", "d"]);
}

#[test]
fn a_stored_message_that_the_upstream_refuses_waits_while_others_go_on() {
    let far = far_broker();
    let sidecar = sidecar_of(&far, &["--confirm-when=stored"]);
    let (app, client) = (sidecar.client(), far.client());
    app.publish("late", "", "first");
    eventually_eq(|| sidecar.metrics().sum("leveret_sidecar_held_up"), Some(1.0));
    app.send("far", &["other"]);
    assert_eq!(client.get("far").body(), "other");
    assert!(sidecar.log().contains("no exchange 'late'"));
    eventually_eq(|| sidecar.metrics().sum("leveret_sidecar_waiting_messages"), Some(1.0));
    sidecar.signal(rustix::process::Signal::STOP);
    client.declare_exchange("late", "fanout", json!({})).unwrap();
    client.bind("far", "late", "");
    sidecar.signal(rustix::process::Signal::CONT);
    assert_eq!(client.get("far").body(), "first");
}

#[test]
fn a_sidecar_passes_a_nack_on_or_else_keeps_the_message() {
    let far = far_broker();
    far.client().declare("small", json!({"x-max-length": 1, "x-overflow": "reject-publish"})).unwrap();
    let sidecar = sidecar_of(&far, &[]);
    let (mut asking, mut trusting) = (wire(&sidecar), wire(&sidecar));
    asking.select_confirms();
    ["a", "b"].iter().for_each(|body| asking.publish("small", body.as_bytes()));
    assert_eq!(Confirms::of(&mut asking, 2).outcomes, [Some(true), Some(false)]);
    trusting.publish("small", b"c");
    eventually_eq(|| sidecar.metrics().sum("leveret_sidecar_held_up"), Some(1.0));
    far.client().consume("small").expect(["a", "c"]);
}

#[test]
fn what_waited_through_an_outage_without_confirms_is_not_dropped_with_one_bad_message() {
    let mut far = far_broker();
    let sidecar = sidecar_of(&far, &[]);
    far.kill();
    let mut app = wire(&sidecar);
    eventually_eq(|| sidecar.metrics().sum("leveret_sidecar_held_up"), Some(1.0));
    let astray = BasicPublish { exchange: b"absent", ..Default::default() };
    app.write(&app.frames(astray, &Properties::default(), b"astray")).unwrap();
    app.publish("far", b"behind");
    eventually_eq(|| sidecar.metrics().sum("leveret_sidecar_waiting_messages"), Some(2.0));
    far.resume();
    assert_eq!(far.client().get("far").body(), "behind");
    eventually_eq(|| sidecar.metrics().sum("leveret_sidecar_waiting_messages"), Some(1.0));
}
