use anyhow::{Context, Result, bail, ensure};
use hdrhistogram::Histogram;
use leveret_amqp::method::{
    BasicAck, BasicConsumeOk, BasicDeliver, BasicGetEmpty, BasicGetOk, BasicPublish, BasicReject,
};
use leveret_amqp::{Content, ContentHeader, FRAME_MIN_BYTES, Frame, FrameKind, Method, MethodId, Properties};

use crate::connection::{CHANNEL, unexpected};
use crate::ledger::Account;
use crate::report::latency_histogram;
use crate::stamp::Stamp;
use crate::topology::subscriptions;
use crate::{Answer, Load};

/// Turns frames into entries in the accounts, and acknowledgements.
pub(crate) struct Inbox {
    /// A consumer tag is an index into these, in decimal.
    pub accounts: Vec<Account>,
    pub latency_nanos: Option<Histogram<u64>>,
    pub load: Load,
    pub subscribed: usize,
    body_bytes: u64,
    ack_batch: u16,
    pub unacked: u16,
    /// Acknowledgements and replies.
    pub output: Vec<u8>,
    pub awaits_get: bool,
    /// Whole messages since the last report of progress.
    pub consumed: u64,
    pub arrival_nanos: u64,
    pub account: usize,
    delivery_tag: u64,
    redelivered: bool,
    is_failing: bool,
    /// The latest delivery that is to be acknowledged.
    ack_tag: u64,
    sent_nanos: u64,
    missing_bytes: u64,
}

impl Inbox {
    pub fn new(load: &Load, id: u16) -> Self {
        Self {
            accounts: subscriptions(load, id).map(|queue| Account::new(load, queue)).collect(),
            latency_nanos: load.measures_latency().then(latency_histogram),
            load: load.clone(),
            subscribed: 0,
            body_bytes: load.size.into(),
            ack_batch: load.ack_batch(),
            unacked: 0,
            output: Vec::new(),
            awaits_get: false,
            consumed: 0,
            arrival_nanos: 0,
            account: 0,
            delivery_tag: 0,
            redelivered: false,
            is_failing: false,
            ack_tag: 0,
            sent_nanos: 0,
            missing_bytes: 0,
        }
    }

    #[inline]
    pub fn handle(&mut self, Frame { kind, payload, .. }: Frame) -> Result<()> {
        match kind {
            FrameKind::Method => match MethodId::of(payload) {
                Some(BasicDeliver::ID) => self.begin(BasicDeliver::parse(payload)?)?,
                Some(BasicConsumeOk::ID) => self.subscribed += 1,
                Some(BasicGetOk::ID) => {
                    let BasicGetOk { delivery_tag, redelivered, .. } = BasicGetOk::parse(payload)?;
                    (self.delivery_tag, self.redelivered) = (delivery_tag, redelivered);
                }
                Some(BasicGetEmpty::ID) => self.awaits_get = false,
                _ => return Err(unexpected(&Method::parse(payload)?)),
            },
            FrameKind::Header => self.take_header(ContentHeader::parse(payload)?)?,
            FrameKind::Body => self.take_body(payload)?,
            FrameKind::Heartbeat => {}
        }
        Ok(())
    }

    #[inline]
    fn begin(&mut self, deliver: BasicDeliver) -> Result<()> {
        ensure!(self.missing_bytes == 0, "a delivery began before the last one was whole");
        let digit = |index: usize, byte: &u8| index.wrapping_mul(10).wrapping_add((byte & 0xf).into());
        self.account = deliver.consumer_tag.iter().fold(0, digit);
        (self.delivery_tag, self.redelivered) = (deliver.delivery_tag, deliver.redelivered);
        Ok(())
    }

    #[inline]
    fn take_header(&mut self, header: ContentHeader) -> Result<()> {
        let (size, sent) = (header.body_size, self.body_bytes);
        ensure!(size == sent, "a body of {size} bytes arrived, but {sent} were published");
        self.missing_bytes = size;
        if self.load.answer == Answer::Reply {
            let routing_key =
                Properties::parse(header.properties)?.reply_to.context("a request has no reply-to")?;
            BasicPublish { routing_key, ..Default::default() }.encode(CHANNEL, &mut self.output);
            let reply = Content { properties: &Properties::default().to_bytes(), body: &[] };
            reply.encode(CHANNEL, FRAME_MIN_BYTES, &mut self.output);
        }
        if size == 0 { self.take_body(&[]) } else { Ok(()) }
    }

    #[inline]
    fn take_body(&mut self, piece: &[u8]) -> Result<()> {
        if self.missing_bytes == self.body_bytes && self.load.is_stamped() {
            let stamp = Stamp::of(piece).context("a body began with a frame too short to check")?;
            let account = self.accounts.get_mut(self.account);
            self.is_failing = !self.redelivered && self.load.fails_at_first(stamp.sequence);
            if !self.is_failing {
                account.context("a delivery names an unknown consumer")?.record(&self.load, stamp)?;
            }
            self.sent_nanos = stamp.sent_nanos;
        }
        let Some(missing_bytes) = self.missing_bytes.checked_sub(piece.len() as u64) else {
            bail!("a body is longer than its header says");
        };
        self.missing_bytes = missing_bytes;
        self.awaits_get &= missing_bytes > 0;
        if missing_bytes == 0 && self.is_failing {
            BasicReject { delivery_tag: self.delivery_tag, requeue: true }.encode(CHANNEL, &mut self.output);
        } else if missing_bytes == 0 {
            self.ack_tag = self.delivery_tag;
            if let Some(latency) = &mut self.latency_nanos {
                latency.saturating_record(self.arrival_nanos.saturating_sub(self.sent_nanos));
            }
            self.consumed += 1;
            self.unacked += u16::from(self.ack_batch > 0);
            if self.unacked == self.ack_batch.max(1) {
                self.acknowledge();
            }
        }
        Ok(())
    }

    pub fn acknowledge(&mut self) {
        BasicAck { delivery_tag: self.ack_tag, multiple: self.unacked > 1 }.encode(CHANNEL, &mut self.output);
        self.unacked = 0;
    }
}
