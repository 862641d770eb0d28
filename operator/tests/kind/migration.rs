//! The procedure of `docs/migrating.md`, against a real RabbitMQ, under confirmed traffic, with each side killed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures::StreamExt;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::{Channel, Connection};
use leveret_api::Method;
use serde_json::json;
use tokio::sync::watch;

use crate::broker::{Broker, Publisher};
use crate::commands::{leveretctl, until};
use crate::namespace::Namespace;
use crate::rabbitmq::{ADMINISTRATOR, RabbitMq};

const BACKLOG: u32 = 6000;
const AT_ONCE: u32 = 200;

#[derive(Clone)]
enum Aim {
    RabbitMq(String),
    /// The namespace, and the URI.
    Leveret(String, String),
    Nowhere,
}

#[tokio::test]
#[ignore = "it needs RabbitMQ: run `make migration-test`"]
async fn moving_in_from_rabbitmq_loses_nothing_though_each_side_is_killed_midway() {
    let (namespace, mut old) = (Namespace::new("migration").await, RabbitMq::start().await);
    old.call(Method::POST, &["definitions"], Some(definitions(&old.password))).await.unwrap();
    let (aim, aimed) = watch::channel(Aim::RabbitMq(old.uri("app")));
    let confirmed = Arc::new(AtomicU32::new(0));
    let application = tokio::spawn(publish(aimed, confirmed.clone()));
    let confirms =
        async |goal| until("confirms", async || confirmed.load(Relaxed), |&count| count >= goal).await;

    let live = [
        "migrate",
        "--live",
        "--url",
        &old.http,
        "--username",
        ADMINISTRATOR,
        "--password",
        &old.password,
        "--cluster",
        "shop",
    ];
    namespace.apply(&leveretctl(&live, "").await).await;
    namespace.all_ready().await;
    let shovels = leveretctl(&[&live[..], &["--backlog-from", "rabbitmq"]].concat(), "").await;
    confirms(BACKLOG).await;
    let uri = format!("--from-literal=uri={}", old.uri(ADMINISTRATOR));
    namespace.kubectl(&["create", "secret", "generic", "rabbitmq", &uri]).await;
    // A small prefetch makes the backlog last through both kills.
    namespace.apply(&shovels.replace("\n  source:\n", "\n  prefetch: 3\n  source:\n")).await;

    let shrinks = async |old: &RabbitMq| {
        let mut before = waiting(old).await;
        loop {
            let now = until("the backlog to change", async || waiting(old).await, |&now| now != before).await;
            assert!(now > 0, "the backlog is gone too soon");
            if now < std::mem::replace(&mut before, now) {
                return now;
            }
        }
    };
    println!("killing RabbitMQ with {} waiting", shrinks(&old).await);
    old.kill().await;
    old.resume().await;
    println!("killing every broker with {} waiting", shrinks(&old).await);
    namespace
        .kubectl(&["delete", "pods", "shop-0", "shop-1", "shop-2", "--force", "--grace-period", "0"])
        .await;
    namespace.brokers_ready(3).await;
    namespace.apply(&shovels).await;

    // The application's user has kept its password.
    let uri = old.uri("app").replace(&old.amqp, &format!("shop.{}.svc:5672", namespace.name));
    aim.send_replace(Aim::Leveret(namespace.name.clone(), uri));
    confirms(confirmed.load(Relaxed) + 2 * AT_ONCE).await;
    aim.send_replace(Aim::Nowhere);
    application.await.unwrap();
    until("RabbitMQ to be empty", async || waiting(&old).await, |&count| count == 0).await;
    namespace.becomes("lvs/backlog-billing", "{.status.state} {.status.pending}", "running 0").await;
    namespace.kubectl(&["delete", "lvs", "--all"]).await;
    assert_eq!(waiting(&old).await, 0);

    let new = Broker::connect(&namespace).await;
    let count = ready(&new.channel).await.unwrap();
    let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
    let consumer =
        new.channel.basic_consume("billing".into(), "".into(), options, Default::default()).await.unwrap();
    let numbers = consumer
        .take(count as usize)
        .map(|delivery| str::from_utf8(&delivery.unwrap().data).unwrap().parse::<u32>().unwrap());
    let (arrived, confirmed): (BTreeSet<u32>, _) = (numbers.collect().await, confirmed.load(Relaxed));
    assert_eq!((0..confirmed).find(|number| !arrived.contains(number)), None, "a confirmed message is lost");
    println!("{confirmed} confirmed, none lost, {} repeated", count as usize - arrived.len());
}

fn definitions(password: &str) -> serde_json::Value {
    let rights =
        |user, vhost| json!({"user": user, "vhost": vhost, "configure": ".*", "write": ".*", "read": ".*"});
    let queue = |vhost, name, kind| json!({"vhost": vhost, "name": name, "durable": true, "auto_delete": false, "arguments": {"x-queue-type": kind}});
    let shovel = json!({"src-uri": "amqp:///eu%2Fwest", "src-queue": "Rechnungen_Büro", "dest-uri": "amqp:///eu%2Fwest", "dest-queue": "archive"});
    json!({
        "vhosts": [{"name": "eu/west"}],
        "users": [{"name": "app", "password": password, "tags": []}],
        "permissions": [rights("app", "/"), rights(ADMINISTRATOR, "eu/west")],
        "policies": [{"vhost": "eu/west", "name": "cap", "pattern": "", "apply-to": "queues", "definition": {"max-length": 1000}}],
        "parameters": [{"vhost": "eu/west", "component": "shovel", "name": "to archive", "value": shovel}],
        "exchanges": [{"vhost": "/", "name": "orders", "type": "topic", "durable": true, "auto_delete": false, "arguments": {}}],
        "queues": [queue("/", "billing", "quorum"), queue("eu/west", "Rechnungen_Büro", "classic"), queue("eu/west", "archive", "classic")],
        "bindings": [{"vhost": "/", "source": "orders", "destination": "billing", "destination_type": "queue", "routing_key": "order.#", "arguments": {}}],
    })
}

/// Publishes 0, 1, 2... and each again until it is confirmed: quickly up to the backlog, and then slowly.
async fn publish(mut aim: watch::Receiver<Aim>, confirmed: Arc<AtomicU32>) {
    loop {
        let now = aim.borrow_and_update().clone();
        let publisher = match now {
            Aim::RabbitMq(uri) => Publisher::connect_directly(&uri).await,
            Aim::Leveret(namespace, uri) => Publisher::connect(&namespace, &uri).await,
            Aim::Nowhere => return,
        };
        while let Ok(publisher) = &publisher
            && !aim.has_changed().unwrap_or(true)
        {
            let first = confirmed.load(Relaxed);
            let count = if first < BACKLOG { AT_ONCE } else { 2 };
            let sends = (first..first + count)
                .map(async |number| publisher.publish("orders", "order.created", &number.to_string()).await);
            let outcomes =
                tokio::time::timeout(Duration::from_secs(20), futures::future::join_all(sends)).await;
            if !outcomes.is_ok_and(|outcomes| outcomes.iter().all(|outcome| matches!(outcome, Ok(true)))) {
                break;
            }
            confirmed.fetch_add(count, Relaxed);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn waiting(rabbitmq: &RabbitMq) -> u32 {
    let look = async || {
        let connection = Connection::connect(&rabbitmq.uri("app"), Default::default()).await.ok()?;
        ready(&connection.create_channel().await.ok()?).await
    };
    until("RabbitMQ's queue", look, Option::is_some).await.unwrap()
}

pub async fn ready(channel: &Channel) -> Option<u32> {
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    Some(channel.queue_declare("billing".into(), passive, Default::default()).await.ok()?.message_count())
}
