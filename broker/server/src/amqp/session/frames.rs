//! From bytes to channels. A channel that waits has its frames held, so that the others go on.

use std::sync::Arc;

use bytes::Buf;
use leveret_amqp::method::*;
use leveret_amqp::{Frame, FrameKind, ReplyCode};

use super::gate::Passage;
use super::{Ending, Session};
use crate::amqp::Exception;
use crate::amqp::exception::Result;
use crate::amqp::input::Input;

/// How far a connection is read past frames that have to wait.
const READ_AHEAD_BYTES: usize = 1 << 20;
const TIGHT_READ_AHEAD_BYTES: usize = 8 << 10;
/// Each may bring a message that the client then does not read.
const MOST_GETS: usize = 16;

impl Session {
    pub(super) fn take_frames(&mut self, input: &mut Input) {
        self.replay_held();
        let mut is_jammed = input.consume(|rest| self.take_new(rest));
        while is_jammed && self.shed_publishes() {
            is_jammed = input.consume(|rest| self.take_new(rest));
        }
        self.note_jam(is_jammed);
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.held.values().map(|frames| frames.len()).sum()
    }

    fn read_ahead_bytes(&self) -> usize {
        if self.link.caller.broker.room.is_tight() { TIGHT_READ_AHEAD_BYTES } else { READ_AHEAD_BYTES }
    }

    /// Returns whether it stopped because too much is held.
    fn take_new(&mut self, rest: &mut &[u8]) -> bool {
        let (frame_max, mut held_bytes) = (self.link.caller.client.frame_max, self.held_bytes());
        self.gate.is_stalled = true;
        while self.ending.is_none() {
            if self.link.output.is_overfull() {
                return false;
            }
            let mut after = *rest;
            let frame = match Frame::parse(&mut after, frame_max) {
                Ok(Some(frame)) => frame,
                Ok(None) => break,
                Err(error) => {
                    self.end(Ending::Closed(error.into(), MethodId::default()));
                    break;
                }
            };
            self.link.unread_bytes = after.len();
            let is_behind = held_bytes > 0 && self.held.contains_key(&frame.channel);
            let passage =
                if is_behind && !self.may_overtake(frame) { Passage::Hold } else { self.offer(frame) };
            match passage {
                Passage::Taken => {}
                Passage::Stall => return false,
                Passage::Hold if held_bytes >= self.read_ahead_bytes() => return true,
                Passage::Hold => {
                    let bytes = &rest[..rest.len() - after.len()];
                    self.held.entry(frame.channel).or_default().extend_from_slice(bytes);
                    held_bytes += bytes.len();
                }
            }
            *rest = after;
        }
        // An agreed close still reads, to learn if the client hangs up, and a forced one still looks for its answer.
        if let Some((Ending::Agreed | Ending::Lost(_), _)) = self.ending {
            *rest = &[];
        }
        self.gate.is_stalled = matches!(self.ending, Some((Ending::Closed(..), _)));
        false
    }

    pub(super) fn replay_held(&mut self) {
        let frame_max = self.link.caller.client.frame_max;
        for (number, mut frames) in std::mem::take(&mut self.held) {
            loop {
                if let Some((Ending::Closed(..), _)) = self.ending {
                    return self.held.clear();
                }
                let mut after = &frames[..];
                let Ok(Some(frame)) = Frame::parse(&mut after, frame_max) else { break };
                if self.offer(frame) != Passage::Taken {
                    self.held.insert(number, frames);
                    break;
                }
                frames.advance(frames.len() - after.len());
            }
        }
    }

    /// Settling makes room, so it need not wait behind publishes that wait for room.
    fn may_overtake(&mut self, frame: Frame<'_>) -> bool {
        frame.kind == FrameKind::Method
            && matches!(MethodId::of(frame.payload), Some(BasicAck::ID | BasicNack::ID | BasicReject::ID))
            && self.gate.alarm.is_some()
            && self.channels.touch(frame.channel).is_some_and(|channel| !channel.is_transactional())
    }

    #[inline]
    fn offer(&mut self, frame: Frame<'_>) -> Passage {
        let method = if frame.kind == FrameKind::Method { MethodId::of(frame.payload) } else { None };
        let result = match self.channels.touch(frame.channel) {
            Some(channel) if channel.is_waiting() => return Passage::Hold,
            Some(_) if method == Some(BasicGet::ID) && self.can_write && self.link.output.is_backed_up() => {
                // A client that has left will not read the answer, and must not be waited for.
                return if self.ending.is_some() { Passage::Taken } else { Passage::Hold };
            }
            Some(_) if method == Some(BasicGet::ID) && Arc::strong_count(&self.link.gets) > MOST_GETS => {
                return Passage::Hold;
            }
            Some(channel) if method == Some(BasicPublish::ID) => {
                match self.gate.admit(channel, &mut self.link) {
                    Ok(is_shed) => channel.begin_publish(&mut self.link, frame.payload, is_shed),
                    Err(passage) => return passage,
                }
            }
            Some(channel) => match frame.kind {
                FrameKind::Header | FrameKind::Body if !self.gate.may_route => {
                    return self.gate.stall(&mut self.link);
                }
                FrameKind::Body
                    if channel.is_completed_by(frame.payload) && !self.gate.admit_large(&mut self.link) =>
                {
                    return Passage::Stall;
                }
                FrameKind::Header => channel.take_header(&mut self.link, frame.payload),
                FrameKind::Body => channel.take_body(&mut self.link, frame.payload),
                FrameKind::Method if method == Some(ChannelClose::ID) => {
                    self.close_channel(frame.channel, None);
                    Ok(())
                }
                FrameKind::Method => channel.take_method(&mut self.link, frame.payload),
                FrameKind::Heartbeat => {
                    Err(Exception::new(ReplyCode::UnexpectedFrame, "a heartbeat belongs on channel 0"))
                }
            },
            None if frame.channel == 0 => self.take_connection_frame(frame),
            None => self.take_unopened(frame, method),
        };
        if let Err(exception) = result {
            let is_content = matches!(frame.kind, FrameKind::Header | FrameKind::Body);
            let cause = if is_content { BasicPublish::ID } else { method.unwrap_or_default() };
            self.fail(frame.channel, exception, cause);
        }
        Passage::Taken
    }

    fn take_connection_frame(&mut self, frame: Frame<'_>) -> Result {
        match frame.kind {
            FrameKind::Heartbeat => return Ok(()),
            FrameKind::Method => {}
            _ => {
                return Err(Exception::new(
                    ReplyCode::UnexpectedFrame,
                    "content cannot be sent on channel 0",
                ));
            }
        }
        match Method::parse(frame.payload)? {
            Method::ConnectionClose(_) => self.end(Ending::Agreed),
            // It renews a token before that expires. No login expires here, so there is nothing to renew.
            Method::ConnectionUpdateSecret(_) => {
                ConnectionUpdateSecretOk {}.encode(0, &mut self.link.output.frames)
            }
            other => {
                let text = format!("unexpected method '{}' on channel 0 of an open connection", other.name());
                return Err(Exception::new(ReplyCode::ChannelError, text));
            }
        }
        Ok(())
    }

    fn take_unopened(&mut self, frame: Frame<'_>, method: Option<MethodId>) -> Result {
        let (number, channel_max) = (frame.channel, self.link.caller.client.channel_max);
        match (method, self.channels.is_closing(number)) {
            (Some(ChannelCloseOk::ID), _) => drop(self.channels.remove(number, false)),
            (Some(ChannelClose::ID), true) => ChannelCloseOk {}.encode(number, &mut self.link.output.frames),
            (_, true) => {}
            _ if number > channel_max => {
                return Err(Exception::not_allowed(format!(
                    "channel number {number} is greater than the negotiated channel_max ({channel_max})"
                )));
            }
            (Some(ChannelOpen::ID), false) => self.channels.add(number).open(&mut self.link),
            _ => return Err(Exception::new(ReplyCode::ChannelError, "expected 'channel.open'")),
        }
        Ok(())
    }

    #[cold]
    pub(super) fn fail(&mut self, number: u16, exception: Exception, cause: MethodId) {
        if number == 0 || exception.code.closes_connection() {
            return self.end(Ending::Closed(exception, cause));
        }
        let (connection, reason) = (&self.link.caller.client.name, exception.to_string());
        tracing::info!(connection, channel = number, ?reason, "closing a channel");
        self.close_channel(number, Some((exception, cause)));
    }

    /// Without a reason, the client has asked for it.
    fn close_channel(&mut self, number: u16, reason: Option<(Exception, MethodId)>) {
        self.link.send_publishes();
        if let Some(channel) = self.channels.remove(number, reason.is_some()) {
            channel.close(&mut self.link);
        }
        match reason {
            Some((exception, cause)) => exception.encode(number, cause, &mut self.link.output.frames),
            None => ChannelCloseOk {}.encode(number, &mut self.link.output.frames),
        }
    }
}
