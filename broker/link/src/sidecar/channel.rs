//! One channel of the application, and its twin upstream. `requests` and `replies` bring it their news.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;
use leveret_amqp::method::*;
use leveret_amqp::{Method, ReplyCode};

use super::Sidecar;
use super::standing::{Call, Standing, Subject};
use crate::Letter;
use crate::assembler::Assembler;
use crate::outlet::{self, Outlet, Receipt, weight};
use crate::peer::Output;

const STEP_BYTES: usize = 64;

pub enum Step {
    Publish(Letter),
    /// An ack, a nack or a reject, with the application's tag.
    Settle(Method<'static>),
    Call(Call),
    /// Confirms and transactions are the sidecar's own work, so it answers once all before is confirmed.
    Select(Mode, Option<Method<'static>>),
    Commit,
    Close {
        is_told: bool,
    },
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Plain,
    Confirms,
    Transactions,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Twin {
    #[default]
    Closed,
    Open,
    Closing,
}

#[derive(Default)]
pub struct Channel {
    pub number: u16,
    pub from_app: Assembler,
    pub from_upstream: Assembler,
    pub steps: VecDeque<Step>,
    pub step_bytes: usize,
    pub step_letters: usize,
    /// The mode that the application has asked for, which `mode` follows in its turn.
    pub asked_mode: Mode,
    pub uncommitted: Vec<Step>,
    pub uncommitted_bytes: usize,
    pub mode: Mode,
    /// It holds messages that waited through an outage.
    pub is_behind: bool,
    pub has_left: bool,
    published: u64,
    has_nack: bool,
    pub outlet: Outlet,
    unstored: Vec<Letter>,
    /// What the store is busy with, and the number of its last message.
    storing: Option<(BoxFuture<'static, bool>, u64, usize)>,
    store_bytes: usize,
    pub twin: Twin,
    pub standing: Standing,
    /// What is still to be set up again on the twin. Nothing else is sent meanwhile.
    pub replay: VecDeque<Call>,
    pub awaited: Option<Call>,
    /// The application's delivery tags go on from here on each new twin. Those up to it are void.
    pub tag_base: u64,
    pub last_tag: u64,
    /// The channel is being closed over an error, and the application has not agreed yet.
    pub is_refused: bool,
    /// Sent once the twin is closed, for the application may then use the number again.
    pub refusal: Option<Vec<u8>>,
    pub owes_close_ok: bool,
    pub is_ended: bool,
}

impl Step {
    pub fn weight(&self) -> usize {
        match self {
            Self::Publish(letter) => weight(letter),
            Self::Call(call) => call.frame.len() + STEP_BYTES,
            _ => STEP_BYTES,
        }
    }
}

impl Channel {
    pub fn new(number: u16) -> Self {
        Self { number, ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.step_bytes + self.outlet.bytes() + self.store_bytes
    }

    /// An application that takes no confirms has long let go of what waited through an outage.
    pub fn must_keep(&self) -> bool {
        self.is_behind && self.mode == Mode::Plain
    }

    /// The messages that only this process has.
    pub fn pending(&self) -> usize {
        let stored = self.unstored.len() + self.storing.as_ref().map_or(0, |&(.., count)| count);
        self.outlet.count() + stored + self.step_letters
    }

    #[inline]
    pub fn queue(&mut self, step: Step) {
        self.step_bytes += step.weight();
        self.step_letters += usize::from(matches!(step, Step::Publish(_)));
        self.steps.push_back(step);
    }

    /// Takes the steps that can be taken now.
    pub fn advance(&mut self, sidecar: &Sidecar, app: &mut Output, mut upstream: Option<&mut Output>) {
        self.give_receipts(sidecar, app);
        self.is_behind = self.pending() > 0
            && (self.is_behind || upstream.is_none() && sidecar.report.trouble().is_some());
        if let Some(out) = upstream.as_deref_mut().filter(|_| self.twin == Twin::Closed && !self.is_ended) {
            outlet::open_channel(self.number, out);
            (self.twin, self.replay) = (Twin::Open, self.standing.calls());
        }
        if let (Some(call), Some(out), None) = (self.replay.front(), upstream.as_deref_mut(), &self.awaited) {
            out.frames.extend(&call.frame);
            self.awaited = Some(call.clone());
        }
        while self.awaited.is_none() || !self.replay.is_empty() {
            while let Some(Step::Publish(letter)) =
                self.steps.pop_front_if(|step| matches!(step, Step::Publish(_)))
            {
                (self.step_bytes, self.published) = (self.step_bytes - weight(&letter), self.published + 1);
                self.step_letters -= 1;
                if sidecar.store.is_some() {
                    self.store_bytes += weight(&letter);
                    self.unstored.push(letter);
                } else {
                    self.outlet.push(self.published, letter);
                }
            }
            if !self.replay.is_empty() {
                break;
            }
            let mut upstream = upstream.as_deref_mut().filter(|_| self.twin == Twin::Open);
            if let Some(out) = &mut upstream {
                self.outlet.transmit(self.number, out);
            }
            if !self.steps.front().is_some_and(|step| self.may_take(step, upstream.as_deref())) {
                break;
            }
            let step = self.steps.pop_front().expect("it was just seen");
            self.step_bytes -= step.weight();
            self.take_step(step, app, upstream);
        }
        if let Some(store) =
            sidecar.store.as_ref().filter(|_| self.storing.is_none() && !self.unstored.is_empty())
        {
            let count = self.unstored.len();
            self.storing = Some((store(std::mem::take(&mut self.unstored)), self.published, count));
        }
    }

    /// A call waits for the confirms before it, so that a resend cannot come after it.
    fn may_take(&self, step: &Step, upstream: Option<&Output>) -> bool {
        let is_stored = self.storing.is_none() && self.unstored.is_empty();
        match (step, upstream) {
            (Step::Settle(_), _) if self.mode == Mode::Transactions => self.outlet.count() == 0 && is_stored,
            (Step::Settle(_), Some(out)) => self.outlet.is_flushed() && !out.is_full(),
            (Step::Settle(_) | Step::Call(Call { subject: Subject::Cancel { .. }, .. }), None) => true,
            (Step::Call(_), _) => upstream.is_some() && self.outlet.is_quiet() && is_stored,
            _ => self.outlet.count() == 0 && is_stored,
        }
    }

    fn take_step(&mut self, step: Step, app: &mut Output, upstream: Option<&mut Output>) {
        let number = self.number;
        match (step, upstream) {
            (Step::Settle(_), _) if self.has_nack && self.mode == Mode::Transactions => {}
            (Step::Settle(mut method), Some(out)) => {
                if let Method::BasicAck(BasicAck { delivery_tag: tag, .. })
                | Method::BasicNack(BasicNack { delivery_tag: tag, .. })
                | Method::BasicReject(BasicReject { delivery_tag: tag, .. }) = &mut method
                    && (*tag == 0 || *tag > self.tag_base)
                {
                    *tag = tag.saturating_sub(self.tag_base);
                    out.send(number, method);
                }
            }
            (Step::Call(call), Some(out)) => {
                out.frames.extend(&call.frame);
                self.awaited = Some(call);
            }
            (Step::Call(Call { subject: Subject::Cancel { tag }, is_told, .. }), None) => {
                self.standing.cancel(&tag);
                is_told.then(|| app.send(number, BasicCancelOk { consumer_tag: &tag }));
            }
            (Step::Select(mode, answer), _) => {
                if self.mode != mode {
                    (self.mode, self.published, self.outlet.passes_nacks_on) = (mode, 0, true);
                    self.outlet.abandon();
                }
                answer.into_iter().for_each(|answer| app.send(number, answer));
            }
            (Step::Commit, _) if self.has_nack => {
                self.refuse(ReplyCode::PreconditionFailed, "partial tx completion", TxCommit::ID)
            }
            (Step::Commit, _) => app.send(number, TxCommitOk {}),
            (Step::Close { is_told }, Some(out)) => {
                out.send(
                    number,
                    ChannelClose { reply_code: ReplyCode::Success.code(), ..Default::default() },
                );
                self.twin = Twin::Closing;
                self.awaited = Some(Call { frame: Vec::new(), is_told, subject: Subject::Other });
            }
            (Step::Close { is_told }, None) => self.end(is_told, app),
            (Step::Publish(_) | Step::Settle(_) | Step::Call(_), _) => {}
        }
    }

    pub fn end(&mut self, is_told: bool, app: &mut Output) {
        app.frames.extend(self.refusal.take().unwrap_or_default());
        (std::mem::take(&mut self.owes_close_ok) || is_told)
            .then(|| app.send(self.number, ChannelCloseOk {}));
        (self.twin, self.is_ended) = (Twin::Closed, true);
    }

    /// Closes the channel over a fault of the application's. What it published before still goes on.
    pub fn refuse(&mut self, code: ReplyCode, text: &str, cause: MethodId) {
        let text = format!("{} - {text}", code.name());
        let (reply_code, reply_text) = (code.code(), text.as_bytes());
        let close = ChannelClose { reply_code, reply_text, class_id: cause.class, method_id: cause.method };
        close.encode(self.number, self.refusal.insert(Vec::new()));
        self.is_refused = true;
        self.queue(Step::Close { is_told: false });
    }

    fn give_receipts(&mut self, sidecar: &Sidecar, app: &mut Output) {
        let (number, is_told, has_nack) = (self.number, self.tells_confirms(), &mut self.has_nack);
        let count = self.outlet.receipts(|receipt| {
            *has_nack |= !receipt.is_confirmed;
            is_told.then(|| tell(number, receipt, app));
        });
        if count > 0 {
            sidecar.report.forwarded.fetch_add(count, Relaxed);
        }
    }

    fn tells_confirms(&self) -> bool {
        self.mode == Mode::Confirms && !self.is_ended
    }

    pub fn poll_store(&mut self, cx: &mut Context<'_>, app: &mut Output) -> Poll<()> {
        let Some((storing, id, count)) = &mut self.storing else { return Poll::Pending };
        let receipt =
            Receipt { id: *id, multiple: *count > 1, is_confirmed: ready!(storing.as_mut().poll(cx)) };
        if !receipt.is_confirmed {
            self.has_nack = true;
            tracing::warn!("the outbox did not take a message");
        }
        self.tells_confirms().then(|| tell(self.number, receipt, app));
        (self.storing, self.store_bytes) = (None, self.unstored.iter().map(weight).sum());
        Poll::Ready(())
    }
}

fn tell(channel: u16, Receipt { id: delivery_tag, multiple, is_confirmed }: Receipt, app: &mut Output) {
    match is_confirmed {
        true => app.send(channel, BasicAck { delivery_tag, multiple }),
        false => app.send(channel, BasicNack { delivery_tag, multiple, requeue: false }),
    }
}
