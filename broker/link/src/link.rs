//! A connection that comes back by itself.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use anyhow::{Error, Result};
use futures::future::BoxFuture;
use tokio::time::Instant;

use crate::backoff::{Backoff, LONGEST};
use crate::peer::Peer;
use crate::{Part, Report};

/// Opens the connection and prepares it, for the attempt with this number. `T` is what it found out.
pub type Dial<T> = Box<dyn Fn(usize) -> BoxFuture<'static, Result<(Peer, T)>> + Send>;

pub struct Link<T> {
    dial: Dial<T>,
    state: State<T>,
    attempts: usize,
    backoff: Backoff,
    report: Arc<Report>,
    part: Part,
}

enum State<T> {
    Dialling(BoxFuture<'static, Result<(Peer, T)>>),
    Up(Peer, Instant),
    Pausing,
}

pub enum Event<T> {
    /// Frames may be waiting already.
    Connected(T),
    Traffic,
    Lost,
}

impl<T> Link<T> {
    /// Nothing is dialled until the link is polled.
    pub fn new(dial: Dial<T>, longest_pause: Duration, report: Arc<Report>, part: Part) -> Self {
        let state = State::Dialling(dial(0));
        Self { dial, state, attempts: 0, backoff: Backoff::new(longest_pause), report, part }
    }

    pub fn peer(&mut self) -> Option<&mut Peer> {
        if let State::Up(peer, _) = &mut self.state { Some(peer) } else { None }
    }

    pub fn poll(&mut self, cx: &mut Context<'_>, wants_input: bool) -> Poll<Event<T>> {
        loop {
            match &mut self.state {
                State::Up(peer, _) => {
                    let Err(error) = ready!(peer.poll_traffic(cx, wants_input)) else {
                        return Poll::Ready(Event::Traffic);
                    };
                    self.fail(&error);
                    return Poll::Ready(Event::Lost);
                }
                State::Dialling(dialling) => match ready!(dialling.as_mut().poll(cx)) {
                    Ok((peer, found)) => {
                        self.state = State::Up(peer, Instant::now());
                        self.report.clear(self.part);
                        return Poll::Ready(Event::Connected(found));
                    }
                    Err(error) => self.fail(&error),
                },
                State::Pausing => {
                    ready!(self.backoff.poll(cx));
                    self.attempts += 1;
                    self.state = State::Dialling((self.dial)(self.attempts));
                }
            }
        }
    }

    /// Drops the connection, to dial again after a pause.
    pub fn fail(&mut self, error: &Error) {
        // One that fails as soon as it is up must not be dialled at full speed.
        if matches!(self.state, State::Up(_, since) if since.elapsed() > LONGEST) {
            self.backoff.reset();
        }
        self.state = State::Pausing;
        self.report.complain(self.part, format!("{error:#}"));
    }

    pub async fn close(self) {
        if let State::Up(peer, _) = self.state {
            peer.close(leveret_amqp::ReplyCode::Success.code(), "").await;
        }
    }
}
