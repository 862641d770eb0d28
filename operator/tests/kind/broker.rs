//! The Cluster `shop` as its clients see it, through port-forwards.

use std::process::Stdio;

use lapin::options::{BasicGetOptions, BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties};
use leveret_api::{Client, Error, QueueInfo, RefusalKind};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::commands::until;
use crate::namespace::Namespace;

/// Lasts as long as the pod does.
pub struct Broker {
    /// As the default user.
    pub channel: Channel,
    /// As the administrator.
    pub api: Client,
    pub api_address: String,
    connection: Connection,
    _forwards: [Child; 2],
}

impl Broker {
    pub async fn connect(namespace: &Namespace) -> Self {
        let (amqp_forward, amqp) = forward(namespace, 5672).await;
        let (http_forward, http) = forward(namespace, 15672).await;
        let in_cluster = format!("shop.{}.svc:5672", namespace.name);
        let uri = namespace.secret("shop-default-user", "uri").await.replace(&in_cluster, &amqp);
        let connection = Connection::connect(&uri, ConnectionProperties::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        channel.confirm_select(ConfirmSelectOptions::default()).await.unwrap();

        let api_address = format!("http://{http}");
        let username = namespace.secret("shop-admin", "username").await;
        let api =
            Client::new(&api_address, &username, &namespace.secret("shop-admin", "password").await).unwrap();
        Self { channel, api, api_address, connection, _forwards: [amqp_forward, http_forward] }
    }

    pub async fn declare(&self, queue: &str, arguments: FieldTable) {
        self.channel.queue_declare(queue.into(), QueueDeclareOptions::durable(), arguments).await.unwrap();
    }

    /// Whether the persistent message reached a queue and was confirmed.
    pub async fn publish(&self, exchange: &str, key: &str, body: &str) -> bool {
        let options = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
        let persistent = BasicProperties::default().with_delivery_mode(2);
        let confirm =
            self.channel.basic_publish(exchange.into(), key.into(), options, body.as_bytes(), persistent);
        matches!(confirm.await.unwrap().await.unwrap(), Confirmation::Ack(None))
    }

    /// Publishes the numbers below `count`.
    pub async fn fill(&self, queue: &str, count: u32) {
        for number in 0..count {
            assert!(self.publish("", queue, &number.to_string()).await, "{queue} refused message {number}");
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
        match self.api.queue("/", name).await {
            Err(Error::Refused(refusal)) if refusal.error == RefusalKind::NotFound => None,
            found => Some(found.unwrap()),
        }
    }

    pub async fn holds(&self, queue: &str, messages: u64) {
        let look = async || self.queue(queue).await.map(|queue| queue.messages);
        until(&format!("{queue} to hold {messages}"), look, |seen| *seen == Some(messages)).await;
    }

    /// A failed passive declare closes its channel, so each gets its own.
    pub async fn has_exchange(&self, name: &str) -> bool {
        let channel = self.connection.create_channel().await.unwrap();
        let passive = lapin::options::ExchangeDeclareOptions { passive: true, ..Default::default() };
        channel
            .exchange_declare(name.into(), lapin::ExchangeKind::Direct, passive, FieldTable::default())
            .await
            .is_ok()
    }
}

/// The process, and the local address that it listens on.
async fn forward(namespace: &Namespace, port: u16) -> (Child, String) {
    let mut child = Command::new("kubectl")
        .args(["--namespace", &namespace.name, "port-forward", "--address", "127.0.0.1", "service/shop"])
        .arg(format!(":{port}"))
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
    // "Forwarding from 127.0.0.1:40123 -> 5672"
    let address = line.split(' ').nth(2).expect("the port-forward failed").to_owned();
    (child, address)
}
