//! One holder of deliveries: a subscription, or a channel's gets from one queue.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use leveret_amqp::FieldTable;
use leveret_catalog::{Queue, QueueKind};
use leveret_cluster::QueueHandle;
use leveret_queue::{CREDIT_WINDOW, Command, ConsumerId, DeliveryNumber, Verdict};

use super::parcels::Parcels;
use super::qos::Qos;
use crate::amqp::ConsumerInfo;
use crate::amqp::link::{ChannelKey, Link};

/// Reading a stream takes nothing from others, so this many messages wait here beyond the prefetch.
/// An acknowledgement then brings the next one without waiting for the replicas' disks.
const STREAM_READ_AHEAD: u32 = 256;

#[derive(Clone)]
pub struct Source {
    pub queue: Arc<Queue>,
    pub handle: QueueHandle,
}

pub struct Consumer {
    pub id: ConsumerId,
    pub tag: Vec<u8>,
    /// A consumer of direct replies has none.
    pub source: Option<Source>,
    pub is_getter: bool,
    /// More may arrive for it. Otherwise it is kept only until its deliveries are settled.
    pub is_live: bool,
    pub no_ack: bool,
    pub exclusive: bool,
    pub arguments: FieldTable,
    pub prefetch: u16,
    pub paused_until: Option<Instant>,
    pub own_timeout: Option<Duration>,
    pub timeout: Duration,
    /// The epoch in which its user was last allowed to read the queue.
    pub checked: u64,
    pub parcels: Parcels,
    pub first_unsent: DeliveryNumber,
    pub unacked: u64,
    /// What it owes its queue.
    pub credit: u32,
    pub commands: Vec<Command>,
    /// The prefetch and the pause that the queue knows of.
    pub told: (u32, bool),
    /// These two are for the channel's lists.
    pub is_due: bool,
    pub is_changed: bool,
}

impl Consumer {
    pub fn new(id: ConsumerId, source: Option<Source>) -> Self {
        Self {
            id,
            tag: Vec::new(),
            source,
            is_getter: false,
            is_live: true,
            no_ack: false,
            exclusive: false,
            arguments: FieldTable::new(),
            prefetch: 0,
            paused_until: None,
            own_timeout: None,
            timeout: Duration::ZERO,
            checked: 0,
            parcels: Parcels::default(),
            first_unsent: 0,
            unacked: 0,
            credit: 0,
            commands: Vec::new(),
            told: (0, false),
            is_due: false,
            is_changed: false,
        }
    }

    /// Whether its prefetch is enforced here, and not by its queue.
    #[inline]
    pub fn reads_ahead(&self) -> bool {
        self.prefetch > 0 && self.source.as_ref().is_some_and(|source| source.queue.kind == QueueKind::Stream)
    }

    /// How many deliveries may be sent now.
    #[inline]
    pub fn room(&self, qos: &Qos) -> u64 {
        let own =
            if self.reads_ahead() { u64::from(self.prefetch).saturating_sub(self.unacked) } else { u64::MAX };
        own.min(self.room_in_channel(qos))
    }

    #[inline]
    fn room_in_channel(&self, qos: &Qos) -> u64 {
        match (qos.is_stopped || self.paused_until.is_some(), self.no_ack) {
            (true, _) => 0,
            (false, true) => u64::MAX,
            (false, false) => qos.room(),
        }
    }

    /// What the queue should know, so that it does not send what would only wait here.
    pub fn terms(&self, qos: &Qos, is_alone: bool) -> (u32, bool) {
        let limits =
            [self.prefetch, qos.global_prefetch].into_iter().filter(|limit| *limit > 0 && !self.no_ack);
        let is_paused =
            qos.is_stopped || self.paused_until.is_some() || !is_alone && self.room_in_channel(qos) == 0;
        let ahead = if self.reads_ahead() { STREAM_READ_AHEAD } else { 0 };
        (limits.min().map_or(0, |limit| u32::from(limit) + ahead), is_paused)
    }

    #[inline]
    pub fn settle(&mut self, numbers: Range<DeliveryNumber>, verdict: Verdict) {
        match self.commands.last_mut() {
            Some(Command::Settle { numbers: last, verdict: same, .. })
                if last.end == numbers.start && *same == verdict =>
            {
                last.end = numbers.end;
            }
            _ => self.commands.push(Command::Settle { consumer: self.id, numbers, verdict }),
        }
    }

    /// Gives back what never reached the client.
    pub fn return_parcels(&mut self, link: &mut Link) {
        if let Some(numbers) = self.parcels.clear(link) {
            self.settle(numbers, Verdict::Unsent);
        }
    }

    /// Here and in its queue. A table takes more when it is parsed.
    pub fn upkeep_bytes(&self) -> usize {
        1024 + 4 * self.arguments.to_bytes().len()
    }

    pub fn send_commands(&mut self) {
        if self.credit >= CREDIT_WINDOW / 4 {
            self.commands
                .push(Command::Credit { consumer: self.id, amount: std::mem::take(&mut self.credit) });
        }
        match &self.source {
            Some(source) if !self.commands.is_empty() => source.handle.send_all(self.commands.drain(..)),
            _ => self.commands.clear(),
        }
    }

    /// Sends its commands so that each is answered once it is durable, and returns how many there are.
    pub fn request_commands(&mut self, link: &Link, channel: ChannelKey) -> usize {
        let Some(source) = &self.source else { return 0 };
        let count = self.commands.len();
        self.commands.drain(..).for_each(|command| source.handle.request(command, link.reply_to(channel)));
        count
    }

    pub fn detach(mut self, link: &mut Link) {
        self.parcels.clear(link);
        self.commands.push(Command::Detach { consumer: self.id, unsent: self.first_unsent });
        self.send_commands();
    }

    /// A cancelled consumer is listed no more, as in RabbitMQ.
    pub fn info(&self) -> Option<ConsumerInfo> {
        let queue = &self.source.as_ref().filter(|_| self.is_live && !self.is_getter)?.queue;
        Some(ConsumerInfo {
            id: self.id,
            tag: String::from_utf8_lossy(&self.tag).into_owned(),
            queue: queue.name.clone(),
            queue_id: queue.id,
            no_ack: self.no_ack,
            exclusive: self.exclusive,
            prefetch: self.prefetch,
            arguments: self.arguments.clone(),
            timeout: self.timeout,
            paused: self.paused_until.is_some(),
            unacked: self.unacked,
        })
    }
}
