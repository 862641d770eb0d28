//! One connection of the application, and its link upstream.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use futures::FutureExt;
use leveret_amqp::method::*;
use leveret_amqp::{DecodeError, FieldTable, FieldValue, FrameKind, ReplyCode};

use super::Sidecar;
use super::channel::Channel;
use crate::backoff::{Backoff, LONGEST};
use crate::link::{Event, Link};
use crate::outlet::WINDOW_BYTES;
use crate::peer::{Closed, Output, Peer, unexpected};
use crate::{Endpoint, Part};

/// Confirms come behind deliveries. So while they are needed, this much is read ahead of the application.
const READ_AHEAD_BYTES: usize = 64 << 20;
/// After this, one that neither reads nor can be read is closed.
const STALL_PATIENCE: Duration = Duration::from_secs(30);
/// When stopping, what the application has written is still read: this is more than its socket can hold.
const LAST_READ_BYTES: usize = 16 << 20;
/// What was written just before the signal may not show as readable yet.
const LAST_READ_DELAY: Duration = Duration::from_millis(250);

enum Leave {
    /// It asked, and is owed the answer.
    Asked,
    Gone,
    Dismissed(Closed),
}

pub struct Session {
    sidecar: Arc<Sidecar>,
    app: Peer,
    upstream: Link<()>,
    channels: BTreeMap<u16, Channel>,
    hears_of_blocking: bool,
    is_blocked: bool,
    retries: Backoff,
    is_troubled: bool,
    is_retry_due: bool,
    held_bytes: usize,
    reported_pending: usize,
    /// Once the sidecar is stopping.
    last_read_bytes: Option<usize>,
    leave: Option<Leave>,
}

impl Session {
    pub fn new(sidecar: Arc<Sidecar>, app: Peer, properties: FieldTable) -> Self {
        let hears_of_blocking = matches!(properties.get(b"capabilities"),
            Some(FieldValue::Table(all)) if all.get(b"connection.blocked") == Some(&FieldValue::Bool(true)));
        let endpoint = Endpoint::Remote(Box::new(sidecar.upstream.clone()));
        let dial = move |_| {
            let (endpoint, properties) = (endpoint.clone(), properties.clone());
            async move { Ok((endpoint.open(properties).await.with_context(|| endpoint.to_string())?, ())) }
                .boxed()
        };
        Self {
            upstream: Link::new(Box::new(dial), LONGEST, sidecar.report.clone(), Part::Destination),
            sidecar,
            app,
            channels: BTreeMap::new(),
            hears_of_blocking,
            is_blocked: false,
            retries: Backoff::new(LONGEST),
            is_troubled: false,
            is_retry_due: false,
            held_bytes: 0,
            reported_pending: 0,
            last_read_bytes: None,
            leave: None,
        }
    }

    pub async fn run(mut self) {
        let stopping = self.sidecar.stopping.clone().cancelled_owned();
        let mut stopping = pin!(stopping.then(|()| tokio::time::sleep(LAST_READ_DELAY)));
        loop {
            self.turn();
            if self.leave.is_some() && self.channels.values().all(|channel| channel.is_ended) {
                break;
            }
            poll_fn(|cx| {
                if self.last_read_bytes.is_none() && stopping.as_mut().poll(cx).is_ready() {
                    self.last_read_bytes = Some(LAST_READ_BYTES);
                }
                self.poll_news(cx)
            })
            .await;
        }
        self.sidecar.report.set_pending(&mut self.reported_pending, 0);
        self.sidecar.held_bytes.fetch_sub(self.held_bytes, Relaxed);
        // First upstream, so that the application finds its exclusive queues gone once it has its answer.
        Box::pin(self.upstream.close()).await;
        match self.leave {
            Some(Leave::Asked) => {
                self.app.output.send(0, ConnectionCloseOk {});
                Box::pin(self.app.linger()).await;
            }
            Some(Leave::Dismissed(Closed { code, text })) => Box::pin(self.app.close(code, &text)).await,
            _ => {}
        }
    }

    fn poll_news(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let has_room = self.held_bytes == 0 || self.held_bytes < WINDOW_BYTES && self.sidecar.has_room();
        let wants_input = has_room && self.leave.is_none();
        let mut has_news = true;
        match (self.app.poll_traffic(cx, wants_input), self.last_read_bytes) {
            (Poll::Ready(Err(_)), _) => self.wind_up(Leave::Gone),
            (Poll::Ready(Ok(())), Some(left @ 1..)) => {
                self.last_read_bytes = Some(left.saturating_sub(self.app.input.bytes.len()))
            }
            // A task that has used up its turn is told that there is nothing to read.
            (_, Some(_)) if wants_input && tokio::task::coop::has_budget_remaining() => self.wind_up(
                Leave::Dismissed(Closed::new(ReplyCode::ConnectionForced, "the sidecar is stopping")),
            ),
            (polled, _) => has_news = polled.is_ready(),
        }
        let unread_bytes = self.app.output.waiting_bytes();
        if !wants_input && unread_bytes >= READ_AHEAD_BYTES && self.app.stalled_for() > STALL_PATIENCE {
            tracing::warn!("closing a connection that publishes, and reads none of its deliveries");
            self.app = Peer::new(Box::new(tokio::io::empty()));
            self.wind_up(Leave::Gone);
            return Poll::Ready(());
        }
        let has_use = !self.app.output.is_full() || !wants_input && unread_bytes < READ_AHEAD_BYTES;
        if let Poll::Ready(event) = self.upstream.poll(cx, has_use) {
            has_news = true;
            if let Event::Lost = event {
                self.lose_upstream();
            }
        }
        for channel in self.channels.values_mut().filter(|_| self.sidecar.store.is_some()) {
            has_news |= channel.poll_store(cx, &mut self.app.output).is_ready();
        }
        if self.is_troubled && !self.is_retry_due && self.retries.poll(cx).is_ready() {
            (self.is_retry_due, has_news) = (true, true);
        }
        if has_news { Poll::Ready(()) } else { Poll::Pending }
    }

    fn turn(&mut self) {
        match self.hear_upstream().map_err(|error| error.downcast::<Closed>()) {
            Ok(()) => {}
            Err(Ok(closed)) => {
                let is_the_apps_fault = matches!(closed.code, 501..=505 | 530 | 540);
                self.upstream.fail(&anyhow::anyhow!("{closed}"));
                self.lose_upstream();
                if is_the_apps_fault {
                    let unconfirmed: usize = self.channels.values().map(Channel::pending).sum();
                    self.sidecar.report.refused.fetch_add(unconfirmed as u64, Relaxed);
                    tracing::warn!(unconfirmed, "the upstream closed a connection over a protocol error");
                    self.channels.clear();
                    self.wind_up(Leave::Dismissed(closed));
                }
            }
            Err(Err(error)) => {
                self.upstream.fail(&error);
                self.lose_upstream();
            }
        }
        if let Err(error) = self.hear_app() {
            let code =
                if error.is::<DecodeError>() { ReplyCode::FrameError } else { ReplyCode::UnexpectedFrame };
            self.wind_up(Leave::Dismissed(error.downcast().unwrap_or_else(|error| Closed::new(code, error))));
        }
        let mut upstream = self.upstream.peer().map(|peer| &mut peer.output);
        let (mut pending, mut is_troubled, mut has_retried) = (0, false, true);
        let held_before = std::mem::take(&mut self.held_bytes);
        self.channels.retain(|_, channel| {
            has_retried &= !(self.is_retry_due && channel.outlet.is_holding()) || channel.outlet.retry();
            channel.advance(&self.sidecar, &mut self.app.output, upstream.as_deref_mut());
            (pending, self.held_bytes) = (pending + channel.pending(), self.held_bytes + channel.bytes());
            is_troubled |= !channel.outlet.is_untroubled();
            !channel.is_ended || channel.is_refused
        });
        self.sidecar.held_bytes.fetch_add(self.held_bytes.wrapping_sub(held_before), Relaxed);
        self.is_retry_due &= !has_retried;
        self.sidecar.report.set_pending(&mut self.reported_pending, pending);
        if std::mem::replace(&mut self.is_troubled, is_troubled) && !is_troubled {
            self.retries.reset();
            self.sidecar.report.clear(Part::Messages);
        }
    }

    fn hear_app(&mut self) -> Result<()> {
        let (input, app) = (&mut self.app.input, &mut self.app.output);
        while self.leave.is_none()
            && let Some(frame) = input.frame()?
        {
            let number = frame.channel;
            let channel =
                self.channels.get_mut(&number).filter(|channel| !channel.is_ended || channel.is_refused);
            if let Some(channel) = channel {
                channel.hear_app(frame, &self.sidecar, app)?;
            } else if frame.kind != FrameKind::Heartbeat {
                let not_open = || Closed::new(ReplyCode::ChannelError, "expected 'channel.open'");
                ensure!(frame.kind == FrameKind::Method, not_open());
                match Method::parse(frame.payload)? {
                    Method::ConnectionClose(_) if number == 0 => {
                        self.wind_up(Leave::Asked);
                        break;
                    }
                    Method::ChannelOpen(_) if (1..=self.sidecar.max_channels).contains(&number) => {
                        self.channels.insert(number, Channel::new(number));
                        app.send(number, ChannelOpenOk {});
                    }
                    Method::ChannelCloseOk(_) => {}
                    other if number == 0 => bail!(Closed::new(ReplyCode::NotImplemented, other.name())),
                    _ => bail!(not_open()),
                }
            }
        }
        Ok(())
    }

    fn hear_upstream(&mut self) -> Result<()> {
        let Some(Peer { input, output, .. }) = self.upstream.peer() else { return Ok(()) };
        while let Some(frame) = input.frame()? {
            if let Some(channel) = self.channels.get_mut(&frame.channel) {
                channel.hear_upstream(frame, &self.sidecar, &mut self.app.output, output)?;
            } else if frame.channel == 0 && frame.kind == FrameKind::Method {
                let method = Method::parse(frame.payload)?;
                self.is_blocked = match method {
                    Method::ConnectionBlocked(_) => true,
                    Method::ConnectionUnblocked(_) => false,
                    _ => return Err(unexpected(&method)),
                };
                tell_of_blocking(self.hears_of_blocking, method, &mut self.app.output);
            }
        }
        Ok(())
    }

    fn lose_upstream(&mut self) {
        self.channels.values_mut().for_each(|channel| channel.lose_twin(&mut self.app.output));
        let was_told = std::mem::take(&mut self.is_blocked) && self.hears_of_blocking;
        tell_of_blocking(was_told, ConnectionUnblocked {}.into(), &mut self.app.output);
    }

    fn wind_up(&mut self, leave: Leave) {
        if self.leave.is_none() {
            self.leave = Some(leave);
            self.channels.values_mut().for_each(Channel::wind_up);
        }
    }
}

fn tell_of_blocking(is_wanted: bool, method: Method, app: &mut Output) {
    if is_wanted {
        app.send(0, method);
    }
}
