//! How queues and exchanges come and go.

use lapin::ExchangeKind;
use lapin::options::{
    ExchangeDeclareOptions, ExchangeDeleteOptions, QueueDeclareOptions, QueueDeleteOptions,
};
use leveret_amqp::method::*;
use leveret_tests::*;
use serde_json::json;

#[test]
fn declaring_a_queue_again_changes_nothing_and_gives_its_counts() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-max-length": 9}));
        client.prefetch(1);
        let mut consumer = client.consume(&queue);
        client.send(&queue, &["a", "b", "c"]);
        consumer.expect(["a"]);
        let again = client.declare(&queue, json!({"x-max-length": 9})).unwrap();
        assert_eq!((again.message_count(), again.consumer_count()), (2, 1));
    });
}

#[test]
fn declaring_a_queue_again_with_other_settings_is_refused() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let queue = client.queue(json!({"x-max-length": 9}));
        for (arguments, differing) in [
            (json!({"x-max-length": 8}), "x-max-length"),
            (json!({}), "x-max-length"),
            (json!({"x-max-length": 9, "x-message-ttl": 5}), "x-message-ttl"),
        ] {
            let cause = format!("inequivalent arg '{differing}' for queue '{queue}' in vhost '/'");
            client.sibling().declare(&queue, arguments).unwrap_err().assert(406, &cause);
        }
        let other = QueueType::ALL.into_iter().find(|&other| other != endpoint.queue_type).unwrap();
        let retyped =
            Endpoint { queue_type: other, ..endpoint }.client().declare(&queue, json!({"x-max-length": 9}));
        retyped.unwrap_err().assert(406, "inequivalent arg 'x-queue-type'");
    });
}

#[test]
fn declaring_an_exchange_again_with_another_type_is_refused() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let exchange = client.exchange("topic");
        client.declare_exchange(&exchange, "topic", json!({})).unwrap();
        client
            .declare_exchange(&exchange, "fanout", json!({}))
            .unwrap_err()
            .assert(406, "inequivalent arg 'type'");
    });
}

#[test]
fn a_missing_queue_or_exchange_is_named_in_the_words_that_clients_match() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let (queue, missing) = (client.queue(json!({})), unique("missing"));
        let no_queue = format!("NOT_FOUND - no queue '{missing}' in vhost '/'");
        let no_exchange = format!("NOT_FOUND - no exchange '{missing}' in vhost '/'");
        client.sibling().inspect(&missing).unwrap_err().assert(404, &no_queue);
        client
            .sibling()
            .consume_with(&missing, Default::default(), json!({}))
            .unwrap_err()
            .assert(404, &no_queue);
        refusal(client.sibling().channel.basic_get(missing.as_str().into(), Default::default()))
            .assert(404, &no_queue);
        client.sibling().bind_with(&missing, "amq.direct", "", json!({})).unwrap_err().assert(404, &no_queue);
        client.sibling().bind_with(&queue, &missing, "", json!({})).unwrap_err().assert(404, &no_exchange);
        client.sibling().try_publish(&missing, "", "a", persistent()).unwrap_err().assert(404, &no_exchange);
        assert!(!client.has_exchange(&missing));
        assert_eq!(client.delete_queue(&missing), 0);
    });
}

#[test]
fn the_standard_exchanges_exist_and_their_names_are_reserved() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        for name in ["amq.direct", "amq.fanout", "amq.topic", "amq.headers", "amq.match"] {
            assert!(client.has_exchange(name), "{name}");
        }
        client.sibling().declare("amq.mine", json!({})).unwrap_err().assert(403, "reserved prefix 'amq.*'");
        client
            .sibling()
            .declare_exchange("amq.mine", "direct", json!({}))
            .unwrap_err()
            .assert(403, "reserved prefix");
        let queue = client.queue(json!({}));
        client.bind_with(&queue, "", "key", json!({})).unwrap_err().assert(403, "default exchange");
    });
}

#[test]
fn generated_names_have_the_shape_that_clients_match() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let queue = client.exclusive_queue();
        assert_ne!(queue, client.exclusive_queue());
        let tag = client.consume(&queue).0.tag().to_string();
        for (name, prefix) in [(queue, "amq.gen-"), (tag, "amq.ctag-")] {
            let random = name.strip_prefix(prefix).expect(&name);
            assert_eq!(random.len(), 22, "{name}");
            assert!(random.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)), "{name}");
        }
    });
}

#[test]
fn an_empty_name_means_the_queue_that_the_channel_declared_last() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let (exchange, queue) = (client.exchange("direct"), client.queue(json!({})));
        client.bind("", &exchange, "");
        client.publish(&exchange, &queue, "a");
        assert_eq!(client.drain(""), ["a"]);
    });
}

#[test]
fn an_exclusive_queue_belongs_to_its_connection_and_ends_with_it() {
    on_any_broker(|endpoint| {
        let (owner, other) = (endpoint.client(), endpoint.client());
        let queue = owner.exclusive_queue();
        other.sibling().inspect(&queue).unwrap_err().assert(405, "cannot obtain exclusive access");
        other.sibling().consume_with(&queue, Default::default(), json!({})).unwrap_err().assert(405, &queue);
        other.send(&queue, &["anyone may publish"]);
        owner.close_channel();
        assert_eq!(owner.sibling().drain(&queue), ["anyone may publish"]);
        owner.disconnect();
        eventually_eq(|| other.has_queue(&queue), false);
    });
}

#[test]
fn the_clean_up_of_an_exclusive_queue_spares_its_successor() {
    on_any_broker(|endpoint| {
        let (first, second) = (endpoint.client(), endpoint.client());
        let name = unique("session");
        first.declare_with(&name, QueueDeclareOptions::exclusive(), json!({})).unwrap();
        let witness = first.exclusive_queue();
        first.delete_queue(&name);
        second.declare_with(&name, QueueDeclareOptions::exclusive(), json!({})).unwrap();
        second.send(&name, &["kept"]);
        first.disconnect();
        eventually_eq(|| second.has_queue(&witness), false);
        assert_eq!(second.drain(&name), ["kept"]);
    });
}

#[test]
fn an_exclusive_name_is_free_again_after_its_owner_dies() {
    on_any_broker(|endpoint| {
        let name = unique("session");
        let declare = QueueDeclare { queue: name.as_bytes(), exclusive: true, ..Default::default() };
        for _ in 0..10 {
            let mut wire = eventually("the name to be free", || {
                let mut wire = endpoint.wire();
                wire.send(declare.clone());
                (wire.receive().method().id() == QueueDeclareOk::ID).then_some(wire)
            });
            wire.consume(&name);
            wire.publish(&name, b"mine");
            assert!(!wire.receive().delivery().redelivered);
        }
    });
}

#[test]
fn an_auto_delete_queue_goes_with_its_last_consumer() {
    on_any_broker(|endpoint| {
        let (client, other) = (endpoint.client(), endpoint.client());
        let queue = unique("temporary");
        client.declare_with(&queue, QueueDeclareOptions::durable().auto_delete(), json!({})).unwrap();
        client.send(&queue, &["a get is no consumer"]);
        client.get(&queue).ack();
        let (first, _last) = (client.consume(&queue), other.consume(&queue));
        client.cancel(&first);
        assert_eq!(client.inspect(&queue).unwrap().consumer_count(), 1);
        other.disconnect();
        eventually_eq(|| client.has_queue(&queue), false);
    });
}

#[test]
fn an_auto_delete_exchange_goes_with_its_last_binding() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let exchange = unique("temporary");
        let options = ExchangeDeclareOptions { auto_delete: true, ..Default::default() };
        succeed(client.channel.exchange_declare(
            exchange.as_str().into(),
            ExchangeKind::Direct,
            options,
            Default::default(),
        ));
        let (first, last) = (client.bound_queue(&exchange, "a"), client.bound_queue(&exchange, "b"));
        client.unbind(&first, &exchange, "a");
        assert!(client.has_exchange(&exchange));
        client.delete_queue(&last);
        eventually_eq(|| client.has_exchange(&exchange), false);
    });
}

/// Also run on quorum queues, as a departure.
pub fn check_conditional_delete(endpoint: Endpoint) {
    let client = endpoint.client();
    let queue = client.queue(json!({}));
    let delete = |if_unused, if_empty| {
        let options = QueueDeleteOptions { if_unused, if_empty, nowait: false };
        wait(client.sibling().channel.queue_delete(queue.as_str().into(), options)).map_err(Closed::from)
    };
    let consumer = client.consume(&queue);
    delete(true, false).unwrap_err().assert(406, "in use");
    client.cancel(&consumer);
    client.send(&queue, &["a"]);
    delete(false, true).unwrap_err().assert(406, "not empty");
    assert_eq!(client.drain(&queue), ["a"]);
    assert_eq!(delete(true, true).unwrap(), 0);
    assert!(!client.has_queue(&queue));
}

#[test]
fn a_conditional_delete_spares_a_queue_with_consumers_or_messages() {
    on_any_broker(check_conditional_delete);
}

#[test]
fn a_conditional_delete_spares_an_exchange_with_bindings() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let exchange = client.exchange("fanout");
        client.bound_queue(&exchange, "");
        let if_unused = ExchangeDeleteOptions { if_unused: true, nowait: false };
        refusal(client.sibling().channel.exchange_delete(exchange.as_str().into(), if_unused))
            .assert(406, "in use");
        succeed(client.channel.exchange_delete(exchange.as_str().into(), Default::default()));
        assert!(!client.has_exchange(&exchange));
    });
}

#[test]
fn methods_that_want_no_answer_take_effect_in_order() {
    on_any_broker(|endpoint| {
        let name = unique("pipelined");
        let (queue, exchange, no_wait) = (name.as_bytes(), name.as_bytes(), true);
        let mut wire = endpoint.wire();
        wire.send(ExchangeDeclare { exchange, kind: b"fanout", no_wait, ..Default::default() });
        wire.send(QueueDeclare { queue, durable: true, no_wait, ..Default::default() });
        wire.send(QueueBind { queue, exchange, no_wait, ..Default::default() });
        wire.publish(&name, b"purged");
        wire.send(QueuePurge { queue, no_wait });
        wire.write(&wire.frames(
            BasicPublish { exchange, ..Default::default() },
            &Default::default(),
            b"kept",
        ))
        .unwrap();
        wire.send(BasicConsume { queue, consumer_tag: b"tag", no_wait, ..Default::default() });
        assert_eq!(wire.expect(BasicDeliver::ID).body, b"kept");
    });
}

#[test]
fn transient_shared_queues_and_the_arguments_of_old_clients_are_accepted() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let queue = unique("old");
        let arguments = json!({"x-queue-mode": "lazy", "x-queue-master-locator": "min-masters"});
        client.declare_with(&queue, QueueDeclareOptions::default(), arguments).unwrap();
        client.send(&queue, &["a"]);
        assert_eq!(endpoint.client().drain(&queue), ["a"]);
    });
}
