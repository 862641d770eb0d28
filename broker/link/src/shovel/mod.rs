//! Moves messages from a queue to another broker, and acks each once that has confirmed it.
//!
//! The two `ends` reconnect apart. While the destination is away its messages stay unacked and are not
//! requeued, since that would count against a delivery limit. A `stream` is read on from a bookmark.

mod definition;
mod ends;
mod stream;

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use leveret_amqp::method::{BasicAck, BasicDeliver, BasicPublish, ChannelClose, ChannelCloseOk};
use leveret_amqp::{Content, Method};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use self::definition::{Definition, Destination, End, Route, Source};
use self::ends::{CHANNEL, Subscription};
pub use self::stream::Bookmark;
use self::stream::Reader;
use crate::assembler::Assembler;
use crate::backoff::Backoff;
use crate::link::{Event, Link};
use crate::outlet::{self, Outlet, Receipt, WINDOW_BYTES};
use crate::peer::unexpected;
use crate::{Endpoint, Letter, Part, Report};

/// A shovel that is stopped waits this long for the confirms that are due, so that nothing is moved twice.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

pub struct Shovel {
    route: Route,
    source: Link<Subscription>,
    reader: Option<Reader>,
    destination: Link<()>,
    from_source: Assembler,
    from_destination: Assembler,
    outlet: Outlet,
    retries: Backoff,
    is_retry_due: bool,
    has_told_of_return: bool,
    /// How many more messages are to be confirmed, if there is an end.
    remaining: Option<u64>,
    is_stopping: bool,
    report: Arc<Report>,
    reported_pending: usize,
}

impl Shovel {
    /// `name` is what the brokers show for its connections. Neither list may be empty.
    pub fn new(
        name: &str,
        sources: Vec<Endpoint>,
        targets: Vec<Endpoint>,
        route: Route,
        report: Arc<Report>,
    ) -> Self {
        let pause = route.longest_pause;
        Self {
            source: Link::new(
                ends::source(name, sources, &route, report.clone()),
                pause,
                report.clone(),
                Part::Source,
            ),
            reader: None,
            destination: Link::new(
                ends::destination(name, targets, &route),
                pause,
                report.clone(),
                Part::Destination,
            ),
            from_source: Assembler::default(),
            from_destination: Assembler::default(),
            outlet: Outlet::default(),
            retries: Backoff::new(pause),
            is_retry_due: false,
            has_told_of_return: false,
            remaining: if let End::After(count) = route.end { Some(count) } else { None },
            is_stopping: false,
            route,
            report,
            reported_pending: 0,
        }
    }

    /// Returns whether it came to its end, rather than being stopped.
    pub async fn run(mut self, stop: CancellationToken) -> bool {
        let is_done =
            stop.run_until_cancelled(self.work(|shovel| shovel.remaining == Some(0))).await.is_some();
        self.is_stopping = true;
        let is_settled =
            |shovel: &mut Self| shovel.destination.peer().is_none() || shovel.outlet.is_answered();
        let _ = timeout(STOP_PATIENCE, self.work(is_settled)).await;
        self.report.set_pending(&mut self.reported_pending, 0);
        // Closing the channel first makes sure of the acks, which RabbitMQ could drop with the connection.
        if let Some(peer) = self.source.peer() {
            peer.output.send(CHANNEL, ChannelClose { reply_code: 200, ..Default::default() });
            let closing = async {
                while !matches!(Method::parse(&peer.answer().await?)?, Method::ChannelCloseOk(_)) {}
                anyhow::Ok(())
            };
            let _ = timeout(STOP_PATIENCE, closing).await;
        }
        tokio::join!(self.source.close(), self.destination.close());
        is_done
    }

    async fn work(&mut self, is_over: impl Fn(&mut Self) -> bool) {
        while !is_over(self) {
            poll_fn(|cx| self.poll_news(cx)).await;
            if let Err(error) = self.hear_destination() {
                self.destination.fail(&error);
                self.lose_destination();
            }
            self.acknowledge();
            if let Err(error) = self.hear_source() {
                self.source.fail(&error);
                self.lose_source();
            }
            self.is_retry_due = self.is_retry_due && !self.outlet.retry();
            if let Some(peer) = self.destination.peer().filter(|_| !self.is_stopping) {
                self.outlet.transmit(CHANNEL, &mut peer.output);
            }
            self.report.set_pending(&mut self.reported_pending, self.outlet.count());
        }
    }

    fn poll_news(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut has_news = self.outlet.is_holding() && !self.is_retry_due && self.retries.poll(cx).is_ready();
        self.is_retry_due |= has_news;
        self.has_told_of_return &= !has_news;
        if let Poll::Ready(event) = self.destination.poll(cx, true) {
            has_news = true;
            if let Event::Lost = event {
                self.lose_destination();
            }
        }
        // Nothing is taken from the source's other consumers before there is somewhere to put it.
        let is_wanted = self.source.peer().is_some() || self.destination.peer().is_some();
        if is_wanted && let Poll::Ready(event) = self.source.poll(cx, self.outlet.bytes() < WINDOW_BYTES) {
            has_news = true;
            match event {
                Event::Connected(Subscription { waiting, reader }) => {
                    self.reader = reader;
                    self.report.has_started.store(true, Relaxed);
                    if self.route.end == End::QueueLength {
                        self.remaining.get_or_insert(waiting);
                    }
                }
                Event::Lost => self.lose_source(),
                Event::Traffic => {}
            }
        }
        if has_news { Poll::Ready(()) } else { Poll::Pending }
    }

    fn lose_source(&mut self) {
        self.from_source = Assembler::default();
        self.reader = None;
        self.outlet.abandon();
        self.has_told_of_return = false;
        self.report.clear(Part::Messages);
    }

    fn lose_destination(&mut self) {
        self.from_destination = Assembler::default();
        self.outlet.interrupted();
        self.report.clear(Part::Flow);
    }

    fn hear_source(&mut self) -> Result<()> {
        let Some(peer) = self.source.peer() else { return Ok(()) };
        while let Some(frame) = peer.input.frame()? {
            match self.from_source.take(frame)? {
                Some((Method::BasicDeliver(delivery), content)) => {
                    // One that is not taken goes back when the connection closes.
                    let is_surplus = self.remaining.is_some_and(|left| self.outlet.count() as u64 >= left);
                    if is_surplus || self.is_stopping {
                        continue;
                    }
                    let delivery_tag = delivery.delivery_tag;
                    let is_new =
                        self.reader.as_mut().map_or(Ok(true), |reader| reader.take(delivery_tag, content));
                    if is_new.inspect_err(|_| *self.report.bookmark.lock() = None)? {
                        self.outlet.push(delivery_tag, address(&self.route.destination, &delivery, content)?);
                    } else {
                        peer.output.send(CHANNEL, BasicAck { delivery_tag, multiple: false });
                    }
                }
                None | Some((Method::ConnectionBlocked(_) | Method::ConnectionUnblocked(_), _)) => {}
                Some((Method::BasicCancel(_), _)) => bail!("the queue was deleted, or is out of reach"),
                Some((other, _)) => return Err(unexpected(&other)),
            }
        }
        Ok(())
    }

    fn hear_destination(&mut self) -> Result<()> {
        let Some(peer) = self.destination.peer() else { return Ok(()) };
        let (outlet, report) = (&mut self.outlet, &self.report);
        while let Some(frame) = peer.input.frame()? {
            let Some((method, content)) = self.from_destination.take(frame)? else { continue };
            let mut refused = 0;
            match method {
                Method::BasicAck(ack) => refused = outlet.answer(ack.delivery_tag, ack.multiple, true),
                Method::BasicNack(nack) => {
                    refused = outlet.answer(nack.delivery_tag, nack.multiple, false);
                    report.complain(Part::Messages, outlet::NACKED.to_owned());
                }
                Method::BasicReturn(from) => {
                    // One reason a round will do: each of many keys would be a line in the log.
                    if !std::mem::replace(&mut self.has_told_of_return, true) {
                        let [exchange, key] = [from.exchange, from.routing_key].map(String::from_utf8_lossy);
                        report.complain(
                            Part::Messages,
                            format!("no queue takes the key {key:?} from exchange {exchange:?}"),
                        );
                    }
                    outlet.returned(&from, content);
                }
                Method::ChannelClose(_) => {
                    report.complain(Part::Messages, unexpected(&method).to_string());
                    refused = outlet.rejected().into();
                    peer.output.send(CHANNEL, ChannelCloseOk {});
                    outlet::open_channel(CHANNEL, &mut peer.output);
                }
                Method::ConnectionBlocked(blocked) => {
                    report.complain(Part::Flow, String::from_utf8_lossy(blocked.reason).into_owned())
                }
                Method::ConnectionUnblocked(_) => report.clear(Part::Flow),
                Method::ChannelOpenOk(_) => {}
                other => return Err(unexpected(&other)),
            }
            if refused > 0 {
                report.refused.fetch_add(refused, Relaxed);
            }
        }
        Ok(())
    }

    fn acknowledge(&mut self) {
        let Some(peer) = self.source.peer() else { return };
        let ack =
            |Receipt { id, multiple, .. }| peer.output.send(CHANNEL, BasicAck { delivery_tag: id, multiple });
        let count = self.outlet.receipts(ack);
        if let Some(bookmark) = self.reader.as_mut().and_then(|reader| reader.advance(self.outlet.oldest())) {
            *self.report.bookmark.lock() = Some(bookmark);
        }
        self.report.forwarded.fetch_add(count, Relaxed);
        self.remaining = self.remaining.map(|left| left.saturating_sub(count));
        if count > 0 && self.outlet.is_untroubled() {
            self.retries.reset();
            self.report.clear(Part::Messages);
        }
    }
}

#[inline]
fn address(destination: &Destination, delivery: &BasicDeliver, content: Content) -> Result<Letter> {
    let (exchange, routing_key) = match destination {
        Destination::Queue(queue) => (&[][..], queue.name.as_bytes()),
        Destination::Exchange { name, key } => (
            name.as_ref().map_or(delivery.exchange, String::as_bytes),
            key.as_ref().map_or(delivery.routing_key, String::as_bytes),
        ),
        Destination::Enclosed => {
            return Letter::from_bytes(content.body).context("the outbox holds what no sidecar put there");
        }
    };
    Ok(Letter::new(&BasicPublish { exchange, routing_key, mandatory: true, immediate: false }, content))
}
