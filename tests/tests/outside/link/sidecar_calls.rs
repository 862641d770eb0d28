//! Declares, consumers and transactions through a sidecar.

use leveret_amqp::method::*;

use super::*;

#[test]
fn a_consumer_is_resubscribed_and_its_old_acks_settle_nothing_else() {
    let mut far = far_broker();
    let sidecar = sidecar_of(&far, &[]);
    let app = sidecar.client();
    app.declare("jobs", json!({})).unwrap();
    app.send("jobs", &["a", "b"]);
    app.prefetch(1);
    let mut consumer = app.consume("jobs");
    let [old] = consumer.expect(["a"]);
    far.kill();
    far.resume();
    let [again] = consumer.expect(["a"]);
    old.ack();
    assert_eq!(app.inspect("jobs").unwrap().message_count(), 1);
    again.ack();
    consumer.expect(["b"])[0].ack();
    app.disconnect();
    assert_eq!(far.client().drain("jobs").len(), 0);
}

#[test]
fn a_consumer_whose_queue_did_not_come_back_is_cancelled_and_its_channel_goes_on() {
    let mut far = far_broker();
    let sidecar = sidecar_of(&far, &[]);
    let app = sidecar.client();
    let (mut lost, mut kept) = (app.consume(&app.exclusive_queue()), app.consume("far"));
    far.kill();
    far.resume();
    lost.expect_cancel();
    app.send("far", &["a"]);
    kept.expect(["a"]);
}

#[test]
fn a_declare_and_a_commit_wait_out_an_outage() {
    let mut far = far_broker();
    let sidecar = sidecar_of(&far, &[]);
    far.kill();
    let mut app = wire(&sidecar);
    app.call(TxSelect {}, TxSelectOk::ID);
    app.publish("new", b"undone");
    app.call(TxRollback {}, TxRollbackOk::ID);
    app.send(QueueDeclare { queue: b"new", durable: true, no_wait: true, ..Default::default() });
    app.publish("new", b"done");
    app.send(TxCommit {});
    far.resume();
    app.expect(TxCommitOk::ID);
    assert_eq!(far.client().drain("new"), ["done"]);
}

#[test]
fn an_error_closes_the_channel_with_its_reason_and_the_number_can_be_used_again() {
    let far = far_broker();
    let sidecar = sidecar_of(&far, &["--max-message-bytes=4"]);
    let mut app = wire(&sidecar);
    app.send(QueueDeclare { queue: b"absent", passive: true, ..Default::default() });
    app.channel_closed().assert(404, "no queue 'absent'");
    app.publish("far", b"fits");
    app.publish("far", b"too long");
    app.channel_closed().assert(406, "larger than");
    app.call(BasicGet { queue: b"far", no_ack: true }, BasicGetOk::ID);
}
