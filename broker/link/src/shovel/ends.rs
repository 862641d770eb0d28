//! Connecting a shovel's two ends, each with one channel.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use leveret_amqp::method::*;
use leveret_amqp::{FieldTable, ReplyCode};
use tokio::time::timeout;

use super::definition::{Destination, Queue, Route, Source};
use crate::Endpoint;
use crate::endpoint::named;
use crate::link::Dial;
use crate::peer::{Closed, Peer};

pub const CHANNEL: u16 = 1;
const PATIENCE: Duration = Duration::from_secs(60);

/// What it finds out is how many messages wait.
pub fn source(name: &str, endpoints: Vec<Endpoint>, route: &Route) -> Dial<u64> {
    dial(name, endpoints, route, |mut peer, route| async move {
        let (queue, waiting) = match &route.source {
            Source::Queue(queue) => (queue.name.as_bytes().to_vec(), ensure_queue(&mut peer, queue).await?),
            Source::Exchange { name, key } => {
                let answer =
                    peer.call(CHANNEL, QueueDeclare { exclusive: true, ..Default::default() }).await?;
                let queue = QueueDeclareOk::parse(&answer)?.queue;
                let (exchange, routing_key) = (name.as_bytes(), key.as_bytes());
                peer.call(CHANNEL, QueueBind { queue, exchange, routing_key, ..Default::default() }).await?;
                (queue.to_vec(), 0)
            }
        };
        peer.call(CHANNEL, BasicQos { prefetch_count: route.prefetch, ..Default::default() }).await?;
        let arguments = route.consumer_arguments;
        peer.call(CHANNEL, BasicConsume { queue: &queue, arguments, ..Default::default() }).await?;
        Ok((peer, waiting))
    })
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
    prepare: fn(Peer, Route) -> F,
) -> Dial<T> {
    let (properties, route) = (named(name), route.clone());
    Box::new(move |attempt| {
        let (endpoint, properties, route) =
            (endpoints[attempt % endpoints.len()].clone(), properties.clone(), route.clone());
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

/// One that exists is taken as it is. Returns how many messages wait there.
async fn ensure_queue(peer: &mut Peer, Queue { name, arguments }: &Queue) -> Result<u64> {
    let declare = |passive, arguments| QueueDeclare {
        queue: name.as_bytes(),
        passive,
        durable: true,
        arguments,
        ..Default::default()
    };
    let is_missing = |closed: &Closed| closed.code == ReplyCode::NotFound.code();
    let answer = match (peer.call(CHANNEL, declare(true, FieldTable::new())).await, arguments) {
        (Err(error), Some(arguments)) if error.downcast_ref().is_some_and(is_missing) => {
            peer.output.send(CHANNEL, ChannelCloseOk {});
            peer.call(CHANNEL, ChannelOpen {}).await?;
            peer.call(CHANNEL, declare(false, arguments.clone())).await?
        }
        (answer, _) => answer?,
    };
    Ok(QueueDeclareOk::parse(&answer)?.message_count.into())
}
