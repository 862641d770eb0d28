use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hdrhistogram::Histogram;
use leveret_amqp::method::{BasicAck, BasicConsume, BasicConsumeOk, BasicDeliver, BasicQos, BasicReject};
use leveret_amqp::{ContentHeader, FieldTable, Frame, FrameKind, Method, MethodId};

use crate::connection::{CHANNEL, Connection, unexpected};
use crate::ledger::Account;
use crate::progress::{POLL, Progress};
use crate::report::latency_histogram;
use crate::stamp::Stamp;
use crate::topology::{Topology, subscriptions};
use crate::{Load, Pattern, QueueType};

pub(crate) struct Consumer {
    connection: Connection,
    inbox: Inbox,
}

/// Turns frames into entries in the accounts, and acknowledgements.
pub(crate) struct Inbox {
    /// A consumer tag is an index into these, in decimal.
    pub accounts: Vec<Account>,
    pub latency_nanos: Option<Histogram<u64>>,
    load: Load,
    subscribed: usize,
    body_bytes: u64,
    ack_batch: u16,
    unacked: u16,
    acks: Vec<u8>,
    /// Whole messages since the last report of progress.
    consumed: u64,
    arrival_nanos: u64,
    account: usize,
    delivery_tag: u64,
    redelivered: bool,
    is_failing: bool,
    /// The latest delivery that is to be acknowledged.
    ack_tag: u64,
    sent_nanos: u64,
    missing_bytes: u64,
}

impl Consumer {
    /// Returns once every subscription stands. A queue with a backlog delivers meanwhile.
    pub fn subscribe(mut connection: Connection, topology: &Topology, id: u16) -> Result<Self> {
        let load = &topology.load;
        connection.call(BasicQos { prefetch_count: load.prefetch, ..Default::default() })?;
        let mut consumer = Self { connection, inbox: Inbox::new(load, id) };
        for (index, queue) in subscriptions(load, id).enumerate() {
            let (name, tag) = (topology.queue_name(queue), index.to_string());
            let offset = (load.queue_type == QueueType::Stream).then_some(("x-stream-offset", "next"));
            let consume = BasicConsume {
                queue: name.as_bytes(),
                consumer_tag: tag.as_bytes(),
                no_ack: load.ack_batch() == 0,
                arguments: FieldTable::from_iter(offset),
                ..Default::default()
            };
            consumer.connection.send(CHANNEL, consume)?;
            while consumer.inbox.subscribed <= index {
                consumer.connection.await_input()?;
                consumer.connection.frames(|frame| consumer.inbox.handle(frame))?;
            }
        }
        Ok(consumer)
    }

    /// Consumes until the run is over.
    pub fn run(self, progress: &Progress, patience: Duration) -> Result<Inbox> {
        let Self { mut connection, mut inbox } = self;
        connection.socket.set_read_timeout(Some(POLL))?;
        loop {
            let is_last = progress.is_over();
            // The next message of a key waits for this acknowledgement.
            if (is_last || inbox.load.pattern == Some(Pattern::Ordering)) && inbox.unacked > 0 {
                inbox.acknowledge();
            }
            connection.write(&inbox.acks)?;
            inbox.acks.clear();
            progress.add_consumed(std::mem::take(&mut inbox.consumed));
            // After the end there is one more read, in which a late duplicate would show.
            if connection.poll_input()? {
                inbox.arrival_nanos = progress.nanos();
                connection.frames(|frame| inbox.handle(frame))?;
            }
            if is_last {
                break;
            }
        }
        connection.socket.set_read_timeout(Some(patience))?;
        connection.close().map(|()| inbox)
    }
}

impl Inbox {
    fn new(load: &Load, id: u16) -> Self {
        Self {
            accounts: subscriptions(load, id).map(|queue| Account::new(load, queue)).collect(),
            latency_nanos: load.measures_latency().then(latency_histogram),
            load: load.clone(),
            subscribed: 0,
            body_bytes: load.size.into(),
            ack_batch: load.ack_batch(),
            unacked: 0,
            acks: Vec::new(),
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
    fn handle(&mut self, Frame { kind, payload, .. }: Frame) -> Result<()> {
        match kind {
            FrameKind::Method => match MethodId::of(payload) {
                Some(BasicDeliver::ID) => self.begin(BasicDeliver::parse(payload)?)?,
                Some(BasicConsumeOk::ID) => self.subscribed += 1,
                _ => return Err(unexpected(&Method::parse(payload)?)),
            },
            FrameKind::Header => {
                let (size, sent) = (ContentHeader::parse(payload)?.body_size, self.body_bytes);
                ensure!(size == sent, "a body of {size} bytes arrived, but {sent} were published");
                self.missing_bytes = size;
            }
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
    fn take_body(&mut self, piece: &[u8]) -> Result<()> {
        if self.missing_bytes == self.body_bytes {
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
        if missing_bytes == 0 && self.is_failing {
            BasicReject { delivery_tag: self.delivery_tag, requeue: true }.encode(CHANNEL, &mut self.acks);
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

    fn acknowledge(&mut self) {
        BasicAck { delivery_tag: self.ack_tag, multiple: self.unacked > 1 }.encode(CHANNEL, &mut self.acks);
        self.unacked = 0;
    }
}
