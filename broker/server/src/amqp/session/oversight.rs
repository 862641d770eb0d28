//! What the registry may do with a session between its turns.

use std::time::Instant;

use leveret_amqp::MethodId;
use leveret_cluster::Event;
use leveret_queue::{ConsumerId, Reply};

use super::{Ending, Session};
use crate::amqp::channel::Channel;
use crate::amqp::link::ChannelKey;
use crate::amqp::{ConnectionInfo, Exception};

impl Session {
    pub fn info(&self) -> ConnectionInfo {
        ConnectionInfo {
            client: (*self.link.caller.client).clone(),
            blocked: self.gate.is_announced,
            received_bytes: self.received_bytes,
            sent_bytes: self.sent_bytes,
            channels: self.channels.open().map(Channel::info).collect(),
        }
    }

    pub fn channel_count(&self) -> u64 {
        self.channels.open().count() as u64
    }

    pub fn consumer_count(&self) -> u64 {
        self.channels.open().map(Channel::consumer_count).sum()
    }

    /// What closing it would give back. Nothing, if it is closing already.
    pub fn upkeep_bytes(&self) -> usize {
        if matches!(self.ending, Some((Ending::Closed(..), _))) { 0 } else { self.footprint.upkeep.bytes() }
    }

    pub fn wake(&self) {
        self.link.mailbox.push(Event::Reply { token: ChannelKey::default().token(), reply: Reply::Done });
    }

    pub fn dismiss(&mut self, reason: Exception) {
        self.link.now = Instant::now();
        self.end(Ending::Closed(reason, MethodId::default()));
        self.wake();
    }

    pub fn pause(&mut self, consumer: ConsumerId, until: Option<Instant>) -> bool {
        let mut is_here = false;
        self.on_home(consumer, |channel, link| is_here = channel.pause(link, consumer, until));
        if is_here {
            self.wake();
        }
        is_here
    }
}
