//! A publish comes as a method, a header and a body, and leaves through the outbox.

use std::ops::Range;

use leveret_amqp::method::{BasicPublish, BasicReturn, ConfirmSelect, ConfirmSelectOk};
use leveret_amqp::{Content, ContentHeader, ReplyCode};
use leveret_queue::Batch;

use super::confirms::Confirms;
use super::gathering::Gathering;
use super::{Channel, Mode};
use crate::amqp::envelope::{Envelope, Sender, check_size};
use crate::amqp::exception::Result;
use crate::amqp::flights::Outcome;
use crate::amqp::link::Link;
use crate::amqp::outbox::PublishNumber;
use crate::amqp::{Counter, Exception};

/// Larger properties count as part of an unfinished message, and are not kept for the next.
const USUAL_PROPERTIES_BYTES: usize = 2 << 10;

#[derive(Clone, Copy, Default, PartialEq)]
enum Expecting {
    #[default]
    Method,
    Header,
    Body,
}

#[derive(Default)]
pub struct Publisher {
    expecting: Expecting,
    envelope: Envelope,
    mandatory: bool,
    /// It is read only to be nacked.
    is_shed: bool,
    body_bytes: usize,
    missing_bytes: usize,
    gathering: Option<Box<Gathering>>,
    /// What large properties count for.
    held_bytes: usize,
    pub count: PublishNumber,
    /// The count when confirms or transactions were switched on.
    pub before_mode: PublishNumber,
    /// Of those since then.
    pub unanswered: u64,
}

impl Publisher {
    #[inline]
    pub fn expect_method(&self) -> Result {
        self.expect(Expecting::Method)
    }

    #[inline]
    fn expect(&self, arrived: Expecting) -> Result {
        if arrived == self.expecting {
            return Ok(());
        }
        let text = match (self.expecting, arrived) {
            (Expecting::Method, Expecting::Header) => {
                "expected method frame, got content header frame instead"
            }
            (Expecting::Method, _) => "expected method frame, got content body frame instead",
            (Expecting::Header, _) => {
                "expected content header for class 60, got non content header frame instead"
            }
            (Expecting::Body, _) => "expected content body, got non content body frame instead",
        };
        Err(Exception::new(ReplyCode::UnexpectedFrame, text))
    }

    pub fn stop(&mut self, link: &mut Link) {
        if self.gathering.is_some() {
            link.gathered_bytes -= self.body_bytes;
        }
        link.release_unfinished(self.held_bytes);
        link.tally.add(Counter::PublishersStopped, (self.count > 0).into());
    }

    pub fn release_memory(&mut self) {
        if self.expecting == Expecting::Method {
            self.envelope = Envelope::default();
        }
    }
}

impl Channel {
    #[inline]
    pub fn begin_publish(&mut self, link: &mut Link, payload: &[u8], is_shed: bool) -> Result {
        self.publisher.expect_method()?;
        let BasicPublish { exchange, routing_key, mandatory, immediate } = BasicPublish::parse(payload)?;
        if immediate {
            return Err(Exception::not_implemented("immediate=true"));
        }
        // A message that was just given back goes ahead of this one.
        if self.consumers.last_nacked.is_some() {
            link.send_publishes();
            self.flush(link);
        }
        let publisher = &mut self.publisher;
        publisher.envelope.set_address(exchange, routing_key);
        (publisher.expecting, publisher.mandatory, publisher.is_shed) =
            (Expecting::Header, mandatory, is_shed);
        Ok(())
    }

    #[inline]
    pub fn take_header(&mut self, link: &mut Link, payload: &[u8]) -> Result {
        self.publisher.expect(Expecting::Header)?;
        let ContentHeader { body_size, properties } = ContentHeader::parse(payload)?;
        let body_bytes = check_size(body_size, &link.caller.broker.limits)?;
        let sender = self.sender(link);
        let publisher = &mut self.publisher;
        publisher.envelope.set_properties(properties, sender)?;
        if properties.len() > USUAL_PROPERTIES_BYTES {
            let bytes = publisher.envelope.properties_bytes();
            link.hold_unfinished(bytes)?;
            publisher.held_bytes = bytes;
        }
        if !publisher.is_shed {
            link.throttle.count_bytes(body_bytes + properties.len(), link.now);
        }
        (publisher.expecting, publisher.body_bytes, publisher.missing_bytes) =
            (Expecting::Body, body_bytes, body_bytes);
        if body_bytes == 0 { self.end_publish(link, &[], None) } else { Ok(()) }
    }

    #[inline]
    pub fn take_body(&mut self, link: &mut Link, piece: &[u8]) -> Result {
        self.publisher.expect(Expecting::Body)?;
        if piece.len() == self.publisher.missing_bytes && self.publisher.gathering.is_none() {
            return self.end_publish(link, piece, None);
        }
        self.gather(link, piece)
    }

    /// Whether this piece makes a message of several frames whole, which then has to be in memory.
    #[inline]
    pub fn is_completed_by(&self, piece: &[u8]) -> bool {
        self.publisher.gathering.is_some() && piece.len() == self.publisher.missing_bytes
    }

    fn gather(&mut self, link: &mut Link, piece: &[u8]) -> Result {
        let publisher = &mut self.publisher;
        publisher.missing_bytes = publisher.missing_bytes.checked_sub(piece.len()).ok_or_else(|| {
            let text =
                format!("the body is longer than the {} bytes that its header gave", publisher.body_bytes);
            Exception::new(ReplyCode::FrameError, text)
        })?;
        if publisher.is_shed {
            return Ok(());
        }
        let message = publisher.envelope.message(&[]);
        let gathering = match &mut publisher.gathering {
            Some(gathering) => gathering,
            None => {
                link.check_unfinished(publisher.body_bytes)?;
                link.gathered_bytes += publisher.body_bytes;
                let room = &link.caller.broker.room;
                publisher.gathering.insert(Box::new(Gathering::begin(room, &message, publisher.body_bytes)))
            }
        };
        gathering.extend(piece).map_err(Exception::out_of_room)?;
        let Some(gathering) = publisher.gathering.take_if(|_| publisher.missing_bytes == 0) else {
            return Ok(());
        };
        link.gathered_bytes -= publisher.body_bytes;
        let batch = gathering.finish(&message).map_err(Exception::out_of_room)?;
        self.end_publish(link, batch.get(0).body, Some(&batch))?;
        // It counts among the flights before the next is let in.
        link.send_publishes();
        Ok(())
    }

    #[inline]
    fn sender<'a>(&self, link: &'a Link) -> Sender<'a> {
        let client = &link.caller.client;
        Sender {
            user: &client.user,
            vhost: &client.vhost,
            view: &link.view,
            limits: &link.caller.broker.limits,
            reply_address: self.consumers.reply_address,
        }
    }

    #[inline]
    fn end_publish(&mut self, link: &mut Link, body: &[u8], whole: Option<&Batch>) -> Result {
        self.pass_on(link, body, whole)?;
        if self.publisher.held_bytes > 0 {
            link.release_unfinished(std::mem::take(&mut self.publisher.held_bytes));
            self.publisher.envelope.forget_properties();
        }
        Ok(())
    }

    #[inline]
    fn pass_on(&mut self, link: &mut Link, body: &[u8], whole: Option<&Batch>) -> Result {
        let sender = self.sender(link);
        let publisher = &mut self.publisher;
        let is_repeated = publisher.envelope.route(sender)?;
        publisher.expecting = Expecting::Method;
        publisher.count += 1;
        publisher.unanswered += 1;
        let (number, envelope) = (publisher.count, &publisher.envelope);
        link.tally.received(publisher.body_bytes);
        link.tally.add(Counter::PublishersStarted, (number == 1).into());
        link.tally.add(Counter::ReceivedConfirm, matches!(self.mode, Mode::Confirms(_)).into());
        if publisher.is_shed {
            return self.take_outcome(link, number..number + 1, Outcome::Refused);
        }
        let (message, queues) = (envelope.message(body), envelope.queues());
        let (outbox, returns) = match &mut self.mode {
            Mode::Transactions(transaction) => {
                transaction.count_message(link, &message, queues.len())?;
                (&mut transaction.outbox, &mut transaction.returns)
            }
            _ => (&mut link.outbox, &mut link.output.frames),
        };
        if let Some(address) = envelope.requester() {
            outbox.add_reply(address, &message);
        }
        if !queues.is_empty() {
            link.tally.add(Counter::Routed, queues.len() as u64);
            outbox.add(
                queues,
                (self.key, number),
                &message,
                whole,
                if is_repeated { link.unread_bytes } else { 0 },
            );
            return Ok(());
        }
        if envelope.requester().is_some() {
            link.tally.add(Counter::Routed, 1);
        } else if publisher.mandatory {
            let (reply_code, reply_text) = (ReplyCode::NoRoute.code(), ReplyCode::NoRoute.name().as_bytes());
            let (exchange, routing_key) = (message.exchange, message.routing_key);
            BasicReturn { reply_code, reply_text, exchange, routing_key }.encode(self.key.number, returns);
            let content = Content { properties: message.properties, body };
            content.encode(self.key.number, link.caller.client.frame_max, returns);
            link.tally.add(Counter::UnroutableReturned, 1);
        } else {
            link.tally.add(Counter::UnroutableDropped, 1);
        }
        self.take_outcome(link, number..number + 1, Outcome::Accepted)
    }

    pub fn take_outcome(
        &mut self,
        link: &mut Link,
        numbers: Range<PublishNumber>,
        outcome: Outcome,
    ) -> Result {
        let before = self.publisher.before_mode;
        // No batch spans the switch, since any request sends the outbox first.
        if numbers.start <= before {
            return Ok(());
        }
        self.publisher.unanswered -= numbers.end - numbers.start;
        match &mut self.mode {
            Mode::Plain => {}
            Mode::Confirms(confirms) => {
                confirms.decide(numbers.start - before..numbers.end - before, outcome)
            }
            Mode::Transactions(_) => return self.publishes_answered(link, outcome),
        }
        Ok(())
    }

    pub(super) fn switch_mode(&mut self, mode: Mode) {
        (self.mode, self.publisher.before_mode, self.publisher.unanswered) = (mode, self.publisher.count, 0);
    }

    pub(super) fn select_confirms(&mut self, link: &mut Link, select: ConfirmSelect) -> Result {
        match self.mode {
            Mode::Transactions(_) => {
                return Err(Exception::precondition("cannot switch from tx to confirm mode"));
            }
            Mode::Plain => self.switch_mode(Mode::Confirms(Confirms::new())),
            Mode::Confirms(_) => {}
        }
        if !select.no_wait {
            self.answer(link, ConfirmSelectOk {});
        }
        Ok(())
    }
}
