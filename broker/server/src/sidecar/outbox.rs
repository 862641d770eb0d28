//! With `--confirm-when stored`, publishes go into one queue of a broker of its own, and a shovel empties that.
//! Each is stored whole as a body, so nothing routes or expires it before it is upstream.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use leveret_amqp::Properties;
use leveret_catalog::{Asker, DeclareQueue};
use leveret_cluster::QueueHandle;
use leveret_link::shovel::{Route, Shovel};
use leveret_link::sidecar::Store;
use leveret_link::{Endpoint, Report, Uri};
use leveret_queue::{Command, Message, Reply};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::broker::Broker;
use crate::deposit::Deposit;
use crate::{access, amqp};

const VHOST: &str = "/";
const QUEUE: &str = "outbox";
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Outbox {
    broker: Arc<Broker>,
    queue: QueueHandle,
    stop: CancellationToken,
    shovel: JoinHandle<bool>,
}

impl Outbox {
    pub async fn open(broker: Broker, upstream: &Uri, report: Arc<Report>) -> Result<Self> {
        broker.node.ready().await;
        access::establish_administrator(&broker).await?;
        let declare = DeclareQueue::durable(VHOST.into(), QUEUE.into(), Default::default());
        let declared =
            broker.node.request(Asker::Broker, leveret_catalog::Command::DeclareQueue(declare)).await?;
        let queue = declared.queue.and_then(|id| broker.node.view().queue(id).cloned());
        let queue = queue.context("cannot open the outbox")?;
        let (broker, stop) = (Arc::new(broker), CancellationToken::new());
        amqp::register(&broker);
        let source = vec![amqp::local_endpoint(broker.clone(), VHOST.into())];
        let destination = vec![Endpoint::Remote(Box::new(upstream.clone()))];
        let shovel =
            Shovel::new("a sidecar's outbox", source, destination, Route::from_outbox(QUEUE), report);
        Ok(Self { broker, queue, shovel: tokio::spawn(shovel.run(stop.clone())), stop })
    }

    pub fn queue(&self) -> QueueHandle {
        self.queue.clone()
    }

    pub fn store(&self) -> Store {
        let (broker, queue) = (self.broker.clone(), self.queue.clone());
        let properties =
            Properties { delivery_mode: Some(Properties::PERSISTENT), ..Default::default() }.to_bytes();
        Box::new(move |letters| {
            let (broker, queue, mut deposit) = (broker.clone(), queue.clone(), Deposit::default());
            let blank = Message { properties: &properties, persistent: true, ..Message::default() };
            letters.iter().for_each(|letter| deposit.push(&Message { body: letter.bytes(), ..blank }));
            async move { deposit.make(&broker, &queue).await.is_ok() }.boxed()
        })
    }

    pub async fn drain(self, deadline: Instant) {
        while count(&self.queue).await > 0 && Instant::now() < deadline {
            sleep(POLL_INTERVAL).await;
        }
        self.stop.cancel();
        let _ = self.shovel.await;
        if let left @ 1.. = count(&self.queue).await {
            tracing::warn!("{left} messages stay in the outbox, and are forwarded after the next start");
        }
        self.broker.stopping.cancel();
    }
}

pub async fn count(queue: &QueueHandle) -> u64 {
    match queue.ask(Command::Inspect { is_use: false }).await {
        Reply::Counts(counts) => counts.ready + counts.unacked,
        _ => 0,
    }
}
