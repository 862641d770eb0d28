use rustix::process::Signal;

use super::*;

#[test]
fn a_publisher_keeps_its_connection_and_loses_nothing_while_the_upstream_is_killed_and_stopped() {
    let mut far = far_broker();
    let sidecar = sidecar_of(&far, &[]);
    let publisher = Publisher::start(sidecar.endpoint(QueueType::Classic), "far");
    for stop in [Broker::kill, Broker::terminate] {
        publisher.await_progress();
        stop(&mut far);
        eventually_eq(|| sidecar.metrics().sum("leveret_sidecar_held_up"), Some(1.0));
        far.resume();
    }
    publisher.await_progress();
    let (confirms, end) = publisher.finish();
    end.expect("the channel lasted");
    assert_eq!(confirms.acked().count(), confirms.outcomes.len());
    let there = far.endpoint(QueueType::Classic);
    assert_arrived(there, "far", there, "far", &confirms);
    assert!(!sidecar.log().contains(PASSWORD));
}

#[test]
fn by_default_nothing_is_confirmed_before_the_upstream_has_it() {
    let mut far = far_broker();
    let sidecar = sidecar_of(&far, &[]);
    far.kill();
    let mut app = Wire::open(sidecar.address("amqp"), &Login { response: b"\0any\0thing", ..Login::GUEST });
    app.select_confirms();
    app.publish("far", b"early");
    eventually_eq(|| sidecar.metrics().sum("leveret_sidecar_waiting_messages"), Some(1.0));
    app.expect_silence(std::time::Duration::from_millis(100));
    far.resume();
    app.expect(BasicAck::ID);
    assert_eq!(far.client().drain("far"), ["early"]);
}

#[test]
fn what_is_confirmed_as_stored_outlives_the_sidecar_and_arrives_whole() {
    let mut far = far_broker();
    let mut sidecar = sidecar_of(&far, &["--confirm-when=stored"]);
    far.client().declare("odd", json!({})).unwrap();
    far.kill();
    let sent =
        publish_odd_message(&mut wire(&sidecar), BasicPublish { routing_key: b"odd", ..Default::default() });
    let publisher = Publisher::start(sidecar.endpoint(QueueType::Classic), "far");
    publisher.await_progress();
    sidecar.kill();
    let (confirms, _) = publisher.finish();
    assert!(confirms.acked().count() > 0);
    sidecar.resume();
    far.resume();
    assert_arrived(
        sidecar.endpoint(QueueType::Classic),
        "far",
        far.endpoint(QueueType::Classic),
        "far",
        &confirms,
    );
    let arrived = first_of(&far, "odd");
    assert!((arrived.properties, arrived.body) == sent);
}

#[test]
fn on_sigterm_it_first_forwards_what_an_application_left_behind() {
    for mode in ["--confirm-when=forwarded", "--confirm-when=stored"] {
        let mut far = far_broker();
        let mut sidecar = sidecar_of(&far, &[mode]);
        far.kill();
        let mut app = wire(&sidecar);
        (0..500).for_each(|number| app.publish("far", number.to_string().as_bytes()));
        drop(app);
        sidecar.signal(Signal::TERM);
        eventually("the drain", || sidecar.log().contains("draining").then_some(()));
        far.resume();
        assert!(sidecar.await_exit().success());
        assert_eq!(far.client().drain("far"), Vec::from_iter((0..500).map(|number| number.to_string())));
    }
}

#[test]
fn a_drain_that_runs_out_of_time_says_what_it_leaves() {
    let mut far = far_broker();
    let mut sidecar = sidecar_of(&far, &["--drain-seconds=0"]);
    far.kill();
    let mut app = wire(&sidecar);
    app.publish("far", b"late");
    eventually_eq(|| sidecar.metrics().sum("leveret_sidecar_waiting_messages"), Some(1.0));
    sidecar.signal(Signal::TERM);
    assert!(!sidecar.await_exit().success() && sidecar.log().contains("1 unconfirmed"));
}

#[test]
fn a_bad_uri_is_refused_without_its_password() {
    let mut sidecar = Broker::stopped();
    sidecar.set("--upstream", format!("amqp://link:{PASSWORD}@localhost:port"));
    sidecar.spawn();
    assert!(!sidecar.await_exit().success());
    assert!(sidecar.log().contains("invalid port") && !sidecar.log().contains(PASSWORD), "{}", sidecar.log());
}
