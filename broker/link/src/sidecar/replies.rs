//! What the upstream sends on a channel, and what its loss means there.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use leveret_amqp::method::*;
use leveret_amqp::{Frame, ReplyCode};

use super::Sidecar;
use super::channel::{Channel, Step, Twin};
use super::standing::{Call, Subject, tag_of};
use crate::Part;
use crate::outlet::NACKED;
use crate::peer::{Output, unexpected};

impl Channel {
    /// Only whole messages are passed on, since the upstream may be lost in the middle of one.
    #[inline]
    pub fn hear_upstream(
        &mut self,
        frame: Frame,
        sidecar: &Sidecar,
        app: &mut Output,
        out: &mut Output,
    ) -> Result<()> {
        let must_keep = self.must_keep();
        let Some((mut method, content)) = self.from_upstream.take(frame)? else { return Ok(()) };
        let (number, mut is_told) = (self.number, !self.is_refused && !self.is_ended);
        if let Method::BasicDeliver(BasicDeliver { delivery_tag, .. })
        | Method::BasicGetOk(BasicGetOk { delivery_tag, .. }) = &mut method
        {
            *delivery_tag += self.tag_base;
            self.last_tag = *delivery_tag;
        }
        match &method {
            Method::BasicReturn(from) if self.has_left && must_keep => {
                sidecar.report.complain(Part::Messages, "no queue takes it".to_owned());
                self.outlet.returned(from, content);
                return Ok(());
            }
            Method::BasicDeliver(_) | Method::BasicReturn(_) => {}
            Method::BasicCancel(cancel) => self.standing.cancel(cancel.consumer_tag),
            Method::ChannelOpenOk(_) => return Ok(()),
            Method::BasicAck(ack) => {
                self.outlet.answer(ack.delivery_tag, ack.multiple, true);
                return Ok(());
            }
            Method::BasicNack(nack) => {
                sidecar
                    .report
                    .refused
                    .fetch_add(self.outlet.answer(nack.delivery_tag, nack.multiple, false), Relaxed);
                self.outlet.is_holding().then(|| sidecar.report.complain(Part::Messages, NACKED.to_owned()));
                return Ok(());
            }
            Method::ChannelCloseOk(_) => {
                let is_told = self.awaited.take().is_some_and(|close| close.is_told);
                self.end(is_told, app);
                return Ok(());
            }
            Method::ChannelClose(_) => {
                out.send(number, ChannelCloseOk {});
                if let Some(tag) = self.replay.front().and_then(tag_of).map(Vec::from) {
                    tracing::warn!(reason = ?unexpected(&method).to_string(), "cannot resubscribe a consumer");
                    self.standing.cancel(&tag);
                    is_told.then(|| app.send(number, BasicCancel { consumer_tag: &tag, no_wait: true }));
                    self.lose_twin(app);
                    return Ok(());
                }
                let reason = unexpected(&method).to_string();
                if must_keep && self.twin == Twin::Open && (self.awaited.is_none() || self.has_left) {
                    let is_found = self.awaited.take().is_none() && self.outlet.rejected();
                    sidecar.report.refused.fetch_add(is_found.into(), Relaxed);
                    sidecar.report.complain(Part::Messages, reason);
                    self.lose_twin(app);
                    return Ok(());
                }
                let unconfirmed = self.outlet.count() + self.step_letters;
                sidecar.report.refused.fetch_add(unconfirmed as u64, Relaxed);
                tracing::warn!(?reason, unconfirmed, "the upstream closed a channel");
                // As on a broker, that is the end of all that the channel had under way.
                let (frames, crossed) = (&mut app.frames, self.twin == Twin::Closing);
                if is_told && (!crossed || self.awaited.as_ref().is_some_and(|close| close.is_told)) {
                    method.encode(number, frames);
                    self.is_refused = true;
                }
                let owes_close_ok =
                    self.steps.iter().any(|step| matches!(step, Step::Close { is_told: true }));
                if !crossed {
                    (self.steps, self.step_bytes, self.step_letters, self.replay, self.awaited) =
                        Default::default();
                    self.outlet.abandon();
                    self.end(owes_close_ok, app);
                }
                return Ok(());
            }
            _ => {
                let call = self.awaited.take().ok_or_else(|| unexpected(&method))?;
                is_told &= call.is_told;
                if self.replay.pop_front().is_none() {
                    self.standing.record(number, call, &method);
                }
            }
        }
        if is_told {
            method.encode(number, &mut app.frames);
            if !content.properties.is_empty() {
                content.encode(number, app.frame_max, &mut app.frames);
            }
        }
        Ok(())
    }

    /// What the twin had delivered goes back to its queues, so acks for that are dropped from now on.
    pub fn lose_twin(&mut self, app: &mut Output) {
        let was_replaying = !std::mem::take(&mut self.replay).is_empty();
        match (std::mem::take(&mut self.twin), self.awaited.take()) {
            (Twin::Closing, close) => return self.end(close.is_some_and(|close| close.is_told), app),
            (_, Some(Call { subject: Subject::Removal, .. })) => {
                let text = "the link broke during a purge or a delete, which may or may not have happened";
                self.refuse(ReplyCode::PreconditionFailed, text, MethodId::default());
            }
            (_, Some(call)) if !was_replaying => self.steps.push_front(Step::Call(call)),
            _ => {}
        }
        (self.tag_base, self.from_upstream) = (self.last_tag, Default::default());
        self.outlet.interrupted();
        self.steps.retain(|step| !matches!(step, Step::Settle(_)));
        self.step_bytes = self.steps.iter().map(Step::weight).sum();
        for tag in self.standing.take_unresumable().filter(|_| !self.is_refused) {
            app.send(self.number, BasicCancel { consumer_tag: &tag, no_wait: true });
        }
    }
}
