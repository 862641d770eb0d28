//! The stream that tells the operator what is there, and what changes.

use futures::StreamExt;
use leveret_api::WatchEvent;
use leveret_tests::*;
use serde_json::{Value, json};

use super::managed::{QUEUES, binding, managed};

pub fn depth(queue: &str, ready: u64, unacked: u64, consumers: u64) -> Value {
    let depth = json!({"ready": ready, "unacked": unacked, "consumers": consumers});
    json!({"event": "depth", "vhost": "/", "name": queue, "depth": depth})
}

fn unowned(event: &str, name: &str) -> Value {
    json!({"event": event, "vhost": "/", "name": name, "owner": null, "differences": []})
}

fn binding_event(event: &str, source: &str, destination: &str) -> Value {
    let mut line = binding(source, destination, "key");
    line["event"] = json!(event);
    line
}

fn synced(broker: &Broker) -> Watch {
    let mut watch = broker.api().watch();
    watch.until(&json!({"event": "synced"}));
    watch
}

#[test]
fn a_watch_starts_with_all_that_exists_but_exclusive_queues() {
    let broker = Broker::start();
    let client = broker.client();
    let (exchange, exclusive) = (client.exchange("topic"), client.exclusive_queue());
    let queue = client.bound_queue(&exchange, "key");
    client.bind(&exclusive, &exchange, "key");
    client.send(&queue, &["a", "b"]);
    broker.api().watch().until(&depth(&queue, 2, 0, 0));

    let state = broker.api().watch().until(&json!({"event": "synced"}));
    let about_them: Vec<_> = state
        .iter()
        .filter(|event| {
            !event["name"]
                .as_str()
                .is_some_and(|name| name.is_empty() || name.starts_with("amq.") && name != exclusive)
        })
        .cloned()
        .collect();
    let expected = [
        json!({"event": "vhost", "name": "/"}),
        unowned("exchange", &exchange),
        unowned("queue", &queue),
        depth(&queue, 2, 0, 0),
        binding_event("binding", &exchange, &queue),
    ];
    assert_eq!(about_them, expected);
}

#[test]
fn a_watch_follows_a_queues_depth() {
    on_each_leveret_queue_type(|broker, endpoint| {
        let (client, mut watch) = (endpoint.client(), synced(broker));
        let queue = client.queue(json!({}));
        assert!(watch.until(&depth(&queue, 0, 0, 0)).contains(&unowned("queue", &queue)));
        client.send(&queue, &["a", "b", "c"]);
        watch.until(&depth(&queue, 3, 0, 0));
        client.prefetch(2);
        let _consumer = client.consume(&queue);
        watch.until(&depth(&queue, 1, 2, 1));
        client.disconnect();
        watch.until(&depth(&queue, 3, 0, 0));
    });
}

#[test]
fn a_watch_reports_each_deletion_with_the_bindings_that_go_too() {
    let broker = Broker::start();
    let (client, mut watch) = (broker.client(), synced(&broker));
    let exchange = client.exchange("topic");
    let queue = client.bound_queue(&exchange, "key");
    watch.until(&binding_event("binding", &exchange, &queue));
    client.delete_queue(&queue);
    client.declare(&queue, json!({})).unwrap();
    succeed(client.channel.exchange_delete(exchange.as_str().into(), Default::default()));
    let events = watch.until(&json!({"event": "exchange_deleted", "vhost": "/", "name": exchange}));
    assert!(events.contains(&binding_event("binding_deleted", &exchange, &queue)), "{events:?}");
    assert!(events.contains(&unowned("queue", &queue)), "{events:?}");
    client.delete_queue(&queue);
    watch.until(&json!({"event": "queue_deleted", "vhost": "/", "name": queue}));
}

#[test]
fn a_watch_reports_where_a_client_differs_from_the_owner() {
    let broker = Broker::start();
    let mut watch = synced(&broker);
    broker.api().put(QUEUES, &managed("billing", "classic", json!({"x-max-length": 10})));
    broker.client().declare("billing", json!({"x-max-length": 5})).unwrap();
    let differences = json!([{"setting": "x-max-length", "managed": 10, "declared": 5}]);
    watch.until(&json!({"event": "queue", "vhost": "/", "name": "billing", "owner": "shop/it", "differences": differences}));
}

#[test]
fn an_idle_watch_has_heartbeats_and_ends_when_the_broker_stops() {
    let mut broker = Broker::start();
    let api =
        leveret_api::Client::new(&format!("http://{}", broker.address("http")), "guest", "guest").unwrap();
    let mut events = Box::pin(succeed(api.watch()));
    while wait(events.next()).unwrap().unwrap() != WatchEvent::Heartbeat {}
    broker.terminate();
    while let Some(event) = wait(events.next()) {
        assert_eq!(event.unwrap(), WatchEvent::Heartbeat);
    }
}

#[test]
fn a_watch_names_a_changed_user_and_is_silent_on_a_put_that_changes_nothing() {
    let broker = Broker::start();
    let (api, mut watch) = (broker.api(), synced(&broker));
    for _ in 0..2 {
        api.put("/api/users/app", &json!({"password": "same", "tags": "administrator"}));
    }
    api.put("/api/policies/%2F/p", &json!({"pattern": "^$", "definition": {"max-length": 1}}));
    let mut events = watch.until(&json!({"event": "policy", "vhost": "/", "name": "p"}));
    events.retain(|event| event["event"] != "heartbeat");
    assert_eq!(events, [json!({"event": "user", "name": "app"})]);

    let mut watch = Http::new(broker.address("http")).login("app", "same").watch();
    watch.until(&json!({"event": "synced"}));
    api.put("/api/users/app", &json!({"password": "same", "tags": ""}));
    eventually("the watch of a former administrator to end", || watch.event().is_none().then_some(()));
}
