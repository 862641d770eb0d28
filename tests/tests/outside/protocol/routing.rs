//! From an exchange to its queues.

use lapin::ExchangeKind;
use lapin::options::ExchangeDeclareOptions;
use leveret_tests::*;
use serde_json::{Value, json};

const NOTHING: [&str; 0] = [];

fn with_headers(headers: Value) -> lapin::BasicProperties {
    persistent().with_headers(table(headers))
}

#[test]
fn every_subscriber_gets_each_message_published_while_it_is_bound() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let news = client.exchange("fanout");
        let early = client.bound_queue(&news, "ignored");
        client.publish(&news, "any", "a");
        let late = client.bound_queue(&news, "");
        let mut subscriber = endpoint.client().consume(&late);
        client.publish(&news, "other", "b");
        client.unbind(&early, &news, "ignored");
        client.publish(&news, "", "c");
        assert_eq!(client.drain(&early), ["a", "b"]);
        let [b, _c] = subscriber.expect(["b", "c"]);
        assert_eq!((b.exchange.as_str(), b.routing_key.as_str()), (news.as_str(), "other"));
    });
}

#[test]
fn a_direct_exchange_matches_the_whole_key() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let logs = client.exchange("direct");
        let (errors, all) = (client.bound_queue(&logs, "error"), client.bound_queue(&logs, "error"));
        client.bind(&all, &logs, "info");
        client.bind(&all, &logs, "#");
        for key in ["error", "info", "error.disk", "Error", "error"] {
            client.publish(&logs, key, key);
        }
        assert_eq!(client.drain(&errors), ["error", "error"]);
        assert_eq!(client.drain(&all), ["error", "info", "error"]);
    });
}

#[test]
fn in_a_topic_a_star_is_one_word_and_a_hash_is_any_number() {
    let keys = ["", "order", "order.created", "order.created.eu", "order..eu", "user.created"];
    let patterns: [(&str, &[&str]); 7] = [
        ("#", &keys),
        ("*", &["order"]),
        ("order.#", &["order", "order.created", "order.created.eu", "order..eu"]),
        ("*.created", &["order.created", "user.created"]),
        ("order.*.eu", &["order.created.eu", "order..eu"]),
        ("#.created.#", &["order.created", "order.created.eu", "user.created"]),
        ("order.created", &["order.created"]),
    ];
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let events = client.exchange("topic");
        let queues = patterns.map(|(pattern, _)| client.bound_queue(&events, pattern));
        keys.iter().for_each(|key| client.publish(&events, key, key));
        for (queue, (pattern, expected)) in queues.iter().zip(patterns) {
            assert_eq!(client.drain(queue), expected, "bound by {pattern}");
        }
    });
}

#[test]
fn a_headers_exchange_matches_in_each_of_four_ways() {
    let messages = [
        ("both", json!({"format": "pdf", "x-size": 4})),
        ("format", json!({"format": "pdf", "x-size": 5})),
        ("size", json!({"format": "zip", "x-size": 4})),
        ("neither", json!({})),
    ];
    let modes: [(&str, &[&str]); 4] = [
        ("all", &["both", "format"]),
        ("any", &["both", "format"]),
        ("all-with-x", &["both"]),
        ("any-with-x", &["both", "format", "size"]),
    ];
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let documents = client.exchange("headers");
        let queues = modes.map(|(mode, _)| {
            let queue = client.queue(json!({}));
            client
                .bind_with(&queue, &documents, "", json!({"x-match": mode, "format": "pdf", "x-size": 4}))
                .unwrap();
            queue
        });
        for (body, headers) in messages.clone() {
            client.publish_with(&documents, "", body, with_headers(headers));
        }
        for (queue, (mode, expected)) in queues.iter().zip(modes) {
            assert_eq!(client.drain(queue), expected, "bound by {mode}");
        }
    });
}

#[test]
fn a_headers_binding_needs_all_its_headers_unless_it_says_any() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let documents = client.exchange("headers");
        let (all, any) = (client.queue(json!({})), client.queue(json!({})));
        client.bind_with(&all, &documents, "", json!({"a": 1, "b": true})).unwrap();
        client.bind_with(&any, &documents, "", json!({"a": 1, "b": true, "x-match": "any"})).unwrap();
        client.publish_with(&documents, "", "one", with_headers(json!({"a": 1})));
        client.publish_with(&documents, "", "both", with_headers(json!({"a": 1, "b": true, "c": 3})));
        assert_eq!(client.drain(&all), ["both"]);
        assert_eq!(client.drain(&any), ["one", "both"]);
    });
}

#[test]
fn an_audit_queue_behind_an_alternate_exchange_gets_what_nobody_else_does() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (orders, unrouted) = (unique("orders"), client.exchange("fanout"));
        client.declare_exchange(&orders, "topic", json!({"alternate-exchange": unrouted})).unwrap();
        let (billing, audit) = (client.bound_queue(&orders, "order.#"), client.bound_queue(&unrouted, ""));
        client.publish(&orders, "order.created", "known");
        let outcome = client.try_publish(&orders, "typo.created", "stray", persistent()).unwrap();
        assert_eq!(outcome, lapin::Confirmation::Ack(None));
        assert_eq!(client.drain(&billing), ["known"]);
        let stray = client.get(&audit);
        assert_eq!((stray.body(), stray.exchange.as_str()), ("stray", orders.as_str()));
        assert_eq!(client.drain(&audit), NOTHING);
    });
}

#[test]
fn an_exchange_passes_messages_on_to_exchanges_bound_to_it() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let (events, europe) = (client.exchange("topic"), client.exchange("direct"));
        client.bind_exchange(&europe, &events, "eu.*");
        let queue = client.bound_queue(&europe, "eu.fr");
        client.bind(&queue, &europe, "us.ny");
        for key in ["eu.fr", "eu.de", "us.ny"] {
            client.publish(&events, key, key);
        }
        let (destination, source) = (europe.as_str().into(), events.as_str().into());
        let (options, arguments) = Default::default();
        succeed(client.channel.exchange_unbind(destination, source, "eu.*".into(), options, arguments));
        client.publish(&events, "eu.fr", "unbound");
        assert_eq!(client.drain(&queue), ["eu.fr"]);
    });
}

#[test]
fn a_cycle_of_exchanges_ends_and_a_queue_on_several_paths_gets_one_copy() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let ring = ["fanout", "topic", "fanout"].map(|kind| client.exchange(kind));
        let queue = client.queue(json!({}));
        for (index, exchange) in ring.iter().enumerate() {
            client.bind_exchange(&ring[(index + 1) % ring.len()], exchange, "#");
            client.bind(&queue, exchange, "#");
            client.bind(&queue, exchange, "*");
        }
        client.publish(&ring[0], "key", "once");
        assert_eq!(client.drain(&queue), ["once"]);
    });
}

#[test]
fn cc_and_bcc_add_routing_keys_and_bcc_is_not_delivered() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let mail = client.exchange("direct");
        let queues = ["to", "copy", "blind"].map(|key| client.bound_queue(&mail, key));
        client.publish_with(
            &mail,
            "to",
            "hello",
            with_headers(json!({"CC": ["copy", "to"], "BCC": ["blind"]})),
        );
        for queue in queues {
            let message = client.get(&queue);
            assert_eq!(
                (message.routing_key.as_str(), message.headers()),
                ("to", json!({"CC": ["copy", "to"]}))
            );
            assert_eq!(client.drain(&queue), NOTHING);
        }
    });
}

#[test]
fn an_internal_exchange_takes_messages_only_from_other_exchanges() {
    on_any_broker(|endpoint| {
        let client = endpoint.client();
        let (front, inner) = (client.exchange("fanout"), unique("inner"));
        let options = ExchangeDeclareOptions { internal: true, ..Default::default() };
        succeed(client.channel.exchange_declare(
            inner.as_str().into(),
            ExchangeKind::Fanout,
            options,
            Default::default(),
        ));
        client.bind_exchange(&inner, &front, "");
        let queue = client.bound_queue(&inner, "");
        client.publish(&front, "", "passed on");
        let direct = client.sibling().try_publish(&inner, "", "direct", persistent());
        direct.unwrap_err().assert(403, "cannot publish to internal exchange");
        assert_eq!(client.drain(&queue), ["passed on"]);
    });
}

#[test]
fn a_queue_that_is_made_again_has_none_of_its_old_bindings_or_messages() {
    on_each_queue_type(|endpoint| {
        let client = endpoint.client();
        let exchange = client.exchange("fanout");
        let queue = client.bound_queue(&exchange, "");
        client.publish(&exchange, "", "old");
        assert_eq!(client.delete_queue(&queue), 1);
        client.declare(&queue, json!({})).unwrap();
        client.publish(&exchange, "", "unrouted");
        client.send(&queue, &["new"]);
        assert_eq!(client.drain(&queue), ["new"]);
    });
}
