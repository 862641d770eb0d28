//! The recipes of `docs/patterns.md`, applied as they stand.

use lapin::BasicProperties;
use lapin::options::BasicRejectOptions;
use lapin::types::{AMQPValue, FieldTable};

use crate::broker::Broker;
use crate::commands::until;
use crate::namespace::Namespace;

const RECIPES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/patterns");

fn with_header(name: &str, value: i64) -> BasicProperties {
    let mut headers = FieldTable::default();
    headers.insert(name.into(), AMQPValue::LongLongInt(value));
    BasicProperties::default().with_headers(headers)
}

#[tokio::test]
async fn every_recipe_does_what_it_says() {
    let namespace = Namespace::with_cluster("patterns").await;
    namespace.kubectl(&["apply", "--filename", RECIPES]).await;
    namespace.all_ready().await;
    let broker = Broker::connect(&namespace).await;
    let plain = BasicProperties::default;
    for (exchange, key, properties) in [
        ("", "jobs", plain()),
        ("signups", "", plain()),
        ("events", "order.created.eu", plain()),
        ("events", "order.created.us", plain()),
        ("payments", "card.declined", plain()),
        ("", "quotes", plain()),
        ("later", "remind", with_header("x-delay", 100)),
        ("later", "remind", with_header("x-delay", 3_600_000)),
        ("", "webhooks", plain()),
        ("", "charges", plain().with_message_id("1".into())),
        ("", "charges", plain().with_message_id("1".into())),
        ("", "ledger", with_header("account", 7)),
        ("", "ledger", with_header("account", 7)),
        ("", "offers", plain().with_expiration("3600000".into())),
        ("", "offers", plain().with_expiration("100".into())),
    ] {
        let publish =
            broker.channel.basic_publish(exchange.into(), key.into(), Default::default(), b"0", properties);
        assert!(publish.await.unwrap().await.unwrap().is_ack(), "{exchange} {key}");
    }
    for queue in [
        "quotes",
        "jobs",
        "welcome-mail",
        "crm",
        "eu-orders",
        "audit",
        "reminders",
        "charges",
        "expired-offers",
        "offers",
    ] {
        broker.holds(queue, 1).await;
    }

    let get = async |queue: &str| broker.channel.basic_get(queue.into(), Default::default()).await.unwrap();
    let first = get("ledger").await.unwrap();
    assert!(get("ledger").await.is_none());
    first.ack(Default::default()).await.unwrap();
    assert!(get("ledger").await.is_some());

    get("webhooks").await.unwrap().reject(BasicRejectOptions { requeue: true }).await.unwrap();
    let retries = ["leveret", "queues", "/", "webhooks", "messages"];
    let look = async || broker.get(&retries).await.unwrap()["messages"][0]["attempts"].clone();
    until("the message to wait for its retry", look, |attempts| *attempts == 1).await;
}
