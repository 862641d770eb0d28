//! What the application sends on a channel.

use anyhow::{Result, bail};
use leveret_amqp::method::*;
use leveret_amqp::{Content, ContentHeader, Frame, FrameKind, Properties, ReplyCode};

use super::Sidecar;
use super::channel::{Channel, Mode, Step, Twin};
use super::standing::Call;
use crate::Letter;
use crate::peer::{Closed, Output};

const DIRECT_REPLY_QUEUE: &[u8] = b"amq.rabbitmq.reply-to";

enum Request {
    Step(Step),
    Rollback,
    Refused(&'static str),
}

impl Channel {
    /// An error closes the connection.
    #[inline]
    pub fn hear_app(&mut self, frame: Frame, sidecar: &Sidecar, app: &mut Output) -> Result<()> {
        if self.is_refused {
            match MethodId::of(frame.payload).filter(|_| frame.kind == FrameKind::Method) {
                Some(ChannelCloseOk::ID) => self.is_refused = false,
                Some(ChannelClose::ID) if self.refusal.is_some() => {
                    (self.refusal, self.is_refused, self.owes_close_ok) = (None, false, true)
                }
                Some(ChannelClose::ID) => app.send(self.number, ChannelCloseOk {}),
                _ => {}
            }
            return Ok(());
        }
        let limit = sidecar.max_message_bytes;
        if frame.kind == FrameKind::Header
            && let size = ContentHeader::parse(frame.payload)?.body_size
            && size > limit.into()
        {
            let text = format!("message size {size} is larger than configured max size {limit}");
            self.refuse(ReplyCode::PreconditionFailed, &text, BasicPublish::ID);
            return Ok(());
        }
        let Some((method, content)) = self.from_app.take(frame)? else { return Ok(()) };
        let cause = method.id();
        let refusal = match read(self.number, method, content, sidecar)? {
            Some(request) => self.admit(request, sidecar).err(),
            None => None,
        };
        refusal.into_iter().for_each(|text| self.refuse(ReplyCode::PreconditionFailed, text, cause));
        Ok(())
    }

    #[inline]
    fn admit(&mut self, request: Request, sidecar: &Sidecar) -> Result<(), &'static str> {
        match (request, self.asked_mode) {
            (Request::Refused(text), _) => return Err(text),
            (Request::Step(step @ (Step::Publish(_) | Step::Settle(_))), Mode::Transactions) => {
                self.uncommitted_bytes += step.weight();
                self.uncommitted.push(step);
                if self.uncommitted_bytes > sidecar.budget_bytes / 2 {
                    return Err("a transaction may hold an eighth of the sidecar's memory at most");
                }
            }
            (request @ (Request::Step(Step::Commit) | Request::Rollback), Mode::Transactions) => {
                self.uncommitted_bytes = 0;
                let steps = std::mem::take(&mut self.uncommitted);
                match request {
                    Request::Step(commit) => {
                        steps.into_iter().chain([commit]).for_each(|step| self.queue(step))
                    }
                    _ => self.queue(Step::Select(Mode::Transactions, Some(TxRollbackOk {}.into()))),
                }
            }
            (Request::Step(Step::Commit) | Request::Rollback, _) => {
                return Err("channel is not transactional");
            }
            (Request::Step(Step::Select(Mode::Confirms, _)), Mode::Transactions) => {
                return Err("cannot switch from tx to confirm mode");
            }
            (Request::Step(Step::Select(Mode::Transactions, _)), Mode::Confirms) => {
                return Err("cannot switch from confirm to tx mode");
            }
            (Request::Step(step), _) => {
                if let Step::Select(mode, _) = step {
                    self.asked_mode = mode;
                }
                self.queue(step);
            }
        }
        Ok(())
    }

    /// The application is gone or going. With no twin, only its messages are worth waiting for one.
    pub fn wind_up(&mut self) {
        if self.twin == Twin::Closed && self.step_letters == 0 {
            (self.steps, self.step_bytes) = Default::default();
        }
        self.has_left = true;
        self.standing = Default::default();
        self.queue(Step::Close { is_told: false });
    }
}

#[inline]
fn read(channel: u16, method: Method, content: Content, sidecar: &Sidecar) -> Result<Option<Request>> {
    Ok(Some(Request::Step(match method {
        Method::BasicPublish(to) => {
            if to.immediate {
                bail!(Closed::new(ReplyCode::NotImplemented, "immediate=true"));
            }
            // Once it is stored, no one is left to tell.
            if sidecar.store.is_some()
                && Properties::parse(content.properties)?.reply_to == Some(DIRECT_REPLY_QUEUE)
            {
                return Ok(Some(Request::Refused(
                    "direct reply-to does not work with --confirm-when stored",
                )));
            }
            Step::Publish(Letter::new(&to, content))
        }
        Method::BasicAck(ack) => Step::Settle(ack.into()),
        Method::BasicNack(nack) => Step::Settle(nack.into()),
        Method::BasicReject(reject) => Step::Settle(reject.into()),
        Method::ConfirmSelect(select) => {
            Step::Select(Mode::Confirms, (!select.no_wait).then(|| ConfirmSelectOk {}.into()))
        }
        Method::TxSelect(_) => Step::Select(Mode::Transactions, Some(TxSelectOk {}.into())),
        Method::TxCommit(_) => Step::Commit,
        Method::TxRollback(_) => return Ok(Some(Request::Rollback)),
        Method::ChannelClose(_) => Step::Close { is_told: true },
        Method::ChannelOpen(_) => bail!(Closed::new(ReplyCode::ChannelError, "second 'channel.open' seen")),
        Method::BasicCancelOk(_) | Method::ChannelFlowOk(_) => return Ok(None),
        Method::BasicRecoverAsync(BasicRecoverAsync { requeue }) => {
            let call = Call::new(channel, BasicRecover { requeue }.into()).expect("it has an answer");
            Step::Call(Call { is_told: false, ..call })
        }
        other => match (other.name(), Call::new(channel, other)) {
            (_, Some(call)) => Step::Call(call),
            (name, None) => bail!(Closed::new(ReplyCode::CommandInvalid, format!("{name} was not expected"))),
        },
    })))
}
