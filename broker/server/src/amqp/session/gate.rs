//! When publishes have to wait.
//!
//! A busy disk, peer or queue catches up by itself, so the socket is just not read meanwhile. An alarm
//! may end only once consumers have acked, and their acks can sit behind their own publishes. So under an
//! alarm the broker reads ahead; past that it nacks the publishes, or else gives the connection up.

use std::time::Instant;

use leveret_amqp::method::{ConnectionBlocked, ConnectionUnblocked};
use leveret_amqp::{MethodId, ReplyCode};

use super::{Ending, Session};
use crate::amqp::Exception;
use crate::amqp::channel::Channel;
use crate::amqp::link::{ChannelKey, Link};

/// What became of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage {
    Taken,
    /// It waits, and the frames of other channels may pass it.
    Hold,
    /// It waits, and so does all behind it.
    Stall,
}

#[derive(Default)]
pub struct Gate {
    pub may_route: bool,
    is_busy: bool,
    pub alarm: Option<&'static str>,
    /// The input holds a frame that cannot be taken now, so there is no use in reading.
    pub is_stalled: bool,
    /// The client counts as blocked.
    pub is_announced: bool,
    has_published: bool,
    is_shedding: bool,
    awaits_node: bool,
    jammed_since: Option<Instant>,
}

impl Gate {
    /// Whether a publish may begin, and if so, whether only to be nacked.
    #[inline]
    pub fn admit(&mut self, channel: &Channel, link: &mut Link) -> Result<bool, Passage> {
        self.has_published = true;
        if self.alarm.is_some() {
            self.announce(link);
            return if self.is_shedding && channel.has_confirms() { Ok(true) } else { Err(Passage::Hold) };
        }
        if self.is_busy || link.flights.is_full() { Err(self.stall(link)) } else { Ok(false) }
    }

    /// Answers from queues come as mail, but the node has to be asked.
    pub fn stall(&mut self, link: &mut Link) -> Passage {
        if !link.flights.is_full() && !std::mem::replace(&mut self.awaits_node, true) {
            let node = link.caller.broker.node.clone();
            link.start(ChannelKey::default(), async move {
                node.routable().await;
                node.uncongested().await;
                Ok(Vec::new())
            });
        }
        Passage::Stall
    }

    pub fn note_finished(&mut self, key: ChannelKey) {
        self.awaits_node &= key != ChannelKey::default();
    }

    fn announce(&mut self, link: &mut Link) {
        let is_blocked = self.alarm.is_some() && self.has_published;
        if std::mem::replace(&mut self.is_announced, is_blocked) != is_blocked
            && link.caller.client.is_capable_of("connection.blocked")
        {
            match self.alarm {
                Some(reason) => {
                    ConnectionBlocked { reason: reason.as_bytes() }.encode(0, &mut link.output.frames)
                }
                None => ConnectionUnblocked {}.encode(0, &mut link.output.frames),
            }
        }
    }
}

impl Session {
    pub(super) fn read_gauges(&mut self) {
        let (gate, broker) = (&mut self.gate, &self.link.caller.broker);
        gate.may_route = broker.node.may_route();
        gate.is_busy = !gate.may_route || broker.node.is_congested();
        gate.alarm = broker.alarms.blocked();
        gate.announce(&mut self.link);
    }

    fn may_hide_acks(&self) -> bool {
        self.gate.alarm.is_some() && self.channels.open().any(Channel::has_unacked)
    }

    /// Nacks the held publishes that have confirms. Returns whether that made room.
    pub(super) fn shed_publishes(&mut self) -> bool {
        if !self.may_hide_acks() {
            return false;
        }
        let before = self.held_bytes();
        self.gate.is_shedding = true;
        self.replay_held();
        self.gate.is_shedding = false;
        self.held_bytes() < before
    }

    pub(super) fn note_jam(&mut self, is_jammed: bool) {
        if !is_jammed || !self.may_hide_acks() {
            self.gate.jammed_since = None;
            return;
        }
        let (since, limit) = (
            *self.gate.jammed_since.get_or_insert(self.link.now),
            self.link.caller.broker.limits.blocked_timeout,
        );
        if self.link.is_due(since + limit) {
            let text = format!(
                "blocked for {limit:?} while it holds unacknowledged messages: \
                 publish with confirms, or on a connection that does not consume"
            );
            self.end(Ending::Closed(Exception::new(ReplyCode::ResourceError, text), MethodId::default()));
        }
    }
}
