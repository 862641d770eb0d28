//! Connecting a shovel's two ends, each with one channel.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use futures::FutureExt;
use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, ReplyCode};
use tokio::time::{Instant, sleep, timeout};

use super::definition::{Destination, Queue, Route, Source};
use super::stream::{Bookmark, OFFSET, Reader};
use crate::endpoint::named;
use crate::link::Dial;
use crate::peer::{Closed, Peer};
use crate::{Endpoint, Report};

pub const CHANNEL: u16 = 1;
const PATIENCE: Duration = Duration::from_secs(60);
/// Longer than a broker takes to give up a silent connection, which is three heartbeats of 10 s.
const HAND_BACK_PATIENCE: Duration = Duration::from_secs(35);
const HAND_BACK_INTERVAL: Duration = Duration::from_millis(100);

struct Census {
    messages: u64,
    consumers: u32,
}

pub struct Subscription {
    pub waiting: u64,
    /// If the queue is a stream.
    pub reader: Option<Reader>,
}

pub fn source(
    name: &str,
    endpoints: Vec<Endpoint>,
    route: &Route,
    report: Arc<Report>,
) -> Dial<Subscription> {
    let was_alone = Arc::<AtomicBool>::default();
    dial(name, endpoints, route, move |peer, route| {
        subscribe(peer, route, was_alone.clone(), *report.bookmark.lock())
    })
}

async fn subscribe(
    mut peer: Peer,
    route: Route,
    was_alone: Arc<AtomicBool>,
    bookmark: Option<Bookmark>,
) -> Result<(Peer, Subscription)> {
    let (queue, waiting) = match &route.source {
        Source::Queue(queue) => {
            (queue.name.as_bytes().to_vec(), await_hand_back(&mut peer, queue, &was_alone).await?)
        }
        Source::Exchange { name, key } => {
            let answer = peer.call(CHANNEL, QueueDeclare { exclusive: true, ..Default::default() }).await?;
            let queue = QueueDeclareOk::parse(&answer)?.queue;
            let (exchange, routing_key) = (name.as_bytes(), key.as_bytes());
            peer.call(CHANNEL, QueueBind { queue, exchange, routing_key, ..Default::default() }).await?;
            (queue.to_vec(), 0)
        }
    };
    // AMQP does not tell a queue's type, but only a stream takes an offset. Without one it would start at its end.
    let is_own_queue =
        matches!(route.source, Source::Exchange { .. }) || matches!(route.destination, Destination::Enclosed);
    if !is_own_queue {
        let mut arguments = route.consumer_arguments.clone();
        let is_given = arguments.get(OFFSET.as_bytes()).is_some();
        if let Some(Bookmark { offset, .. }) = bookmark {
            arguments.insert(OFFSET, offset as i64);
        } else if !is_given {
            arguments.insert(OFFSET, "first");
        }
        match consume(&mut peer, &queue, route.prefetch, arguments).await {
            Ok(()) => return Ok((peer, Subscription { waiting, reader: Some(Reader::new(bookmark)) })),
            Err(error) if !is_given && has_code(&error, ReplyCode::PreconditionFailed) => {
                reopen(&mut peer).await?
            }
            Err(error) => return Err(error),
        }
    }
    consume(&mut peer, &queue, route.prefetch, route.consumer_arguments).await?;
    Ok((peer, Subscription { waiting, reader: None }))
}

async fn consume(peer: &mut Peer, queue: &[u8], prefetch_count: u16, arguments: FieldTable) -> Result<()> {
    peer.call(CHANNEL, BasicQos { prefetch_count, ..Default::default() }).await?;
    peer.call(CHANNEL, BasicConsume { queue, arguments, ..Default::default() }).await.map(drop)
}

/// Where the shovel was the only consumer, one that is there now is most likely its own, on a connection
/// that the broker has not given up yet. Later messages must not overtake those that it holds.
/// Returns how many messages wait.
async fn await_hand_back(peer: &mut Peer, queue: &Queue, was_alone: &AtomicBool) -> Result<u64> {
    let deadline = Instant::now() + HAND_BACK_PATIENCE;
    loop {
        let Census { messages, consumers } = ensure_queue(peer, queue).await?;
        if consumers == 0 || !was_alone.load(Relaxed) || Instant::now() > deadline {
            was_alone.store(consumers == 0, Relaxed);
            return Ok(messages);
        }
        sleep(HAND_BACK_INTERVAL).await;
    }
}

pub fn destination(name: &str, endpoints: Vec<Endpoint>, route: &Route) -> Dial<()> {
    dial(name, endpoints, route, |mut peer, route| async move {
        if let Destination::Queue(queue) = &route.destination {
            ensure_queue(&mut peer, queue).await?;
        }
        peer.call(CHANNEL, ConfirmSelect { no_wait: false }).await?;
        Ok((peer, ()))
    })
}

/// Each attempt takes the next endpoint.
fn dial<T, F: Future<Output = Result<(Peer, T)>> + Send + 'static>(
    name: &str,
    endpoints: Vec<Endpoint>,
    route: &Route,
    prepare: impl Fn(Peer, Route) -> F + Clone + Send + Sync + 'static,
) -> Dial<T> {
    let (properties, route) = (named(name), route.clone());
    Box::new(move |attempt| {
        let endpoint = endpoints[attempt % endpoints.len()].clone();
        let (properties, route, prepare) = (properties.clone(), route.clone(), prepare.clone());
        async move {
            let opening = async {
                let mut peer = endpoint.open(properties).await?;
                peer.call(CHANNEL, ChannelOpen {}).await?;
                prepare(peer, route).await
            };
            let opened = timeout(PATIENCE, opening).await.ok().context("it does not answer");
            opened.flatten().with_context(|| endpoint.to_string())
        }
        .boxed()
    })
}

/// One that exists is taken as it is.
async fn ensure_queue(peer: &mut Peer, Queue { name, arguments }: &Queue) -> Result<Census> {
    let declare = |passive, arguments| QueueDeclare {
        queue: name.as_bytes(),
        passive,
        durable: true,
        arguments,
        ..Default::default()
    };
    let answer = match (peer.call(CHANNEL, declare(true, FieldTable::new())).await, arguments) {
        (Err(error), Some(arguments)) if has_code(&error, ReplyCode::NotFound) => {
            reopen(peer).await?;
            peer.call(CHANNEL, declare(false, arguments.clone())).await?
        }
        (answer, _) => answer?,
    };
    let QueueDeclareOk { message_count, consumer_count, .. } = QueueDeclareOk::parse(&answer)?;
    Ok(Census { messages: message_count.into(), consumers: consumer_count })
}

fn has_code(error: &Error, code: ReplyCode) -> bool {
    error.downcast_ref::<Closed>().is_some_and(|closed| closed.code == code.code())
}

/// After the broker has closed the channel.
async fn reopen(peer: &mut Peer) -> Result<()> {
    peer.output.send(CHANNEL, ChannelCloseOk {});
    peer.call(CHANNEL, ChannelOpen {}).await.map(drop)
}
