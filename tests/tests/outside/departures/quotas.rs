//! The limits on a vhost and on a user.

use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

fn limited(path: &str, value: u32) -> Broker {
    let broker = Broker::start();
    broker.api().set(&format!("/api/{path}"), json!({"value": value}));
    broker
}

#[test]
fn a_connection_beyond_a_vhosts_or_a_users_limit_is_refused_until_another_ends() {
    for path in ["vhost-limits/%2F/max-connections", "user-limits/guest/max-connections"] {
        let broker = limited(path, 1);
        let first = broker.client();
        let second = broker.endpoint(QueueType::Classic).client_as("guest", "guest", "%2F");
        Closed::from(second.err().unwrap()).assert(530, "connection limit (1) is reached");
        first.disconnect();
        broker.client();
    }
}

#[test]
fn a_users_channels_are_counted_over_its_connections() {
    let broker = limited("user-limits/guest/max-channels", 2);
    let [mut first, mut second] = [(); 2].map(|()| broker.endpoint(QueueType::Classic).wire());
    second.channel = 2;
    second.send(ChannelOpen {});
    second.connection_closed().assert(530, "maximum allowed user limit of (2)");
    first.open_channel(2);
}

#[test]
fn a_queue_beyond_a_vhosts_limit_is_refused_and_an_old_one_can_still_be_declared() {
    let broker = limited("vhost-limits/%2F/max-queues", 2);
    let client = broker.client();
    let (queue, _exclusive) = (client.queue(json!({})), client.exclusive_queue());
    client.sibling().declare("third", json!({})).unwrap_err().assert(406, "queue limit");
    let exclusive = lapin::options::QueueDeclareOptions::exclusive();
    client.sibling().declare_with("", exclusive, json!({})).unwrap_err().assert(406, "queue limit");
    client.declare(&queue, json!({})).unwrap();
}

#[test]
fn connections_are_counted_over_the_whole_cluster() {
    let cluster = Cluster::start(3);
    cluster.nodes[0].api().set("/api/vhost-limits/%2F/max-connections", json!({"value": 2}));
    let _open = [cluster.nodes[0].client(), cluster.nodes[1].client()];
    let third = cluster.nodes[2].endpoint(QueueType::Classic).client_as("guest", "guest", "%2F");
    Closed::from(third.err().unwrap()).assert(530, "connection limit (2) is reached");
}
