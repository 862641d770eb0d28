//! What is there after a restart, and what is not.

use lapin::options::QueueDeclareOptions;
use lapin::{BasicProperties, ExchangeKind};
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

use crate::protocol::dead_letters::{deaths, with_dead_letters};

/// Runs `before`, stops the broker, starts it and runs `after`, for each type of queue.
fn across<T>(stop: fn(&mut Broker), before: impl Fn(Endpoint) -> T, after: impl Fn(Client, T)) {
    let mut broker = Broker::start();
    let states = QueueType::ALL.map(|queue_type| (queue_type, before(broker.endpoint(queue_type))));
    stop(&mut broker);
    broker.resume();
    for (queue_type, state) in states {
        println!("checking {queue_type:?}");
        after(broker.endpoint(queue_type).client(), state);
    }
}

#[test]
fn durable_topology_and_its_settings_survive_a_stop_and_a_kill() {
    let before = |endpoint: Endpoint| {
        let client = endpoint.client();
        let (front, orders, unrouted) =
            (client.exchange("fanout"), unique("orders"), client.exchange("fanout"));
        client.declare_exchange(&orders, "topic", json!({"alternate-exchange": unrouted})).unwrap();
        client.bind_exchange(&orders, &front, "");
        let (billing, audit) = (client.queue(json!({"x-max-length": 2})), client.bound_queue(&unrouted, ""));
        client.bind(&billing, &orders, "order.#");
        client.bind(&billing, &orders, "unbound");
        client.unbind(&billing, &orders, "unbound");
        let deleted = client.bound_queue(&orders, "#");
        client.delete_queue(&deleted);
        client.publish(&front, "order.created", "pushed out");
        client.publish(&front, "order.created", "old");
        (front, billing, audit, deleted)
    };
    for stop in [Broker::terminate, Broker::kill] {
        across(stop, before, |client, (front, billing, audit, deleted)| {
            client.publish(&front, "order.paid", "new");
            client.publish(&front, "unbound", "stray");
            assert_eq!(client.declare(&billing, json!({"x-max-length": 2})).unwrap().message_count(), 2);
            assert_eq!(client.drain(&billing), ["old", "new"]);
            assert_eq!(client.drain(&audit), ["stray"]);
            assert!(!client.has_queue(&deleted));
        });
    }
}

#[test]
fn what_is_transient_or_exclusive_does_not_survive() {
    let mut broker = Broker::start();
    let client = broker.client();
    let (durable, exclusive) = (client.queue(json!({})), client.exclusive_queue());
    client.declare_with("transient", QueueDeclareOptions::default(), json!({})).unwrap();
    let (options, arguments) = Default::default();
    succeed(client.channel.exchange_declare("transient".into(), ExchangeKind::Fanout, options, arguments));
    client.publish_with("", &durable, "transient", BasicProperties::default());
    client.send(&durable, &["persistent"]);
    broker.kill();
    broker.resume();
    let client = broker.client();
    assert_eq!(client.drain(&durable), ["persistent"]);
    assert!(!client.has_queue(&exclusive));
    assert!(!client.has_queue("transient"));
    assert!(!client.has_exchange("transient"));
}

#[test]
fn a_quorum_queue_keeps_even_a_message_that_is_not_marked_persistent() {
    let mut broker = Broker::start();
    let client = broker.endpoint(QueueType::Quorum).client();
    let queue = client.queue(json!({}));
    client.publish_with("", &queue, "a", BasicProperties::default());
    broker.kill();
    broker.resume();
    assert_eq!(broker.client().drain(&queue), ["a"]);
}

#[test]
fn acked_and_purged_messages_stay_gone_and_unacked_ones_come_back_redelivered() {
    let before = |endpoint: Endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({}));
        client.send(&queue, &["acked", "unacked", "purged"]);
        client.get(&queue).ack();
        client.get(&queue);
        succeed(client.channel.queue_purge(queue.as_str().into(), Default::default()));
        // This confirm also shows that what came before it is on the disk.
        client.send(&queue, &["waiting"]);
        (queue, client)
    };
    for stop in [Broker::terminate, Broker::kill] {
        across(stop, before, |client, (queue, _old)| {
            client.await_ready(&queue, 2);
            let [unacked, _] = client.consume(&queue).expect(["unacked", "waiting"]);
            assert!(unacked.redelivered);
        });
    }
}

#[test]
fn the_delivery_count_survives_a_kill() {
    let before = |endpoint: Endpoint| {
        let client = endpoint.client();
        let (queue, dead) = with_dead_letters(&client, json!({"x-delivery-limit": 2}));
        client.send(&queue, &["poison"]);
        client.get(&queue).requeue();
        client.get(&queue).requeue();
        client.send(&queue, &["behind it"]);
        (queue, dead)
    };
    across(Broker::kill, before, |client, (queue, dead)| {
        let poison = client.get(&queue);
        assert_eq!((poison.body(), poison.redelivered), ("poison", true));
        poison.requeue();
        assert_eq!(deaths(&client.get(&dead)), json!([[queue, "delivery_limit", 1]]));
    });
}

#[test]
fn a_committed_transaction_survives_a_kill() {
    let before = |endpoint: Endpoint| {
        let queue = endpoint.client().queue(json!({}));
        let mut wire = endpoint.wire();
        wire.call(TxSelect {}, TxSelectOk::ID);
        wire.publish(&queue, b"committed");
        wire.call(TxCommit {}, TxCommitOk::ID);
        wire.publish(&queue, b"open");
        (queue, wire)
    };
    across(Broker::kill, before, |client, (queue, _wire)| assert_eq!(client.drain(&queue), ["committed"]));
}

#[test]
fn a_message_that_expires_while_the_broker_is_down_finds_its_dead_letter_queue() {
    const TTL: std::time::Duration = std::time::Duration::from_millis(300);
    let before = |endpoint: Endpoint| {
        let client = endpoint.client();
        // The source comes first, so that a recovery in order of creation meets it before its route.
        let exchange = unique("failures");
        let queue =
            client.queue(json!({"x-dead-letter-exchange": exchange, "x-message-ttl": TTL.as_millis()}));
        client.declare_exchange(&exchange, "fanout", json!({})).unwrap();
        let dead = client.bound_queue(&exchange, "");
        client.send(&queue, &["a"]);
        (queue, dead)
    };
    let stay_down = |broker: &mut Broker| {
        broker.kill();
        std::thread::sleep(TTL);
    };
    across(stay_down, before, |client, (queue, dead)| {
        assert_eq!(client.drain(&queue), [""; 0]);
        assert_eq!(deaths(&client.get(&dead)), json!([[queue, "expired", 1]]));
    });
}

#[test]
fn dead_letters_that_wait_for_their_exchange_survive_a_kill() {
    let before = |endpoint: Endpoint| {
        let client = endpoint.client();
        let exchange = unique("late");
        let queue = client.queue(json!({"x-dead-letter-exchange": exchange, "x-max-length": 1}));
        client.send(&queue, &["a", "b", "c"]);
        exchange
    };
    across(Broker::kill, before, |client, exchange| {
        let catch_all = client.exchange("fanout");
        let mut dead = client.consume(&client.bound_queue(&catch_all, ""));
        client.declare_exchange(&exchange, "direct", json!({"alternate-exchange": catch_all})).unwrap();
        dead.expect(["a", "b"]);
    });
}
