//! A request goes to a shared queue, and its answer to the one who asked.

use lapin::options::BasicConsumeOptions;
use leveret_tests::*;
use serde_json::json;

pub const DIRECT_REPLY_TO: &str = "amq.rabbitmq.reply-to";

/// The client consumes from `reply_to`, and the server answers its two requests.
pub fn check_round_trip(client: &Client, server: &Client, reply_to: &str) {
    let requests = server.queue(json!({}));
    let mut inbox = server.consume(&requests);
    let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
    let mut replies = client.consume_with(reply_to, options, json!({})).unwrap();
    for (id, question, answer) in [("1", "ping", "PING"), ("2", "again", "AGAIN")] {
        let properties = persistent().with_reply_to(reply_to.into()).with_correlation_id(id.into());
        client.publish_with("", &requests, question, properties);

        let request = inbox.receive();
        let address = request.properties.reply_to().clone().unwrap();
        let properties =
            persistent().with_correlation_id(request.properties.correlation_id().clone().unwrap());
        server.publish_with("", address.as_str(), &request.body().to_uppercase(), properties);
        request.ack();

        let [reply] = replies.expect([answer]);
        assert_eq!(reply.properties.correlation_id(), &Some(id.into()));
    }
}

#[test]
fn a_reply_comes_back_over_an_exclusive_queue() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        check_round_trip(&client, &endpoint.client(), &client.exclusive_queue());
    });
}

#[test]
fn a_reply_comes_back_with_no_queue_by_direct_reply_to() {
    on_each_queue_type(|endpoint| check_round_trip(&endpoint.client(), &endpoint.client(), DIRECT_REPLY_TO));
}

#[test]
fn direct_reply_to_needs_an_auto_ack_consumer_first() {
    on_any_broker(|endpoint| {
        let request = persistent().with_reply_to(DIRECT_REPLY_TO.into());
        let unheard = endpoint.client().try_publish("", "requests", "ping", request);
        unheard.unwrap_err().assert(406, "fast reply consumer does not exist");
        let acking = endpoint.client().consume_with(DIRECT_REPLY_TO, Default::default(), json!({}));
        acking.unwrap_err().assert(406, "reply consumer cannot acknowledge");
    });
}
