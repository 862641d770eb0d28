//! When publishes have to wait.
//!
//! A busy disk, peer or queue catches up by itself, so the socket is just not read meanwhile. An alarm
//! may end only once consumers have acked, and their acks can sit behind their own publishes. So under an
//! alarm the broker reads ahead; past that it nacks the publishes, or else gives the connection up.

use std::time::{Duration, Instant};

use leveret_amqp::method::{ConnectionBlocked, ConnectionUnblocked};
use leveret_amqp::{MethodId, ReplyCode};

use super::{Ending, Session};
use crate::amqp::Exception;
use crate::amqp::channel::Channel;
use crate::amqp::link::{ChannelKey, Link};

/// Of no channel: the wait for a turn among large messages.
const TURN: ChannelKey = ChannelKey { number: 0, life: 1 };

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
    is_crowded: bool,
    pub alarm: Option<&'static str>,
    /// The input holds a frame that cannot be taken now, so there is no use in reading.
    pub is_stalled: bool,
    /// The client counts as blocked.
    pub is_announced: bool,
    has_published: bool,
    is_shedding: bool,
    awaits_node: bool,
    awaits_turn: bool,
    has_turn: bool,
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
        if self.is_busy || self.awaits_answers(link) {
            return Err(self.stall(link));
        }
        match link.throttle.admit(link.now) {
            Ok(()) => Ok(false),
            Err(until) => {
                link.tick_by(until);
                Err(Passage::Stall)
            }
        }
    }

    /// Whether a message of several frames may become whole. Many can be waiting for their last frame.
    pub fn admit_large(&mut self, link: &mut Link) -> bool {
        if self.is_busy || link.flights.is_full() {
            self.stall(link);
            return false;
        }
        if std::mem::take(&mut self.has_turn) || !link.caller.broker.room.flights.is_full() {
            return true;
        }
        if !std::mem::replace(&mut self.awaits_turn, true) {
            let broker = link.caller.broker.clone();
            link.start(TURN, async move {
                let _first = broker.room.flights.turn().await;
                while broker.node.is_congested()
                    || broker.alarms.memory_alarm() && broker.room.flights.is_full()
                {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                Ok(Vec::new())
            });
        }
        false
    }

    /// While the node has much unanswered, each connection waits for its last publishes before it sends more.
    #[inline]
    fn awaits_answers(&self, link: &Link) -> bool {
        link.flights.is_full() || self.is_crowded && !link.flights.is_empty() && !link.is_stranded
    }

    /// Answers from queues come as mail, but the node has to be asked.
    pub fn stall(&mut self, link: &mut Link) -> Passage {
        if !self.awaits_answers(link) && !std::mem::replace(&mut self.awaits_node, true) {
            let broker = link.caller.broker.clone();
            link.start(ChannelKey::default(), async move {
                broker.node.routable().await;
                let _first = broker.room.disk_line.lock().await;
                broker.node.uncongested().await;
                Ok(Vec::new())
            });
        }
        Passage::Stall
    }

    pub fn note_finished(&mut self, key: ChannelKey) {
        self.awaits_node &= key != ChannelKey::default();
        if key == TURN {
            (self.awaits_turn, self.has_turn) = (false, true);
        }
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
        gate.is_crowded = broker.room.flights.is_full();
        gate.alarm = broker.alarms.blocked();
    }

    /// To its own publishers, a vhost that is full is like an alarm.
    pub(super) fn read_quotas(&mut self) {
        let Link { throttle, caller, view, .. } = &mut self.link;
        throttle.follow(&caller.broker, view, &caller.client.vhost, &caller.client.user);
        self.gate.alarm = self.gate.alarm.or(throttle.blocked());
        self.gate.announce(&mut self.link);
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
