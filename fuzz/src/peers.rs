//! Any bytes from a peer that has proved the secret, to a real node that holds queues of each type. The
//! seeds are recordings of a second real node that joins, publishes, consumes, leads and retires.
//!
//! An input is frames with [`SEPARATOR`] between them. Each starts with the milliseconds to wait before it.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::BoxFuture;
use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, FieldValue, Properties};
use leveret_cluster::{Dialer, Node, Peers, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::time::{Instant, sleep};

use crate::client::{Client, frames, greeting, message};
use crate::machine::{Hardware, Machine, in_time, simulate};

const SEPARATOR: [u8; 3] = *b"\n\xfe\n";
/// In place of a wait: the bytes go out with no length before them.
const UNFRAMED: u8 = 255;
const LINK_BYTES: usize = 1 << 20;
const LONGEST_TALK: Duration = Duration::from_secs(3);
const TYPES: [&str; 3] = ["classic", "quorum", "stream"];

pub fn run(input: &[u8]) {
    simulate(async {
        let (machine, client) = host().await;
        let (mut reader, mut writer) = split(link_to(&machine.node));
        tokio::spawn(async move { tokio::io::copy(&mut reader, &mut tokio::io::sink()).await });
        let (mut rest, start) = (input, Instant::now());
        while let Some((&wait_ms, later)) = rest.split_first().filter(|_| start.elapsed() < LONGEST_TALK) {
            let len =
                later.windows(SEPARATOR.len()).position(|bytes| bytes == SEPARATOR).unwrap_or(later.len());
            rest = later.get(len + SEPARATOR.len()..).unwrap_or_default();
            let prefix = if wait_ms == UNFRAMED { Vec::new() } else { (len as u32).to_le_bytes().into() };
            if !matches!(wait_ms, 0 | UNFRAMED) {
                sleep(Duration::from_millis(wait_ms.into())).await;
            }
            if writer.write_all(&[&prefix, &later[..len]].concat()).await.is_err() {
                break;
            }
        }
        sleep(Duration::from_millis(20)).await;
        let _ = writer.shutdown().await;
        client.hang_up().await;
        // A peer may tell a node that it has been retired or replaced, and the node then stops.
        machine.halt().await;
    });
}

pub fn seeds() -> Vec<Vec<u8>> {
    (0..4).map(|stages| simulate(record(stages))).collect()
}

/// A cluster of one, with a client that has messages out.
async fn host() -> (Machine, Client) {
    let peers = Peers { addresses: vec!["a".to_owned()], cluster: None };
    let machine =
        Hardware { dialer: Some(Arc::new(Tap::default())), peers, ..Hardware::new("a") }.boot().await;
    let mut client = Client::connect(&machine, &greeting()).await;
    for kind in TYPES {
        declare(&mut client, kind, kind).await;
        work(&mut client, kind).await;
    }
    (machine, client)
}

async fn declare(client: &mut Client, name: &str, kind: &str) {
    let mut arguments = FieldTable::from_iter([("x-queue-type", FieldValue::from(kind))]);
    if kind != "stream" {
        arguments.insert("x-dead-letter-exchange", "amq.fanout");
    }
    let declare = QueueDeclare { queue: name.as_bytes(), durable: true, arguments, ..Default::default() };
    client.exchange(&frames(1, declare), QueueDeclareOk::ID).await;
}

async fn work(client: &mut Client, queue: &str) {
    let (queue, persistent) = (queue.as_bytes(), Properties { delivery_mode: Some(2), ..Default::default() });
    let requests = [
        frames(1, BasicQos { prefetch_count: 1, ..Default::default() }),
        frames(1, BasicConsume { queue, ..Default::default() }),
        message(1, BasicPublish { routing_key: queue, ..Default::default() }, &persistent, b"m").repeat(3),
    ];
    client.exchange(&requests.concat(), BasicDeliver::ID).await;
}

async fn record(stages: usize) -> Vec<u8> {
    let (first, _client) = host().await;
    let (tap, addresses) =
        (Tap { node: Some(first.node.clone()), ..Tap::default() }, ["a", "b"].map(String::from));
    let (recording, peers) = (tap.recording.clone(), Peers { addresses: addresses.into(), cluster: None });
    let tap = Arc::new(tap);
    let second = Hardware { dialer: Some(tap.clone()), peers, ..Hardware::new("b") };
    let second = second.boot_with(|node| *tap.own.lock().unwrap() = Some(node.clone())).await;
    let mut client = Client::connect(&second, &greeting()).await;
    if stages > 0 {
        for kind in TYPES {
            work(&mut client, kind).await;
        }
        client.write(&frames(1, BasicNack { delivery_tag: 0, multiple: true, requeue: false })).await;
        client
            .exchange(&frames(1, QueueDeclare { exclusive: true, ..Default::default() }), QueueDeclareOk::ID)
            .await;
    }
    if stages > 1 {
        for (name, kind) in [("led", "quorum"), ("held", "classic")] {
            declare(&mut client, name, kind).await;
            work(&mut client, name).await;
        }
    }
    if stages > 2 {
        second.node.retire("b").await.unwrap();
        in_time("a retirement", second.node.retired()).await;
    }
    std::mem::take(&mut recording.lock().unwrap())
}

fn link_to(node: &Node) -> DuplexStream {
    let (node, (ours, theirs)) = (node.clone(), duplex(LINK_BYTES));
    tokio::spawn(async move { node.accept(Box::new(theirs)).await });
    ours
}

/// Leads to the first node, and keeps all that was said to it on the latest link.
#[derive(Default)]
struct Tap {
    node: Option<Node>,
    own: Mutex<Option<Node>>,
    recording: Arc<Mutex<Vec<u8>>>,
}

impl Dialer for Tap {
    fn dial<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Stream>>> {
        Box::pin(async move {
            let Some(node) = self.node.as_ref().filter(|_| address == "a") else {
                let own = self.own.lock().unwrap().clone().ok_or(io::ErrorKind::ConnectionRefused)?;
                return Ok(Box::new(link_to(&own)) as _);
            };
            let ((ours, near), recording) = (duplex(LINK_BYTES), self.recording.clone());
            let ((mut said, mut heard), (mut answers, mut questions)) = (split(near), split(link_to(node)));
            recording.lock().unwrap().clear();
            tokio::spawn(async move { tokio::io::copy(&mut answers, &mut heard).await });
            tokio::spawn(async move {
                let mut last = Instant::now();
                while let Ok(len) = said.read_u32_le().await {
                    let mut frame = vec![0; len as usize];
                    said.read_exact(&mut frame).await?;
                    let wait_ms = (Instant::now() - std::mem::replace(&mut last, Instant::now())).as_millis();
                    recording
                        .lock()
                        .unwrap()
                        .extend([&[wait_ms.min(254) as u8], &frame[..], &SEPARATOR].concat());
                    questions.write_all(&[&len.to_le_bytes(), &frame[..]].concat()).await?;
                }
                questions.shutdown().await
            });
            Ok(Box::new(ours) as _)
        })
    }
}
