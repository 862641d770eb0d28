//! The Cluster `shop` as its clients see it, through port-forwards.

use std::process::Stdio;

use anyhow::Context;
use lapin::options::{BasicGetOptions, BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties};
use leveret_api::{Client, QueueInfo};
use rand::seq::IteratorRandom;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::commands::{attempt, until};
use crate::namespace::Namespace;

/// One AMQP channel with confirms. It lasts as long as the pod does.
pub struct Publisher {
    channel: Channel,
    connection: Connection,
    _forward: Option<Child>,
}

impl Publisher {
    /// `uri` is as a Secret holds it, and `namespace` is the Cluster's.
    pub async fn connect(namespace: &str, uri: &str) -> anyhow::Result<Self> {
        let ready = "jsonpath={.items[*].endpoints[?(@.conditions.ready==true)].targetRef.name}";
        let arguments = [
            "--namespace",
            namespace,
            "get",
            "endpointslices",
            "--selector",
            "kubernetes.io/service-name=shop",
            "--output",
            ready,
        ];
        let pods = attempt("kubectl", &arguments, "").await.map_err(anyhow::Error::msg)?;
        let pod = pods.split_whitespace().choose(&mut rand::rng()).context("no broker is ready")?;
        Self::connect_to(namespace, &format!("pod/{pod}"), uri).await
    }

    async fn connect_to(namespace: &str, target: &str, uri: &str) -> anyhow::Result<Self> {
        let (forward, address) = forward(namespace, target, 5672).await?;
        let uri = uri.replace(&format!("shop.{namespace}.svc:5672"), &address);
        Ok(Self { _forward: Some(forward), ..Self::connect_directly(&uri).await? })
    }

    pub async fn connect_directly(uri: &str) -> anyhow::Result<Self> {
        let connection = Connection::connect(uri, ConnectionProperties::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(Self { channel, connection, _forward: None })
    }

    /// Whether the persistent message reached a queue and was confirmed.
    pub async fn publish(&self, exchange: &str, key: &str, body: &str) -> lapin::Result<bool> {
        let options = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
        let persistent = BasicProperties::default().with_delivery_mode(2);
        let confirm =
            self.channel.basic_publish(exchange.into(), key.into(), options, body.as_bytes(), persistent);
        Ok(matches!(confirm.await?.await?, Confirmation::Ack(None)))
    }
}

/// Lasts as long as the pod does.
pub struct Broker {
    /// As the default user.
    pub channel: Channel,
    /// As the administrator.
    pub api: Client,
    pub api_address: String,
    publisher: Publisher,
    _forward: Child,
}

impl Broker {
    pub async fn connect(namespace: &Namespace) -> Self {
        Self::connect_to(namespace, "pod/shop-0").await
    }

    pub async fn connect_to(namespace: &Namespace, target: &str) -> Self {
        let (uri, password) = tokio::join!(
            namespace.secret("shop-default-user", "uri"),
            namespace.secret("shop-admin", "password")
        );
        let publisher = Publisher::connect_to(&namespace.name, target, &uri).await.unwrap();
        let (forward, address) = forward(&namespace.name, target, 15672).await.unwrap();
        let api_address = format!("http://{address}");
        let api = Client::new(&api_address, "admin", &password).unwrap();
        Self { channel: publisher.channel.clone(), api, api_address, publisher, _forward: forward }
    }

    /// A route under `/api`, unless it finds nothing.
    pub async fn get(&self, path: &[&str]) -> Option<serde_json::Value> {
        self.api.find(path).await.unwrap()
    }

    pub async fn declare(&self, queue: &str, arguments: FieldTable) {
        self.channel.queue_declare(queue.into(), QueueDeclareOptions::durable(), arguments).await.unwrap();
    }

    pub async fn publish(&self, exchange: &str, key: &str, body: &str) -> bool {
        self.publisher.publish(exchange, key, body).await.unwrap()
    }

    /// Publishes the numbers below `count`.
    pub async fn fill(&self, queue: &str, count: u32) {
        for number in 0..count {
            assert!(self.publish("", queue, &number.to_string()).await, "{queue} refused message {number}");
        }
    }

    /// Publishes four messages for each mebibyte.
    pub async fn weigh_down(&self, queue: &str, mebibytes: u32) {
        let body = "x".repeat(256 << 10);
        for _ in 0..mebibytes / 4 {
            let confirms = futures::future::join_all((0..16).map(|_| self.publish("", queue, &body))).await;
            assert!(!confirms.contains(&false), "{queue} refused a message");
        }
    }

    /// Takes every message, and returns their numbers.
    pub async fn drain(&self, queue: &str) -> Vec<u32> {
        let mut numbers = Vec::new();
        while let Some(message) =
            self.channel.basic_get(queue.into(), BasicGetOptions { no_ack: true }).await.unwrap()
        {
            numbers.push(std::str::from_utf8(&message.data).unwrap().parse().unwrap());
        }
        numbers
    }

    pub async fn queue(&self, name: &str) -> Option<QueueInfo> {
        self.api.find(&["queues", "/", name]).await.unwrap()
    }

    pub async fn holds(&self, queue: &str, messages: u64) {
        let look = async || self.queue(queue).await.map(|queue| queue.messages);
        until(&format!("{queue} to hold {messages}"), look, |seen| *seen == Some(messages)).await;
    }

    /// A failed passive declare closes its channel, so each gets its own.
    pub async fn has_exchange(&self, name: &str) -> bool {
        let channel = self.publisher.connection.create_channel().await.unwrap();
        let passive = lapin::options::ExchangeDeclareOptions { passive: true, ..Default::default() };
        channel
            .exchange_declare(name.into(), lapin::ExchangeKind::Direct, passive, FieldTable::default())
            .await
            .is_ok()
    }
}

/// The process, and the local address that it listens on.
pub async fn forward(namespace: &str, target: &str, port: u16) -> anyhow::Result<(Child, String)> {
    let mut child = Command::new("kubectl")
        .args(["--namespace", namespace, "port-forward", "--address", "127.0.0.1", target])
        .stderr(Stdio::null())
        .arg(format!(":{port}"))
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
    // "Forwarding from 127.0.0.1:40123 -> 5672"
    let address = line.split(' ').nth(2).context("the port-forward failed")?.to_owned();
    Ok((child, address))
}
