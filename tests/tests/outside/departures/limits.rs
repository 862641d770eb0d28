//! The stated limits on what one client may take.

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

use crate::protocol::bad_input::{announce, check_fatal, encoded};

fn broker_with(flag: &str, value: u32) -> Broker {
    let mut broker = Broker::stopped();
    broker.set(flag, value);
    broker.resume();
    broker
}

#[test]
fn a_message_over_the_limit_is_refused_before_its_body_is_sent() {
    let broker = broker_with("--max-message-bytes", 1000);
    let mut wire = broker.endpoint(QueueType::Classic).wire();
    for size in [1001, u64::MAX] {
        wire.write(&announce(size, &[0, 0])).unwrap();
        wire.channel_closed()
            .assert(406, &format!("message size {size} is larger than configured max size 1000"));
    }
}

#[test]
fn a_channel_beyond_the_agreed_number_closes_the_connection() {
    let beyond = encoded(Login::default().channel_max + 1, ChannelOpen {});
    check_fatal(Broker::start().endpoint(QueueType::Classic), &[(beyond, 530, "channel_max")]);
}

#[test]
fn a_connection_beyond_the_limit_is_refused_until_another_ends() {
    let broker = broker_with("--max-connections", 1);
    let endpoint = broker.endpoint(QueueType::Classic);
    let first = endpoint.client();
    assert!(endpoint.client_as("guest", "guest", "%2F").is_err());
    first.disconnect();
    eventually("room for a connection", || endpoint.client_as("guest", "guest", "%2F").ok());
}

#[test]
fn a_client_that_does_not_finish_its_handshake_is_dropped() {
    let broker = broker_with("--handshake-timeout-seconds", 1);
    let [mut mute, mut halfway] = [(); 2].map(|()| Wire::connect(broker.address("amqp")));
    halfway.authenticate(&Login::default());
    mute.read_to_hangup();
    halfway.read_to_hangup();
}

#[test]
fn a_consumer_that_holds_a_message_too_long_loses_its_channel() {
    on_each_leveret_queue_type(|_, endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-consumer-timeout": 100}));
        client.send(&queue, &["a"]);
        let mut wire = endpoint.wire();
        wire.consume(&queue);
        wire.expect(BasicDeliver::ID);
        wire.channel_closed().assert(406, "delivery acknowledgement on channel 1 timed out");
        assert!(client.get(&queue).redelivered);
    });
}

#[test]
fn a_pattern_of_many_hashes_does_not_take_exponential_time() {
    let broker = Broker::start();
    let client = broker.client();
    let exchange = client.exchange("topic");
    let queue = client.bound_queue(&exchange, &("#.a.".repeat(40) + "z"));
    client.publish(&exchange, &("a.".repeat(120) + "y"), "no match");
    client.publish(&exchange, &("a.".repeat(120) + "z"), "match");
    assert_eq!(client.drain(&queue), ["match"]);
}
